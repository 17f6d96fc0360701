import assert from "node:assert/strict";
import { appendFileSync, cpSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { preview } from "vite";
import { Allot, BINARY, ROOT } from "./allot.ts";
import { visit } from "./browser.ts";
import { defer, environment, eventually, run, temporaryDirectory } from "./processes.ts";

// The example's README, followed in a copy so that a developer's own setup stays as it is.
const copy = temporaryDirectory();
cpSync(join(ROOT, "examples/guestbook"), copy, {
  recursive: true,
  filter: (path) => !/(\.allot|node_modules|generated\.ts)$/.test(path),
});
symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
symlinkSync(BINARY, join(copy, "allot"));

const allot = await Allot.dev(join(copy, ".allot"));
const env = { ...environment, PATH: copy + delimiter + process.env.PATH, ALLOT_URL: allot.url };
const npmRun = (script: string) => run("npm", ["run", script], { cwd: copy, env });
await npmRun("setup");

async function sign(page: Page, name: string, message: string): Promise<void> {
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Message").fill(message);
  await page.getByRole("button", { name: "Sign" }).click();
}

test("the example builds on generated types, lists entries live and counts views", async (t) => {
  await npmRun("build");
  const server = await preview({ root: copy, preview: { host: "127.0.0.1", port: 0 } });
  defer(() => server.close());
  const open = () => visit(t, server.resolvedUrls?.local[0] ?? "", { origins: [allot.url] });

  const reader = await open();
  const admin = await allot.admin("guestbook");
  const counted = { metric: { total: { count: 1 } } };
  const count = `{ metric(name: "pageviews") { total { count } } }`;
  await eventually(async () => assert.deepEqual(await admin(count), counted));
  const writer = await open();
  await writer.getByText(/views: [12] · readers: 1/).waitFor();

  await sign(writer, "A visitor", "<b>Hello</b>");
  await reader.getByRole("listitem").getByText("<b>Hello</b>").waitFor();

  await sign(writer, "n".repeat(41), "Too long a name");
  await writer
    .getByRole("alert")
    .getByText(/name.*40/)
    .waitFor();

  assert.deepEqual(await admin("mutation { entries_removeMany(all: true) }"), {
    entries_removeMany: 1,
  });
  await reader.getByRole("listitem").waitFor({ state: "detached" });
});

test("the setup can be run again", () => assert.doesNotReject(npmRun("setup")));

test("the generated types catch a wrong use of a field", async () => {
  appendFileSync(
    join(copy, "src/main.ts"),
    "export const n = (e: EntryFragment): number => e.name;",
  );

  await assert.rejects(npmRun("build"), { stdout: /'string' is not assignable to type 'number'/ });
});
