import { answerOf, route } from "../api.ts";

export interface Report {
  collection: string;
  created: boolean;
  imported: number;
  fields: { name: string; label: string | null; type: string }[];
  notes: string[];
}

/** The options of `allot import`, under their names there. Repeated ones take a line each. */
export const OPTIONS = [
  { name: "id", label: "Column of ids", placeholder: "id", repeated: false },
  { name: "encoding", label: "Encoding", placeholder: "utf-8", repeated: false },
  { name: "skip-rows", label: "Rows to skip", placeholder: "0", repeated: false },
  { name: "field", label: "Types, one a line", placeholder: "price=decimal", repeated: true },
  { name: "null", label: "Texts that mean null, one a line", placeholder: "N/A", repeated: true },
] as const;

export type Options = Partial<Record<(typeof OPTIONS)[number]["name"], string>>;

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
  onProgress: (share: number) => void,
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
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onload = resolve;
    request.onerror = () =>
      reject(new Error("The upload broke off. If the file has changed, choose it again."));
    request.send(file);
  });
  return answerOf(request.status, request.responseText);
}
