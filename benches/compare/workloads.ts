// What is timed. docs/performance.md describes each workload.
import { byPrice, type Examiner, type Range, shown } from "./answers.ts";
import { ask, type Call } from "./client.ts";
import { type Random, seeded, times, zipf } from "./random.ts";
import {
  BIG,
  BLOGS,
  DAY,
  dateOf,
  FIRST_DAY,
  HISTORY,
  HOT,
  NOW,
  product,
  purchase,
  SHOPS,
  type Site,
} from "./sites.ts";

/** A request, and how to make sure that a server gets it right. */
export interface Drawn {
  call: Call;
  check(examiner: Examiner): Promise<void>;
}

export interface Workload {
  sites: Site[];
  draw(random: Random): Drawn;
  connections: number;
  /** How long a round lasts. */
  seconds: number;
  /** Settings of Allot's, beside the defaults. */
  variables?: Record<string, string>;
  /** How many requests a run draws, and how many are checked in full before and after the timing. */
  pool: number;
  checks: number;
  /** A Lua pattern that every timed answer must hold. */
  marker: string;
  /** Is called ten times a second during a run. */
  trickle?(examiner: Examiner, random: Random): Promise<void>;
  /** If it records events. They are counted afterwards, in place of the second check. */
  eventsPerCall?: number;
}

function nth<T>(list: T[], index: number): T {
  const found = list[index];
  if (found === undefined) throw new RangeError(`nothing is at ${index}`);
  return found;
}
const anyOf = <T>(list: T[], random: Random): T => nth(list, random(list.length));
const rank = zipf(SHOPS.length);
const popularShop = (random: Random): Site => nth(SHOPS, rank(random));

export const today = (): Range => ({ from: dateOf(NOW), to: dateOf(Date.now()) });

const READING = {
  sites: SHOPS,
  connections: 32,
  seconds: 5,
  pool: 30_000,
  checks: 50,
  marker: '"sku"',
};

/** One event of today and one late one, on a day that every dashboard covers. */
const addToHistory = (examiner: Examiner, random: Random): Promise<void> =>
  examiner.record(HISTORY, "admin", [
    purchase(random, NOW),
    purchase(random, FIRST_DAY + 10 * DAY + random(10 * DAY)),
  ]);

const recording = (sites: Site[], role: Call["role"], eventsPerCall: number): Workload => ({
  ...READING,
  sites,
  eventsPerCall,
  // So that folding falls inside the round.
  seconds: 30,
  marker: `"recorded":%s*${eventsPerCall}%D`,
  draw(random) {
    const [site, events] = [anyOf(sites, random), times(eventsPerCall, () => purchase(random))];
    return {
      call: { kind: "record", site, role, variables: { events } },
      async check(examiner) {
        await examiner.record(site, role, events);
        await examiner.checkDashboard(site, today());
      },
    };
  },
});

const BY_DEFAULT = {
  get: {
    ...READING,
    draw(random) {
      const site = anyOf(SHOPS, random);
      const item = anyOf(site.products, random);
      const call: Call = { kind: "get", site, role: "visitor", variables: { id: item._id } };
      return { call, check: (examiner) => examiner.expect(call, shown(item)) };
    },
  },
  list: {
    ...READING,
    draw(random) {
      const [site, min] = [anyOf(SHOPS, random), random(4000) / 100];
      return {
        call: { kind: "list", site, role: "visitor", variables: { min } },
        check: (examiner) => examiner.checkList(site, min),
      };
    },
  },
  browse: {
    ...READING,
    trickle: (examiner, random) =>
      examiner.addProduct(popularShop(random), product(random), random(200)),
    draw(random) {
      const [site, min] = [popularShop(random), random(3) * 10];
      return {
        call: { kind: "list", site, role: "visitor", variables: { min } },
        async check(examiner) {
          // So that the answer after the write could come from a stale cache.
          for (let n = 0; n < 3; n++) await examiner.checkList(site, min);
          await examiner.addProduct(site, product(seeded(6)), min);
          await examiner.checkList(site, min);
        },
      };
    },
  },
  page: {
    ...READING,
    sites: [BIG],
    connections: 4,
    checks: 4,
    draw(random) {
      const min = random(19_000) / 100;
      const call: Call = { kind: "page", site: BIG, role: "visitor", variables: { min } };
      return {
        call,
        check: (examiner) =>
          examiner.expect(call, { nodes: byPrice(BIG, min).slice(0, 1000).map(shown) }),
      };
    },
  },
  insert: {
    ...READING,
    marker: '"_id"',
    draw(random) {
      const [site, item] = [anyOf(SHOPS, random), product(random)];
      const call: Call = { kind: "insert", site, role: "admin", variables: { item } };
      return {
        call,
        async check(examiner) {
          const { _id } = await ask<{ _id: string }>(examiner.server, call);
          await examiner.expect(
            { ...call, kind: "get", variables: { id: _id } },
            shown({ _id, ...item }),
          );
        },
      };
    },
  },
  dashboard: {
    ...READING,
    sites: [HISTORY],
    connections: 4,
    checks: 2,
    marker: '"rows"',
    trickle: addToHistory,
    draw(random) {
      const days = 20 + random(11);
      const from = FIRST_DAY + random(31 - days) * DAY;
      const range = { from: dateOf(from), to: dateOf(from + (days - 1) * DAY) };
      return {
        call: { kind: "dashboard", site: HISTORY, role: "admin", variables: range },
        async check(examiner) {
          await examiner.checkDashboard(HISTORY, range);
          await addToHistory(examiner, seeded(4));
          await examiner.checkDashboard(HISTORY, range);
        },
      };
    },
  },
  ingest: { ...recording([HOT], "admin", 100), connections: 8, pool: 2000, checks: 5 },
  beacon: recording(BLOGS, "visitor", 1),
} satisfies Record<string, Workload>;

/** Requests repeat within a run, and only `browse` repeats them as a real site would. */
const uncached = (workload: Workload): Workload => ({
  ...workload,
  variables: { ALLOT_READ_CACHE_BYTES: "0" },
});

const { insert, ...others } = BY_DEFAULT;

/** In the order in which they run. `insert` is last, since it adds products that no check knows of. */
export const WORKLOADS: Record<string, Workload> = {
  ...others,
  "get-uncached": uncached(others.get),
  "list-uncached": uncached(others.list),
  "page-uncached": uncached(others.page),
  insert,
};
