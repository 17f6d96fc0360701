// Each month of each segment is 64 documents, chosen by the first base64 character of the value's MD5. The totals are
// the segment "", split by user.
import { hash } from "node:crypto";
import type { Db } from "mongodb";
import type { Claims, Context } from "./schema.ts";

/** By value, then counts and sums by the day of the month. */
type Values = Record<string, { c: Record<number, number>; s: Record<number, number> }>;
interface Tally {
  count: number;
  sum: number;
}
interface Day {
  label: string;
  month: string;
  day: number;
}
interface Report {
  claims: Claims;
  name: string;
  series: (Day & Tally)[];
}
interface EventInput {
  metric: string;
  at?: string;
  user?: string;
  value?: number;
  segments: Record<string, string>;
}
type Resolvers = Record<"Query" | "Mutation" | "Metric", object>;

const SPLITS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"];
const DAY = 86_400_000;

const sheetOf = (
  { site, database }: Claims,
  metric: string,
  segment: string,
  month: string,
): string => `${site}|${database}|${metric}|${segment}|${month}|`;
const fieldOf = (value: string): string =>
  `_${value}`.replace(/[%.\0]/g, (sign) => `%${sign.charCodeAt(0).toString(16).padStart(2, "0")}`);
function dayOf(time: Date): Day {
  const text = time.toISOString();
  return { label: text.slice(0, 10), month: text.slice(0, 7), day: Number(text.slice(8, 10)) };
}

export function metricResolvers(db: Db): Resolvers {
  const counters = db.collection<{ _id: string; v: Values }>("counters");

  async function read(
    { claims, name, series }: Report,
    segment: string,
  ): Promise<{ days: Report["series"]; v: Values }[]> {
    const months = Array.from(new Set(series.map(({ month }) => month)), async (month) => {
      const ids = SPLITS.map((split) => sheetOf(claims, name, segment, month) + split);
      const days = series.filter((day) => day.month === month);
      return (await counters.find({ _id: { $in: ids } }).toArray()).map(({ v }) => ({ days, v }));
    });
    return (await Promise.all(months)).flat();
  }

  async function recordEvents(
    _: unknown,
    { events }: { events: EventInput[] },
    { claims }: Context,
  ): Promise<object> {
    const [updates, now] = [new Map<string, Record<string, number>>(), new Date()];
    for (const { metric, at, user = "", value = 0, segments } of events) {
      const { month, day } = dayOf(at ? new Date(at) : now);
      const add = (segment: string, name: string, splitBy: string): void => {
        const id = sheetOf(claims, metric, segment, month) + hash("md5", splitBy, "base64")[0];
        const [$inc, path] = [updates.get(id) ?? {}, `v.${fieldOf(name)}`];
        $inc[`${path}.c.${day}`] = ($inc[`${path}.c.${day}`] ?? 0) + 1;
        $inc[`${path}.s.${day}`] = ($inc[`${path}.s.${day}`] ?? 0) + value;
        updates.set(id, $inc);
      };
      add("", "", user);
      for (const [segment, name] of Object.entries(segments)) add(segment, name, name);
    }
    const writes = Array.from(updates, ([_id, $inc]) => ({
      updateOne: { filter: { _id }, update: { $inc }, upsert: true },
    }));
    await counters.bulkWrite(writes, { ordered: false });
    return { recorded: events.length, rejected: [] };
  }

  async function metric(
    _: unknown,
    { name, from, to }: Record<"name" | "from" | "to", string>,
    { claims }: Context,
  ): Promise<object> {
    const [report, total]: [Report, Tally] = [
      { claims, name, series: [] },
      { count: 0, sum: 0 },
    ];
    for (let time = Date.parse(from); time <= Date.parse(to); time += DAY) {
      report.series.push({ ...dayOf(new Date(time)), count: 0, sum: 0 });
    }
    for (const { days, v } of await read(report, "")) {
      for (const bucket of days) {
        for (const into of [bucket, total]) {
          into.count += v._?.c[bucket.day] ?? 0;
          into.sum += v._?.s[bucket.day] ?? 0;
        }
      }
    }
    return { ...report, total };
  }

  async function breakdown(
    report: Report,
    { segment, first }: { segment: string; first: number },
  ): Promise<object> {
    const rows = new Map<string, Tally & { value: string }>();
    for (const { days, v } of await read(report, segment)) {
      for (const value in v) {
        const { c, s } = v[value] as Values[string];
        let row = rows.get(value);
        if (!row) {
          row = { value, count: 0, sum: 0 };
          rows.set(value, row);
        }
        for (const { day } of days) {
          const count = c[day];
          if (!count) continue;
          row.count += count;
          row.sum += s[day] ?? 0;
        }
      }
    }
    const least =
      Float64Array.from(rows.values(), (row) => row.count)
        .sort()
        .at(-first) || 1;
    const top = [...rows.values()]
      .filter((row) => row.count >= least)
      .map((row) => ({ ...row, value: decodeURIComponent(row.value.slice(1)) }));
    return {
      rows: top.sort((a, b) => b.count - a.count || (a.value < b.value ? -1 : 1)).slice(0, first),
    };
  }

  return { Query: { metric }, Mutation: { recordEvents }, Metric: { breakdown } };
}
