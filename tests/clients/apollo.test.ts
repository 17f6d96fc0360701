import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import {
  ApolloClient,
  type ApolloLink,
  CombinedGraphQLErrors,
  gql,
  HttpLink,
  InMemoryCache,
  type TypedDocumentNode,
} from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import { relayStylePagination } from "@apollo/client/utilities";
import { BOOKS, connect, openLibrary } from "./library.ts";
import { eventually } from "./processes.ts";

const { allot, admin } = await openLibrary();
const token = await allot.token("library", "admin");

/** A client, and the requests that it has sent. */
function apollo(wrap = (http: ApolloLink) => http) {
  const sent: string[] = [];
  const http = new HttpLink({
    uri: `${allot.url}/graphql`,
    headers: { authorization: `Bearer ${token}` },
    fetch(url, init) {
      const hasText = /"query":|[?&]query=/.test(`${url} ${init?.body}`);
      sent.push(`${init?.method} ${hasText ? "text" : "hash"}`);
      return fetch(url, init);
    },
  });
  const books_list = relayStylePagination(["filter", "search", "orderBy"]);
  const cache = new InMemoryCache({ typePolicies: { Query: { fields: { books_list } } } });
  return { client: new ApolloClient({ link: wrap(http), cache }), sent };
}

type Author = { _id: string; name: string };
const AUTHORS: TypedDocumentNode<{ emma: { author: Author }; persuasion: { author: Author } }> =
  gql`
  {
    emma: books_get(id: "2") { _id author { _id name } }
    persuasion: books_get(id: "5") { _id author { _id name } }
  }
`;

interface Page {
  books_list: {
    edges: { node: { title: string } }[];
    pageInfo: { hasNextPage: boolean; endCursor: string };
  };
}
const PAGE: TypedDocumentNode<Page, { after?: string }> = gql`
  query ($after: String) {
    books_list(orderBy: [{ year: ASC }], first: 3, after: $after) {
      edges { cursor node { _id title } }
      pageInfo { hasNextPage endCursor }
    }
  }
`;

test("the cache holds an item once, so a mutation's answer updates every query", async () => {
  const { client, sent } = apollo();
  await client.query({ query: AUTHORS });

  await client.mutate({
    mutation: gql`mutation { authors_update(id: "austen", set: { name: "A Lady" }) { _id name } }`,
  });

  const { data } = await client.query({ query: AUTHORS });
  assert.deepEqual([data?.emma.author.name, data?.persuasion.author.name], ["A Lady", "A Lady"]);
  assert.equal(sent.length, 2);
});

test("fetchMore with Relay paging gathers each item once, in order", async () => {
  const { client, sent } = apollo();
  const list = client.watchQuery({ query: PAGE });
  const watching = list.subscribe(() => {});
  const gathered = () => client.readQuery({ query: PAGE })?.books_list ?? assert.fail("no page");

  await eventually(gathered);
  while (gathered().pageInfo.hasNextPage && sent.length < BOOKS.length) {
    await list.fetchMore({ variables: { after: gathered().pageInfo.endCursor } });
  }
  watching.unsubscribe();

  assert.deepEqual(
    gathered().edges.map(({ node }) => node.title),
    BOOKS.map(({ title }) => title),
  );
  assert.equal(sent.length, 3);
});

test("a subscription's item updates the cache", async () => {
  const link = new GraphQLWsLink(connect(allot, token));
  const { client } = apollo(() => link);
  await client.query({ query: AUTHORS });
  const changes = client
    .subscribe({ query: gql`subscription { authors_changes { item { _id name } } }` })
    .subscribe(() => {});

  // The protocol does not say when a subscription has begun, so write until it hears.
  await eventually(async () => {
    await admin(`mutation { authors_update(id: "austen", set: { name: "J. Austen" }) { _id } }`);
    assert.equal(client.readQuery({ query: AUTHORS })?.emma.author.name, "J. Austen");
  });
  changes.unsubscribe();
});

test("a persisted query sends its text once, and then only its hash, by GET", async () => {
  const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");
  const persisted = new PersistedQueryLink({ sha256, useGETForHashedQueries: true });
  const { client, sent } = apollo((http) => persisted.concat(http));
  const query = gql`query Persisted { books_get(id: "3") { title } }`;

  await client.query({ query, fetchPolicy: "no-cache" });
  const { data } = await client.query({ query, fetchPolicy: "no-cache" });

  assert.deepEqual(data, { books_get: { __typename: "Books_Item", title: "Frankenstein" } });
  assert.deepEqual(sent, ["GET hash", "POST text", "GET hash"]);
});

for (const [code, selection] of [
  ["NOT_FOUND", `books_update(id: "none", set: { year: 1 }) { _id }`],
  ["GRAPHQL_VALIDATION_FAILED", "books_burn"],
]) {
  test(`${code} arrives as a GraphQL error with its code`, async () => {
    await assert.rejects(
      apollo().client.mutate({ mutation: gql(`mutation { ${selection} }`) }),
      (error) => CombinedGraphQLErrors.is(error) && error.errors[0]?.extensions?.code === code,
    );
  });
}
