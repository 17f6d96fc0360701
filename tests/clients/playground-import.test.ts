import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  actAs,
  admin,
  alert,
  button,
  cell,
  countOf,
  define,
  example,
  openAtLibrary,
  topic,
} from "./playground.ts";
import { eventually } from "./processes.ts";

/** Drops files, by name, on the page. */
async function drop(page: Page, files: Record<string, string | Buffer>): Promise<void> {
  const dataTransfer = await page.evaluateHandle(
    (files) => {
      const transfer = new DataTransfer();
      for (const { name, bytes } of files)
        transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    },
    Object.entries(files).map(([name, content]) => ({ name, bytes: [...Buffer.from(content)] })),
  );
  await page.dispatchEvent("body", "drop", { dataTransfer });
}

const says = (page: Page, text: string | RegExp): Promise<void> =>
  page.getByRole("dialog").getByRole("status").getByText(text).waitFor();
const use = (page: Page, option: string): Promise<void> => button(page, `Use ${option}`).click();
const control = (page: Page, label: string) => page.getByLabel(label, { exact: true });
const previewShows = (page: Page, cells: string[]): Promise<void> =>
  eventually(async () =>
    assert.deepEqual(await topic(page, "Preview").getByRole("cell").allTextContents(), cells),
  );
const exists = async (name: string): Promise<boolean> =>
  (await admin<{ it: unknown }>(`{ it: collection(name: "${name}") { name } }`)).it !== null;

async function store(page: Page, report: string): Promise<void> {
  await button(page, "Import").click();
  await says(page, report);
}

test("a dropped file is previewed as it will be, and a double click stores it once", async (t) => {
  const page = await openAtLibrary(t);
  const file = "Shelf code;Genre;Price\r\n007;novel;4,50\r\n008;novel;5,50\r\n009;<b>;12,00\r\n";

  await drop(page, { "stock.csv": file });
  await says(page, "Will add 3 items to the new collection stock.");
  await previewShows(page, ["007", "novel", "4.5", "008", "novel", "5.5", "009", "<b>", "12"]);
  assert.equal(await control(page, "Type of Price").locator(":checked").textContent(), "decimal");
  assert.equal(await exists("stock"), false);

  await button(page, "Import").dblclick();
  await says(page, "Added 3 items to the new collection stock.");
  await button(page, "Show the items").press("Enter");
  await cell(page, "009");
  assert.equal(await countOf("stock"), 3);

  await example(page, "collection stock", "Count by Genre");
  const bars = page.getByRole("figure").getByRole("listitem");
  await eventually(async () => assert.deepEqual(await bars.allTextContents(), ["novel2", "<b>1"]));
});

test("the name, the id column and the types are changed in the preview, which outlives Escape", async (t) => {
  const page = await openAtLibrary(t);
  const buffer = Buffer.from("code,room,note\nx,12,dusty\n");
  await button(page, "Import a file").click();
  await page.getByLabel("CSV, TSV").setInputFiles({ name: "a.csv", mimeType: "text/csv", buffer });

  await control(page, "Type of room").selectOption("string");
  await control(page, "Type of note").selectOption("skip");
  await control(page, "Id column").selectOption("code");
  await control(page, "Collection").fill("shelves");
  await page.keyboard.press("Escape");
  await button(page, "Import: 1 file waiting").click();
  await previewShows(page, ["x", "12", ""]);
  await store(page, "Added 1 item to the new collection shelves.");

  assert.deepEqual(
    await admin(
      `{ shelves_get(id: "x") { room } collection(name: "shelves") { fields { name } } }`,
    ),
    { shelves_get: { room: "12" }, collection: { fields: [{ name: "room" }] } },
  );
});

test("an option that fails stores and removes nothing, and can be taken back", async (t) => {
  const page = await openAtLibrary(t, /status of 400/);
  const rows = [...Array.from({ length: 30 }, (_, gross) => `film,${gross}`), "film,didn't say"];
  await drop(page, { "films.csv": ["title,gross", ...rows].join("\n") });

  await control(page, "Type of title").selectOption("int");
  await alert(page, "film");
  await previewShows(page, []);
  assert.equal(await button(page, "Import").isDisabled(), true);
  assert.equal(await exists("films"), false);

  await control(page, "Type of title").selectOption("automatic");
  await use(page, String.raw`--null 'didn'\''t say'`);
  await store(page, "Added 31 items");
  assert.deepEqual(await admin(`{ films_aggregate { count sum(field: "gross") } }`), {
    films_aggregate: [{ count: 31, sum: "435" }],
  });
});

test("a collection made a moment ago is changed only as a preview has said", async (t) => {
  const page = await openAtLibrary(t);
  const fields = `{ name: "name", type: STRING }, { name: "price", type: INT }`;
  const prices = `{ wares_list(orderBy: [{ _id: ASC }]) { nodes { name price } } }`;
  await drop(page, { "Wares.csv": "id,price\na,1\nb,20\nc,3\n" });
  await says(page, "Will add 3 items to the new collection Wares.");

  await define("wares", fields);
  await admin(`mutation { wares_insertMany(items: [
    { _id: "a", name: "Bowl", price: 1 }, { _id: "b", name: "Vase", price: 2 }
  ]) { applied } }`);
  await button(page, "Import").click();
  await alert(page, "Nothing was stored");
  await says(page, "Will add 1 item to wares, change 1 and leave 1 unchanged.");
  assert.equal(await countOf("wares"), 2);

  await store(page, "Added 1 item to wares, changed 1 and left 1 unchanged.");
  assert.deepEqual(await admin(prices), {
    wares_list: {
      nodes: [
        { name: "Bowl", price: 1 },
        { name: "Vase", price: 20 },
        { name: null, price: 3 },
      ],
    },
  });
});

test("rows with no id are appended, matched or made to replace, as is chosen", async (t) => {
  await define(
    "tracks",
    `{ name: "code", type: STRING }, { name: "plays", type: INT }, { name: "note", type: STRING }`,
  );
  await admin(`mutation { tracks_insert(item: { code: "t1", plays: 1, note: "old" }) { _id } }`);
  const page = await openAtLibrary(t, /status of 400/);

  await drop(page, { "tracks.csv": "code,plays\nt1,5\nt2,5\n" });
  await button(page, "Use --match code").waitFor();
  await use(page, "--append");
  await says(page, "Will add 2 items to tracks, change 0");
  await control(page, "Find items by").selectOption("code");
  await says(page, "Will add 1 item to tracks, change 1");
  await page.getByLabel("Clear the fields that the file lacks").check();
  await store(page, "Added 1 item to tracks, changed 1");

  assert.deepEqual(await admin(`{ tracks_list { nodes { plays note } } }`), {
    tracks_list: { nodes: Array(2).fill({ plays: 5, note: null }) },
  });
});

test("three files are previewed in turn, and Cyrillic names give different collections", async (t) => {
  const page = await openAtLibrary(t);
  const names: string[] = [];

  await drop(page, {
    "Товары.csv": "id,name\n1,Чай\n",
    "Клиенты.csv": "id,name\n1,Анна\n",
    "unwanted.csv": "id,name\n1,Nobody\n",
  });
  for (const name of ["Чай", "Анна"]) {
    await previewShows(page, ["1", name]);
    names.push(await control(page, "Collection").inputValue());
    await store(page, `Added 1 item to the new collection ${names.at(-1)}.`);
  }
  await previewShows(page, ["1", "Nobody"]);
  await button(page, "Skip this file").click();
  await button(page, "Show the items").waitFor();

  const [goods, clients] = names.map((name) => `${name}_get(id: "1") { name }`);
  assert.deepEqual(await admin(`{ goods: ${goods} clients: ${clients} }`), {
    goods: { name: "Чай" },
    clients: { name: "Анна" },
  });
  assert.equal(await exists("unwanted"), false);
});

test("a Mac file and a Cyrillic one are read in the encoding that is chosen", async (t) => {
  const page = await openAtLibrary(t, /status of 400/);
  const bytes = (text: string): Buffer => Buffer.from(text, "latin1");
  await drop(page, {
    "cafes.csv": bytes("name,seen\nCaf\x8e,03/04/2026\n"),
    "teas.csv": bytes("id,name\n1,\xd7\xe0\xe9\n"),
  });

  await alert(page, "--encoding");
  assert.equal(await page.getByRole("button", { name: "--encoding" }).count(), 0);
  await control(page, "Encoding").selectOption({ label: "Café · Western, Mac" });
  await use(page, "--date-order dmy");
  await previewShows(page, ["Café", "2026-04-03"]);
  await store(page, "Added 1 item to the new collection cafes");

  await control(page, "Encoding").selectOption({ label: "×àé · Western, Windows" });
  await previewShows(page, ["1", "×àé"]);
  await control(page, "Encoding").selectOption({ label: "Чай · Cyrillic, Windows" });
  await store(page, "Added 1 item to the new collection teas");

  assert.deepEqual(await admin(`{ cafes_list { nodes { name } } teas_get(id: "1") { name } }`), {
    cafes_list: { nodes: [{ name: "Café" }] },
    teas_get: { name: "Чай" },
  });
});

test("the preview offers a workbook's sheets, a JSON file's places, totals and time zones", async (t) => {
  const page = await openAtLibrary(t, /status of 400/);
  const skip = (): Promise<void> => button(page, "Skip this file").click();
  await button(page, "Import a file").click();

  await page
    .getByLabel("CSV, TSV")
    .setInputFiles(join(import.meta.dirname, "playground-shop.xlsx"));
  await button(page, "Use --sheet Products").waitFor();
  await use(page, "--sheet 'Open orders'");
  await previewShows(page, ["o1", "2"]);
  await skip();

  const data = {
    cats: [{ name: "Tom" }, { name: "Kit" }],
    dogs: [{ name: "Rex" }, { name: "Bo" }],
  };
  await drop(page, {
    "pets.json": JSON.stringify({ data }),
    "sums.csv": "item,amount\nBowl,10\nVase,20\nMug,4\nTotal,34\n",
    "visits.csv": "at,paid\n2026/01/15 12:00:00 PM CST,1.5\n",
  });
  await use(page, "--records data.dogs");
  await previewShows(page, ["Rex", "Bo"]);
  await skip();

  await says(page, "Will add 3 items");
  await use(page, "--keep-totals");
  await says(page, "Will add 4 items");
  await skip();

  await alert(page, "--time-zone");
  assert.equal(await page.getByRole("button", { name: "--time-zone" }).count(), 0);
  await control(page, "Time zone").fill("Asia/Shanghai");
  await cell(page, "2026-01-15T04:00:00.000Z");
});

test("a visitor's drop imports nothing", async (t) => {
  const page = await openAtLibrary(t);
  await actAs(page, "Role", "visitor");

  await drop(page, { "notes.csv": "text\nhello\n" });

  await alert(page, "Only an admin can import");
  assert.equal(await exists("notes"), false);
});
