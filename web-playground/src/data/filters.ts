import type { Field } from "../api.ts";
import { labelOf } from "./shape.ts";

export interface Condition {
  field: string;
  operator: keyof typeof OPERATORS;
  value?: unknown;
  /** The value, to read. */
  text?: string;
}

export const OPERATORS = {
  contains: "contains",
  eq: "is",
  ne: "is not",
  startsWith: "starts with",
  lt: "is below",
  lte: "is at most",
  gt: "is above",
  gte: "is at least",
  empty: "is empty",
  filled: "is not empty",
};

const OF_TIMES: Record<string, string> = {
  lt: "is before",
  lte: "is up to",
  gt: "is after",
  gte: "is from",
};

export function operatorsOf({ type }: Field): Condition["operator"][] {
  if (type === "JSON") return ["empty", "filled"];
  if (type === "BOOLEAN" || type === "REFERENCE") return ["eq", "ne", "empty", "filled"];
  if (type === "STRING") return ["contains", "eq", "ne", "startsWith", "empty", "filled"];
  if (type === "DATETIME") return ["gte", "lt", "empty", "filled"];
  return ["eq", "ne", "lt", "lte", "gt", "gte", "empty", "filled"];
}

export const wordsFor = (field: Field, operator: Condition["operator"]): string =>
  (field.type.startsWith("DATE") && OF_TIMES[operator]) || OPERATORS[operator];

export const takesValue = (operator: string): boolean =>
  operator !== "empty" && operator !== "filled";

export const describe = (field: Field, { operator, text }: Condition): string =>
  `${labelOf(field)} ${wordsFor(field, operator)} ${text ?? ""}`.trim();

export function toFilter(conditions: Condition[], fields: Field[]): object | undefined {
  const all = conditions.map(({ field, operator, value }) => {
    const { references, type } = fields.find(({ name }) => name === field) ?? {};
    // An unticked box is stored as false, or not at all.
    const isUnticked = type === "BOOLEAN" && value === false;
    const compared = isUnticked
      ? { [operator === "eq" ? "ne" : "eq"]: true }
      : { [operator]: value };
    const test = takesValue(operator) ? compared : { isNull: operator === "empty" };
    return { [field]: references ? { _id: test } : test };
  });
  return all.length > 0 ? { _and: all } : undefined;
}
