// A collection as its form holds it, with text for whatever is typed.

import type { FieldType, GrantInput } from "../generated.ts";
import {
  type DeclaredCollection,
  type DeclaredField,
  names,
  pruned,
  wholeNumber,
} from "./declared.ts";

const TEXTS = [
  "name",
  "label",
  "min",
  "max",
  "format",
  "pattern",
  "collation",
  "references",
  "reverse",
  "onRemove",
  "index",
  "searchWeight",
] as const;
const SWITCHES = ["list", "required", "private", "readOnly", "immutable"] as const;

export type FieldValues = Record<(typeof TEXTS)[number] | "default" | "oneOf" | "was", string> &
  Record<(typeof SWITCHES)[number], boolean> & { type: FieldType };
export type GrantValues = Record<"to" | "role" | "where" | "fields" | "set", string> & {
  can: string[];
  /** An empty list of fields allows none, where no list allows the usual ones. */
  listsNoField: boolean;
};

export interface CollectionValues {
  name: string;
  label: string;
  language: string;
  historyDays: string;
  fields: FieldValues[];
  keys: { fields: string; unique: boolean }[];
  levels: Record<"read" | "insert" | "update" | "remove", string>;
  visible: string;
  grants: GrantValues[];
}

const NUMBERS = ["INT", "BIGINT", "FLOAT", "DECIMAL"];

/** Whether a field of a type has a setting. */
export function applies(setting: string, type: FieldType): boolean {
  if (["format", "pattern", "collation", "searchWeight"].includes(setting))
    return type === "STRING";
  if (["references", "reverse", "onRemove"].includes(setting)) return type === "REFERENCE";
  if (setting === "min" || setting === "max") return type === "STRING" || NUMBERS.includes(type);
  return !(type === "JSON" && ["oneOf", "index"].includes(setting));
}

const jsonText = (value: unknown): string =>
  value === undefined || value === null ? "" : JSON.stringify(value);
const json = (text: string): unknown => (text.trim() ? JSON.parse(text) : undefined);

/** Whether the API takes one of the type's values as a string, which then needs no quotes in the form. */
export const isBare = (type: FieldType): boolean =>
  !["INT", "FLOAT", "BOOLEAN", "JSON"].includes(type);

export function fieldValues(field: DeclaredField): FieldValues {
  const bare = (value: unknown): string =>
    typeof value === "string" && isBare(field.type) ? value : jsonText(value);
  return {
    ...Object.fromEntries(TEXTS.map((name) => [name, String(field[name] ?? "")])),
    ...Object.fromEntries(SWITCHES.map((name) => [name, field[name] ?? false])),
    type: field.type,
    was: field.name,
    default: bare(field.default),
    oneOf: ((field.oneOf ?? []) as unknown[]).map(bare).join("\n"),
  } as FieldValues;
}

function declaredField(values: FieldValues, old: DeclaredField | undefined): DeclaredField {
  const { type, list } = values;
  const value = (text: string, isList = false): unknown =>
    isBare(type) && !isList ? text || undefined : json(text);
  const choices = values.oneOf
    .split("\n")
    .filter(Boolean)
    .map((line) => value(line));
  const all = {
    ...values,
    searchWeight: wholeNumber(values.searchWeight),
    oneOf: choices,
    default: undefined,
  };
  const field = pruned(
    Object.fromEntries(Object.entries(all).filter(([name]) => applies(name, type))),
  );
  const fallback = value(values.default, list);
  // A box cannot show every value, such as an empty default, so what was not touched stays as it was.
  const isUntouched = (name: "default" | "oneOf"): boolean =>
    old?.type === type &&
    (old.list ?? false) === list &&
    old[name] !== undefined &&
    fieldValues(old)[name] === values[name];
  return {
    ...field,
    ...(fallback !== undefined && { default: fallback }),
    ...(isUntouched("default") && { default: old?.default }),
    ...(isUntouched("oneOf") && { oneOf: old?.oneOf }),
  } as DeclaredField;
}

const many = <T>(value: T | T[] | null | undefined): T[] => [value ?? []].flat() as T[];

export function grantValues({ to, role, can, where, fields, set }: GrantInput): GrantValues {
  return {
    to,
    role: role ?? "",
    can: many(can),
    where: jsonText(where),
    fields: many(fields).join(", "),
    set: jsonText(set),
    listsNoField: fields?.length === 0,
  };
}

export function collectionValues(collection: DeclaredCollection): CollectionValues {
  const { read, insert, update, remove, visible, grants } = collection.permissions ?? {};
  return {
    name: collection.name,
    label: collection.label ?? "",
    language: collection.language ?? "",
    historyDays: String(collection.historyDays ?? 7),
    fields: collection.fields.map(fieldValues),
    keys: many(collection.keys).map(({ fields, unique }) => ({
      fields: many(fields).join(", "),
      unique: unique ?? false,
    })),
    levels: {
      read: read ?? "ADMIN",
      insert: insert ?? "ADMIN",
      update: update ?? "ADMIN",
      remove: remove ?? "ADMIN",
    },
    visible: jsonText(visible),
    grants: many(grants).map(grantValues),
  };
}

export function declaredCollection(
  values: CollectionValues,
  old: DeclaredCollection | undefined,
): DeclaredCollection {
  const renamed = (text: string): string[] =>
    names(text).map(
      (name) =>
        (
          values.fields.find((it) => it.name === name) ??
          values.fields.find((it) => it.was === name)
        )?.name ?? name,
    );
  const grants = values.grants.map(({ listsNoField, ...grant }) => ({
    ...(listsNoField && { fields: [] }),
    ...pruned({
      ...grant,
      where: json(grant.where),
      fields: renamed(grant.fields),
      set: json(grant.set),
    }),
  }));
  const levels = Object.entries(values.levels).filter(([, level]) => level !== "ADMIN");
  const permissions = pruned({
    ...Object.fromEntries(levels),
    visible: json(values.visible),
    grants,
  });
  const historyDays = wholeNumber(values.historyDays);
  return {
    ...pruned({
      name: values.name,
      label: values.label,
      language: values.language.trim(),
      historyDays: historyDays === 7 ? undefined : historyDays,
      keys: values.keys.map(({ fields, unique }) => pruned({ fields: renamed(fields), unique })),
    }),
    ...(Object.keys(permissions).length > 0 && { permissions }),
    fields: values.fields.map((field) =>
      declaredField(
        field,
        old?.fields.find(({ name }) => name === field.was),
      ),
    ),
  } as DeclaredCollection;
}
