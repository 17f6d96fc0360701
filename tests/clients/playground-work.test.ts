import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  alert,
  allot,
  answer,
  button,
  choose,
  define,
  example,
  openAtLibrary,
  run,
  topic,
  write,
  written,
} from "./playground.ts";
import { eventually } from "./processes.ts";

const tab = (page: Page, name: string) => page.locator(".graphiql-tab", { hasText: name });
const stored = (page: Page) => page.evaluate(() => JSON.stringify(localStorage));
const history = (page: Page, name: string) => button(page, `Set active: ${name}`);

test("huge bounds leave the page whole, and give examples that fit them", async (t) => {
  await define(
    "bounded",
    `{ name: "views", type: INT, min: "1000000000" }, { name: "essay", type: STRING, min: "1000000000" }`,
  );
  const page = await openAtLibrary(t);

  await example(page, "collection bounded", "Add an item");
  await written(page, "a text of 1000000000 characters");
  await button(page, "Run operation").click();

  await answer(page, "_createdDate");
});

test("a panel that fails says so, and leaves the editor working", async (t) => {
  const page = await openAtLibrary(t, /TypeError/);
  await write(page, "{ site { timeZone } }");
  await page.route("**/graphql", async (route) => {
    if (!route.request().postData()?.includes("query Overview")) return route.fallback();
    const json = await (await route.fetch()).json();
    await route.fulfill({ json: { data: { ...json.data, metrics: [{ name: "broken" }] } } });
  });

  await page.reload();
  await alert(page, "The Examples panel failed");

  await written(page, "timeZone");
  await button(page, "Run operation").click();
  await answer(page, "UTC");
});

test("the keyboard goes into an editor with Enter, and out with Escape and Tab", async (t) => {
  const page = await openAtLibrary(t);
  const hasFocus = (region: string) =>
    topic(page, region).evaluate((it) => it.contains(document.activeElement));

  await button(page, "Copy operation").focus();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.keyboard.type("# typed ");
  await written(page, "# typed");

  await eventually(async () => {
    await page.keyboard.press("Escape");
    assert.ok(await page.evaluate(() => document.activeElement?.matches(".graphiql-editor")));
  });
  await page.keyboard.press("Tab");
  assert.equal(await hasFocus("Operation Editor"), false);
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Shift+Tab");
  assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Copy operation");

  await topic(page, "Result Window").press("Enter");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Shift+Tab");
  assert.equal(await hasFocus("Result Window"), false);
});

test("two browser tabs keep each other's text and history", async (t) => {
  const first = await openAtLibrary(t);
  const second = await first.context().newPage();
  await second.goto(allot.url);
  await second.getByRole("combobox", { name: "Site" }).selectOption("library");
  await answer(second, "Jane Austen");

  await run(first, "query RanFirst { site { role } }");
  await answer(first, "ADMIN");
  await run(second, "query RanSecond { site { database } }");
  await answer(second, "LIVE");
  await write(first, "query TypedFirst { site { id } }");
  await write(second, "query TypedSecond { site { id } }");
  await eventually(async () => assert.match(await stored(first), /TypedSecond/));
  await second.close();
  await first.reload();

  await written(first, "TypedFirst");
  await tab(first, "TypedSecond").waitFor();
  await button(first, "Show History").click();
  await history(first, "RanFirst").waitFor();
  await history(first, "RanSecond").waitFor();
});

test("text that was never run outlives the history, another site and a slip on Close", async (t) => {
  const page = await openAtLibrary(t);
  const site = page.getByRole("combobox", { name: "Site" });
  await button(page, "Show History").click();
  await write(page, "query Unrun { site { id } }");

  await history(page, "ListAuthors").click();
  await written(page, "authors_list");
  // A tab's title follows its text only after a pause, which is not given here.
  await page.locator(".graphiql-tab").first().click();
  await written(page, "Unrun");

  await write(page, "query StillUnrun { site { id } }");
  await site.selectOption("demo");
  await written(page, "products_list");
  await site.selectOption("library");
  await written(page, "StillUnrun");

  const asked = page.waitForEvent("dialog").then((dialog) => dialog.dismiss());
  await page.locator(".graphiql-tab-active").getByRole("button", { name: "Close Tab" }).click();
  await asked;
  await written(page, "StillUnrun");
});

test("comments and unfinished text that a rewrite drops are offered back", async (t) => {
  const page = await openAtLibrary(t);
  const offer = button(page, "Open the earlier text");
  await button(page, "Show Query Builder").click();
  await button(page, "Expand site").click();

  await write(page, "{ unfinished(first: ) }");
  await page.locator(".graphiql-tab-active", { hasText: "<untitled>" }).waitFor();
  await page.getByRole("checkbox", { name: "Toggle timeZone" }).click();
  await written(page, "timeZone");
  await offer.click();
  await written(page, "unfinished");

  await write(page, "query Noted { site { id } } # remember");
  await tab(page, "Noted").waitFor();
  await button(page, "Merge fragments").click();
  await offer.click();
  await written(page, "remember");
  await offer.waitFor({ state: "detached" });
});

test("Clear data asks, and then clears the tabs, the history and the settings", async (t) => {
  const page = await openAtLibrary(t);
  await run(page, "query Secret { site { role } }");
  await answer(page, "ADMIN");
  await page.getByRole("button", { name: "Settings" }).click();
  await choose(page, "Theme", "Dark");

  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Clear data").click();
  await written(page, "products_list");

  assert.doesNotMatch(await stored(page), /Secret|dark/);
});

test("at a phone's width every setting is in sight", async (t) => {
  const page = await openAtLibrary(t);
  await page.setViewportSize({ width: 390, height: 700 });

  await page.getByRole("button", { name: "Settings" }).click();
  await button(page, "Clear data").waitFor();

  const dialog = (await page.getByRole("dialog").boundingBox()) ?? assert.fail("hidden");
  assert.ok(dialog.x >= 0 && dialog.x + dialog.width <= 390);
  for (const control of await page.getByRole("dialog").locator("label, button").all()) {
    const { x, width } = (await control.boundingBox()) ?? assert.fail("hidden");
    assert.ok(x >= dialog.x && x + width <= dialog.x + dialog.width, await control.innerText());
  }
});
