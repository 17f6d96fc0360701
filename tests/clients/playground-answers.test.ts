import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { post } from "./allot.ts";
import { visit } from "./browser.ts";
import {
  actAs,
  admin,
  allot,
  answer,
  button,
  cell,
  countOf,
  define,
  example,
  openAtLibrary,
  run,
  show,
  topic,
  write,
  written,
} from "./playground.ts";

/** Holds back the answers to mutations, after the server has applied them, until it is called. */
async function holdMutations(page: Page): Promise<() => void> {
  let release = (): void => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route("**/graphql", async (route) => {
    if (!route.request().postData()?.includes('"query":"mutation')) return route.fallback();
    const response = await route.fetch();
    await released;
    await route.fulfill({ response });
  });
  return release;
}

test("another role or database takes the old answers out of every tab", async (t) => {
  const page = await openAtLibrary(t);
  const gone = (text: string) =>
    topic(page, "Result Window").getByText(text).first().waitFor({ state: "detached" });
  await example(page, "collection books", "List items");
  await answer(page, "totalCount");

  await actAs(page, "Role", "visitor");
  await gone("totalCount");
  await page.getByRole("button", { name: "ListAuthors" }).click();
  await written(page, "authors_list");
  await gone("Jane Austen");
  assert.equal(await page.getByRole("radio", { name: "Table" }).isDisabled(), true);

  await button(page, "Run operation").click();
  await answer(page, "Jane Austen");
  await show(page, "Table");
  await cell(page, "Jane Austen");
  await actAs(page, "Database", "sandbox");
  await topic(page, "Table").waitFor({ state: "detached" });
  await gone("Jane Austen");
});

test("a double click on Run stores once, and shows the answer", async (t) => {
  await define("clicks", `{ name: "n", type: INT }`);
  const page = await openAtLibrary(t);
  const release = await holdMutations(page);
  await write(page, "mutation { clicks_insert(item: { n: 4711 }) { n } }");

  await button(page, "Run operation").dblclick();
  release();

  await answer(page, "4711");
  assert.equal(await countOf("clicks"), 1);
});

test("a mutation that is answered after a change of role is shown under its own", async (t) => {
  await define("latecomers", `{ name: "n", type: INT }`);
  const page = await openAtLibrary(t);
  const release = await holdMutations(page);
  await run(page, "mutation Late { latecomers_insert(item: { n: 4712 }) { n } }");
  await button(page, "Stop operation").waitFor();

  await actAs(page, "Role", "visitor");
  await button(page, "Run operation").waitFor();
  release();

  await page.getByText(/Late had already been sent, as admin in the live.*4712/s).waitFor();
});

test("series, breakdowns and groups are charted under any alias, to their last digit", async (t) => {
  await admin(`mutation { defineMetric(input: { name: "fines", segments: ["desk"] }) { name } }`);
  const event = `{ metric: "fines", value: 1.004, segments: { desk: "north" } }`;
  await admin(`mutation { recordEvents(events: [${event}]) { recorded } }`);
  const page = await openAtLibrary(t);
  const chart = (path: string) =>
    page.getByRole("figure", { name: `Chart of ${path}`, exact: true });

  await run(
    page,
    `{ m: metric(name: "fines", lastDays: 2) { days: series(interval: DAY) { ...Day } ` +
      `b: breakdown(segment: "desk") { r: rows { desk: value paid: sum s: series { ...Day } } } } ` +
      `g: books_aggregate(groupBy: ["author"]) { by: key year: avg(field: "year") } } ` +
      "fragment Day on Bucket { day: label paid: sum }",
  );

  await chart("m.days").getByRole("status").getByText("paid 1.004").waitFor();
  await chart("m.b.r.s").getByRole("status").getByText("north 1.004").waitFor();
  assert.equal(await chart("m.b.r").getByRole("listitem").textContent(), "north1.004");
  assert.deepEqual((await chart("g").getByRole("listitem").allTextContents()).sort(), [
    "austen1,815.5",
    "shelley≈1,822.3333",
  ]);
});

test("a table of a page gives the total, and turns to the next page", async (t) => {
  const page = await openAtLibrary(t);
  const selection = "{ all: totalCount nodes { title } pageInfo { hasNextPage end: endCursor } }";
  const list = (more: string) =>
    `books_list(first: 3, orderBy: [{ _id: ASC }]${more}) ${selection}`;
  await show(page, "Table");

  for (const text of [`{ ${list("")} }`, `query ($at: String) { ${list(", after: $at")} }`]) {
    await run(page, text);
    await cell(page, "Emma");
    await page.getByText("3 of 7 rows").waitFor();
    await button(page, "Next page").click();
    await cell(page, "Valperga");
    await button(page, "Next page").click();
    await cell(page, "The Last Man");

    await page.getByText("1 of 7 rows").waitFor();
    assert.equal(await button(page, "Next page").count(), 0);
  }
});

test("the demo's example reviews a product that exists, or none", async (t) => {
  const page = await visit(t, allot.url, { errors: /status of 400/ });
  const demo = await allot.admin("demo");
  const reviews = `{ reviews_list { nodes { text product { name } } } }`;
  type Reviews = { reviews_list: { nodes: { text: string; product: unknown }[] } };
  await answer(page, "totalCount");

  await example(page, "collection reviews", "Add an item");
  await button(page, "Run operation").click();
  await answer(page, "_createdDate");
  const [review] = (await demo<Reviews>(reviews)).reviews_list.nodes;
  assert.equal(review?.text, "Hello");
  assert.notEqual(review.product, null);

  await actAs(page, "Database", "sandbox");
  await example(page, "collection reviews", "Add an item");
  await written(page, "the id of an item of products");
  await button(page, "Run operation").click();
  await answer(page, "errors");
  const sandbox = await allot.token("demo", "admin", "--database", "sandbox");
  assert.deepEqual((await post<Reviews>(allot.url, sandbox, reviews)).data?.reviews_list.nodes, []);
});
