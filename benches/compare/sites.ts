// The data that both servers are given.
import { type Random, seeded, times, zipf } from "./random.ts";

export interface Product {
  name: string;
  sku: string;
  description: string;
  category: string;
  price: number;
  stock: number;
  active: boolean;
  brand: string;
}
export type StoredProduct = Product & { _id: string };
export type Segment = "country" | "product" | "page";
export interface Purchase {
  metric: "purchase";
  at?: string;
  user: string;
  value: number;
  segments: Record<Segment, string>;
}
/** A site has either a shop or a metric. */
export interface Site {
  id: string;
  brands: { _id: string; name: string }[];
  products: StoredProduct[];
  events: Purchase[];
}

export const DAY = 86_400_000;
export const NOW = Date.now();
export const FIRST_DAY = NOW - (NOW % DAY) - 29 * DAY;
/** A prime, so that stepping through the prices repeats none. */
const PRICES = 20_011;

export const dateOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

const [country, sku, page] = [zipf(40), zipf(4000), zipf(20_000)];

export const purchase = (random: Random, time?: number): Purchase => ({
  metric: "purchase",
  at: time === undefined ? undefined : new Date(time).toISOString(),
  user: `user-${random(5000)}`,
  value: (100 + random(20_000)) / 100,
  segments: {
    country: `C${country(random)}`,
    product: `SKU-${sku(random)}`,
    page: `/shop/page-${page(random)}`,
  },
});

export const product = (random: Random, cents: number = random(PRICES)): Product => ({
  name: `Product ${random(1e6)}`,
  sku: `SKU-${random(1e9)}`,
  description: `Made by hand in batch ${random(1e6)}, packed with care and shipped within two working days.`,
  category: `Category ${random(8)}`,
  price: (100 + cents) / 100,
  stock: random(500),
  active: random(10) > 0,
  brand: `brand-${random(5)}`,
});

/** All shops use the same ids, so a leak between sites is a wrong answer. */
function shop(id: string, size: number, random: Random): Site {
  const offset = random(PRICES);
  return {
    id,
    brands: times(5, (n) => ({ _id: `brand-${n}`, name: `Brand ${random(1e6)}` })),
    products: times(size, (n) => ({
      _id: `item-${n}`,
      ...product(random, (offset + n * 7919) % PRICES),
    })),
    events: [],
  };
}

const counting = (id: string, events: Purchase[] = []): Site => ({
  id,
  brands: [],
  products: [],
  events,
});

const [forShops, forHistory] = [seeded(1), seeded(3)];
export const SHOPS = times(1000, (n) => shop(`shop-${n}`, 30, forShops));
export const BIG = shop("big", 20_000, seeded(2));
export const HISTORY = counting(
  "history",
  times(200_000, (n) => purchase(forHistory, FIRST_DAY + ((NOW - FIRST_DAY) * n) / 200_000)),
);
export const HOT = counting("hot");
export const BLOGS = times(1000, (n) => counting(`blog-${n}`));
