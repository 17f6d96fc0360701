import { Button, Dialog } from "@graphiql/react";
import { useRef, useState } from "react";
import { removeCollection } from "../api.ts";
import { useSession } from "../session/session.ts";
import { ImportForm } from "./ImportForm.tsx";
import { ImportReport } from "./ImportReport.tsx";
import { withSuggestion } from "./options.ts";
import { collectionNameFor, type Progress, type Report, type Upload, upload } from "./upload.ts";
import { useDrop } from "./useDrop.ts";

type Stage =
  | { name: "closed" }
  | { name: "editing"; problem?: string }
  | { name: "sending"; progress: Progress }
  | { name: "done"; report: Report };

/** Imports a file that is chosen in a dialog, or dropped on the page. */
export function ImportButton() {
  const { token, site, collections, reloadDefinitions } = useSession();
  const [stage, setStage] = useState<Stage>({ name: "closed" });
  const [draft, setDraft] = useState<Upload>();
  const button = useRef<HTMLButtonElement>(null);
  const isAdmin = site.role === "ADMIN";
  // No two collections differ in letter case alone, and the server knows each by its own spelling.
  const existing = (name = "") =>
    collections.find((collection) => collection.name.toLowerCase() === name.toLowerCase())?.name;
  const close = () => setStage({ name: "closed" });

  function choose(file: File): Upload {
    const chosen = { file, collection: collectionNameFor(file), options: {} };
    setDraft(chosen);
    setStage({ name: "editing" });
    return chosen;
  }

  /** `undone` is the report of an import whose new collection this one takes the place of. */
  async function send(chosen: Upload, undone?: Report) {
    const onProgress = (progress: Progress) => setStage({ name: "sending", progress });
    onProgress({ stage: "sending", done: 0, total: chosen.file.size });
    let outcome: Stage;
    try {
      if (undone) await removeCollection(token, undone.collection);
      const collection = existing(chosen.collection) ?? chosen.collection;
      outcome = {
        name: "done",
        report: await upload({ ...chosen, collection }, token, onProgress),
      };
    } catch (error) {
      outcome = { name: "editing", problem: (error as Error).message };
    }
    // The outcome stands whether or not the examples can be brought up to date.
    await reloadDefinitions().catch(() => undefined);
    setStage(outcome);
  }

  function follow(suggestion: string, undone?: Report) {
    if (!draft) return;
    const changed = { ...draft, options: withSuggestion(draft.options, suggestion) };
    setDraft(changed);
    send(changed, undone);
  }

  const held = useDrop((file) => {
    if (stage.name === "sending") return;
    const chosen = choose(file);
    // A drop alone never changes items that are already there.
    if (isAdmin && !existing(chosen.collection)) send(chosen);
  });

  function open() {
    setDraft(undefined);
    setStage({ name: "editing" });
  }

  return (
    <>
      <Button type="button" className="import" ref={button} onClick={open}>
        Import a file
      </Button>
      {held && <div className="drop-zone">Drop a CSV, TSV or JSON file to import it</div>}
      <Dialog
        open={stage.name !== "closed"}
        onOpenChange={() => stage.name !== "sending" && close()}
        restoreFocusRef={button}
      >
        <Dialog.Header>
          {`Import into the ${site.database.toLowerCase()} database of ${site.id}`}
        </Dialog.Header>
        <Dialog.Body>
          {!isAdmin && (
            <p className="problem" role="alert">
              Only an admin can import. Switch role, or use an admin’s token.
            </p>
          )}
          {isAdmin && stage.name === "editing" && (
            <ImportForm
              draft={draft}
              exists={existing(draft?.collection) !== undefined}
              problem={stage.problem}
              onFile={choose}
              onChange={setDraft}
              onSubmit={send}
              onSuggestion={follow}
            />
          )}
          {stage.name === "sending" && (
            <div className="form" role="status">
              <span className="sentence">
                {stage.progress.stage} {draft?.file.name}…
              </span>
              <progress value={stage.progress.done} max={stage.progress.total} />
            </div>
          )}
          {stage.name === "done" && (
            <ImportReport
              report={stage.report}
              onRedo={(suggestion) => follow(suggestion, stage.report)}
              onClose={close}
            />
          )}
        </Dialog.Body>
      </Dialog>
    </>
  );
}
