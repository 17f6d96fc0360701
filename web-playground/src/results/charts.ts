import type { Operation } from "../operations/operation.ts";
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

function chartOf(table: Table, kind: Chart["kind"], labels: string[]): Chart[] {
  const measures = table.columns.filter(
    (column) => !labels.includes(column) && isNumberColumn(table, column),
  );
  const points = table.rows.map((row) => ({
    label: labels.map((column) => textOf(row.get(column))).join(" · "),
    row,
  }));
  if (measures.length === 0) return [];
  return [{ title: table.path.join("."), kind, measures, lines: [{ name: "", points }] }];
}

/** A breakdown whose rows have a series is one chart, with a line for each row. */
function linesOf(table: Table, value: string, series: string, operation: Operation): Chart[] {
  const charts = table.rows.flatMap((row) =>
    tablesIn(row.get(series), [...table.path, series])
      .flatMap((inner) => chartsOf(inner, operation))
      .map((chart) => ({ chart, name: textOf(row.get(value)) })),
  );
  if (!charts[0]) return [];
  const measures = [...new Set(charts.flatMap(({ chart }) => chart.measures))];
  const lines = charts.flatMap(({ chart, name }) => chart.lines.map((line) => ({ ...line, name })));
  return [{ ...charts[0].chart, measures, lines }];
}

/** Knows groups, buckets and breakdown rows by their fields, under any alias. Items are not drawn. */
export function chartsOf(table: Table, operation: Operation): Chart[] {
  const nameAt = (path: string[]): string => operation.fieldAt(path)?.name.value ?? "";
  const columnsOf = (field: string): string[] =>
    table.columns.filter((column) => nameAt([...table.path, ...column.split(".", 1)]) === field);
  if (["nodes", "edges"].includes(nameAt(table.path))) return [];

  const keys = columnsOf("key").filter((column) => column.includes("."));
  if (keys.length > 0) return chartOf(table, "bars", keys);

  const [value] = columnsOf("value");
  if (value) {
    const lines = columnsOf("series").flatMap((series) => linesOf(table, value, series, operation));
    return [...lines, ...chartOf(table, "bars", [value])];
  }

  const [time] = ["label", "start"].flatMap(columnsOf);
  return time && nameAt(table.path) === "series" ? chartOf(table, "series", [time]) : [];
}

export function measureOf(row: Row | undefined, measure: string): number | undefined {
  const value = row?.get(measure);
  return value == null ? undefined : Number(value);
}

const exact = new Intl.NumberFormat("en", { maximumSignificantDigits: 21 });
const rounded = new Intl.NumberFormat("en", {
  maximumFractionDigits: 4,
  maximumSignificantDigits: 4,
  roundingPriority: "morePrecision",
});

/** From the answer's own digits, which a float may not hold. A number that was rounded says so. */
export function formatMeasure(row: Row | undefined, measure: string): string {
  const value = row?.get(measure) as number | `${number}` | null | undefined;
  if (value == null) return "–";
  const text = rounded.format(value);
  return text === exact.format(value) ? text : `≈${text}`;
}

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
