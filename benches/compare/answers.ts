// What a server must answer, worked out from the data that it was given.
import assert from "node:assert/strict";
import { ask, type Call, type Listening } from "./client.ts";
import { times } from "./random.ts";
import {
  DAY,
  dateOf,
  type Product,
  type Purchase,
  type Segment,
  type Site,
  type StoredProduct,
} from "./sites.ts";

export interface Range {
  from: string;
  to: string;
}
interface Tally {
  count: number;
  sum: number;
}

/** Writes to one server, and checks its answers against all that it has been sent. */
export class Examiner {
  private readonly sites = new Map<string, Site>();
  private added = 0;

  constructor(readonly server: Listening) {}

  /** Sums are compared in cents, and cursors by their type. */
  async expect(call: Call, expected: unknown): Promise<void> {
    const plain = (key: string, value: unknown): unknown =>
      key === "sum" ? Math.round(Number(value) * 100) : key === "endCursor" ? typeof value : value;
    const actual = JSON.parse(JSON.stringify(await ask(this.server, call), plain));
    assert.deepEqual(
      actual,
      expected,
      `${this.server.name} is wrong about ${call.kind} on ${call.site?.id}`,
    );
  }

  /** Its price is a little above `whole`, and no other product's. */
  async addProduct(site: Site, product: Product, whole: number): Promise<void> {
    const item = { ...product, active: true, price: whole + ++this.added / 1e7 };
    const call: Call = { kind: "insert", site, role: "admin", variables: { item } };
    const { _id } = await ask<{ _id: string }>(this.server, call);
    this.copyOf(site).products.push({ _id, ...item });
  }

  async record(site: Site, role: Call["role"], events: Purchase[]): Promise<void> {
    await this.expect(
      { kind: "record", site, role, variables: { events } },
      { recorded: events.length, rejected: [] },
    );
    this.copyOf(site).events.push(
      ...events.map((event) => ({ ...event, at: event.at ?? new Date().toISOString() })),
    );
  }

  checkList(site: Site, min: number): Promise<void> {
    const all = byPrice(this.copyOf(site), min).filter(({ active }) => active);
    const nodes = all.slice(0, 20).map((product) => ({
      ...shown(product),
      brand: { name: site.brands.find(({ _id }) => _id === product.brand)?.name },
    }));
    const pageInfo = { hasNextPage: all.length > 20, endCursor: "string" };
    return this.expect(
      { kind: "list", site, role: "visitor", variables: { min } },
      { nodes, pageInfo },
    );
  }

  checkDashboard(site: Site, range: Range): Promise<void> {
    const call: Call = { kind: "dashboard", site, role: "admin", variables: range };
    return this.expect(call, dashboard(this.copyOf(site).events, range));
  }

  private copyOf(site: Site): Site {
    const copy = this.sites.get(site.id) ?? {
      ...site,
      products: [...site.products],
      events: [...site.events],
    };
    this.sites.set(site.id, copy);
    return copy;
  }
}

export const shown = ({ brand: _, ...fields }: StoredProduct): object => fields;

export const byPrice = (site: Site, min: number): StoredProduct[] =>
  site.products.filter(({ price }) => price >= min).sort((a, b) => a.price - b.price);

function dashboard(all: Purchase[], { from, to }: Range): object {
  const dayOf = (event: Purchase): string => event.at?.slice(0, 10) ?? "";
  const events = all.filter((event) => from <= dayOf(event) && dayOf(event) <= to);
  const tally = (keyOf: (event: Purchase) => string): Map<string, Tally> => {
    const rows = new Map<string, Tally>();
    for (const event of events) {
      const { count, sum } = rows.get(keyOf(event)) ?? { count: 0, sum: 0 };
      rows.set(keyOf(event), { count: count + 1, sum: sum + Math.round(event.value * 100) });
    }
    return rows;
  };
  const top = (segment: Segment): object => ({
    rows: Array.from(
      tally((event) => event.segments[segment]),
      ([value, row]) => ({ value, ...row }),
    )
      .sort((a, b) => b.count - a.count || (a.value < b.value ? -1 : 1))
      .slice(0, 10),
  });
  const [days, first] = [tally(dayOf), Date.parse(from)];
  const labels = times((Date.parse(to) - first) / DAY + 1, (n) => dateOf(first + n * DAY));
  return {
    total: tally(() => "").get(""),
    series: labels.map((label) => ({ label, count: 0, sum: 0, ...days.get(label) })),
    country: top("country"),
    product: top("product"),
    page: top("page"),
  };
}
