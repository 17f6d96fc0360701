import { Button } from "@graphiql/react";
import type { ReactNode } from "react";
import { type Options, withOption } from "./options.ts";
import { type Suggestion, suggestionsIn } from "./suggestions.ts";

interface Props {
  message: string;
  options: Options;
  onChange(options: Options): void;
}

/** A message of the server, with a button for each option that it names. */
export function Advice({ message, options, onChange }: Props): ReactNode {
  const unused = suggestionsIn(message).filter((suggestion) =>
    suggestion.options.some(([name, value]) => !options[name]?.includes(value)),
  );
  return (
    <>
      {message.split(/(--[a-z-]+)/).map((part, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: the parts of a text have no other identity
        <span key={index} className={index % 2 ? "flag" : undefined}>
          {part}
        </span>
      ))}
      <div className="suggestions">
        {unused.map((suggestion) => (
          <Button
            key={suggestion.text}
            type="button"
            onClick={() =>
              onChange(suggestion.options.reduce((all, one) => withOption(all, ...one), options))
            }
          >
            {inWords(suggestion) ?? (
              <>
                Use <code>{suggestion.text}</code>
              </>
            )}
          </Button>
        ))}
      </div>
    </>
  );
}

/** The commonest advice, about one column, needs no knowledge of the command line. */
function inWords({ options }: Suggestion): string | undefined {
  const [name, value] = options.length === 1 ? (options[0] ?? []) : [];
  const [, column, type] = (name === "field" && value?.match(/^(.*)=(.*)$/s)) || [];
  return type && (type === "skip" ? `Leave “${column}” out` : `Take “${column}” as ${type}`);
}
