/** The options of `allot import`, under their names there. Repeated ones take a line each. */
export const OPTIONS = [
  { name: "id", label: "Column of ids", placeholder: "id", repeated: false },
  { name: "encoding", label: "Encoding", placeholder: "utf-8", repeated: false },
  { name: "delimiter", label: "Between cells", placeholder: "; or tab", repeated: false },
  { name: "skip-rows", label: "Rows to skip", placeholder: "0", repeated: false },
  { name: "header-rows", label: "Rows of header", placeholder: "1", repeated: false },
  { name: "date-order", label: "Dates", placeholder: "dmy or mdy", repeated: false },
  { name: "decimal-mark", label: "Decimals", placeholder: "point or comma", repeated: false },
  { name: "field", label: "Types, one a line", placeholder: "price=decimal", repeated: true },
  { name: "null", label: "Null texts, one a line", placeholder: "N/A", repeated: true },
] as const;

export type Options = Partial<Record<(typeof OPTIONS)[number]["name"], string>>;

/** An option and its value as the server writes them, quoted for a shell where need be. */
const OPTION = /--([a-z-]+) ((?:'[^']*'|\\')+|[\w=:./-]*[\w=:/-])/g;
const RUN = new RegExp(`${OPTION.source}( ${OPTION.source})*`, "g");
const PLACEHOLDER = /^--(?!null )\S+ (N|COLUMN|.*=TYPE'?)$/;

/** The ready-made options that the server's messages name, such as `--null '#N/A' --null NA`. */
export function suggestionsIn(messages: string[]): string[] {
  const runs = new Set(messages.flatMap((message) => message.match(RUN) ?? []));
  return [...runs].filter(
    (run) => !PLACEHOLDER.test(run) && OPTIONS.some(({ name }) => run.startsWith(`--${name} `)),
  );
}

export function withSuggestion(options: Options, suggestion: string): Options {
  const changed = { ...options };
  for (const [, name, word = ""] of suggestion.matchAll(OPTION)) {
    const option = OPTIONS.find((option) => option.name === name);
    if (!option) continue;
    const value = word.replace(/'([^']*)'|\\(')/g, "$1$2");
    const earlier = option.repeated && changed[option.name];
    changed[option.name] = earlier ? `${earlier}\n${value}` : value;
  }
  return changed;
}
