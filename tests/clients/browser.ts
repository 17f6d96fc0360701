import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { chromium, type Page } from "playwright-core";
import { defer, run } from "./processes.ts";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? (await run("which", ["chromium"])),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
});
defer(() => browser.close());

/** Chromium's own says that it is headless, which makes it a robot. */
export const USER_AGENT =
  "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36";

interface Allowed {
  /** Origins that the page may call, besides its own. */
  origins?: string[];
  /** Console errors that the test provokes. */
  errors?: RegExp;
}

/** Opens a page in a new profile. The test fails if the page logs an error or calls elsewhere. */
export async function visit(t: TestContext, url: string, allowed: Allowed = {}): Promise<Page> {
  const context = await browser.newContext({
    viewport: { width: 1280, height: 800 },
    userAgent: USER_AGENT,
  });
  const hosts = [url, ...(allowed.origins ?? [])].map((origin) => new URL(origin).host);
  const isForeign = ({ host }: URL) => host !== "" && !hosts.includes(host);
  const faults: string[] = [];

  await context.route(isForeign, (route) => {
    faults.push(`a request to ${route.request().url()}`);
    return route.abort();
  });
  await context.routeWebSocket(isForeign, (socket) => faults.push(`a socket to ${socket.url()}`));
  context.on("weberror", (error) => faults.push(String(error.error().stack)));
  context.on("console", (message) => {
    const text = message.text();
    if (message.type() === "error" && !allowed.errors?.test(text)) faults.push(text);
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });

  const page = await context.newPage();
  await page.goto(url);
  return page;
}
