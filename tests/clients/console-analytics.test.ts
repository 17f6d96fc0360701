import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { USER_AGENT } from "./browser.ts";
import { allot, button, checkAccessibility, equals, open, region, see } from "./console.ts";

const DAY = 86_400_000;

async function collect(site: string, views: object[]): Promise<void> {
  const token = await allot.token(site, "admin");
  for (const view of views) {
    const body = JSON.stringify({ token, userAgent: USER_AGENT, ...view });
    assert.equal((await fetch(`${allot.url}/collect`, { method: "POST", body })).status, 202);
  }
}

// Yesterday and a week before: four visits of three people. One visit is in the period before.
const noon = Math.floor(Date.now() / DAY) * DAY - DAY / 2;
const view = (
  user: string,
  days: number,
  minute: number,
  path: string,
  country: string,
  referrer = "",
) => ({
  ...{ user, country, referrer, url: `https://example.com${path}` },
  at: new Date(noon - days * DAY + minute * 60_000).toISOString(),
});
const admin = await allot.site("teas");
await admin(`mutation { trackTraffic(domains: "example.com") }`);
await collect("teas", [
  view("ann", 40, 0, "/", "DE"),
  view("ann", 7, 0, "/", "DE"),
  view("ann", 0, 0, "/", "DE", "https://search.example/"),
  view("ann", 0, 4, "/café", "DE"),
  view("bob", 0, 0, "/", "FR", "https://search.example/"),
  view("cyd", 0, 0, "/café?utm_source=<b>mail</b>", "DE"),
]);
await admin(`mutation { recordEvents(events: [
  {metric: "sales", user: "ann", value: "12.5", segments: {tea: "Sencha", size: "S"}}, {metric: "sales", user: "dee", value: "5", segments: {tea: "Assam"}}
]) { recorded } }`);
const count = `{ metric(name: "pageviews", lastDays: 60) { total { count } } }`;
await equals(() => admin(count), { metric: { total: { count: 6 } } });

const tiles = (page: Page) => region(page, "Overview").locator("button b").allInnerTexts();
const rows = async (page: Page, card: string) =>
  (await region(page, card).locator("tbody tr").allInnerTexts()).map((row) =>
    row.replace(/\s+/g, " ").trim(),
  );

test("the traffic is on one screen, and a click filters all of it", async (t) => {
  const page = await open(t, "/analytics", { site: "teas" });
  await equals(() => tiles(page), ["3", "4", "5", "75%", "1m 00s"]);
  await see(button(page, /^Visits/), /300%\s+from 1/);
  await equals(() => rows(page, "Pages"), ["/ 3 2", "/café 2 2"]);
  await equals(
    () => rows(page, "Sources"),
    ["search.example 2 2", "<b>mail</b> 1 1", "Direct 1 1"],
  );
  await page.getByRole("slider", { name: "Visitors over time" }).press("ArrowLeft");
  assert.match((await page.getByRole("slider").getAttribute("aria-valuetext")) ?? "", /: 3$/);
  await checkAccessibility(page);

  await button(page, "Germany").click();
  await button(page, "search.example").click();
  await page.reload();

  await equals(() => tiles(page), ["1", "1", "2", "0%", "4m 00s"]);
  await equals(() => rows(page, "Pages"), ["/ 1 1", "/café 1 1"]);
  await page.getByRole("link", { name: "Open the query in the playground" }).first().click();
  await see(region(page, "Chart"), /pageviews/);
});

test("a funnel is put together step by step, beside the cohorts", async (t) => {
  const page = await open(t, "/analytics", { site: "teas" });

  for (const path of ["", "/café"]) {
    await page.getByLabel("The step’s page").fill(path);
    await button(page, "Add the step").click();
  }
  await page.getByLabel("The step’s metric").selectOption("sales");
  await button(page, "Add the step").click();

  await equals(() => region(page, "Funnel").locator("li b").allInnerTexts(), ["3", "2", "1"]);
  await see(region(page, "Retention"), "100%");
  await checkAccessibility(page);
});

test("any other metric is shown the same way, and says what it does not know", async (t) => {
  await admin(
    `mutation { recordEvents(events: {metric: "sales", segments: {coupon: "MAY"}}) { recorded } }`,
  );
  const page = await open(t, "/analytics?metric=sales", { site: "teas" });
  await equals(() => tiles(page), ["3", "2", "17.50", "8.75"]);
  await see(region(page, "By coupon"), "Incomplete");

  await button(page, "Sencha").click();

  await equals(() => tiles(page), ["1", "–", "12.50", "12.50"]);
  await see(page, "Users are not known under this filter.");
  await see(region(page, "By size"), "not counted together");
  await checkAccessibility(page);
});

test("an empty site shows the tag, and comes to life with its first view", async (t) => {
  await allot.site("empty");
  const page = await open(t, "/analytics", { site: "empty" });
  await page.getByLabel("Your site’s address").fill("https://www.example.com/");
  await checkAccessibility(page);
  await button(page, "Start tracking").click();
  await see(page, "Waiting for the first page view");
  const [, claims = ""] =
    (await page.getByText('data-token="eyJ').innerText()).match(/token="[^.]+\.([^.]+)/) ?? [];
  assert.equal(JSON.parse(Buffer.from(claims, "base64url").toString()).role, "visitor");

  await collect("empty", [{ url: "https://example.com/" }]);

  await see(page, "1 visitor now");
  await equals(() => rows(page, "Pages"), ["/ 1 1"]);
});

test("a member sees only the metrics that they may read", async (t) => {
  const page = await open(t, "/analytics", { site: "teas", role: "member" });
  await see(page, "No figures for this role");
  await checkAccessibility(page);

  await admin(`mutation { defineMetric(input: {name: "pageviews", read: MEMBER}) { name } }`);
  await page.reload();

  await equals(() => tiles(page), ["5", "3"]);
  assert.deepEqual(
    await page.getByLabel("Metric", { exact: true }).getByRole("option").allInnerTexts(),
    ["pageviews"],
  );
});

test("the dashboard's first view loads at most 250 KB of script", async (t) => {
  const page = await open(t, "/analytics", { site: "teas" });
  await page.getByRole("slider").waitFor();

  const scripts = await page.evaluate(() =>
    (performance.getEntriesByType("resource") as PerformanceResourceTiming[])
      .filter(({ name }) => name.endsWith(".js"))
      .map(({ encodedBodySize }) => encodedBodySize),
  );

  const bytes = scripts.reduce((sum, size) => sum + size);
  t.diagnostic(`${bytes} bytes`);
  assert.ok(scripts.every((size) => size > 0) && bytes <= 250_000, `${bytes} bytes`);
});

test("a link does not run a mutation in the playground", async (t) => {
  const query = encodeURIComponent(`mutation { removeMetric(name: "sales") }`);
  const page = await open(t, `/?query=${query}`, { site: "teas" });

  await see(page.getByRole("region", { name: "Operation Editor" }), "removeMetric");

  assert.deepEqual(await admin(`{ metric(name: "sales") { name } }`), {
    metric: { name: "sales" },
  });
});
