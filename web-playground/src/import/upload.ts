import { answerOf, route } from "../api.ts";
import type { Options } from "./options.ts";

export interface Column {
  /** What names it in an option. */
  header: string;
  /** Null if it is left out. */
  field: string | null;
  type: string;
}

export interface Report {
  collection: string;
  created: boolean;
  added: number;
  changed: number;
  unchanged: number;
  /** The column by which rows find their items. */
  match: string | null;
  columns: Column[];
  /** The first rows of a dry run, by field. */
  sample?: Record<string, unknown>[];
  notes: string[];
}

export interface Progress {
  stage: "sending" | "reading" | "checking" | "storing";
  done: number;
  total: number;
}

export interface Upload {
  file: File;
  collection: string;
  options: Options;
}

interface Call {
  token: string;
  dryRun?: boolean;
  signal?: AbortSignal;
  onProgress(progress: Progress): void;
}

const BROKE_OFF = "The upload broke off. If the file has changed or moved, choose it again.";
const MAYBE_STORED = "The import may have gone on: the preview shows what is still to do.";

/** Unlike `fetch`, XMLHttpRequest tells how much of the body has gone. */
export async function upload(
  { file, collection, options }: Upload,
  { token, dryRun, signal, onProgress }: Call,
): Promise<Report> {
  signal?.throwIfAborted();
  if (!/\w/.test(collection)) throw new Error("Give the collection a name.");
  const url = route(`collections/${encodeURIComponent(collection)}/import`);
  url.searchParams.set("filename", file.name);
  if (dryRun) url.searchParams.set("dry-run", "true");
  for (const [name, values = []] of Object.entries(options)) {
    for (const value of values.filter(Boolean)) url.searchParams.append(name, value);
  }

  const request = new XMLHttpRequest();
  await new Promise((resolve, reject) => {
    request.open("POST", url);
    request.setRequestHeader("authorization", `Bearer ${token}`);
    request.setRequestHeader("accept", "application/x-ndjson");
    request.upload.onprogress = ({ loaded, total }) =>
      onProgress({ stage: "sending", done: loaded, total });
    request.onprogress = () => {
      const lastWholeLine = request.responseText.split("\n").at(-2);
      if (lastWholeLine?.startsWith('{"progress"')) onProgress(JSON.parse(lastWholeLine).progress);
    };
    request.onload = resolve;
    request.onerror = () => reject(new Error(dryRun ? BROKE_OFF : `${BROKE_OFF} ${MAYBE_STORED}`));
    request.onabort = reject;
    signal?.addEventListener("abort", () => request.abort());
    request.send(file);
  });
  return answerOf(request.status, request.responseText.trim().split("\n").at(-1) ?? "");
}
