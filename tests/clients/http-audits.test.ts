import assert from "node:assert/strict";
import { test } from "node:test";
import { serverAudits } from "graphql-http";
import { Allot } from "./allot.ts";

const allot = await Allot.dev();
const token = await allot.token("demo", "visitor");

const audits = serverAudits({
  url: `${allot.url}/graphql`,
  fetchFn: (url: string, init?: RequestInit) =>
    fetch(url, { ...init, headers: { ...init?.headers, authorization: `Bearer ${token}` } }),
});

test("the suite has the 61 audits that the docs speak of", () => assert.equal(audits.length, 61));

// The optional ones (SHOULD and MAY) must pass too.
for (const { id, name, fn } of audits) {
  test(`${id} ${name}`, async () => {
    const result = await fn();
    if (result.status !== "ok") assert.fail(result.reason);
  });
}
