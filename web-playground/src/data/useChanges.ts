import { useQueryClient } from "@tanstack/react-query";
import type { Collection } from "../api.ts";
import { RestoreDocument } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { useNotify } from "../ui/Notices.tsx";
import { useAsk } from "../ui/useAsk.ts";
import { counted } from "../words.ts";
import { get, history, remove, type Version } from "./documents.ts";
import { type Item, labelOf, type Shape, titleOf } from "./shape.ts";

/** The most items that are removed at once, so that one page of the history has them all. */
export const MOST_REMOVED = 200;

export interface Changes {
  keepsHistory: boolean;
  /** Reports an update, with a way to undo it. `saved` is the item after it. */
  saved(saved: Item, title: string): void;
  /** False if the person thought better of it. */
  remove(items: Item[]): Promise<boolean>;
  /** `seen` is the revision that the person saw, or undefined for an item that was gone. */
  restore(version: Version, seen: number | undefined): Promise<void>;
}

/** Removing and undoing. None of these touches an item that someone else has changed since it was shown. */
export function useChanges(shape: Shape): Changes {
  const [ask, notify, answers] = [useAsk(), useNotify(), useQueryClient()];
  const { collections } = useSession();
  const { collection } = shape;
  const keepsHistory = shape.can("history") && collection.historyDays > 0;

  async function goBack(ids: string[], until: string): Promise<void> {
    const asOf = new Date(Date.parse(until) - 1).toISOString();
    await ask(RestoreDocument, { collection: collection.name, asOf, ids });
    await answers.invalidateQueries();
  }

  async function restore({ item, until }: Version, seen: number | undefined): Promise<void> {
    const now = (await ask(get(shape), { id: item._id })).item;
    if (now?._revision !== seen) {
      throw new Error("The item has changed again since, so nothing was undone. See its history.");
    }
    await goBack([item._id], until);
  }

  async function undoUpdate({ _id: id, _revision }: Item): Promise<string> {
    const [version] = (await ask(history(shape), { id, first: 1 })).page.nodes;
    if (!version) throw new Error("The earlier version is no longer kept.");
    await restore(version, _revision);
    return "The change was undone.";
  }

  async function undoRemoval(items: Item[]): Promise<string> {
    const id = items.length === 1 ? items[0]?._id : undefined;
    const { nodes } = (await ask(history(shape), { id, first: 2 * items.length })).page;
    const versions = items.flatMap((it) => nodes.find(({ item }) => item._id === it._id) ?? []);
    const ours = versions.filter(({ removed }) => removed);
    const [first] = ours.map(({ until }) => until).sort();
    if (first)
      await goBack(
        ours.map(({ item }) => item._id),
        first,
      );
    const rest = ours.length < items.length ? " Look for the others under History." : "";
    return `${counted(ours.length, "item")} came back.${rest}`;
  }

  return {
    keepsHistory,
    restore,
    saved: (item, title) =>
      notify({
        text: `Saved “${title}”.`,
        undo: keepsHistory ? () => undoUpdate(item) : undefined,
      }),
    async remove(items) {
      const what =
        items.length === 1
          ? `“${titleOf(items[0] as Item, collection)}”`
          : counted(items.length, "item");
      const effects = [
        ...sideEffects(collection, collections),
        ...(keepsHistory ? [] : ["This cannot be undone here."]),
      ];
      if (effects.length > 0 && !confirm([`Remove ${what}?`, ...effects].join("\n\n")))
        return false;
      const filter = {
        _or: items.map(({ _id, _revision }) => ({
          _id: { eq: _id },
          _revision: { eq: _revision },
        })),
      };
      const { removed } = await ask(remove(shape), { filter });
      const left = `${counted(items.length - removed, "item")} had been changed by someone else, or cannot be removed by you.`;
      if (removed === 0) throw new Error(`Nothing was removed: ${left}`);
      const text =
        removed === items.length
          ? `Removed ${what}.`
          : `Removed ${counted(removed, "item")}. ${left}`;
      notify({ text, undo: keepsHistory ? () => undoRemoval(items) : undefined });
      return true;
    },
  };
}

function sideEffects(collection: Collection, all: Collection[]): string[] {
  return all.flatMap((other) =>
    other.fields
      .filter(
        ({ references, onRemove }) =>
          references === collection.name && (onRemove === "CASCADE" || onRemove === "CLEAR"),
      )
      .map(({ onRemove, ...field }) => {
        const effect = onRemove === "CASCADE" ? "are removed too" : `lose their ${labelOf(field)}`;
        return `Items of ${labelOf(other)} that refer to it ${effect}. Undo does not reverse that.`;
      }),
  );
}
