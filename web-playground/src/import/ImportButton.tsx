import { Button, Dialog } from "@graphiql/react";
import { useRef, useState } from "react";
import { useSession } from "../session/session.ts";
import { ImportForm } from "./ImportForm.tsx";
import { ImportReport } from "./ImportReport.tsx";
import { collectionNameFor, type Report, type Upload, upload } from "./upload.ts";
import { useDrop } from "./useDrop.ts";

type Stage =
  | { name: "closed" }
  | { name: "editing"; problem?: string }
  | { name: "sending"; share: number }
  | { name: "done"; report: Report };

/** Imports a file that is chosen in a dialog, or dropped on the page. */
export function ImportButton() {
  const { token, site, collections, reloadDefinitions } = useSession();
  const [stage, setStage] = useState<Stage>({ name: "closed" });
  const [draft, setDraft] = useState<Upload>();
  const button = useRef<HTMLButtonElement>(null);
  const isAdmin = site.role === "ADMIN";
  const exists = (name = "") =>
    collections.some((collection) => collection.name.toLowerCase() === name.toLowerCase());
  const close = () => setStage({ name: "closed" });

  function choose(file: File): Upload {
    const chosen = { file, collection: collectionNameFor(file), options: {} };
    setDraft(chosen);
    setStage({ name: "editing" });
    return chosen;
  }

  async function send(chosen: Upload) {
    const onProgress = (share: number) => setStage({ name: "sending", share });
    onProgress(0);
    try {
      const report = await upload(chosen, token, onProgress);
      // The items are stored whether or not the examples can be brought up to date.
      await reloadDefinitions().catch(() => undefined);
      setStage({ name: "done", report });
    } catch (error) {
      setStage({ name: "editing", problem: (error as Error).message });
    }
  }

  const held = useDrop((file) => {
    if (stage.name === "sending") return;
    const chosen = choose(file);
    // A drop alone never changes items that are already there.
    if (isAdmin && !exists(chosen.collection)) send(chosen);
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
              exists={exists(draft?.collection)}
              problem={stage.problem}
              onFile={choose}
              onChange={setDraft}
              onSubmit={send}
            />
          )}
          {stage.name === "sending" && (
            <div className="form" role="status">
              {stage.share < 1 ? "Sending" : "Checking and storing"} {draft?.file.name}…
              <progress value={stage.share < 1 ? stage.share : undefined} />
            </div>
          )}
          {stage.name === "done" && <ImportReport report={stage.report} onClose={close} />}
        </Dialog.Body>
      </Dialog>
    </>
  );
}
