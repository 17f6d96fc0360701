import { Select } from "@graphiql/react";
import type { ReactNode } from "react";
import type { Collection } from "../api.ts";
import { Cell } from "../results/TableView.tsx";
import { useSession } from "../session/session.ts";
import type { ControlProps } from "./controls.tsx";
import { typeIn, withType } from "./options.ts";
import type { Column, Report } from "./upload.ts";

const NUMBERS = ["int", "bigint", "float", "decimal"];
const SCALARS = ["string", ...NUMBERS, "boolean", "date", "datetime"];
const SYSTEM_FIELDS = ["_owner", "_createdDate", "_updatedDate"];

interface Props extends ControlProps {
  columns: Column[];
  /** Absent after a refusal, which leaves only the choices that can be taken back. */
  rows: Report["sample"];
  existing: Collection | undefined;
}

/** The first rows as they will be stored, under a choice of type for each column. */
export function PreviewTable({ columns, rows = [], existing, ...control }: Props): ReactNode {
  const classOf = ({ type }: Column) => (NUMBERS.includes(type) ? "number" : undefined);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <section className="preview" aria-label="Preview" tabIndex={0}>
      <table className="table">
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.header} scope="col" className={classOf(column)}>
                <div title={column.header}>{column.header}</div>
                <code>{column.field ?? "left out"}</code>
                <TypeSelect column={column} existing={existing} {...control} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: a file's rows have no other identity
            <tr key={index}>
              {columns.map((column) =>
                // A field may be called `constructor`.
                column.field !== null && Object.hasOwn(row, column.field) ? (
                  <Cell key={column.header} className={classOf(column)} value={row[column.field]} />
                ) : (
                  <td key={column.header} />
                ),
              )}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

function TypeSelect(props: ControlProps & Pick<Props, "existing"> & { column: Column }): ReactNode {
  const { column, existing, options, onChange } = props;
  const { collections } = useSession();
  const { header, field, type } = column;
  const chosen = typeIn(options, header);
  const found = field && SYSTEM_FIELDS.includes(field) ? field : type;
  const references = collections.map(({ name }) => `reference:${name}`);
  const lists = [...SCALARS, ...references].map((type) => `list:${type}`);
  // A field that exists keeps its type.
  const types = existing?.fields.some(({ name }) => name === field)
    ? ["skip"]
    : ["skip", ...SCALARS, "json", ...references, ...lists, ...SYSTEM_FIELDS];

  return (
    <Select
      compact
      aria-label={`Type of ${header}`}
      disabled={field === "_id" && !chosen}
      value={chosen}
      onChange={({ target }) => onChange(withType(options, header, target.value))}
    >
      <option value="">{chosen ? "automatic" : field === "_id" ? "id" : found}</option>
      {[...new Set([...types, chosen])]
        .filter((type) => type && (chosen || type !== found))
        .map((type) => (
          <option key={type}>{type}</option>
        ))}
    </Select>
  );
}
