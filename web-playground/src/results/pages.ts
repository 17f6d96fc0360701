import type { FieldNode } from "graphql";
import type { Operation } from "../operations/operation.ts";
import { isObject, type Table } from "./tables.ts";

/** What an answer says of the list that a table is a page of. */
export interface Page {
  operation: Operation;
  /** The field that takes `after`. */
  field: FieldNode;
  total?: number;
  /** Absent unless the operation selects `hasNextPage`. */
  hasNext?: boolean;
  cursor?: string;
}

export function pageOf(table: Table, data: unknown, operation: Operation): Page | undefined {
  const nameAt = (path: string[]): string => operation.fieldAt(path)?.name.value ?? "";
  const path = table.path.slice(0, -1);
  const field = operation.fieldAt(path);
  if (!field || !["nodes", "edges"].includes(nameAt(table.path))) return undefined;

  /** The value under the list's field that these names lead to, whatever their aliases. */
  function find(...names: string[]): unknown {
    const keys = [...path];
    let value = path.reduce((outer, key) => (isObject(outer) ? outer[key] : undefined), data);
    for (const name of names) {
      const entries = isObject(value) ? Object.entries(value) : [];
      const entry = entries.find(([key]) => nameAt([...keys, key]) === name);
      if (!entry) return undefined;
      keys.push(entry[0]);
      value = entry[1];
    }
    return value;
  }

  return {
    operation,
    field,
    total: find("totalCount") as number | undefined,
    hasNext: find("pageInfo", "hasNextPage") as boolean | undefined,
    cursor: find("pageInfo", "endCursor") as string | undefined,
  };
}
