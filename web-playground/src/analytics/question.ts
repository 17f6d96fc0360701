// What the address asks about: a range of days, and filters.

import type { Metric } from "../api.ts";
import type { Interval, SegmentCondition, Shift } from "../generated.ts";
import type { Address } from "../ui/useAddress.ts";

export const RANGES = {
  today: "Today",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  month: "This month",
  "90d": "Last 90 days",
  "365d": "Last 12 months",
  custom: "Other dates",
};

/** With no `value`, the events that lack the segment. */
export interface Filter {
  segment: string;
  value?: string;
}

export interface Question {
  range: keyof typeof RANGES;
  from: string;
  to: string;
  days: number;
  filters: Filter[];
  filter: SegmentCondition[];
  interval: Interval;
  by: Shift;
  /** Whether counts can be compared with as much of the earlier period as has passed of this one. */
  soFar: boolean;
}

const DAY = 86_400_000;
const isDate = (text = ""): boolean =>
  /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));
const daysBefore = (date: string, days: number): string =>
  new Date(Date.parse(date) - days * DAY).toISOString().slice(0, 10);

export const todayIn = (timeZone: string): string =>
  new Intl.DateTimeFormat("sv", { timeZone }).format(new Date());

export const toCondition = ({ segment, value }: Filter): SegmentCondition =>
  value === undefined ? { segment, isNull: true } : { segment, in: [value] };

export function questionOf(address: Address, timeZone: string): Question {
  const [today, asked] = [todayIn(timeZone), address.text("range") ?? ""];
  const range = (Object.hasOwn(RANGES, asked) ? asked : "30d") as Question["range"];
  const given = (name: string): string | undefined =>
    range === "custom" && isDate(address.text(name)) ? address.text(name) : undefined;
  const last = given("to") ?? today;
  const length = range === "today" ? 1 : Number.parseInt(range, 10) || 30;
  const first =
    given("from") ?? (range === "month" ? `${today.slice(0, 8)}01` : daysBefore(last, length - 1));
  const [from, to] = first <= last ? [first, last] : [last, first];
  const days = (Date.parse(to) - Date.parse(from)) / DAY + 1;
  const filters = address.list<Filter>(
    "filter",
    (it) => typeof it.segment === "string" && ["string", "undefined"].includes(typeof it.value),
  );
  const isWhole = filters.length === 0;
  return {
    range,
    from,
    to,
    days,
    filters,
    filter: filters.map(toCondition),
    interval: days === 1 && isWhole ? "HOUR" : days <= 92 ? "DAY" : days <= 400 ? "WEEK" : "MONTH",
    by: range === "month" ? "MONTH" : "DAYS",
    soFar: isWhole && to === today,
  };
}

/** Whether the metric can answer a question about all of these segments. */
export function countsTogether({ combinations }: Metric, segments: string[]): boolean {
  return (
    new Set(segments).size < 2 ||
    combinations.some((all) => segments.every((it) => all.includes(it)))
  );
}
