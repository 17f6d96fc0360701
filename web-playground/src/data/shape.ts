import type { Ask, Collection, Field } from "../api.ts";
import { ShapeDocument, type ShapeQuery } from "../generated.ts";

export interface Item {
  _id: string;
  _revision: number;
  [field: string]: unknown;
}

/** A collection as one role's schema has it, so the view offers just what the API would take. */
export interface Shape {
  collection: Collection;
  /** Starts the names of its types. */
  type: string;
  /** The fields that can be read. */
  shown: Field[];
  insertable: Field[];
  changeable: Field[];
  sortable: string[];
  can(verb: "list" | "insert" | "update" | "removeMany" | "history"): boolean;
  /** Selects a whole item. A reference comes with its `title`. */
  selection: string;
}

export const labelOf = ({ name, label }: { name: string; label?: string | null }): string =>
  label ?? name;

export const typeOf = (collection: string): string =>
  collection.charAt(0).toUpperCase() + collection.slice(1);

/** A field that the definitions do not describe. */
export const plainField = (
  name: string,
  type: Field["type"],
  label: string | null = null,
): Field => ({
  ...{
    name,
    type,
    label,
    list: false,
    required: false,
    private: false,
    readOnly: false,
    draft: false,
  },
  ...{ default: null, min: null, max: null, format: null, oneOf: null, pattern: null },
  ...{ references: null, onRemove: null },
});

export const SYSTEM_FIELDS = [
  plainField("_updatedDate", "DATETIME", "Updated"),
  plainField("_createdDate", "DATETIME", "Created"),
];

/** The field by which people would know an item. */
export function titleField(collection: Collection | undefined): Field | undefined {
  const texts = collection?.fields.filter(({ type, list }) => type === "STRING" && !list) ?? [];
  const named = (pattern: RegExp): Field | undefined =>
    texts.find(({ name }) => pattern.test(name));
  return named(/^(name|title)$/i) ?? named(/name|title/i) ?? texts[0];
}

export function titleOf(item: Item, collection: Collection): string {
  return String(item[titleField(collection)?.name ?? "_id"] ?? "") || item._id;
}

/** Selects an item of a collection as a reference shows it. */
export function referenceTo(collection: Collection | undefined): string {
  const title = titleField(collection);
  return title ? `{ _id title: ${title.name} }` : "{ _id }";
}

export async function fetchShape(
  ask: Ask,
  collection: Collection,
  all: Collection[],
): Promise<Shape> {
  const type = typeOf(collection.name);
  const names = {
    item: `${type}_Item`,
    input: `${type}_Input`,
    patch: `${type}_Patch`,
    order: `${type}_Order`,
  };
  const schema = await ask(ShapeDocument, names);
  const roots = [schema.queries, schema.mutations].flatMap((root) => root?.fields ?? []);
  const shown = collection.fields.filter(({ name }) =>
    schema.item?.fields?.some((it) => it.name === name),
  );
  const select = ({ name, references }: Field): string =>
    references ? `${name} ${referenceTo(all.find((it) => it.name === references))}` : name;

  return {
    collection,
    type,
    shown,
    insertable: writable(collection, schema.input),
    changeable: writable(collection, schema.patch),
    sortable: schema.order?.inputFields?.map(({ name }) => name) ?? [],
    can: (verb) => roots.some(({ name }) => name === `${collection.name}_${verb}`),
    selection: `{ _id _revision _createdDate _updatedDate _owner ${shown.map(select).join(" ")} }`,
  };
}

/** A grant may let a role write a field that is hidden from it. Only its type is known then. */
function writable(collection: Collection, input: ShapeQuery["input"]): Field[] {
  const own = input?.inputFields?.filter(({ name }) => !name.startsWith("_")) ?? [];
  return own.map(({ name, type }) => {
    const scalar = (type.name ?? type.ofType?.name ?? "ID").toUpperCase();
    const hidden = plainField(name, scalar === "ID" ? "STRING" : (scalar as Field["type"]));
    return (
      collection.fields.find((field) => field.name === name) ?? {
        ...hidden,
        list: type.kind === "LIST",
      }
    );
  });
}
