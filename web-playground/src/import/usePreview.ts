import { useEffect, useEffectEvent, useState } from "react";
import { type Collection, findCollection } from "../api.ts";
import { useSession } from "../session/session.ts";
import { type Column, type Progress, type Report, type Upload, upload } from "./upload.ts";

const TYPING_PAUSE_MS = 250;

/** The last dry run that ended. */
export interface Preview {
  /** The draft that it was of. */
  draft?: Upload;
  existing?: Collection;
  report?: Report;
  refusal?: string;
  /** Those of the last report, so that a choice which is refused can be taken back. */
  columns: Column[];
}

/** Has the server check each new draft, and store nothing. */
export function usePreview(draft: Upload): Preview & { progress?: Progress } {
  const { token, reloadDefinitions } = useSession();
  const [preview, setPreview] = useState<Preview>({ columns: [] });
  const [progress, setProgress] = useState<Progress>();

  const check = useEffectEvent(async (draft: Upload, signal: AbortSignal): Promise<void> => {
    let outcome: Partial<Preview> = {};
    try {
      const existing = findCollection(await reloadDefinitions(), draft.collection);
      outcome = { existing };
      const report = await upload(
        { ...draft, collection: existing?.name ?? draft.collection },
        {
          token,
          dryRun: true,
          signal,
          onProgress: setProgress,
        },
      );
      outcome = { existing, report, columns: report.columns };
    } catch (error) {
      outcome.refusal = (error as Error).message;
    }
    if (signal.aborted) return;
    setPreview(({ columns }) => ({ columns, draft, ...outcome }));
    setProgress(undefined);
  });

  useEffect(() => {
    const superseded = new AbortController();
    const timer = setTimeout(() => check(draft, superseded.signal), TYPING_PAUSE_MS);
    return () => {
      clearTimeout(timer);
      superseded.abort();
    };
  }, [draft]);

  return { ...preview, progress };
}
