import { Button, Dialog } from "@graphiql/react";
import { type ReactNode, useId, useRef, useState } from "react";
import { useSession } from "../session/session.ts";
import { useCapture } from "../useCapture.ts";
import { counted } from "../words.ts";
import { Counts } from "./Counts.tsx";
import { collectionNameFor } from "./collectionName.ts";
import { ImportForm } from "./ImportForm.tsx";
import type { Progress, Report, Upload } from "./upload.ts";
import { useDrop } from "./useDrop.ts";
import "./import.css";

const FORMATS = "CSV, TSV, JSON, JSON Lines, GeoJSON or a workbook (.xlsx, .xls, .ods)";

interface Props {
  /** The collection in sight. A file whose name starts with it, as an export's does, is meant for it. */
  into?: string;
  onImported?(): void;
  onShow(collection: string): void;
}

/** Takes files that are chosen in a dialog, or dropped on the page, and previews each in turn. */
export function ImportButton({ into, onImported, onShow }: Props): ReactNode {
  const { site } = useSession();
  const [isOpen, setOpen] = useState(false);
  // Files wait here while the dialog is closed, so that closing it loses no choices.
  const [waiting, setWaiting] = useState<{ key: number; draft: Upload }[]>([]);
  const [reports, setReports] = useState<{ key: number; report: Report }[]>([]);
  const [progress, setProgress] = useState<Progress>();
  const button = useRef<HTMLButtonElement>(null);
  const lastKey = useRef(0);
  const inputId = useId();
  const [current] = waiting;
  const lastReport = reports.at(-1)?.report;
  const isAdmin = site.role === "ADMIN";

  function take(files: File[]): void {
    const nameFor = ({ name }: File): string =>
      into && name.startsWith(into) && /^\W/.test(name.slice(into.length))
        ? into
        : collectionNameFor(name);
    const added = files.map((file) => ({
      key: ++lastKey.current,
      draft: { file, collection: nameFor(file), options: {} },
    }));
    setWaiting((earlier) => (isOpen ? [...earlier, ...added] : [...added, ...earlier]));
    setOpen(true);
  }
  const isHeld = useDrop(take);

  function close(): void {
    if (progress) return;
    setOpen(false);
    setReports([]);
  }
  // The dialog changes its size, so the second click of a double click may land beside it.
  useCapture("pointerdown", ".graphiql-dialog-overlay", (event) => {
    if (isOpen) event.stopPropagation();
  });

  const next = (): void => setWaiting((all) => all.slice(1));
  const place = `the ${site.database.toLowerCase()} database of ${site.id}`;

  return (
    <>
      <Button type="button" className="import" ref={button} onClick={() => setOpen(true)}>
        {current ? `Import: ${counted(waiting.length, "file")} waiting` : "Import a file"}
      </Button>
      {isHeld && <div className="drop-zone">Drop to preview: {FORMATS}</div>}
      <Dialog open={isOpen} onOpenChange={close} restoreFocusRef={button}>
        <Dialog.Header>{`Import ${current?.draft.file.name ?? ""} into ${place}`}</Dialog.Header>
        <Dialog.Body>
          {!isAdmin && (
            <p className="problem" role="alert">
              Only an admin can import. Switch role, or use an admin’s token.
            </p>
          )}
          {reports.map(({ key, report }) => (
            <p key={key} className="success" role="status">
              <Counts report={report} />
            </p>
          ))}
          {waiting.length > 1 && (
            <p className="hint">
              Next:{" "}
              {waiting
                .slice(1)
                .map(({ draft }) => draft.file.name)
                .join(", ")}
            </p>
          )}
          {isAdmin && current && (
            <ImportForm
              key={current.key}
              draft={current.draft}
              progress={progress}
              onProgress={setProgress}
              onChange={(draft) => setWaiting((all) => all.with(0, { ...current, draft }))}
              onSkip={next}
              onImported={(report) => {
                setReports([...reports, { key: current.key, report }]);
                next();
                onImported?.();
              }}
            />
          )}
          {isAdmin && !current && (
            <div className="form">
              <label htmlFor={inputId}>{FORMATS}</label>
              <input
                id={inputId}
                type="file"
                multiple
                onChange={({ target }) => take([...(target.files ?? [])])}
              />
              <p className="hint">
                You can also drop files anywhere on the page. Each is previewed before it is stored.
              </p>
              {lastReport && (
                <div className="buttons">
                  <Button
                    type="button"
                    variant="primary"
                    autoFocus
                    onClick={() => {
                      onShow(lastReport.collection);
                      close();
                    }}
                  >
                    Show the items
                  </Button>
                </div>
              )}
            </div>
          )}
        </Dialog.Body>
      </Dialog>
    </>
  );
}
