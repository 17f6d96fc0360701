import { OPTIONS, type OptionName } from "./options.ts";

/** Options that a message names, ready to use, such as `--null '#N/A' --null NA`. */
export interface Suggestion {
  text: string;
  options: [OptionName, string][];
}

/** An option and the word after it as the server writes them, quoted for a shell where need be. */
const OPTION = /--([a-z-]+)(?: (?!--)((?:'[^']*'|\\')+|[\w=:./+-]*[\w=:/-]|\.))?/g;
/** What precedes a mere example, or an option that is the subject of a sentence: "--sheet is for". */
const NO_ADVICE = /(^|\. |\bso |\bas in )$/;
const PLACEHOLDER = /^(N|C|COLUMN|NAME|PATH|ZONE|TEXT|.*=TYPE)$/;

function suggestionOf(name: OptionName, word: string | undefined): Suggestion | undefined {
  const kind = OPTIONS[name];
  if (kind === "switch") return { text: `--${name}`, options: [[name, "true"]] };
  // Any one encoding may garble the text: the form lists them all.
  if (word === undefined || name === "encoding") return undefined;
  const value = word.replace(/'([^']*)'|\\(')/g, "$1$2");
  const fits =
    typeof kind === "object"
      ? kind.some((choice) => choice === value)
      : kind === "number"
        ? /^\d+$/.test(value)
        : name === "null" ||
          (!PLACEHOLDER.test(value) && (name !== "field" || value.includes("=")));
  return fits ? { text: `--${name} ${word}`, options: [[name, value]] } : undefined;
}

export function suggestionsIn(message: string): Suggestion[] {
  const found: Suggestion[] = [];
  let runEnd = -1;
  for (const { 0: whole, 1: name = "", 2: word, index } of message.matchAll(OPTION)) {
    const suggestion = Object.hasOwn(OPTIONS, name) && suggestionOf(name as OptionName, word);
    if (!suggestion || NO_ADVICE.test(message.slice(0, index))) continue;
    // Repeated options in a row are meant to be used together.
    const isRepeated = OPTIONS[name as OptionName] === "repeated";
    const run = isRepeated && index === runEnd + 1 && found.pop();
    found.push(
      run
        ? {
            text: `${run.text} ${suggestion.text}`,
            options: [...run.options, ...suggestion.options],
          }
        : suggestion,
    );
    if (isRepeated) runEnd = index + whole.length;
  }
  return [...new Map(found.map((suggestion) => [suggestion.text, suggestion])).values()];
}
