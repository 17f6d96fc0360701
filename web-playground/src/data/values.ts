// A field's value in three forms: as the API has it, as a control holds it, and as text to read.

import type { Field } from "../api.ts";

export interface Reference {
  /** Empty while `title` is only what someone has typed. */
  _id: string;
  title?: string | null;
}

/** What one control holds. Empty text is no value. */
export type Entry = string | boolean | Reference;

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const when = (time: string): string => WHEN.format(new Date(time));

export const isNumber = ({ type }: Field): boolean =>
  ["INT", "BIGINT", "FLOAT", "DECIMAL"].includes(type);

export const one = (field: Field): Field => ({ ...field, list: false });

export function toEntry(field: Field, value: unknown): Entry | Entry[] {
  if (field.list) return ((value ?? []) as unknown[]).map((it) => toEntry(one(field), it) as Entry);
  if (field.type === "BOOLEAN") return value === true;
  if (value === null || value === undefined) return "";
  if (field.type === "REFERENCE")
    return typeof value === "string" ? { _id: value } : (value as Reference);
  if (field.type === "JSON") return JSON.stringify(value, null, 2);
  if (field.type !== "DATETIME") return String(value);
  const time = new Date(value as string);
  return new Date(+time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/** Throws, in words for the person who typed it, what could not even be sent. */
export function toValue(field: Field, entry: Entry | Entry[]): unknown {
  if (Array.isArray(entry))
    return entry.filter((it) => it !== "").map((it) => toValue(one(field), it));
  if (typeof entry === "boolean") return entry;
  if (typeof entry !== "string") {
    if (!entry._id) throw new Error("Choose one from the list, or leave this empty.");
    return entry._id;
  }
  const text = field.type === "STRING" ? entry : entry.trim();
  if (text === "") return null;
  if (field.type === "DATETIME") return new Date(text).toISOString();
  if (field.type === "JSON") return parseJson(text);
  if (!isNumber(field)) return text;
  if (field.type.endsWith("INT") && !/^-?\d+$/.test(text))
    throw new Error("Give a whole number, such as 12.");
  if (!/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text)) {
    throw new Error("Give a number such as 1249.50, with a point and no comma or unit.");
  }
  return field.type === "INT" || field.type === "FLOAT" ? Number(text) : text;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`This is not JSON: ${(error as Error).message}`);
  }
}

export function toText(field: Field, value: unknown): string {
  if (value === null || value === undefined) return "";
  if (field.list) return (value as unknown[]).map((it) => toText(one(field), it)).join(", ");
  if (field.type === "BOOLEAN") return value ? "Yes" : "No";
  if (field.type === "DATETIME") return when(value as string);
  if (field.type === "JSON") return JSON.stringify(value);
  if (field.type !== "REFERENCE") return String(value);
  return (value as Reference).title || (value as Reference)._id;
}
