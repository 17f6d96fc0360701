import assert from "node:assert/strict";
import { test } from "node:test";
import type { Client } from "graphql-ws";
import { connect, openLibrary } from "./library.ts";
import { eventually } from "./processes.ts";

const { allot, admin } = await openLibrary();
const visitor = await allot.token("library", "visitor");

interface Change {
  kind: string;
  itemId: string;
  item: { title: string; author: { name: string } | null } | null;
}

/** What a subscription to the books of 1900 and later hears, once it is known to have begun. */
async function watchModernBooks(socket: Client) {
  const heard = { changes: [] as Change[], failure: undefined as unknown };
  const query = `subscription {
    books_changes(filter: { year: { gte: 1900 } }) { kind itemId item { title author { name } } }
  }`;
  let begun = false;
  socket.subscribe<{ books_changes: Change }>(
    { query },
    {
      next({ data }) {
        if (data?.books_changes.itemId === "probe") begun = true;
        else if (data) heard.changes.push(data.books_changes);
      },
      error: (failure) => Object.assign(heard, { failure }),
      complete() {},
    },
  );
  await eventually(async () => {
    await admin(`mutation { books_save(item: { _id: "probe", title: "", year: 2000 }) { _id } }`);
    assert.ok(begun);
  });
  return heard;
}

const answerTo = async (socket: Client, query: string) =>
  (await socket.iterate({ query }).next()).value;

test("a subscription follows an item into its filter and out of it", async () => {
  const { changes } = await watchModernBooks(connect(allot, visitor));

  await admin(`mutation {
    unheard: books_insert(item: { title: "Lodore", year: 1835 }) { _id }
    books_insert(item: { _id: "m", title: "Matilda", year: 1959, author: "shelley" }) { _id }
    renamed: books_update(id: "m", set: { title: "Mathilda" }) { _id }
    redated: books_update(id: "m", set: { year: 1820 }) { _id }
  }`);

  await eventually(() => assert.equal(changes.at(-1)?.kind, "REMOVED"));
  const author = { name: "Mary Shelley" };
  assert.deepEqual(changes, [
    { kind: "INSERTED", itemId: "m", item: { title: "Matilda", author } },
    { kind: "UPDATED", itemId: "m", item: { title: "Mathilda", author } },
    { kind: "REMOVED", itemId: "m", item: null },
  ]);
});

test("a socket also answers queries and mutations", async () => {
  const socket = connect(allot, await allot.token("library", "admin"));

  await answerTo(socket, `mutation { books_update(id: "2", set: { year: 1816 }) { _id } }`);

  assert.deepEqual(await answerTo(socket, `{ books_get(id: "2") { title year } }`), {
    data: { books_get: { title: "Emma", year: 1816 } },
  });
});

test("a socket with a bad token is closed as forbidden", async () => {
  await assert.rejects(answerTo(connect(allot, "not a token"), "{ site { id } }"), { code: 4403 });
});

test("a socket is closed when its token expires", async () => {
  const socket = connect(allot, await allot.token("library", "visitor", "--ttl", "5s"));
  const heard = await watchModernBooks(socket);

  await eventually(() => assert.equal((heard.failure as CloseEvent | undefined)?.code, 4403));
});
