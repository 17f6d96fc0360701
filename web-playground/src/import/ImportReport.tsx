import { Button } from "@graphiql/react";
import { useOpenExample } from "../examples/ExamplesPanel.tsx";
import { topics } from "../examples/topics.ts";
import { useViews } from "../results/views.tsx";
import { useSession } from "../session/session.ts";
import { Suggestions } from "./Suggestions.tsx";
import type { Report } from "./upload.ts";

interface Props {
  report: Report;
  onRedo(suggestion: string): void;
  onClose(): void;
}

export function ImportReport({ report, onRedo, onClose }: Props) {
  const { collection, created, imported, fields, notes } = report;
  const session = useSession();
  const open = useOpenExample();
  const [, chooseViews] = useViews();
  // To redo is to remove the collection, which a sandbox token may not do.
  const canRedo = created && session.site.database === "LIVE";

  function explore() {
    const topic = topics(session).find(
      ({ kind, name }) => kind === "collection" && name === collection,
    );
    if (topic?.examples[0]) open(topic.examples[0]);
    chooseViews({ list: "Table" });
    onClose();
  }

  return (
    <div className="form">
      <p className="success" role="status">
        Imported {imported.toLocaleString("en")} {imported === 1 ? "item" : "items"} into{" "}
        {created && "the new collection "}
        <code>{collection}</code>.
      </p>
      <ul className="notes">
        {notes.map((note) => (
          <li key={note}>{note}</li>
        ))}
      </ul>
      {canRedo && <Suggestions messages={notes} verb="Redo" onChoose={onRedo} />}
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
