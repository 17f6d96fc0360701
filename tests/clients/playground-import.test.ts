import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { admin, cell, choose, example, openAtLibrary } from "./playground.ts";
import { eventually } from "./processes.ts";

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

test("a dropped file is imported and reported, and its groups make a chart", async (t) => {
  const page = await openAtLibrary(t);
  const file = "Shelf code;Genre;Price\r\n007;novel;4,50\r\n008;novel;5,50\r\n009;poetry;12,00\r\n";

  await drop(page, "stock.csv", Buffer.from(file));
  await page.getByText("Imported 3 items into the new collection stock").waitFor();
  await cell(page, "Shelf code");
  await page.getByRole("button", { name: "Show the items" }).press("Enter");
  await cell(page, "009");

  await example(page, "collection stock", "Count by Genre");
  const bars = page.getByRole("figure").getByRole("listitem");
  await eventually(async () =>
    assert.deepEqual(await bars.allTextContents(), ["novel2", "poetry1"]),
  );
});

test("a refused file says why, and goes in with the options that settle it", async (t) => {
  const page = await openAtLibrary(t);

  await drop(page, "cafes.csv", Buffer.from("name,seen\nCafé de Flore,03/04/2026\n", "latin1"));
  await page
    .getByRole("alert")
    .getByText(/Row 2.*UTF-8/i)
    .waitFor();
  await page.getByRole("button", { name: "Import with --encoding windows-1252" }).click();
  await page.getByRole("button", { name: "Import with --date-order dmy" }).click();
  await page.getByRole("button", { name: "Show the items" }).click();

  await cell(page, "Café de Flore");
  await cell(page, "2026-04-03");
});

test("an import is redone with the option that its report names", async (t) => {
  const page = await openAtLibrary(t);
  const rows = [...Array.from({ length: 30 }, (_, gross) => `film,${gross}`), "film,didn't say"];

  await drop(page, "films.csv", Buffer.from(["title,gross", ...rows].join("\n")));
  await page.getByRole("button", { name: /^Redo with --null/ }).click();
  await cell(page, "int");

  assert.deepEqual(await admin(`{ films_aggregate { count sum(field: "gross") } }`), {
    films_aggregate: [{ count: 31, sum: "435" }],
  });
});

test("a file is chosen in the dialog, and goes in under a name and with options typed there", async (t) => {
  const page = await openAtLibrary(t);
  const file = { name: "a.csv", mimeType: "text/csv", buffer: Buffer.from("code,room\nx,12\n") };

  await page.getByRole("button", { name: "Import a file" }).click();
  await page.getByLabel("CSV, TSV").setInputFiles(file);
  await page.getByLabel("Collection for a.csv").fill("shelves");
  await page.getByText("Options").click();
  await page.getByLabel("Types").fill("room=string");
  await page.getByLabel("Column of ids").fill("code");
  await page.keyboard.press("Enter");
  await page.getByText("Imported 1 item into").waitFor();

  assert.deepEqual(await admin(`{ shelves_get(id: "x") { room } }`), {
    shelves_get: { room: "12" },
  });
});

test("a file goes into the collection whose name differs from its own in letter case alone", async (t) => {
  const page = await openAtLibrary(t);

  await drop(page, "Authors.csv", Buffer.from("id,name\nshelley,Mary Shelley\n"));
  await page.getByText("This collection exists").waitFor();
  await page.getByLabel("Collection for Authors.csv").press("Enter");
  await page.getByText("Imported 1 item into").waitFor();

  assert.deepEqual(await admin(`{ authors_get(id: "shelley") { name } }`), {
    authors_get: { name: "Mary Shelley" },
  });
});

test("a drop alone changes no collection that exists, and a visitor's imports nothing", async (t) => {
  const page = await openAtLibrary(t);

  await drop(page, "authors.csv", Buffer.from("id,name\nausten,A Lady\n"));
  await page.getByText("This collection exists").waitFor();
  await page.keyboard.press("Escape");
  await choose(page, "Role", "visitor");
  await page.getByRole("radio", { name: "visitor", checked: true }).waitFor({ state: "attached" });
  await drop(page, "notes.csv", Buffer.from("text\nhello\n"));
  await page.getByRole("alert").getByText("Only an admin can import").waitFor();

  assert.deepEqual(
    await admin(`{ authors_get(id: "austen") { name } collection(name: "notes") { name } }`),
    {
      authors_get: { name: "Jane Austen" },
      collection: null,
    },
  );
});
