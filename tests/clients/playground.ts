import type { TestContext } from "node:test";
import type { Page } from "playwright-core";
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
