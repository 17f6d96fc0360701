import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import relay, { type ConcreteRequest, type GraphQLResponse } from "relay-runtime";
import { post } from "./allot.ts";
import { BOOKS, openLibrary } from "./library.ts";
import { run, temporaryDirectory } from "./processes.ts";

const { allot, admin } = await openLibrary();
const require = createRequire(import.meta.url);

const DOCUMENTS = [
  `query shelfQuery { authors_get(id: "austen") { id ...shelf_author } }`,
  `fragment shelf_author on Authors_Item
    @refetchable(queryName: "shelfPageQuery")
    @argumentDefinitions(count: { type: "Int", defaultValue: 3 }, cursor: { type: "String" }) {
    name
    books(first: $count, after: $cursor, orderBy: [{ year: ASC }]) @connection(key: "shelf_books") {
      edges { node { title } }
    }
  }`,
];

/** Compiles the documents against a visitor's schema, and gives a function that loads a result. */
async function compile() {
  const project = temporaryDirectory();
  mkdirSync(join(project, "src"));
  const schema = await allot.command("schema", "--site", "library", "--role", "visitor");
  const config = {
    src: "src",
    schema: "schema.graphql",
    language: "javascript",
    eagerEsModules: false,
  };
  writeFileSync(join(project, "schema.graphql"), schema);
  writeFileSync(join(project, "relay.config.json"), JSON.stringify(config));
  writeFileSync(
    join(project, "src/shelf.js"),
    DOCUMENTS.map((it) => `graphql\`${it}\`;`).join("\n"),
  );
  await run(require("relay-compiler"), ["--noWatchman"], { cwd: project });
  return (name: string) => require(join(project, `src/__generated__/${name}.graphql.js`));
}

test("Relay's compiler takes the schema, and its runtime pages and refetches by node", async () => {
  const [compiled, token] = await Promise.all([compile(), allot.token("library", "visitor")]);
  const environment = new relay.Environment({
    store: new relay.Store(new relay.RecordSource()),
    network: relay.Network.create(
      async ({ text }, variables) =>
        (await post(allot.url, token, text ?? "", variables)) as GraphQLResponse,
    ),
  });
  async function ask(query: ConcreteRequest, variables: object) {
    environment.retain(relay.createOperationDescriptor(query, variables));
    return (await relay.fetchQuery(environment, query, variables).toPromise()) as Record<
      string,
      { id: string }
    >;
  }
  const author = (await ask(compiled("shelfQuery"), {})).authors_get;
  function shelf() {
    const selector = relay.getSingularSelector(compiled("shelf_author"), author);
    assert.ok(selector);
    return environment.lookup(selector).data as {
      name: string;
      books: { edges: { node: { title: string } }[]; pageInfo: { endCursor: string } };
    };
  }
  assert.equal(shelf().books.edges.length, 3);

  await admin(`mutation { authors_update(id: "austen", set: { name: "A Lady" }) { id } }`);
  await ask(compiled("shelfPageQuery"), {
    id: author?.id,
    count: 3,
    cursor: shelf().books.pageInfo.endCursor,
  });

  assert.equal(shelf().name, "A Lady");
  assert.deepEqual(
    shelf().books.edges.map((edge) => edge.node.title),
    BOOKS.filter((book) => book.author === "austen").map((book) => book.title),
  );
});
