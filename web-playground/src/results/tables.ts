export type Row = Map<string, unknown>;

/** One list of objects in an answer, with nested objects spread into columns. */
export interface Table {
  /** Where the list is in the answer, such as `["metric", "series"]`. */
  path: string[];
  columns: string[];
  rows: Row[];
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function cells(value: unknown, path: string[]): [string, unknown][] {
  if (!isObject(value) || Object.keys(value).length === 0) return [[path.join("."), value]];
  return Object.entries(value).flatMap(([key, inner]) => cells(inner, [...path, key]));
}

export function tableOf(path: string[], items: unknown[]): Table {
  const rows = items.map((item) => new Map(cells(item, [])));
  const names = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  // A null reference would add an empty `author` beside the other rows' `author.name`.
  const isShadow = (name: string) =>
    names.some((other) => other.startsWith(`${name}.`)) &&
    rows.every((row) => row.get(name) == null);
  return { path, rows, columns: names.filter((name) => !isShadow(name)) };
}

export function tablesIn(value: unknown, path: string[] = []): Table[] {
  if (Array.isArray(value)) {
    return value.length > 0 && value.every(isObject) ? [tableOf(path, value)] : [];
  }
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, inner]) => tablesIn(inner, [...path, key]));
}

/** DECIMAL and BIGINT values arrive as strings. A leading zero marks a code, such as `007`. */
export const isNumeric = (value: unknown) =>
  typeof value === "number" ||
  (typeof value === "string" && /^-?(0|[1-9]\d*)(\.\d+)?$/.test(value));

export const isNumberColumn = ({ rows }: Table, column: string) =>
  rows.some((row) => row.get(column) != null) &&
  rows.every((row) => row.get(column) == null || isNumeric(row.get(column)));

export function textOf(value: unknown): string {
  if (Array.isArray(value) && value.length > 0) return value.map(textOf).join(", ");
  return typeof value === "string" ? value : JSON.stringify(value ?? null);
}
