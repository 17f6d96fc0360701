import assert from "node:assert/strict";
import { test } from "node:test";
import { Allot, startMongod } from "./allot.ts";
import { visit } from "./browser.ts";
import {
  actAs,
  admin,
  allot,
  answer,
  cell,
  example,
  openAtLibrary,
  show,
  topic,
  write,
} from "./playground.ts";
import { eventually } from "./processes.ts";

for (const role of ["visitor", "member", "admin"]) {
  test(`every query and mutation offered to the demo's ${role} succeeds`, async (t) => {
    const page = await visit(t, allot.url);
    await answer(page, "totalCount");
    await actAs(page, "Role", role);
    const examples = await page.locator(".examples button", { hasNotText: "Watch changes" }).all();
    assert.ok(examples.length > 2);

    for (const button of examples) {
      const title = await button.innerText();
      const answered = page.waitForResponse((response) =>
        /"operationName":"(?!IntrospectionQuery)/.test(response.request().postData() ?? ""),
      );
      await button.click();
      if (title.endsWith("MUT")) await page.getByRole("button", { name: "Run operation" }).click();
      const { data, errors } = await (await answered).json();

      assert.equal(errors, undefined, title);
      assert.deepEqual(data.recordEvents?.rejected ?? [], [], title);
    }
  });
}

test("an example's items are shown in a table, with their text as text", async (t) => {
  const title = `<img src="x" onerror="alert(1)">`;
  await admin("mutation ($title: String!) { books_insert(item: { title: $title }) { _id } }", {
    title,
  });
  const page = await openAtLibrary(t);

  await example(page, "collection books", "List items");
  await show(page, "Table");

  await cell(page, title);
  await cell(page, "Mary Shelley");
});

test("the editor completes a field's name, and runs from the keyboard", async (t) => {
  const page = await openAtLibrary(t);

  // The editor closes the braces.
  await write(page, "");
  await page.keyboard.type(`{ books_get(id: "3") { tit`);
  await eventually(async () => {
    await page.keyboard.press("Control+Space");
    await page.getByRole("option", { name: /^title/ }).waitFor({ timeout: 2000 });
  });
  await page.keyboard.press("Enter");
  await page.keyboard.press("ControlOrMeta+Enter");

  await answer(page, "Frankenstein");
});

test("switching role and database changes what is offered and answered", async (t) => {
  const page = await openAtLibrary(t);
  const insert = topic(page, "collection books").getByRole("button", { name: "Add an item" });
  await insert.waitFor();

  await page.getByRole("radio", { name: "admin" }).press("ArrowLeft");
  await insert.waitFor({ state: "detached" });
  await example(page, "site library", "Show definitions");
  await answer(page, "MEMBER");

  await actAs(page, "Database", "sandbox");
  await example(page, "collection books", "List items");
  await answer(page, `"totalCount": 0`);
});

test("a metric's series is a chart that the arrow keys read", async (t) => {
  await admin(`mutation { recordEvents(events: [{ metric: "loans", count: 42 }]) { recorded } }`);
  const page = await openAtLibrary(t);

  await example(page, "metric loans", "Day by day");
  const chart = page.getByRole("figure", { name: "Chart of metric.series" });
  await chart.getByRole("status").getByText("count 42").waitFor();

  await chart.getByRole("slider").press("ArrowLeft");
  await chart.getByRole("status").getByText("count 0").waitFor();
});

test("the page's policy runs no script that is put into it", async (t) => {
  const page = await openAtLibrary(t, /Content Security Policy/);

  await assert.rejects(
    page.addScriptTag({ content: "document.title = 'ran'" }),
    /script-src|default-src/,
  );

  assert.equal(await page.title(), "Allot playground");
});

test("the docs, the builder and the history are there, for the site's own schema", async (t) => {
  const page = await openAtLibrary(t);
  const panel = page.locator(".graphiql-plugin");
  const open = (name: string) => page.getByRole("button", { name: `Show ${name}` }).click();

  await open("Documentation Explorer");
  await panel.getByText("Books_Item", { exact: true }).click();
  await panel.getByText("year", { exact: true }).waitFor();

  await open("Query Builder");
  await panel.getByRole("button", { name: "Expand site" }).click();
  await panel.getByRole("checkbox", { name: "Toggle timeZone" }).click();
  await topic(page, "Operation Editor").getByText("timeZone").waitFor();

  await open("History");
  await panel.getByText("ListAuthors").waitFor();
});

test("at a phone's width the switches and the answer are all in sight", async (t) => {
  const page = await openAtLibrary(t);
  await page.setViewportSize({ width: 375, height: 700 });

  await example(page, "collection books", "Count by year");

  for (const part of [topic(page, "Session"), topic(page, "Chart")]) {
    const { x, y, width, height } = (await part.boundingBox()) ?? assert.fail("hidden");
    assert.ok(x >= 0 && x + width <= 375 && y + height <= 700 && width > 300);
  }
  await page.getByRole("figure").getByText("1818").click();
});

test("the theme follows the system's", async (t) => {
  const page = await openAtLibrary(t);
  const isDark = () => page.locator(".monaco-editor.vs-dark").first().isVisible();
  assert.equal(await isDark(), false);

  await page.emulateMedia({ colorScheme: "dark" });

  await eventually(async () => assert.ok(await isDark()));
});

test("another origin's page can call the API, but cannot get a token from `allot dev`", async (t) => {
  const elsewhere = `${allot.operatorUrl}/livez`;
  const page = await visit(t, elsewhere, { origins: [allot.url], errors: /CORS|Failed to load/ });
  const read = (path: string) =>
    page.evaluate(
      (url) =>
        fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body: "{}" })
          .then((response) => response.text())
          .catch(String),
      allot.url + path,
    );

  assert.match(await read("/graphql"), /"errors"/);
  assert.doesNotMatch(await read("/dev/token"), /eyJ/);
});

test("under `allot serve` the page asks for a token, and shows whom it names", async (t) => {
  const served = await Allot.serve(await startMongod());
  await served.site("shop");
  const page = await visit(t, served.url, { errors: /status of 401/ });
  const token = page.getByRole("textbox", { name: "Token" });

  await token.fill("not a token");
  await token.press("Enter");
  await page.getByRole("alert").getByText(/token/).waitFor();
  await token.fill(await served.token("shop", "visitor", "--database", "sandbox", "--ttl", "3h"));
  await token.press("Enter");

  const bar = topic(page, "Session");
  await bar.getByText("expires in 3 hours").waitFor();
  assert.deepEqual(await bar.getByRole("definition").allInnerTexts(), [
    "shop",
    "sandbox",
    "visitor",
  ]);
  assert.equal((await fetch(`${served.url}/dev/token`, { method: "POST" })).ok, false);
});
