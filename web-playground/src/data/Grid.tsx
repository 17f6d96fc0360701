import "react-data-grid/lib/styles.css";
import { type ReactNode, type UIEvent, useEffect, useMemo, useRef } from "react";
import {
  type Column,
  DataGrid,
  type DataGridHandle,
  SelectColumn,
  type SortColumn,
} from "react-data-grid";
import type { Field } from "../api.ts";
import { type Item, labelOf, plainField, type Shape, SYSTEM_FIELDS, titleField } from "./shape.ts";
import { isNumber, toText } from "./values.ts";

interface Props {
  shape: Shape;
  items: Item[];
  sort: SortColumn[];
  onSort(sort: SortColumn[]): void;
  selected: ReadonlySet<string>;
  onSelect(ids: Set<string>): void;
  onOpen(item: Item, field: string): void;
  /** Called when the last items come into sight. */
  onNearEnd(): void;
}

const ROW_HEIGHT = 38;
const TITLE_WIDTH = innerWidth > 560 ? 250 : 180;
const WIDTHS: Record<string, number> = { STRING: 160, JSON: 190, REFERENCE: 180, DATETIME: 195 };
/** A cell has room for far less. */
const CELL_CHARACTERS = 300;

/** Draws only the rows that are in sight. Arrow keys move, and Enter opens an item. */
export function Grid({
  shape,
  items,
  sort,
  onSort,
  selected,
  onSelect,
  onOpen,
  onNearEnd,
}: Props): ReactNode {
  const columns = useMemo(() => {
    const fields = [...shape.shown, ...SYSTEM_FIELDS, plainField("_id", "STRING", "Id")];
    const own = fields.map((field) => columnOf(field, shape));
    return shape.can("removeMany")
      ? [{ ...SelectColumn, width: 42, minWidth: 42, maxWidth: 42 }, ...own]
      : own;
  }, [shape]);

  const grid = useRef<DataGridHandle>(null);
  const order = JSON.stringify(sort);
  // biome-ignore lint/correctness/useExhaustiveDependencies: A new order starts at its first item.
  useEffect(() => {
    grid.current?.element?.scrollTo({ top: 0 });
  }, [order]);

  function onScroll({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: UIEvent): void {
    if (scrollHeight - scrollTop - clientHeight < 30 * ROW_HEIGHT) onNearEnd();
  }

  return (
    <DataGrid
      ref={grid}
      className="grid"
      aria-label={`Items of ${labelOf(shape.collection)}`}
      columns={columns}
      rows={items}
      rowKeyGetter={(item) => item._id}
      rowHeight={ROW_HEIGHT}
      sortColumns={sort}
      onSortColumnsChange={(all) => onSort(all.slice(-1))}
      selectedRows={selected}
      onSelectedRowsChange={onSelect}
      onScroll={onScroll}
      onCellClick={({ row, column }) => column.key !== SelectColumn.key && onOpen(row, column.key)}
      onCellKeyDown={({ row, column }, event) => {
        if (event.key !== "Enter" || !row) return;
        event.preventDefault();
        event.preventGridDefault();
        onOpen(row, column?.key ?? "");
      }}
    />
  );
}

/** Decimals are mostly prices, which line up with two places. */
const asPrice = (decimal: string): string =>
  decimal.replace(/^-?\d+$/, "$&.0").replace(/\.\d$/, "$&0");

function columnOf(field: Field, { collection, sortable }: Shape): Column<Item> {
  const tidy = field.type === "DECIMAL" && !field.list ? asPrice : String;
  const width =
    field === titleField(collection)
      ? TITLE_WIDTH
      : (WIDTHS[field.list ? "STRING" : field.type] ?? 110);
  const kind = field.name.startsWith("_")
    ? "system"
    : isNumber(field) && !field.list
      ? "number"
      : "";
  return {
    key: field.name,
    name: labelOf(field),
    width: `minmax(${Math.max(width, Math.min(240, 8 * labelOf(field).length + 44))}px, ${width}fr)`,
    resizable: true,
    sortable: sortable.includes(field.name),
    cellClass: kind,
    headerCellClass: kind,
    renderCell: ({ row }) => tidy(toText(field, row[field.name]).slice(0, CELL_CHARACTERS)),
  };
}
