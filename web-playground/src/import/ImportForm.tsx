import { Button, Input } from "@graphiql/react";
import { type FormEvent, type ReactNode, useState } from "react";
import { findCollection } from "../api.ts";
import { useSession } from "../session/session.ts";
import { Advice } from "./Advice.tsx";
import { Counts } from "./Counts.tsx";
import { Choice, type ControlProps, Labelled, Switch } from "./controls.tsx";
import { EncodingSelect } from "./EncodingSelect.tsx";
import { PreviewTable } from "./PreviewTable.tsx";
import { ReadingOptions } from "./ReadingOptions.tsx";
import { type Progress, type Report, type Upload, upload } from "./upload.ts";
import { usePreview } from "./usePreview.ts";

interface Props {
  draft: Upload;
  /** How far the import is, once it has been asked for. */
  progress: Progress | undefined;
  onProgress(progress: Progress | undefined): void;
  onChange(draft: Upload): void;
  onSkip(): void;
  onImported(report: Report): void;
}

/** One file: what importing it would do, the options that change that, and the button that does it. */
export function ImportForm(props: Props): ReactNode {
  const { draft, progress, onProgress, onChange, onSkip, onImported } = props;
  const { token, reloadDefinitions } = useSession();
  const preview = usePreview(draft);
  const { report, refusal, existing, columns } = preview;
  const [failure, setFailure] = useState<string>();
  const isCurrent = preview.draft === draft;
  const isReady = isCurrent && report !== undefined && !progress;
  const previewAgain = (): void => onChange({ ...draft });

  async function store(event: FormEvent): Promise<void> {
    event.preventDefault();
    if (!isReady) return;
    setFailure(undefined);
    onProgress({ stage: "sending", done: 0, total: draft.file.size });
    try {
      const now = findCollection(await reloadDefinitions(), draft.collection);
      if (now?.name !== existing?.name) {
        const fate = now ? "created" : "removed";
        throw new Error(`Nothing was stored: the collection was ${fate} after the preview.`);
      }
      const stored = await upload(
        { ...draft, collection: report.collection },
        { token, onProgress },
      );
      // The import stands whether or not the examples can be brought up to date.
      await reloadDefinitions().catch(() => undefined);
      onImported(stored);
    } catch (error) {
      setFailure((error as Error).message);
      previewAgain();
    }
    onProgress(undefined);
  }

  const control: ControlProps = {
    options: draft.options,
    onChange: (options) => onChange({ ...draft, options }),
  };
  const headers = columns.map(({ header }): [string, string] => [header, header]);
  // A file that was refused at once has told no columns, but they are likely the collection's.
  const fields = (existing?.fields ?? []).map(({ name }): [string, string] => [name, name]);
  const { match, append, replace } = draft.options;
  const meetsItems = existing !== undefined || [match, append, replace].some((it) => it?.[0]);
  const idColumn = columns.find(({ field }) => field === "_id")?.header ?? "none";
  const work = progress ?? preview.progress;

  return (
    <form className="form" onSubmit={store}>
      <fieldset disabled={progress !== undefined}>
        <div className="options">
          <Labelled label="Collection">
            {(id) => (
              <Input
                id={id}
                monospace
                required
                autoFocus
                spellCheck={false}
                value={draft.collection}
                onChange={({ target }) => onChange({ ...draft, collection: target.value })}
              />
            )}
          </Labelled>
          <Choice
            {...control}
            name="id"
            label="Id column"
            unset={report && !draft.options.id?.[0] ? `Automatic: ${idColumn}` : "Automatic"}
            choices={[["none", "None: new ids"], ...headers]}
          />
          {meetsItems && (
            <Choice
              {...control}
              name="match"
              label="Find items by"
              unset="Automatic"
              choices={headers.length > 0 ? headers : fields}
            />
          )}
          <EncodingSelect
            {...control}
            file={draft.file}
            isAsked={Boolean(refusal?.includes("--encoding") || draft.options.encoding?.[0])}
          />
        </div>
        {meetsItems && (
          <div className="switches">
            <Switch {...control} name="append" label="Add rows that have no id" />
            <Switch {...control} name="replace" label="Clear the fields that the file lacks" />
          </div>
        )}
        <div className="outcome" aria-busy={!isCurrent}>
          {refusal && (
            <div className="problem" role="alert">
              <Advice message={refusal} {...control} />
            </div>
          )}
          {report && report.notes.length > 0 && (
            <ul className="notes">
              {report.notes.map((note) => (
                <li key={note}>
                  <Advice message={note} {...control} />
                </li>
              ))}
            </ul>
          )}
          {columns.length > 0 && (
            <PreviewTable
              columns={columns}
              rows={report?.sample}
              existing={existing}
              {...control}
            />
          )}
        </div>
        <ReadingOptions {...control} refusal={refusal} />
      </fieldset>
      <footer>
        {failure && (
          <p className="problem" role="alert">
            {failure}
          </p>
        )}
        <p role="status">
          {progress || !isCurrent ? (
            <>
              {progress ? `Importing: ${progress.stage}…` : "Checking the file…"}
              <progress value={work?.done} max={work?.total} />
            </>
          ) : report ? (
            <Counts report={report} planned />
          ) : (
            "The file cannot be imported as it is."
          )}
        </p>
        <div className="buttons">
          <Button type="button" disabled={progress !== undefined} onClick={onSkip}>
            Skip this file
          </Button>
          {isCurrent && refusal && (
            <Button type="button" onClick={previewAgain}>
              Check again
            </Button>
          )}
          <Button type="submit" variant="primary" disabled={!isReady}>
            Import
          </Button>
        </div>
      </footer>
    </form>
  );
}
