import type { CollectionInput, FieldInput, MetricInput } from "../generated.ts";

export type DeclaredField = FieldInput & { was?: string };
export type DeclaredCollection = Omit<CollectionInput, "fields"> & { fields: DeclaredField[] };

/** What the query `definitions` gives. */
export interface Declared {
  collections: DeclaredCollection[];
  metrics: MetricInput[];
  traffic?: { domains: string[] };
}

export const ACCESS = { ADMIN: "Admins only", MEMBER: "Members", ANYONE: "Anyone" };

/** Without what is empty or switched off, as the server leaves out what is at its default. */
export function pruned<T extends object>(settings: T): T {
  const isSet = (value: unknown): boolean =>
    Array.isArray(value) ? value.length > 0 : ![undefined, null, "", false].includes(value as null);
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => isSet(value))) as T;
}

export const names = (text: string): string[] =>
  text
    .split(/[,\n]/)
    .map((name) => name.trim())
    .filter(Boolean);

export const wholeNumber = (text: string): number | undefined =>
  text.trim() ? Number(text) : undefined;

export const NAME_RULES = {
  required: "Give it a name.",
  pattern: {
    value: /^[A-Za-z]\w*$/,
    message:
      "Use letters from a to z, digits and _, with a letter first. The label can be any text.",
  },
};

export const WHOLE_NUMBER = { pattern: { value: /^\s*\d*\s*$/, message: "Give a whole number." } };

/** As a form's rule: true, or else what is wrong. Empty text passes. */
export function isJson(text: string): true | string {
  try {
    JSON.parse(text.trim() || "null");
    return true;
  } catch (error) {
    return `This is not JSON: ${(error as Error).message}`;
  }
}
