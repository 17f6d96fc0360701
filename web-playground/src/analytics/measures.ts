// The figures that a dashboard has a tile and a line for.

import type { FiguresFragment, TrafficQuery } from "../generated.ts";
import { amount, duration, type Format, number, percent } from "./formats.ts";

/** Null is a figure that is not known, or an average of nothing. */
export interface Measure {
  key: string;
  name: string;
  format: Format;
  now: number | null;
  before: number | null;
  /** Whether `before` covers as much time as `now`. */
  isFair: boolean;
  isLessBetter?: boolean;
  /** Absent if it is not kept by the hour. */
  series?: (number | null)[];
  earlierSeries?: (number | null)[];
}

type Figure = "count" | "sum" | "avg" | "users";

function measure(
  key: string,
  name: string,
  metric: FiguresFragment,
  figure: Figure,
  format: Format = number,
): Measure {
  const read = (figures: Partial<Record<Figure, string | number | null>>): number | null =>
    figures[figure] === null ? null : Number(figures[figure]);
  const series = metric.series.map(read);
  const isHourly = metric.series[0]?.label.includes("T") ?? false;
  return {
    key,
    name,
    format,
    now: read(metric.total),
    before: metric.previous.complete
      ? read(figure === "users" ? metric.previous.total : metric.soFar.total)
      : null,
    // Users are kept by the day, so a day that has just begun would be set against a whole one.
    isFair: !(
      figure === "users" &&
      isHourly &&
      metric.soFar.total.count !== metric.previous.total.count
    ),
    series: figure === "users" && isHourly ? undefined : series,
    earlierSeries: metric.previous.series.map(read),
  };
}

export function measuresOf(metric: FiguresFragment): Measure[] {
  const hasValues = metric.total.avg !== null || metric.previous.total.avg !== null;
  const values = [
    measure("sum", "Total value", metric, "sum", amount),
    measure("avg", "Average value", metric, "avg", amount),
  ];
  return [
    measure("count", "Events", metric, "count"),
    measure("users", "Users", metric, "users"),
    ...(hasValues ? values : []),
  ];
}

export function measuresOfTraffic(
  pageviews: FiguresFragment,
  visits: NonNullable<TrafficQuery["visits"]>,
): Measure[] {
  const bounced = <Row extends { value: string }>(rows: Row[] = []): Row | undefined =>
    rows.find(({ value }) => value === "true");
  const share = (part: number | undefined, all: number): number | null =>
    all > 0 ? (part ?? 0) / all : null;
  const row = bounced(visits.bounces?.rows);
  const byDays = visits.series[0]?.label.includes("T") === false;
  return [
    measure("visitors", "Visitors", pageviews, "users"),
    measure("visits", "Visits", visits, "count"),
    measure("views", "Page views", pageviews, "count"),
    {
      key: "bounces",
      name: "Bounce rate",
      format: percent,
      now: share(row?.count, visits.total.count),
      before: share(bounced(visits.earlier.bounces?.rows)?.count, visits.previous.total.count),
      isFair: true,
      isLessBetter: true,
      series: byDays
        ? visits.series.map(({ count }, at) => share(row?.series?.[at]?.count, count))
        : undefined,
    },
    measure("duration", "Visit duration", visits, "avg", duration),
  ];
}
