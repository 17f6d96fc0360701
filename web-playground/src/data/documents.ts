// A collection's operations. Only names from the schema go into their text, and all else is a variable.

import type { Operation } from "../api.ts";
import type { Item, Shape } from "./shape.ts";

export const PAGE_ITEMS = 100;

export interface Narrowing {
  filter?: object;
  search?: string;
}

export interface Page<T> {
  page: { nodes: T[]; pageInfo: { hasNextPage: boolean; endCursor: string | null } };
}

export interface Version {
  until: string;
  by: string | null;
  removed: boolean;
  item: Item;
}

const PAGE_INFO = "pageInfo { hasNextPage endCursor }";

export const list = ({
  collection,
  type,
  selection,
}: Shape): Operation<Page<Item>, Narrowing & { orderBy?: object; after?: string }> =>
  `query Items($filter: ${type}_Filter, $search: String, $orderBy: [${type}_Order!], $after: String) {
    page: ${collection.name}_list(filter: $filter, search: $search, orderBy: $orderBy, first: ${PAGE_ITEMS}, after: $after) {
      nodes ${selection} ${PAGE_INFO}
    }
  }`;

export const total = ({
  collection,
  type,
}: Shape): Operation<{ all: { totalCount: number } }, Narrowing> =>
  `query Total($filter: ${type}_Filter, $search: String) {
    all: ${collection.name}_list(filter: $filter, search: $search) { totalCount }
  }`;

export const get = ({
  collection,
  selection,
}: Shape): Operation<{ item: Item | null }, { id: string }> =>
  `query Item($id: ID!) { item: ${collection.name}_get(id: $id) ${selection} }`;

export const history = ({
  collection,
  selection,
}: Shape): Operation<Page<Version>, { id?: string; first: number; after?: string }> =>
  `query History($id: ID, $first: Int, $after: String) {
    page: ${collection.name}_history(id: $id, first: $first, after: $after) {
      nodes { until by removed item ${selection} } ${PAGE_INFO}
    }
  }`;

/** Under one key, an insert that is sent again after a lost answer is stored once. */
export const insert = ({
  collection,
  type,
}: Shape): Operation<{ item: Item }, { item: object; key: string }> =>
  `mutation Add($item: ${type}_Input!, $key: String!) @atomic(key: $key) {
    item: ${collection.name}_insert(item: $item) { _id _revision }
  }`;

export const update = ({
  collection,
  type,
}: Shape): Operation<{ item: Item }, { id: string; set: object; revision: number }> =>
  `mutation Change($id: ID!, $set: ${type}_Patch!, $revision: Int!) {
    item: ${collection.name}_update(id: $id, set: $set, if: { _revision: { eq: $revision } }) { _id _revision }
  }`;

export const remove = ({
  collection,
  type,
}: Shape): Operation<{ removed: number }, { filter: object }> =>
  `mutation Remove($filter: ${type}_Filter!) { removed: ${collection.name}_removeMany(filter: $filter) }`;
