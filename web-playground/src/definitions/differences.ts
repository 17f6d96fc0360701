import { dequal as isSame } from "dequal/lite";
import type { CollectionChanges, FieldChange } from "../generated.ts";
import type { Step } from "./changes.ts";
import type { DeclaredCollection } from "./declared.ts";

/** In a change, what is left out stays, so a setting that is gone must be named. Any other is reset by null. */
const RESETS: Record<string, unknown> = {
  ...{ list: false, required: false, private: false, readOnly: false, immutable: false },
  ...{ index: "NONE", onRemove: "KEEP", historyDays: 7, keys: [], grants: [] },
  ...{ read: "ADMIN", insert: "ADMIN", update: "ADMIN", remove: "ADMIN" },
};

function changed(old: object, next: object): Record<string, unknown> {
  const [before, after] = [old, next] as [Record<string, unknown>, Record<string, unknown>];
  const names = Object.keys({ ...before, ...after }).filter(
    (name) => !isSame(before[name], after[name]),
  );
  return Object.fromEntries(names.map((name) => [name, after[name] ?? RESETS[name] ?? null]));
}

const inWords = (settings: object): string =>
  Object.keys(settings)
    .map((name) => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`))
    .join(", ");

/** What differs, as `updateCollection` takes it and as steps to read. The sandbox has no dry run to ask. */
export function differences(
  old: DeclaredCollection,
  next: DeclaredCollection,
): { changes: CollectionChanges; steps: Step[] } {
  const [own, theirs] = [next, old].map(({ fields, permissions, ...settings }) => settings) as [
    object,
    object,
  ];
  const permissions = changed(old.permissions ?? {}, next.permissions ?? {});
  const settings = {
    ...changed(theirs, own),
    ...(Object.keys(permissions).length > 0 && { permissions }),
  };
  const steps: Step[] = inWords(settings)
    ? [{ path: old.name, kind: "UPDATED", detail: inWords(settings) }]
    : [];
  const changeFields: FieldChange[] = [];
  const removeFields: string[] = [];

  for (const field of old.fields) {
    const { was, ...now } = next.fields.find((it) => it.was === field.name) ?? { name: "" };
    const { name: rename, ...rest } = changed(field, now) as Partial<FieldChange>;
    if (!was) {
      removeFields.push(field.name);
      steps.push({
        path: `${old.name}.${field.name}`,
        kind: "REMOVED",
        erases: "It would erase its values.",
      });
    } else if (rename || inWords(rest)) {
      changeFields.push({ ...rest, name: field.name, rename });
      const detail = [rename && `renamed from ${field.name}`, inWords(rest)]
        .filter(Boolean)
        .join(", ");
      steps.push({ path: `${old.name}.${now.name}`, kind: "UPDATED", detail });
    }
  }
  const addFields = next.fields.filter(({ was }) => !was);
  steps.push(
    ...addFields.map(({ name }): Step => ({ path: `${old.name}.${name}`, kind: "INSERTED" })),
  );
  return { changes: { ...settings, addFields, changeFields, removeFields }, steps };
}
