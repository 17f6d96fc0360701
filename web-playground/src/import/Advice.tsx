import { Button } from "@graphiql/react";
import type { ReactNode } from "react";
import { type Options, withOption } from "./options.ts";
import { suggestionsIn } from "./suggestions.ts";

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
      {message}
      <div className="suggestions">
        {unused.map((suggestion) => (
          <Button
            key={suggestion.text}
            type="button"
            onClick={() =>
              onChange(suggestion.options.reduce((all, one) => withOption(all, ...one), options))
            }
          >
            Use <code>{suggestion.text}</code>
          </Button>
        ))}
      </div>
    </>
  );
}
