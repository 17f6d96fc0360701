const LONGEST = 64;

/** Four letters or digits that depend on the whole text. */
function tagOf(text: string): string {
  let hash = 0;
  for (const character of text) hash = (hash * 257 + (character.codePointAt(0) ?? 0)) % 1_679_609;
  return hash.toString(36).padStart(4, "0");
}

/**
 * `Café menu (2).csv.gz` as `Cafe_menu_2`. A name that loses letters gets a tag, so that `Товары`
 * and `Клиенты` differ, and next week's `Товары` finds the same collection.
 */
export function collectionNameFor(fileName: string): string {
  const stem = fileName.replace(/\.[^.]+(\.gz)?$/i, "").normalize("NFKD");
  const plain = stem.replace(/\p{M}/gu, "");
  const words = plain.match(/[a-z0-9]+/gi) ?? [];
  const name = (/^[a-z]/i.test(words[0] ?? "") ? words : ["items", ...words]).join("_");
  const isWhole = name.length <= LONGEST && !/(?![a-z0-9])[\p{L}\p{N}\p{So}]/iu.test(plain);
  return isWhole ? name : `${name.slice(0, LONGEST - 5)}_${tagOf(stem)}`;
}
