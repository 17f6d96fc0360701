import { isNumberColumn, type Table, textOf } from "./tables.ts";

const MOST_ROWS = 1000;

export function TableView({ table }: { table: Table }) {
  const { path, rows } = table;
  const columns = table.columns.map((name) => ({
    name,
    className: isNumberColumn(table, name) ? "number" : undefined,
  }));
  const shown = rows.length > MOST_ROWS ? `the first ${MOST_ROWS} of ` : "";

  return (
    <table className="table">
      <caption>
        <code>{path}</code> {shown}
        {rows.length} {rows.length === 1 ? "row" : "rows"}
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
              <td key={name} className={className} title={textOf(row.get(name))}>
                {row.get(name) == null ? <i>null</i> : textOf(row.get(name))}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
