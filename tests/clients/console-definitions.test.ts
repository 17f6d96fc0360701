import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { ROOT } from "./allot.ts";
import { allot, button, checkAccessibility, open, region, see } from "./console.ts";
import { environment, run, temporaryDirectory } from "./processes.ts";

const POSTS = {
  name: "posts",
  label: "Posts",
  language: "de",
  fields: [
    { name: "title", type: "STRING", required: true, default: "", max: "80", searchWeight: 2 },
    { name: "stars", type: "INT", default: 0, oneOf: [0, 1, 2] },
    { name: "shown", type: "BOOLEAN", readOnly: true, default: false },
    { name: "tags", type: "STRING", list: true, default: ["new"], format: "SLUG" },
    {
      name: "parent",
      type: "REFERENCE",
      references: "posts",
      reverse: "replies",
      onRemove: "CASCADE",
    },
  ],
  keys: [{ fields: ["title", "_owner"], unique: true }],
  historyDays: 0,
  permissions: {
    read: "ANYONE",
    visible: { shown: { eq: true } },
    grants: [
      {
        to: "MEMBER",
        role: "editor",
        can: ["READ", "UPDATE"],
        fields: ["title"],
        set: { shown: false },
      },
    ],
  },
};

async function blog(site: string) {
  const admin = await allot.site(site);
  await admin("mutation ($all: JSON!) { applyDefinitions(definitions: $all) { applied } }", {
    all: { collections: [POSTS] },
  });
  await admin(`mutation { posts_insert(item: {_id: "first", title: "Hello", stars: 2}) { _id } }`);
  type All = { collections: (typeof POSTS)[]; metrics: object[]; traffic?: object };
  return {
    admin,
    defined: async () => (await admin<{ definitions: All }>("{ definitions }")).definitions,
  };
}

const row = (page: Page, name: string) => page.getByRole("group", { name, exact: true });
const review = (page: Page) => button(page, "Review the changes").click();

async function apply(page: Page): Promise<void> {
  await button(page, "Apply").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

test("a form that was not touched changes nothing", async (t) => {
  await blog("same");
  const page = await open(t, "/definitions", { site: "same" });
  await button(page, "More settings of title").click();
  await checkAccessibility(page);

  await review(page);

  await see(page.getByRole("dialog"), "Nothing would change.");
});

test("a collection is made in a form, after its plan", async (t) => {
  const { defined } = await blog("making");
  const page = await open(t, "/definitions/collection", { site: "making" });
  await region(page, "Names").getByLabel("Name").fill("My comments");
  await review(page);
  await see(page.getByRole("alert"), "Use letters");
  await region(page, "Names").getByLabel("Name").fill("comments");
  await button(page, "Add a field").click();
  await page.keyboard.type("post");
  await row(page, "Field 2").getByLabel("Type").selectOption("REFERENCE");
  await row(page, "Field 2").getByLabel("Of", { exact: true }).selectOption("posts");
  await region(page, "Permissions").getByLabel("Add", { exact: true }).selectOption("MEMBER");

  await review(page);
  await see(page.getByRole("dialog"), "comments");
  assert.equal((await defined()).collections.length, 1);
  await apply(page);

  const fields = [
    { name: "name", type: "STRING" },
    { name: "post", type: "REFERENCE", references: "posts" },
  ];
  assert.deepEqual((await defined()).collections[1], {
    name: "comments",
    fields,
    permissions: { insert: "MEMBER" },
  });
});

test("a plan names the item in its way, and warns before data is erased", async (t) => {
  const { admin } = await blog("changing");
  const page = await open(t, "/definitions/collection/posts", { site: "changing" });
  await button(page, "Remove stars").click();
  await button(page, "More settings of title").click();
  await row(page, "Field title").getByLabel("Name", { exact: true }).fill("heading");
  await row(page, "Field title").getByLabel("Greatest length").fill("3");
  await review(page);
  await see(page.getByRole("dialog"), /first/);
  assert.ok(await button(page, "Apply").isDisabled());
  await button(page, "Go back").click();

  await row(page, "Field title").getByLabel("Greatest length").fill("30");
  await review(page);
  await see(page.getByRole("dialog"), "It would erase its values.");
  await checkAccessibility(page);
  assert.ok(await button(page, "Apply").isDisabled());
  await page.getByLabel("I understand").check();
  await admin(
    `mutation { defineMetric(input: {name: "meanwhile"}) { name } createCollection(input: {name: "other", fields: []}) { name } }`,
  );
  await apply(page);

  assert.deepEqual(await admin(`{ posts_get(id: "first") { heading } collections { name } }`), {
    posts_get: { heading: "Hello" },
    collections: [{ name: "posts" }, { name: "other" }],
  });
});

test("someone else's change to the collection is not put back", async (t) => {
  const { admin } = await blog("racing");
  const page = await open(t, "/definitions/collection/posts", { site: "racing" });
  await region(page, "Names").getByLabel("Label").fill("Articles");
  await admin(
    `mutation { updateCollection(name: "posts", changes: {addFields: {name: "body", type: STRING}}) { name } }`,
  );

  await review(page);

  await see(page.getByRole("alert"), "Someone else has changed this");
});

test("in the sandbox a new field is a draft", async (t) => {
  const { defined } = await blog("drafting");
  const page = await open(t, "/definitions/collection/posts", {
    site: "drafting",
    database: "sandbox",
  });
  await button(page, "Add a field").click();
  await page.keyboard.type("Long text");

  await review(page);
  await apply(page);

  assert.ok(await button(page, "Remove longText").isEnabled());
  assert.ok(await button(page, "Remove title").isDisabled());
  assert.equal((await defined()).collections[0]?.fields.length, POSTS.fields.length);
});

test("a metric, a webhook and the tracking are defined in forms", async (t) => {
  const { admin, defined } = await blog("others");
  const page = await open(t, "/definitions/metric", { site: "others" });
  await page.getByLabel("Name", { exact: true }).fill("sign/ups 100%");
  await page.getByLabel("Segments", { exact: true }).fill("plan, country");
  await page.getByLabel("Who may record events").selectOption("ANYONE");
  await checkAccessibility(page);
  await review(page);
  await apply(page);
  await page.getByRole("heading", { name: "sign/ups 100%" }).waitFor();
  assert.deepEqual((await defined()).metrics, [
    { name: "sign/ups 100%", segments: ["plan", "country"], record: "ANYONE" },
  ]);

  // No item is written after this, so nothing is sent.
  await page.getByRole("link", { name: "New webhook" }).click();
  await page.getByLabel("Address").fill("https://hooks.invalid/posts");
  await page.getByLabel("Name", { exact: true }).fill("news");
  await page.getByLabel("Posts", { exact: true }).check();
  await page.getByLabel("is removed").uncheck();
  await review(page);
  await apply(page);
  await see(region(page, "Deliveries"), "0 waiting");
  await checkAccessibility(page);
  assert.deepEqual(await admin("{ webhooks { collections on } }"), {
    webhooks: [{ collections: ["posts"], on: ["INSERTED", "UPDATED"] }],
  });

  await page.getByRole("link", { name: "Tracking" }).click();
  await page.getByLabel("Domains", { exact: true }).fill("https://www.Example.com/shop");
  await review(page);
  await apply(page);
  assert.deepEqual((await defined()).traffic, { domains: ["example.com"] });
});

test("a member reads the definitions, and has no form", async (t) => {
  await blog("reading");
  const page = await open(t, "/definitions/collection/posts", { site: "reading", role: "member" });

  await see(region(page, "Collection posts"), "Reference to posts");

  assert.equal(await page.getByRole("main").getByRole("textbox").count(), 0);
  await checkAccessibility(page);
});

test("the console's types are those that the API's schema gives", async () => {
  const schema = join(temporaryDirectory(), "schema.graphql");
  writeFileSync(schema, await allot.command("schema", "--site", "demo", "--role", "admin"));
  const options = {
    cwd: join(ROOT, "web-playground"),
    env: { ...environment, ALLOT_SCHEMA: schema },
  };

  await assert.doesNotReject(run("npx", ["graphql-codegen", "--check"], options));
});
