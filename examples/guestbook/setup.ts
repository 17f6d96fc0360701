// Creates the site, and gives the page its address and a visitor's token. It can be run again.

import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";

const SITE = "guestbook";
const url = process.env.ALLOT_URL ?? "http://127.0.0.1:4000";

const DEFINITIONS = `mutation {
  trackTraffic(domains: ["localhost", "127.0.0.1"])
  defineMetric(input: { name: "pageviews", read: ANYONE }) {
    name
  }
  createCollection(input: {
    name: "entries"
    fields: [
      { name: "name", type: STRING, required: true, min: 1, max: 40 }
      { name: "message", type: STRING, required: true, min: 1, max: 280 }
    ]
    permissions: { read: ANYONE, insert: ANYONE }
  }) {
    name
  }
}`;

const allot = (...args: string[]): string =>
  execFileSync("allot", args, { encoding: "utf8" }).trim();
const token = (role: string, ttl: string): string =>
  allot("token", "--site", SITE, "--role", role, "--ttl", ttl);

if (spawnSync("allot", ["site", "show", SITE]).status !== 0) allot("site", "create", SITE);

const response = await fetch(`${url}/graphql`, {
  method: "POST",
  headers: { authorization: `Bearer ${token("admin", "1m")}`, "content-type": "application/json" },
  body: JSON.stringify({ query: DEFINITIONS }),
});
const answer: { errors?: { message: string; extensions: { code: string } }[] } =
  await response.json();
const failure = answer.errors?.find((error) => error.extensions.code !== "ALREADY_EXISTS");
if (failure) throw new Error(failure.message);

// A visitor's token is public: it can do only what the definitions allow to ANYONE.
writeFileSync(".env.local", `VITE_ALLOT_URL=${url}\nVITE_ALLOT_TOKEN=${token("visitor", "1y")}\n`);
