// The calls that both servers answer.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { createSigner } from "fast-jwt";
import { times } from "./random.ts";
import type { Site } from "./sites.ts";

export const SECRET = randomBytes(32).toString("hex");

const FIELDS = "_id name sku description category price stock active";
const REJECTED = "rejected { index code message }";
const top = (segment: string): string =>
  `${segment}: breakdown(segment: "${segment}", first: 10) { rows { value count sum } }`;
const overRange = (selection: string): string =>
  `query($from: Date!, $to: Date!) { metric(name: "purchase", from: $from, to: $to) { ${selection} } }`;

const DOCUMENTS = {
  createSites: `mutation($inputs: [SiteInput!]!) { createSites(inputs: $inputs) { applied ${REJECTED} } }`,
  createCollection:
    "mutation($input: CollectionInput!) { createCollection(input: $input) { name } }",
  defineMetric: "mutation($input: MetricInput!) { defineMetric(input: $input) { name } }",
  brands: "mutation($items: [Brands_Input!]!) { brands_insertMany(items: $items) { applied } }",
  products:
    "mutation($items: [Products_Input!]!) { products_insertMany(items: $items) { applied } }",
  get: `query($id: ID!) { products_get(id: $id) { ${FIELDS} } }`,
  list: `query($min: Float!) {
    products_list(filter: {active: {eq: true}, price: {gte: $min}}, orderBy: [{price: ASC}], first: 20) {
      nodes { ${FIELDS} brand { name } } pageInfo { hasNextPage endCursor } } }`,
  page: `query($min: Float!) {
    products_list(filter: {price: {gte: $min}}, orderBy: [{price: ASC}], first: 1000) { nodes { ${FIELDS} } } }`,
  insert: "mutation($item: Products_Input!) { products_insert(item: $item) { _id } }",
  record: `mutation($events: [EventInput!]!) { recordEvents(events: $events) { recorded ${REJECTED} } }`,
  count: overRange("total { count }"),
  dashboard: overRange(
    `total { count sum } series(interval: DAY) { label count sum } ${top("country")} ${top("product")} ${top("page")}`,
  ),
};

export interface Call<Variables = object> {
  kind: keyof typeof DOCUMENTS;
  site?: Site;
  role: "visitor" | "admin" | "operator";
  variables: Variables;
}
export interface Listening {
  name: string;
  port: number;
  operatorPort: number;
}

const sign = createSigner({ key: SECRET, algorithm: "HS256", expiresIn: "1d" });
const tokens = new Map<string, string>();

export function request({ kind, site, role, variables }: Call): {
  headers: Record<string, string>;
  body: string;
} {
  const caller = `${site?.id} ${role}`;
  const token =
    tokens.get(caller) ?? sign(site ? { site: site.id, database: "live", role } : { role });
  tokens.set(caller, token);
  return {
    headers: { "content-type": "application/json", authorization: `Bearer ${token}` },
    body: JSON.stringify({ query: DOCUMENTS[kind], variables }),
  };
}

/** The answer's one root field. */
export async function ask<Answer>(server: Listening, call: Call): Promise<Answer> {
  const port = call.role === "operator" ? server.operatorPort : server.port;
  const response = await fetch(`http://127.0.0.1:${port}/graphql`, {
    method: "POST",
    ...request(call),
  });
  const text = await response.text();
  assert(
    response.ok && !/"errors"|"rejected":\[\{/.test(text),
    `${server.name}, ${call.kind}: HTTP ${response.status} ${text.slice(0, 500)}`,
  );
  return Object.values(JSON.parse(text).data)[0] as Answer;
}

/** Runs a few tasks at a time. */
export async function each<T>(
  list: T[],
  task: (item: T) => Promise<unknown>,
  width = 8,
): Promise<void> {
  const queue = list.values();
  await Promise.all(
    times(width, async () => {
      for (const item of queue) await task(item);
    }),
  );
}

const chunks = <T>(list: T[], size: number): T[][] =>
  times(Math.ceil(list.length / size), (n) => list.slice(n * size, (n + 1) * size));

const NAME = { name: "name", type: "STRING", required: true };
const PRODUCT_FIELDS = [
  NAME,
  ...["sku", "description", "category"].map((name) => ({ name, type: "STRING" })),
  { name: "price", type: "FLOAT", index: "SORTED" },
  { name: "stock", type: "INT" },
  { name: "active", type: "BOOLEAN" },
  { name: "brand", type: "REFERENCE", references: "brands" },
];
const METRIC = {
  name: "purchase",
  segments: ["country", "product", "page"],
  record: "ANYONE",
  minValue: 0,
  maxValue: 1000,
};

/** Only Allot needs this: the Node server's definitions are in its code. */
export async function define(allot: Listening, sites: Site[]): Promise<void> {
  for (const some of chunks(sites, 250)) {
    const variables = { inputs: some.map(({ id }) => ({ id })) };
    await ask(allot, { kind: "createSites", role: "operator", variables });
  }
  await each(sites, async (site) => {
    const send = (kind: Call["kind"], input: object) =>
      ask(allot, { kind, site, role: "admin", variables: { input } });
    if (site.products.length === 0) return send("defineMetric", METRIC);
    const permissions = { read: "ANYONE" };
    await send("createCollection", { name: "brands", permissions, fields: [NAME] });
    return send("createCollection", { name: "products", permissions, fields: PRODUCT_FIELDS });
  });
}

export async function fill(server: Listening, sites: Site[]): Promise<void> {
  await each(sites, async (site) => {
    const send = (kind: Call["kind"], variables: object) =>
      ask(server, { kind, site, role: "admin", variables });
    for (const items of chunks(site.brands, 1000)) await send("brands", { items });
    for (const items of chunks(site.products, 1000)) await send("products", { items });
    await each(chunks(site.events, 1000), (events) => send("record", { events }), 2);
  });
}
