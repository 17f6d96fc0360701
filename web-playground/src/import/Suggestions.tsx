import { Button } from "@graphiql/react";
import { suggestionsIn } from "./options.ts";

interface Props {
  messages: string[];
  verb: string;
  onChoose(suggestion: string): void;
}

/** A button for each option that the messages name. */
export function Suggestions({ messages, verb, onChoose }: Props) {
  return (
    <div className="suggestions">
      {suggestionsIn(messages).map((suggestion) => (
        <Button key={suggestion} type="button" onClick={() => onChoose(suggestion)}>
          {verb} with <code>{suggestion}</code>
        </Button>
      ))}
    </div>
  );
}
