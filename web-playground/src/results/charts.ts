import { isNumberColumn, type Row, type Table, tablesIn, textOf } from "./tables.ts";

/** Rows with a name each, and numbers to draw. */
export interface Line {
  name: string;
  points: { label: string; row: Row }[];
}

export interface Chart {
  title: string;
  kind: "series" | "bars";
  measures: string[];
  lines: Line[];
}

const MEASURES = ["count", "users", "sum", "avg", "min", "max"];

function chartOf(table: Table, kind: Chart["kind"], labels: string[]): Chart[] {
  const measures = table.columns.filter(
    (column) => !labels.includes(column) && isNumberColumn(table, column),
  );
  const points = table.rows.map((row) => ({
    label: labels.map((column) => textOf(row.get(column))).join(" · "),
    row,
  }));
  if (measures.length === 0) return [];
  return [{ title: table.path, kind, measures, lines: [{ name: "", points }] }];
}

/** A breakdown whose rows have a series is one chart, with a line for each row. */
function linesOf({ path, rows }: Table): Chart[] {
  const charts = rows.flatMap((row) =>
    tablesIn(row.get("series"))
      .flatMap(chartsOf)
      .map((chart) => ({ chart, name: textOf(row.get("value")) })),
  );
  if (charts.length === 0) return [];
  const measures = [...new Set(charts.flatMap(({ chart }) => chart.measures))];
  const lines = charts.flatMap(({ chart, name }) => chart.lines.map((line) => ({ ...line, name })));
  return [{ title: `${path}.series`, kind: "series", measures, lines }];
}

/** Knows groups, buckets and breakdown rows by their fields. Items are never drawn. */
export function chartsOf(table: Table): Chart[] {
  const { path, columns } = table;
  if (/(^|\.)(nodes|edges)$/.test(path)) return [];

  const keys = columns.filter((column) => column.startsWith("key."));
  if (keys.length > 0) return chartOf(table, "bars", keys);
  if (columns.includes("value")) return [...linesOf(table), ...chartOf(table, "bars", ["value"])];

  const time = ["label", "start"].find((column) => columns.includes(column));
  const isSeries = path.endsWith("series") || columns.some((column) => MEASURES.includes(column));
  return time && isSeries ? chartOf(table, "series", [time]) : [];
}

export function measureOf(row: Row | undefined, measure: string): number | undefined {
  const value = row?.get(measure);
  return value == null ? undefined : Number(value);
}

export const formatNumber = (value: number | undefined) =>
  value?.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 1 ? 6 : 2 }) ?? "–";

/** The least range that holds zero and every value. */
export function extent(values: (number | undefined)[]): [number, number] {
  const low = values.reduce<number>((least, value) => Math.min(least, value ?? 0), 0);
  const high = values.reduce<number>((most, value) => Math.max(most, value ?? 0), 0);
  return [low, high === low ? 1 : high];
}

/** About five round numbers that span the range. */
export function ticks([low, high]: [number, number]): number[] {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => (first + i) * step);
}
