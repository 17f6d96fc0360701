import type { Collection, Field } from "../api.ts";

/** The field that a server's error is about, and its words without that place. */
export function placeOf(
  message: string,
  collection: Collection,
  fields: Field[],
): { field?: Field; words: string } {
  const [, place = "", rest = ""] = message.match(/^([^\s:]+): (.*)$/s) ?? [];
  const [owner, name] = place.replace(/\[\d+\]/g, "").split(".");
  const isOurs = [collection.name, "$item", "$set"].includes(owner ?? "");
  const field = fields.find((it) => isOurs && it.name === name);
  return field ? { field, words: rest } : { words: message };
}
