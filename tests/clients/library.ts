import { createClient } from "graphql-ws";
import WebSocket from "ws";
import { Allot } from "./allot.ts";
import { defer } from "./processes.ts";

/** In the order of their years. Three share one, so that a page ends inside a tie. */
export const BOOKS = [
  { _id: "1", title: "Sense and Sensibility", year: 1811, author: "austen" },
  { _id: "2", title: "Emma", year: 1815, author: "austen" },
  { _id: "3", title: "Frankenstein", year: 1818, author: "shelley" },
  { _id: "4", title: "Northanger Abbey", year: 1818, author: "austen" },
  { _id: "5", title: "Persuasion", year: 1818, author: "austen" },
  { _id: "6", title: "Valperga", year: 1823, author: "shelley" },
  { _id: "7", title: "The Last Man", year: 1826, author: "shelley" },
];

/** `allot dev` with the site `library`: books and their authors, which only admins can write. */
export async function openLibrary() {
  const allot = await Allot.dev();
  const admin = await allot.site("library");
  await admin(`mutation {
    authors: createCollection(input: {
      name: "authors"
      fields: [{ name: "name", type: STRING, required: true }]
      permissions: { read: ANYONE }
    }) { name }
    books: createCollection(input: {
      name: "books"
      fields: [
        { name: "title", type: STRING, required: true }
        { name: "year", type: INT }
        { name: "author", type: REFERENCE, references: "authors", reverse: "books" }
      ]
      permissions: { read: ANYONE }
    }) { name }
  }`);
  await admin(
    `mutation ($books: [Books_Input!]!) {
      authors_insertMany(atomic: true, items: [
        { _id: "austen", name: "Jane Austen" }, { _id: "shelley", name: "Mary Shelley" }
      ]) { applied }
      books_insertMany(atomic: true, items: $books) { applied }
    }`,
    { books: BOOKS },
  );
  return { allot, admin };
}

export function connect(allot: Allot, token: string) {
  const socket = createClient({
    url: `${allot.url.replace("http", "ws")}/graphql`,
    connectionParams: { authorization: `Bearer ${token}` },
    webSocketImpl: WebSocket,
    retryAttempts: 0,
  });
  defer(() => socket.terminate());
  return socket;
}
