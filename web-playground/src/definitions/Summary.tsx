import { Table2 } from "lucide-react";
import type { ReactNode } from "react";
import { OverviewDocument } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { Empty } from "../ui/Loaded.tsx";
import { PlaygroundLink } from "../ui/parts.tsx";
import { TYPES } from "./FieldSettings.tsx";

/** The definitions for a role that can only read them. */
export function Summary(): ReactNode {
  const { collections, metrics } = useSession();
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <main className="view definitions summary" tabIndex={0}>
      <div className="form editor">
        <div className="toolbar">
          <h2 className="spread">Definitions</h2>
          <PlaygroundLink query={OverviewDocument} />
        </div>
        <p className="note">
          Only admins can change the definitions. These are the ones that this role may use.
        </p>
        {collections.length + metrics.length === 0 && (
          <Empty icon={Table2} title="Nothing for this role" />
        )}
        {collections.map(({ name, label, fields }) => (
          <section key={name} className="card" aria-label={`Collection ${name}`}>
            <h3>{label ?? name}</h3>
            <table className="plain-table">
              <thead>
                <tr>
                  <th>Field</th>
                  <th>Type</th>
                  <th>Rules</th>
                </tr>
              </thead>
              <tbody>
                {fields.map((field) => (
                  <tr key={field.name}>
                    <td>{field.label ?? field.name}</td>
                    <td>
                      {field.references ? `Reference to ${field.references}` : TYPES[field.type]}
                    </td>
                    <td>
                      {[
                        field.required && "required",
                        field.list && "a list",
                        field.readOnly && "read-only",
                      ]
                        .filter(Boolean)
                        .join(", ")}
                    </td>
                  </tr>
                ))}
              </tbody>
            </table>
          </section>
        ))}
        {metrics.length > 0 && <p>Metrics: {metrics.map(({ name }) => name).join(", ")}</p>}
      </div>
    </main>
  );
}
