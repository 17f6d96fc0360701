import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import axe from "axe-core";
import type { Locator, Page } from "playwright-core";
import { Allot } from "./allot.ts";
import { visit } from "./browser.ts";
import { eventually } from "./processes.ts";

export const allot = await Allot.dev();

type Who = { site: string; role?: string; database?: string; errors?: RegExp };

/** Opens an address of the console, and signs in with a token as one would under `allot serve`. */
export async function open(t: TestContext, address: string, who: Who): Promise<Page> {
  const flags = ["--database", who.database ?? "live", "--sub", "ann"];
  const token = await allot.token(who.site, who.role ?? "admin", ...flags);
  const page = await visit(t, `${allot.url}/t.js`, { errors: who.errors });
  await page.evaluate((token) => sessionStorage.setItem("allot:token", token), token);
  await page.goto(`${allot.url}/#${address}`);
  return page;
}

export const button = (scope: Page | Locator, name: string | RegExp): Locator =>
  scope.getByRole("button", { name, exact: true });
export const region = (page: Page, name: string): Locator =>
  page.getByRole("region", { name, exact: true });
export const see = (scope: Page | Locator, text: string | RegExp): Promise<void> =>
  scope.getByText(text).first().waitFor();
export const equals = (actual: () => Promise<unknown>, expected: unknown): Promise<void> =>
  eventually(async () => assert.deepEqual(await actual(), expected));

/** No rule of axe is broken, and nothing sticks out sideways, in either theme and at either width. */
export async function checkAccessibility(page: Page): Promise<void> {
  await page.getByText("Loading…").last().waitFor({ state: "detached" });
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [
    ["dark", 390],
    ["light", 1280],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await eventually(async () => {
      const { violations } = (await page.evaluate("axe.run()")) as axe.AxeResults;
      const found = violations.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      );
      assert.deepEqual(found, [], colorScheme);
      const widths = `[document.documentElement, document.querySelector("main")].map((it) => it.scrollWidth)`;
      assert.deepEqual(await page.evaluate(widths), [width, width]);
    }, 5);
  }
}
