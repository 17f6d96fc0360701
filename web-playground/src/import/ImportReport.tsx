import { Button } from "@graphiql/react";
import { useOpenExample } from "../examples/ExamplesPanel.tsx";
import { topics } from "../examples/examples.ts";
import { useSession } from "../session/session.ts";
import type { Report } from "./upload.ts";

export function ImportReport({ report, onClose }: { report: Report; onClose(): void }) {
  const { collection, created, imported, fields, notes } = report;
  const session = useSession();
  const open = useOpenExample();

  function explore() {
    const topic = topics(session).find(
      ({ kind, name }) => kind === "collection" && name === collection,
    );
    if (topic?.examples[0]) open(topic.examples[0]);
    onClose();
  }

  return (
    <div className="form">
      <p className="success" role="status">
        Imported {imported.toLocaleString("en")} {imported === 1 ? "item" : "items"} into{" "}
        {created && "the new collection "}
        <code>{collection}</code>.
      </p>
      {notes.map((note) => (
        <p key={note} className="hint">
          {note}
        </p>
      ))}
      <div className="fields">
        <table className="table">
          <thead>
            <tr>
              <th scope="col">Field</th>
              <th scope="col">Type</th>
              <th scope="col">Column</th>
            </tr>
          </thead>
          <tbody>
            {fields.map(({ name, type, label }) => (
              <tr key={name}>
                <td title={name}>{name}</td>
                <td>{type}</td>
                <td title={label ?? name}>{label ?? name}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <div className="buttons">
        <Button type="button" variant="primary" autoFocus onClick={explore}>
          Show the items
        </Button>
      </div>
    </div>
  );
}
