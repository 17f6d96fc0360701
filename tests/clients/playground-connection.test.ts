import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page, WebSocketRoute } from "playwright-core";
import {
  admin,
  alert,
  allot,
  answer,
  button,
  cell,
  define,
  example,
  openAtLibrary,
  run,
  topic,
} from "./playground.ts";
import { eventually } from "./processes.ts";

await define("ticks", `{ name: "text", type: STRING }`);

const insert = (...texts: string[]) =>
  admin("mutation ($items: [Ticks_Input!]!) { ticks_insertMany(items: $items) { applied } }", {
    items: texts.map((text) => ({ text })),
  });
const status = (page: Page, text: string) =>
  page.getByRole("contentinfo").getByText(text).waitFor();

/** Starts a watch, and waits until a change comes through it. */
async function watchTicks(page: Page): Promise<void> {
  await example(page, "collection ticks", "Watch changes");
  await page.getByText("Listening for changes").waitFor();
  await eventually(async () => {
    await insert("first");
    await page.getByRole("cell", { name: "first" }).first().waitFor({ timeout: 1000 });
  });
}

/** Puts the test between the page and the server, for the page's sockets. */
async function relaySockets(page: Page, onOpen: (socket: WebSocketRoute) => void): Promise<void> {
  await page.routeWebSocket("**/graphql", onOpen);
  await page.reload();
  await answer(page, "Jane Austen");
}

test("a watch shows bursts of changes, and keeps its table when it is stopped", async (t) => {
  const page = await openAtLibrary(t);
  const burst = (name: string, length: number) =>
    insert(...Array.from({ length }, (_, index) => `${name} ${index}`));
  const cells = (name: string) => page.locator("td", { hasText: name }).count();
  await watchTicks(page);

  await burst("small", 100);
  await eventually(async () => assert.equal(await cells("small"), 100));
  await burst("large", 250);
  await insert("last");
  await cell(page, "last");
  await page.getByText(/200 of 3\d\d rows/).waitFor();

  await button(page, "Stop operation").click();
  await page.getByText("The watch has stopped").waitFor();
  assert.equal(await cells("large"), 199);
});

test("a watch whose connection is cut says so, and keeps what it had", async (t) => {
  const page = await openAtLibrary(t);
  const sockets: WebSocketRoute[] = [];
  await relaySockets(page, (socket) => {
    socket.connectToServer();
    sockets.push(socket);
  });

  // A cut cable, and a proxy's polite goodbye.
  for (const code of [1006, 1000]) {
    await watchTicks(page);
    await status(page, "Connected");
    await sockets.at(-1)?.close({ code });

    await alert(page, "The connection was lost. The watch has stopped");
    await status(page, "Connection error");
    await cell(page, "first");
  }
  assert.equal(sockets.length, 2);
});

test("a watch whose network goes silent says so", async (t) => {
  const page = await openAtLibrary(t);
  let isSilent = false;
  await page.clock.install();
  await relaySockets(page, (socket) =>
    socket.connectToServer().onMessage((message) => isSilent || socket.send(message)),
  );
  await watchTicks(page);

  isSilent = true;

  await eventually(async () => {
    await page.clock.fastForward(10_000);
    assert.ok(await page.getByRole("alert").getByText("The connection was lost").isVisible());
  });
});

test("a server that is down is reported in plain words, until it is back", async (t) => {
  const page = await openAtLibrary(t, /ERR_|status of 502/);
  await relaySockets(page, (socket) => socket.close({ code: 1006 }));

  await page.route(/\/(graphql|dev\/token)$/, (route) => route.abort("connectionrefused"));
  await run(page, "{ site { role } }");
  await answer(page, "does not answer");
  await status(page, "Connection error");
  await example(page, "collection ticks", "Watch changes");
  await alert(page, "does not answer");
  await topic(page, "Session").getByText("visitor").click();
  await topic(page, "Session").getByText("does not answer").waitFor();

  await page.route("**/graphql", (route) => route.fulfill({ status: 502, body: "<html>" }));
  await run(page, "mutation { ticks_insert(item: {}) { _id } }");
  await answer(page, "502");
  await answer(page, "may have been applied");
  await page.unrouteAll();

  await run(page, "{ site { role } }");
  await answer(page, "ADMIN");
  await status(page, "Connected");
});

test("a token that was cut short, or has expired, is refused in plain words", async (t) => {
  const page = await openAtLibrary(t, /status of 401/);
  const field = page.getByRole("textbox", { name: "Token" });
  await button(page, "Token").click();

  await field.fill(`${(await allot.token("library", "admin")).slice(0, 60)}…`);
  await field.press("Enter");
  await alert(page, "No token has “…” in it");

  // A slow machine may need a longer life to get the token accepted.
  let seconds = 2;
  await eventually(async () => {
    seconds *= 2;
    await field.fill(await allot.token("library", "admin", "--ttl", `${seconds}s`));
    await field.press("Enter");
    await field.waitFor({ state: "detached", timeout: seconds * 1000 });
  });
  await topic(page, "Session").getByText("The token has expired").waitFor();
  await eventually(async () => {
    await example(page, "collection ticks", "Watch changes");
    await page.getByText(/expired.*The watch has stopped/).waitFor({ timeout: 1000 });
  }, 90);
  await run(page, "{ site { role } }");
  await answer(page, "has expired");

  await button(page, "Renew it").click();
  await page.getByText("expires in 24 hours").waitFor();
  await button(page, "Run operation").click();
  await answer(page, "ADMIN");
});
