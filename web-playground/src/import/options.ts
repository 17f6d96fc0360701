/** How a value of each option of `allot import` looks. A switch has none. */
export const OPTIONS = {
  id: "text",
  match: "text",
  append: "switch",
  replace: "switch",
  "keep-totals": "switch",
  encoding: "text",
  sheet: "text",
  records: "text",
  delimiter: "text",
  "skip-rows": "number",
  "header-rows": "number",
  "time-zone": "text",
  "date-order": ["dmy", "mdy"],
  "decimal-mark": ["point", "comma"],
  field: "repeated",
  null: "repeated",
} as const;

export type OptionName = keyof typeof OPTIONS;
export type Options = Partial<Record<OptionName, string[]>>;

const columnOf = (field: string): string => field.slice(0, field.lastIndexOf("="));

/** The type that `--field` gives a column, or "" if it is left to the server. */
export const typeIn = (options: Options, column: string): string =>
  options.field?.findLast((field) => columnOf(field) === column)?.slice(column.length + 1) ?? "";

export function withType(options: Options, column: string, type: string): Options {
  const others = options.field?.filter((field) => columnOf(field) !== column) ?? [];
  return { ...options, field: type ? [...others, `${column}=${type}`] : others };
}

/** Sets an option, or clears it with "", and clears those that it contradicts. */
export function withOption(options: Options, name: OptionName, value: string): Options {
  if (name === "null") return { ...options, null: [...(options.null ?? []), value] };
  if (name === "field") {
    return withType(options, columnOf(value), value.slice(value.lastIndexOf("=") + 1));
  }
  const changed = { ...options, [name]: value ? [value] : [] };
  if (!value) return changed;
  if (name === "match") {
    return { ...changed, append: [], id: options.id?.filter((id) => id === "none") };
  }
  if (name === "id" && value !== "none") return { ...withType(changed, value, ""), match: [] };
  return name === "append" ? { ...changed, match: [] } : changed;
}
