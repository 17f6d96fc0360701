import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { post } from "./allot.ts";
import { allot, button, checkAccessibility, equals, open, see } from "./console.ts";

let sites = 0;

/** A new site with two makers and three products. Members may change only their own reviews. */
async function shop() {
  const site = `shop-${++sites}`;
  const admin = await allot.site(site);
  await admin(`mutation {
    makers: createCollection(input: {name: "makers", fields: {name: "name", type: STRING}, permissions: {read: ANYONE}}) { name }
    products: createCollection(input: {name: "products", permissions: {read: ANYONE}, fields: [
      {name: "name", type: STRING, required: true, index: UNIQUE}, {name: "price", type: DECIMAL, min: "0"}
      {name: "stock", type: INT}, {name: "maker", type: REFERENCE, references: "makers"}, {name: "tags", type: STRING, list: true}
      {name: "sale", type: BOOLEAN}, {name: "since", type: DATE}, {name: "due", type: DATETIME}, {name: "extra", type: JSON}
      {name: "size", type: STRING, oneOf: ["S", "L"]}, {name: "cost", type: DECIMAL, private: true}
    ]}) { name }
    reviews: createCollection(input: {
      name: "reviews", fields: [{name: "text", type: STRING}, {name: "approved", type: BOOLEAN, readOnly: true}]
      permissions: {read: ANYONE, insert: MEMBER, update: OWNER, remove: OWNER}
    }) { name }
  }`);
  await admin(`mutation {
    makers_insertMany(items: [{_id: "oak", name: "Oak & Ash"}, {_id: "fern", name: "Fernhill"}]) { applied }
    products_insertMany(items: [
      {_id: "bowl", name: "Bowl", price: "24", stock: 3, maker: "oak", cost: "9"}
      {_id: "mug", name: "Mug", price: "12", maker: "fern"}, {_id: "odd", name: "<img src=x onerror=alert(1)>", price: "1"}
    ]) { applied }
    reviews_insert(item: {text: "By someone else", _owner: "bob"}) { _id }
  }`);
  const bowl = async (fields: string) =>
    (await admin<{ it: unknown }>(`{ it: products_get(id: "bowl") { ${fields} } }`)).it;
  return { site, admin, bowl };
}

const cell = (page: Page, name: string) =>
  page.getByRole("gridcell", { name, exact: true }).first();
const column = (page: Page, index: number) =>
  page.locator(`[role=gridcell][aria-colindex="${index}"]`).allInnerTexts();
const field = (page: Page, name: string) =>
  page.getByRole("dialog").getByLabel(name, { exact: true });

test("the grid searches, filters and sorts, and its address brings all that back", async (t) => {
  const { site } = await shop();
  const page = await open(t, "/data/products", { site });
  await cell(page, "<img src=x onerror=alert(1)>").waitFor();
  await see(page, "3 items");
  await checkAccessibility(page);

  await page.getByRole("columnheader", { name: "price" }).click();
  await equals(() => column(page, 3), ["1.00", "12.00", "24.00"]);
  await button(page, "Filter").click();
  await field(page, "Field").selectOption("price");
  await field(page, "Test").selectOption("is above");
  await field(page, "Value").fill("5");
  await button(page, "Add the filter").click();
  await equals(() => column(page, 3), ["12.00", "24.00"]);
  await page.getByRole("searchbox").fill("mug");
  await equals(() => column(page, 5), ["Fernhill"]);
  await page.reload();
  await equals(() => column(page, 2), ["Mug"]);
  await see(page, "price is above 5");
  assert.doesNotMatch(page.url(), /eyJ/);

  await page.getByRole("link", { name: "Open the query in the playground" }).click();
  await see(page.getByRole("region", { name: "Result Window" }), '"Mug"');
});

test("the grid draws only what is in sight, and fetches more as it scrolls", async (t) => {
  const { site, admin } = await shop();
  const items = Array.from({ length: 350 }, (_, n) => ({
    name: `Maker ${String(n).padStart(3, "0")}`,
  }));
  await admin(
    "mutation ($items: [Makers_Input!]!) { makers_insertMany(items: $items) { applied } }",
    { items },
  );
  const page = await open(t, "/data/makers?sort=name", { site });
  await see(page, "352 items");

  await equals(async () => {
    await page.getByRole("grid").evaluate((grid) => grid.scrollTo(0, grid.scrollHeight));
    return cell(page, "Oak & Ash").count();
  }, 1);

  assert.ok((await page.getByRole("row").count()) < 40);

  await page.getByRole("columnheader", { name: "Name" }).click();
  await equals(() => page.getByRole("grid").evaluate((grid) => grid.scrollTop), 0);
});

test("an item is added with a control for each type, and errors stand beside their fields", async (t) => {
  const { site, admin } = await shop();
  const page = await open(t, "/data/products", { site });
  await button(page, "New item").click();
  const refusal = async (name: string, words: RegExp) => {
    await button(page, "Add").click();
    await see(
      page.locator(".labelled", { has: page.getByLabel(name, { exact: true }) }).getByRole("alert"),
      words,
    );
  };

  await refusal("name", /required/);
  await field(page, "name").fill("Mug");
  await refusal("name", /./);
  await field(page, "name").fill("Jug");
  await field(page, "price").fill("19,90");
  await refusal("price", /with a point/);
  await field(page, "price").fill("-1");
  await refusal("price", /min is 0/);
  await field(page, "price").fill("19.90");
  await field(page, "stock").fill("99999999999");
  await refusal("stock", /./);
  await checkAccessibility(page);
  await field(page, "stock").fill("4");
  await field(page, "maker").fill("fern");
  await refusal("maker", /Choose one/);
  await field(page, "maker").fill("fernh");
  await page.getByRole("option", { name: "Fernhill" }).click();
  await button(page, "Add to tags").click();
  await field(page, "tags 1").fill("clay, glazed");
  await field(page, "sale").check();
  await field(page, "since").fill("2026-03-15");
  await field(page, "extra").fill('{"a": [1]}');
  await field(page, "size").selectOption("L");
  await button(page, "Add").click();
  await cell(page, "Jug").waitFor();

  const jug = await admin(
    `{ products_list(search: "jug") { nodes { price stock maker { _id } tags sale since due extra size } } }`,
  );
  const values = {
    price: "19.9",
    stock: 4,
    maker: { _id: "fern" },
    tags: ["clay, glazed"],
    sale: true,
  };
  assert.deepEqual(jug, {
    products_list: {
      nodes: [{ ...values, since: "2026-03-15", due: null, extra: { a: [1] }, size: "L" }],
    },
  });
});

test("by keyboard, an edit stops at someone else's, keeps both, and can be undone", async (t) => {
  const { site, admin, bowl } = await shop();
  const page = await open(t, "/data/products?sort=-price", { site });
  await page.getByRole("columnheader", { name: "price" }).waitFor();
  await page.getByRole("link", { name: "Open the query in the playground" }).focus();
  for (const key of ["Tab", "ArrowDown", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  await field(page, "price").fill("25");
  await admin(`mutation { products_update(id: "bowl", set: {stock: 2, price: "30"}) { _id } }`);

  await page.keyboard.press("Enter");
  await see(page.getByRole("alert"), "They made price “30”");
  assert.deepEqual(await bowl("price stock"), { price: "30", stock: 2 });
  await page.keyboard.press("Enter");
  await cell(page, "25.00").waitFor();
  assert.deepEqual(await bowl("price stock"), { price: "25", stock: 2 });

  await button(page, "Undo").click();
  await cell(page, "30.00").click();
  await page.getByRole("dialog").getByText("History").click();
  await checkAccessibility(page);
  await button(
    page.getByRole("listitem").filter({ hasText: "price: 24 → 30" }),
    "Go back to before",
  ).click();
  await equals(() => bowl("price stock"), { price: "24", stock: 3 });
});

test("a click puts the cursor in that field, a typed name is taken, and Back asks first", async (t) => {
  const { site, bowl } = await shop();
  const page = await open(t, "/data/products", { site });
  await cell(page, "Oak & Ash").click();
  await page.locator(".picker :focus").waitFor();
  await page.keyboard.press("Control+A");
  await page.keyboard.type("fernhill");
  await page.keyboard.press("Tab");
  await equals(() => field(page, "maker").inputValue(), "Fernhill");

  const asked = page.waitForEvent("dialog").then((question) => question.dismiss());
  await page.evaluate("history.back()");
  await asked;
  await button(page, "Save").click();

  await equals(() => bowl("name maker { _id }"), { name: "Bowl", maker: { _id: "fern" } });
});

test("an empty sandbox is filled from live", async (t) => {
  const { site } = await shop();
  const page = await open(t, "/data/makers", { site, database: "sandbox" });
  await see(page, "No items yet");
  await checkAccessibility(page);

  await page.getByRole("link", { name: "Copy live’s items here…" }).click();
  await button(page, "Go on as live").click();
  await button(page, "Copy").click();

  await see(page, "This is the sandbox.");
  await cell(page, "Fernhill").waitFor();
});

test("a removal spares what has changed meanwhile, and is undone", async (t) => {
  const { site, admin } = await shop();
  const page = await open(t, "/data/products", { site });
  await page.getByRole("checkbox", { name: "Select All" }).check();
  await admin(`mutation { products_update(id: "bowl", set: {stock: 2}) { _id } }`);

  await button(page, "Remove 3 items").click();
  await see(page, "Removed 2 items. 1 item had been changed");
  await equals(() => column(page, 2), ["Bowl"]);
  await button(page, "Undo").click();

  await see(page, "2 items came back.");
  await cell(page, "Mug").waitFor();
});

test("an export is edited and imported again", async (t) => {
  const { site, bowl } = await shop();
  const page = await open(t, "/data/products?open=export", { site });
  const downloaded = page.waitForEvent("download");
  await button(page, "CSV, for a spreadsheet").click();
  const buffer = Buffer.from(
    readFileSync(await (await downloaded).path(), "utf8").replace("Bowl", "Basin"),
  );

  await button(page, "Import a file").click();
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "products (1).csv", mimeType: "text/csv", buffer });
  await button(page.getByRole("dialog"), /^Import/).click();
  await button(page, "Show the items").click();

  await cell(page, "Basin").waitFor();
  assert.deepEqual(await bowl("name"), { name: "Basin" });
});

test("publishing shows its conflicts first, and keeps live's side of them", async (t) => {
  const { site, admin, bowl } = await shop();
  await admin(
    `mutation { copyItems(from: LIVE, to: SANDBOX, collections: ["makers", "products"]) { copied } }`,
  );
  await admin(`mutation { products_update(id: "bowl", set: {price: "30"}) { _id } }`);
  const sandbox = await allot.token(site, "admin", "--database", "sandbox");
  await post(allot.url, sandbox, `mutation { products_updateMany(all: true, set: {price: "7"}) }`);
  const page = await open(t, "/data/products?sort=price", { site, database: "sandbox" });

  await button(page, "Publish…").click();
  await button(page, "Go on as live").click();
  await see(page.getByRole("dialog"), "products/bowl");
  await checkAccessibility(page);
  await button(page, "Publish").click();

  await equals(() => column(page, 3), ["7.00", "7.00", "30.00"]);
  assert.deepEqual(await bowl("price"), { price: "30" });
});

test("a member is offered only what the API allows them", async (t) => {
  const { site } = await shop();
  const page = await open(t, "/data/products?item=bowl", { site, role: "member" });
  await see(page.getByRole("dialog"), "Oak & Ash");
  assert.equal(await page.getByRole("dialog").getByRole("textbox").count(), 0);
  await button(page, "Done").click();
  assert.equal(await page.getByText(/^(cost|New item|Export|History|Publish…)$/).count(), 0);

  await page.getByRole("link", { name: "reviews" }).click();
  await button(page, "New item").click();
  assert.equal(await field(page, "approved").count(), 0);
  await field(page, "text").fill("Lovely");
  await button(page, "Add").click();
  await cell(page, "Lovely").waitFor();
  await checkAccessibility(page);
  await cell(page, "By someone else").click();
  await field(page, "text").fill("Mine now");
  await button(page, "Save").click();

  await see(page.getByRole("dialog").getByRole("alert"), /may not/);
});

test("without a connection the view says so, and comes back", async (t) => {
  const { site } = await shop();
  const page = await open(t, "/data/products", { site, errors: /ERR_INTERNET_DISCONNECTED/ });
  await cell(page, "Mug").waitFor();

  await page.context().setOffline(true);
  await page.getByRole("link", { name: "makers" }).click();
  await see(page.getByRole("alert"), "No connection");
  await page.context().setOffline(false);

  await cell(page, "Fernhill").waitFor();
});
