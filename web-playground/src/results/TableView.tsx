import type { ReactNode } from "react";
import { counted } from "../words.ts";
import { isNumberColumn, type Table, textOf } from "./tables.ts";

const MOST_ROWS = 1000;

interface Props {
  table: Table;
  /** How many rows there are in all, if the table has only some. */
  total?: number;
  /** More for the caption. */
  children?: ReactNode;
}

export function TableView({ table, total, children }: Props): ReactNode {
  const { path, rows } = table;
  const columns = table.columns.map((name) => ({
    name,
    className: isNumberColumn(table, name) ? "number" : undefined,
  }));
  const shown = Math.min(rows.length, MOST_ROWS);
  const all = total ?? rows.length;

  return (
    <table className="table">
      <caption>
        <div>
          <code>{path.join(".")}</code>
          <span>
            {shown < all && `${shown.toLocaleString("en")} of `}
            {counted(all, "row")}
          </span>
          {children}
        </div>
      </caption>
      <thead>
        <tr>
          {columns.map(({ name, className }) => (
            <th key={name} scope="col" className={className}>
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.slice(0, MOST_ROWS).map((row, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: an answer's rows have no other identity
          <tr key={index}>
            {columns.map(({ name, className }) => (
              <Cell key={name} className={className} value={row.get(name)} />
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Cell({ value, className }: { value: unknown; className?: string }): ReactNode {
  return (
    <td className={className} title={textOf(value)}>
      {value == null ? <i>null</i> : textOf(value)}
    </td>
  );
}
