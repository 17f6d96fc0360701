import type { TestContext } from "node:test";
import type { Locator, Page } from "playwright-core";
import { visit } from "./browser.ts";
import { openLibrary } from "./library.ts";

export const { allot, admin } = await openLibrary();

export const topic = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const example = (page: Page, name: string, title: string) =>
  topic(page, name).getByRole("button", { name: title }).click();
export const choose = (page: Page, group: string, option: string) =>
  page.getByRole("group", { name: group }).getByText(option, { exact: true }).click();
export const show = (page: Page, view: string) => choose(page, "Show the answer as", view);
export const answer = (page: Page, text: string) =>
  topic(page, "Result Window").getByText(text).first().waitFor();
export const cell = (page: Page, name: string) =>
  page.getByRole("cell", { name, exact: true }).first().waitFor();

export async function openAtLibrary(t: TestContext, errors?: RegExp): Promise<Page> {
  const page = await visit(t, allot.url, { errors });
  await page.getByRole("combobox", { name: "Site" }).selectOption("library");
  await answer(page, "Jane Austen");
  return page;
}

export const button = (page: Page, name: string): Locator =>
  page.getByRole("button", { name, exact: true });
export const alert = (page: Page, text: string | RegExp): Promise<void> =>
  page.getByRole("alert").getByText(text).first().waitFor();
export const written = (page: Page, text: string): Promise<void> =>
  topic(page, "Operation Editor").getByText(text).first().waitFor();

export async function actAs(page: Page, group: "Role" | "Database", name: string): Promise<void> {
  await choose(page, group, name);
  await page.getByRole("radio", { name, checked: true }).waitFor({ state: "attached" });
}

/** Puts a text in place of the open tab's, all at once, so that the editor closes no braces. */
export async function write(page: Page, text: string): Promise<void> {
  await topic(page, "Operation Editor").click();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.press("Delete");
  await page.keyboard.insertText(text);
}

export async function run(page: Page, text: string): Promise<void> {
  await write(page, text);
  await button(page, "Run operation").click();
}

/** Creates a collection that anyone can read. `fields` is the inside of a GraphQL list. */
export async function define(name: string, fields: string): Promise<void> {
  const input = `{ name: "${name}", fields: [${fields}], permissions: { read: ANYONE } }`;
  await admin(`mutation { createCollection(input: ${input}) { name } }`);
}

export async function countOf(collection: string): Promise<number> {
  const query = `{ list: ${collection}_list { totalCount } }`;
  return (await admin<{ list: { totalCount: number } }>(query)).list.totalCount;
}
