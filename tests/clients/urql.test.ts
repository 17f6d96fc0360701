import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, cacheExchange, fetchExchange } from "@urql/core";
import { openLibrary } from "./library.ts";

const { allot } = await openLibrary();

/** A client with urql's defaults, and the methods of the requests that it has sent. */
function urql(token: string) {
  const sent: (string | undefined)[] = [];
  const client = new Client({
    url: `${allot.url}/graphql`,
    exchanges: [cacheExchange, fetchExchange],
    fetchOptions: { headers: { authorization: `Bearer ${token}` } },
    fetch(url, init) {
      sent.push(init?.method);
      return fetch(url, init);
    },
  });
  return { client, sent };
}

const TITLES = `query ($word: String) {
  books_list(filter: { title: { contains: $word } }, orderBy: [{ title: ASC }]) { nodes { title } }
}`;

test("a query goes by GET and is cached until a mutation returns one of its types", async () => {
  const { client, sent } = urql(await allot.token("library", "admin"));
  async function titles(): Promise<string[]> {
    const { data, error } = await client.query(TITLES, { word: "last m" });
    assert.equal(error, undefined);
    return data.books_list.nodes.map((book: { title: string }) => book.title);
  }

  assert.deepEqual(await titles(), ["The Last Man"]);
  assert.deepEqual(await titles(), ["The Last Man"]);
  await client.mutation(`mutation { books_insert(item: { title: "Last Men" }) { _id } }`, {});

  assert.deepEqual(await titles(), ["Last Men", "The Last Man"]);
  assert.deepEqual(sent, ["GET", "POST", "GET"]);
});

test("a refused token is a GraphQL error with its code, not a network error", async () => {
  const { error } = await urql("not a token").client.query(TITLES, {});

  assert.equal(error?.networkError, undefined);
  assert.equal(error?.graphQLErrors[0]?.extensions.code, "UNAUTHENTICATED");
});
