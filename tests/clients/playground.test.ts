import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import type { Page } from "playwright-core";
import { Allot, startMongod } from "./allot.ts";
import { visit } from "./browser.ts";
import { openLibrary } from "./library.ts";
import { eventually } from "./processes.ts";

const { allot, admin } = await openLibrary();

const topic = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const example = (page: Page, name: string, title: string) =>
  topic(page, name).getByRole("button", { name: title }).click();
const choose = (page: Page, group: string, option: string) =>
  page.getByRole("group", { name: group }).getByText(option, { exact: true }).click();
const show = (page: Page, view: string) => choose(page, "Show the answer as", view);
const answer = (page: Page, text: string) =>
  topic(page, "Result Window").getByText(text).first().waitFor();
const cell = (page: Page, name: string) =>
  page.getByRole("cell", { name, exact: true }).first().waitFor();

async function openAtLibrary(t: TestContext, errors?: RegExp): Promise<Page> {
  const page = await visit(t, allot.url, { errors });
  await page.getByRole("combobox", { name: "Site" }).selectOption("library");
  await answer(page, "Jane Austen");
  return page;
}

async function replaceOperation(page: Page, text: string): Promise<void> {
  await topic(page, "Operation Editor").click();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
}

async function drop(page: Page, name: string, content: Buffer): Promise<void> {
  const dataTransfer = await page.evaluateHandle(
    ({ name, bytes }) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    },
    { name, bytes: [...content] },
  );
  await page.dispatchEvent("body", "drop", { dataTransfer });
}

for (const role of ["visitor", "member", "admin"]) {
  test(`every query and mutation offered to the demo's ${role} succeeds`, async (t) => {
    const page = await visit(t, allot.url);
    await answer(page, "totalCount");
    await choose(page, "Role", role);
    await page.getByRole("radio", { name: role, checked: true }).waitFor({ state: "attached" });
    const examples = await page.locator(".examples button", { hasNotText: "Watch changes" }).all();
    assert.ok(examples.length > 2);

    for (const button of examples) {
      const title = await button.innerText();
      const answered = page.waitForResponse((response) =>
        /"query":"(#[^"]*|mutation )/.test(response.request().postData() ?? ""),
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

  await replaceOperation(page, `{ books_get(id: "3") { tit`);
  await eventually(async () => {
    await page.keyboard.press("Control+Space");
    await page.getByRole("option", { name: /^title/ }).waitFor({ timeout: 2000 });
  });
  await page.keyboard.press("Enter");
  await page.keyboard.insertText(" } }");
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

  await choose(page, "Database", "sandbox");
  await page.getByRole("radio", { name: "sandbox", checked: true }).waitFor({ state: "attached" });
  await example(page, "collection books", "List items");
  await answer(page, `"totalCount": 0`);
});

test("a subscription shows a change as it happens", async (t) => {
  const page = await openAtLibrary(t);

  await example(page, "collection books", "Watch changes");
  await page.getByText("Listening for changes").waitFor();

  await eventually(async () => {
    await admin(`mutation { books_insert(item: { title: "Sanditon" }) { _id } }`);
    await page.getByRole("cell", { name: "Sanditon" }).first().waitFor({ timeout: 1000 });
  });
  await cell(page, "INSERTED");
});

test("a dropped file is imported and reported, and its groups make a chart", async (t) => {
  const page = await openAtLibrary(t);
  const file = "Shelf code;Genre;Price\r\n007;novel;4,50\r\n008;novel;5,50\r\n009;poetry;12,00\r\n";

  await drop(page, "stock.csv", Buffer.from(file));
  await page.getByText("Imported 3 items into the new collection stock").waitFor();
  await cell(page, "Shelf code");
  await page.getByRole("button", { name: "Show the items" }).press("Enter");
  await answer(page, `"009"`);

  await example(page, "collection stock", "Count by Genre");
  const bars = page.getByRole("figure").getByRole("listitem");
  await eventually(async () =>
    assert.deepEqual(await bars.allTextContents(), ["novel2", "poetry1"]),
  );
});

test("a refused file says why, and goes in with the option that settles it", async (t) => {
  const page = await openAtLibrary(t, /status of 4\d\d/);

  await drop(page, "cafes.csv", Buffer.from("name\nCafé de Flore\n", "latin1"));
  await page.getByRole("alert").getByText("--encoding").waitFor();
  await page.getByLabel("Encoding").fill("windows-1252");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Show the items" }).click();

  await answer(page, "Café de Flore");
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
