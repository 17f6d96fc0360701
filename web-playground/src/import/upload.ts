import { answerOf, route } from "../api.ts";
import type { Options } from "./options.ts";

export interface Report {
  collection: string;
  created: boolean;
  imported: number;
  fields: { name: string; label: string | null; type: string }[];
  notes: string[];
}

export interface Progress {
  stage: "sending" | "reading" | "checking" | "storing";
  done: number;
  total: number;
}

/** `Café menu (2).csv.gz` as `Cafe_menu_2`. */
export function collectionNameFor(file: File): string {
  const stem = file.name.replace(/\.[^.]+(\.gz)?$/i, "");
  const words =
    stem
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .match(/[a-z0-9]+/gi) ?? [];
  return (/^[a-z]/i.test(words[0] ?? "") ? words : ["items", ...words]).join("_").slice(0, 64);
}

export interface Upload {
  file: File;
  collection: string;
  options: Options;
}

/** Unlike `fetch`, XMLHttpRequest tells how much of the body has gone. */
export async function upload(
  { file, collection, options }: Upload,
  token: string,
  onProgress: (progress: Progress) => void,
): Promise<Report> {
  const url = route(`collections/${encodeURIComponent(collection)}/import`);
  url.searchParams.set("filename", file.name);
  for (const [name, text] of Object.entries(options)) {
    for (const line of text.split("\n").filter(Boolean)) url.searchParams.append(name, line);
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
    request.onerror = () =>
      reject(new Error("The upload broke off. If the file has changed, choose it again."));
    request.send(file);
  });
  return answerOf(request.status, request.responseText.trim().split("\n").at(-1) ?? "");
}
