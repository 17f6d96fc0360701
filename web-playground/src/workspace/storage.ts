import { SETTINGS_STORAGE_KEY } from "@graphiql/react";
import type { Storage } from "@graphiql/toolkit";

/** What a tab or an entry of the history holds. */
export interface Text {
  query?: string | null;
  variables?: string | null;
}

export interface Tabs {
  tabs: (Text & { title: string })[];
  activeTabIndex: number;
}

export interface SiteStorage extends Storage {
  /** Throws if the browser has no room. */
  saveTabs(tabs: Tabs): void;
  isInHistory(text: Text): boolean;
}

export const HISTORY_LENGTH = 20;
const PREFIX = "allot:";
const TABS = "graphiql:tabState";
/** By key, the member of its JSON that holds the list. */
const LISTS: Record<string, string> = {
  "graphiql:queries": "queries",
  "graphiql:favorites": "favorites",
};
/** The panes' widths until they are dragged, which GraphiQL takes from storage alone. */
const WIDTHS: Record<string, string> = {
  "graphiql:docExplorerFlex": "0.27",
  "graphiql:editorFlex": "0.82",
};

const textOf = ({ query, variables }: Text): string =>
  JSON.stringify([query ?? "", variables ?? ""]);

function without<T>(list: T[], others: T[], identity: (entry: T) => string): T[] {
  const known = new Set(others.map(identity));
  return list.filter((entry) => !known.has(identity(entry)));
}

/**
 * GraphiQL's storage for one site, since tabs and history mean nothing in another. All browser tabs
 * share it, so each writes only its own changes over what is stored.
 */
export function storageFor(site: string): SiteStorage {
  const prefix = `${PREFIX}${site}:`;
  /** By key, the list as this page last read or wrote it. */
  const own = new Map<string, Text[]>();
  let cleared = false;

  function write(key: string, value: string): void {
    if (!cleared) localStorage.setItem(prefix + key, value);
  }

  function read<T>(key: string): Partial<T> {
    try {
      return JSON.parse(localStorage.getItem(prefix + key) ?? "{}") ?? {};
    } catch {
      return {};
    }
  }

  const readList = (key: string, member: string): Text[] =>
    read<Record<string, Text[]>>(key)[member] ?? [];

  function readTabs(): string | null {
    const { tabs = [], activeTabIndex } = read<Tabs>(TABS);
    if (tabs.length === 0) return null;
    own.set(TABS, tabs);
    const blank = { query: null, variables: null, headers: null, operationName: null };
    const whole = tabs.map((tab, index) => ({ ...blank, ...tab, id: `${index}`, response: null }));
    return JSON.stringify({ tabs: whole, activeTabIndex });
  }

  function writeList(key: string, member: string, list: Text[]): void {
    const before = own.get(key) ?? [];
    const removed = without(before, list, JSON.stringify);
    const added = without(list, before, JSON.stringify);
    const kept = without(readList(key, member), [...removed, ...added], JSON.stringify);
    const merged = [...kept, ...added].slice(member === "queries" ? -HISTORY_LENGTH : 0);
    write(key, JSON.stringify({ [member]: merged }));
    own.set(key, list);
  }

  return {
    getItem(key) {
      const member = LISTS[key];
      if (member) {
        own.set(key, readList(key, member));
        return JSON.stringify({ [member]: own.get(key) });
      }
      if (key === TABS) return readTabs();
      // GraphiQL opens the tab whose text these two hold.
      if (key === "graphiql:query" || key === "graphiql:variables") {
        const { tabs, activeTabIndex = 0 } = read<Tabs>(TABS);
        return tabs?.[activeTabIndex]?.[key === "graphiql:query" ? "query" : "variables"] ?? null;
      }
      return localStorage.getItem(prefix + key) ?? WIDTHS[key] ?? null;
    },
    setItem(key, value) {
      const member = LISTS[key];
      if (member) writeList(key, member, JSON.parse(value)[member]);
      // GraphiQL saves its tabs half a second late, so `saveTabs` does that instead.
      else if (!/^graphiql:(tabState|query|variables)$/.test(key)) write(key, value);
    },
    removeItem: (key) => localStorage.removeItem(prefix + key),
    saveTabs({ tabs, activeTabIndex }) {
      const others = without(readList(TABS, "tabs"), [...tabs, ...(own.get(TABS) ?? [])], textOf);
      write(TABS, JSON.stringify({ tabs: [...tabs, ...others], activeTabIndex }));
      own.set(TABS, tabs);
    },
    isInHistory: (text) =>
      Object.entries(LISTS).some(([key, member]) =>
        readList(key, member).some((entry) => textOf(entry) === textOf(text)),
      ),
    // Without the reload, GraphiQL would write back all that it holds in memory.
    clear() {
      cleared = true;
      for (const key of Object.keys(localStorage)) {
        if (key.startsWith(PREFIX) || key === SETTINGS_STORAGE_KEY) localStorage.removeItem(key);
      }
      sessionStorage.clear();
      location.reload();
    },
    get length() {
      return localStorage.length;
    },
  };
}
