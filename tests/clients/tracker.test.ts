import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, test } from "node:test";
import { gzipSync } from "node:zlib";
import { BSON, MongoClient } from "mongodb";
import type {} from "../../web-tracker/tracker.ts";
import { Allot, startMongod } from "./allot.ts";
import { USER_AGENT, visit } from "./browser.ts";
import { defer, eventually } from "./processes.ts";

const uri = await startMongod();
const allot = await Allot.serve(uri, "--fold-delay-ms", "0", "--max-request-ms", "60000");

/** A single-page site on `localhost`. Under `127.0.0.1` the same server is another site, which links to it. */
async function site(t: TestContext, id: string, head = "") {
  const admin = await allot.site(id);
  await admin(`mutation { trackTraffic(domains: "localhost")
    defineMetric(input: {name: "signup", segments: "plan", record: ANYONE}) { name } }`);
  const tag = `<script defer src="${allot.url}/t.js" data-token="${await allot.token(id, "visitor")}"></script>`;
  const server = createServer((request, response) => {
    const isOwn = request.headers.host?.startsWith("localhost");
    const body = isOwn ? head + tag + tag : `<a href="${url}/?key=secret#top">The shop</a>`;
    response.setHeader("content-type", "text/html");
    response.end(`<!doctype html><link rel="icon" href="data:,">${body}`);
  }).listen(0, "127.0.0.1");
  defer(() => server.close());
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  const url = `http://localhost:${port}`;
  const page = await visit(t, `http://127.0.0.1:${port}/links`, { origins: [allot.url, url] });

  const counts = async (metric: string, segment: string) => {
    type Rows = { metric: { breakdown: { rows: { value: string; count: number }[] } } };
    const rows = `breakdown(segment: "${segment}") { rows { value count } }`;
    const answer = await admin<Rows>(`{ metric(name: "${metric}") { ${rows} } }`);
    return Object.fromEntries(answer.metric.breakdown.rows.map((row) => [row.value, row.count]));
  };
  const pagesAre = (expected: object) =>
    eventually(async () => assert.deepEqual(await counts("pageviews", "page"), expected));
  return { admin, page, url, counts, pagesAre };
}

test("a visit to a single-page site gives its pages, its source and its bounce", async (t) => {
  const { admin, page, counts, pagesAre } = await site(t, "shop");
  const sent: string[] = [];
  page.on("request", (request) => sent.push(request.postData() ?? ""));

  await page.getByRole("link").click();
  await pagesAre({ "/": 1 });
  assert.deepEqual(await counts("visits", "bounced"), { true: 1 });

  await page.evaluate(() => history.pushState(null, "", "/teas?sort=price"));
  await pagesAre({ "/": 1, "/teas": 1 });
  await page.evaluate(() => {
    history.replaceState(null, "", "/teas?sort=name#green");
    history.pushState(null, "", "/old-cart");
    history.replaceState(null, "", "/cart");
  });
  await pagesAre({ "/": 1, "/teas": 1, "/cart": 1 });
  await page.goBack();
  await pagesAre({ "/": 1, "/teas": 2, "/cart": 1 });
  await page.goForward();
  await pagesAre({ "/": 1, "/teas": 2, "/cart": 2 });
  await page.evaluate(() =>
    dispatchEvent(new PageTransitionEvent("pageshow", { persisted: true })),
  );
  await pagesAre({ "/": 1, "/teas": 2, "/cart": 3 });
  assert.ok(
    await page.evaluate(() => window.allot?.record("signup", { segments: { plan: "pro" } })),
  );

  assert.deepEqual(await counts("pageviews", "source"), { "127.0.0.1": 6 });
  assert.deepEqual(await counts("visits", "page"), { "/": 1 });
  assert.deepEqual(await counts("visits", "bounced"), { false: 1 });
  assert.deepEqual(
    await admin(
      `{ visitorsNow funnel(steps: [{metric: "pageviews"}, {metric: "signup"}]) { users } }`,
    ),
    { visitorsNow: 1, funnel: [{ users: 1 }, { users: 1 }] },
  );
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  assert.ok(!sent.join().includes("secret"));
});

test("a prerendered page counts when it is shown", async (t) => {
  // A browser under test prerenders nothing, so the page is told that it is.
  const pretend = `<script>Object.defineProperty(document, "prerendering", { value: true, configurable: true })</script>`;
  const { page, pagesAre } = await site(t, "early", pretend);
  await page.getByRole("link").click();
  await page.waitForFunction(() => window.allot);

  await page.evaluate(async () => {
    await new Promise((resolve) => setTimeout(resolve, 50));
    history.replaceState(null, "", "/shown");
    Object.defineProperty(document, "prerendering", { value: false });
    document.dispatchEvent(new Event("prerenderingchange"));
  });

  await pagesAre({ "/shown": 1 });
});

test("a campaign outlasts a router that tidies the address", async (t) => {
  const { page, url, counts, pagesAre } = await site(
    t,
    "tidy",
    `<script>history.replaceState(null, "", "/en")</script>`,
  );

  await page.goto(`${url}/?utm_source=news&utm_campaign=may`);

  await pagesAre({ "/en": 1 });
  assert.deepEqual(await counts("visits", "campaign"), { may: 1 });
});

test("the database holds no address and no user agent", async () => {
  const admin = await allot.site("private");
  await admin(`mutation { trackTraffic(domains: "example.com") }`);
  const body = JSON.stringify({
    token: await allot.token("private", "visitor"),
    url: "https://example.com/seen",
  });
  const headers = { "user-agent": USER_AGENT, "x-forwarded-for": "203.0.113.77" };
  assert.equal(
    (await fetch(`${allot.url}/collect`, { method: "POST", headers, body })).status,
    202,
  );

  // The oplog has every document that was ever written, those of the browser's visits too.
  const client = new MongoClient(uri);
  const written = await client.db("local").collection("oplog.rs").find().toArray();
  await client.close();
  const bytes = Buffer.concat(written.map((entry) => BSON.serialize(entry)));

  const traces = [
    "/seen",
    "203.0.113.77",
    Buffer.from([203, 0, 113, 77]),
    "AppleWebKit",
    "131.0.0.0",
    "key=secret",
  ];
  assert.deepEqual(
    traces.filter((trace) => bytes.includes(trace)),
    ["/seen"],
  );
});

test("the tracker is under 2 KB", async () => {
  const script = await (await fetch(`${allot.url}/t.js`)).text();

  assert.ok(script.includes("pushState") && gzipSync(script).length < 2000);
});
