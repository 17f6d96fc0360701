/** By the name that both the browser and the server know, what people call it. */
export const ENCODINGS: Record<string, string> = {
  "windows-1252": "Western, Windows",
  macintosh: "Western, Mac",
  "iso-8859-15": "Western, ISO",
  "windows-1250": "Central European, Windows",
  "iso-8859-2": "Central European, ISO",
  "windows-1251": "Cyrillic, Windows",
  "x-mac-cyrillic": "Cyrillic, Mac",
  "koi8-r": "Cyrillic, KOI8-R",
  "koi8-u": "Cyrillic, KOI8-U",
  ibm866: "Cyrillic, DOS",
  "windows-1253": "Greek",
  "windows-1254": "Turkish",
  "windows-1255": "Hebrew",
  "windows-1256": "Arabic",
  "windows-1257": "Baltic",
  "windows-1258": "Vietnamese",
  "windows-874": "Thai",
  shift_jis: "Japanese, Shift JIS",
  "euc-jp": "Japanese, EUC",
  gb18030: "Chinese, simplified",
  big5: "Chinese, traditional",
  "euc-kr": "Korean",
  "utf-16le": "UTF-16, little-endian",
  "utf-16be": "UTF-16, big-endian",
};

const BEFORE = 8;
const LENGTH = 28;
const endsCell = (byte: number): boolean => '\r\n\t,;"'.includes(String.fromCharCode(byte));

/** The first words of a file that are not ASCII. They may lie far below the rows of a preview. */
export async function firstForeignWords(file: File): Promise<Uint8Array | undefined> {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  const isGzipped = first === 0x1f && second === 0x8b;
  const reader = (
    isGzipped ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream()
  ).getReader();

  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const at = read.value.findIndex((byte) => byte > 0x7f);
    if (at < 0) continue;
    await reader.cancel();
    const before = read.value.subarray(Math.max(0, at - BEFORE), at);
    const start = at - before.length + before.findLastIndex(endsCell) + 1;
    const words = read.value.slice(start, start + LENGTH);
    const end = words.findIndex(endsCell);
    return end < 0 ? words : words.subarray(0, end);
  }
  return undefined;
}
