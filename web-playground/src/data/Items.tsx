import { Button, Input } from "@graphiql/react";
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { Inbox, ListFilter, RefreshCw, SearchX } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { SortColumn } from "react-data-grid";
import { useDebouncedCallback } from "use-debounce";
import type { Field } from "../api.ts";
import { Empty, Loaded, Problem } from "../ui/Loaded.tsx";
import { Chip, IconButton, PlaygroundLink } from "../ui/parts.tsx";
import { useAddress } from "../ui/useAddress.ts";
import { useAnswer, useAsk } from "../ui/useAsk.ts";
import { useWrite } from "../ui/useWrite.ts";
import { counted } from "../words.ts";
import { list, total } from "./documents.ts";
import { FilterDialog } from "./FilterDialog.tsx";
import { type Condition, describe, OPERATORS, toFilter } from "./filters.ts";
import { Grid } from "./Grid.tsx";
import { type Item, type Shape, SYSTEM_FIELDS } from "./shape.ts";
import { MOST_REMOVED, useChanges } from "./useChanges.ts";

/** A collection's items under the address's search, filters and order. More are fetched as the grid scrolls. */
export function Items({ shape }: { shape: Shape }): ReactNode {
  const [ask, address, changes] = [useAsk(), useAddress(), useChanges(shape)];
  const fields = [...shape.shown, ...SYSTEM_FIELDS];
  const fieldOf = (name?: string): Field | undefined => fields.find((field) => field.name === name);
  const conditions = address.list<Condition>(
    "filter",
    (it) => !!fieldOf(it.field) && Object.hasOwn(OPERATORS, it.operator ?? ""),
  );
  const [, minus, column = ""] = address.text("sort")?.match(/^(-?)(.*)$/) ?? [];
  const sort: SortColumn[] = shape.sortable.includes(column)
    ? [{ columnKey: column, direction: minus ? "DESC" : "ASC" }]
    : [];
  const narrowing = { filter: toFilter(conditions, fields), search: address.text("search") };
  const variables = { ...narrowing, orderBy: sort[0] && { [column]: sort[0].direction } };

  const pages = useInfiniteQuery({
    queryKey: [list(shape), variables],
    queryFn: ({ pageParam: after }) => ask(list(shape), { ...variables, after }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ page: { pageInfo } }) =>
      pageInfo.hasNextPage ? pageInfo.endCursor : undefined,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  // Counting may take longer than a page does, so the page does not wait for it.
  const count = useAnswer(total(shape), narrowing);
  // An item that is changed between two pages may be in both.
  const nodes = pages.data?.pages.flatMap(({ page }) => page.nodes) ?? [];
  const items = [...new Map(nodes.map((item) => [item._id, item])).values()];
  const [ids, setIds] = useState<ReadonlySet<string>>(new Set());
  const selected = items.filter(({ _id }) => ids.has(_id));
  const remove = useWrite(async (all: Item[]) => (await changes.remove(all)) && setIds(new Set()));
  const [isFiltering, setFiltering] = useState(false);
  const isNarrowed = conditions.length > 0 || narrowing.search !== undefined;

  return (
    <>
      <div className="toolbar">
        <Search
          text={narrowing.search ?? ""}
          onSearch={(text) => address.set({ search: text.trim() ? text : undefined }, true)}
        />
        <Button type="button" onClick={() => setFiltering(true)}>
          <ListFilter /> Filter
        </Button>
        {conditions.map((condition, index) => (
          <Chip
            key={JSON.stringify(condition)}
            text={describe(fieldOf(condition.field) as Field, condition)}
            onRemove={() => address.set({ filter: conditions.toSpliced(index, 1) })}
          />
        ))}
        <span className="hint spread" role="status">
          {count.data
            ? counted(count.data.all.totalCount, "item")
            : count.error
              ? "Not counted"
              : "Counting…"}
        </span>
        {selected.length > 0 && (
          <Button
            type="button"
            className="danger"
            disabled={remove.isPending || selected.length > MOST_REMOVED}
            onClick={() => remove.mutate(selected)}
          >
            {selected.length > MOST_REMOVED
              ? `Select at most ${MOST_REMOVED}`
              : `Remove ${counted(selected.length, "item")}`}
          </Button>
        )}
        <IconButton
          icon={RefreshCw}
          label="Refresh"
          onClick={() => Promise.all([pages.refetch(), count.refetch()])}
        />
        <PlaygroundLink query={list(shape)} variables={variables} />
      </div>
      <Problem error={remove.error} />
      <div className="sheet" aria-busy={pages.isPlaceholderData}>
        <Loaded answer={pages}>
          {() =>
            items.length > 0 ? (
              <Grid
                key={JSON.stringify(narrowing)}
                shape={shape}
                items={items}
                sort={sort}
                onSort={([by]) =>
                  address.set({
                    sort: by && `${by.direction === "DESC" ? "-" : ""}${by.columnKey}`,
                  })
                }
                selected={ids}
                onSelect={setIds}
                onOpen={({ _id }, field) => address.set({ item: _id, field })}
                onNearEnd={() => pages.hasNextPage && !pages.isFetching && pages.fetchNextPage()}
              />
            ) : (
              <Empty
                icon={isNarrowed ? SearchX : Inbox}
                title={isNarrowed ? "Nothing matches" : "No items yet"}
              >
                {isNarrowed
                  ? "Try other words, or remove a filter."
                  : shape.can("insert") && "Add the first with New item."}
              </Empty>
            )
          }
        </Loaded>
      </div>
      {isFiltering && (
        <FilterDialog
          fields={fields}
          onClose={() => setFiltering(false)}
          onAdd={(added) => {
            setFiltering(false);
            address.set({
              filter: [
                ...conditions.filter((it) => JSON.stringify(it) !== JSON.stringify(added)),
                added,
              ],
            });
          }}
        />
      )}
    </>
  );
}

function Search({ text, onSearch }: { text: string; onSearch(text: string): void }): ReactNode {
  const [typed, setTyped] = useState(text);
  const search = useDebouncedCallback(onSearch, 250);
  useEffect(() => {
    if (!search.isPending()) setTyped(text);
  }, [text, search]);
  return (
    <Input
      type="search"
      className="search"
      aria-label="Search"
      placeholder="Search"
      value={typed}
      onChange={({ target }) => {
        setTyped(target.value);
        search(target.value);
      }}
    />
  );
}
