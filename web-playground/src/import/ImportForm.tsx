import { Button, Input, Textarea } from "@graphiql/react";
import { useId } from "react";
import { OPTIONS } from "./options.ts";
import { Suggestions } from "./Suggestions.tsx";
import type { Upload } from "./upload.ts";

interface Props {
  draft: Upload | undefined;
  /** Whether the site has a collection of the draft's name. */
  exists: boolean;
  problem: string | undefined;
  onFile(file: File): void;
  onChange(draft: Upload): void;
  onSubmit(draft: Upload): void;
  onSuggestion(suggestion: string): void;
}

export function ImportForm(props: Props) {
  const { draft, exists, problem, onFile, onChange, onSubmit, onSuggestion } = props;
  const id = useId();
  if (!draft) {
    return (
      <div className="form">
        <label htmlFor={id}>CSV, TSV, JSON or JSON Lines, plain or gzipped</label>
        <input
          id={id}
          type="file"
          onChange={({ target }) => target.files?.[0] && onFile(target.files[0])}
        />
        <p className="hint">You can also drop a file anywhere on the page.</p>
      </div>
    );
  }

  return (
    <form className="form" action={() => onSubmit(draft)}>
      {problem && (
        <>
          <p className="problem" role="alert">
            {problem}
          </p>
          <Suggestions messages={[problem]} verb="Import" onChoose={onSuggestion} />
        </>
      )}
      <label htmlFor={id}>Collection for {draft.file.name}</label>
      <Input
        id={id}
        monospace
        required
        autoFocus
        value={draft.collection}
        onChange={({ target }) => onChange({ ...draft, collection: target.value })}
      />
      <p className="hint">
        {exists
          ? "This collection exists. Rows are added to it, and replace items of the same id."
          : "A new collection, with types taken from the file. Only admins can read it at first."}
      </p>
      <details>
        <summary>Options</summary>
        <div className="options">
          {OPTIONS.map(({ name, label, placeholder, repeated }) => {
            const Control = repeated ? Textarea : Input;
            return (
              <div key={name}>
                <label htmlFor={id + name}>
                  {label} <code>--{name}</code>
                </label>
                <Control
                  id={id + name}
                  monospace
                  spellCheck={false}
                  placeholder={placeholder}
                  value={draft.options[name] ?? ""}
                  onChange={({ target }) =>
                    onChange({ ...draft, options: { ...draft.options, [name]: target.value } })
                  }
                />
              </div>
            );
          })}
        </div>
      </details>
      <div className="buttons">
        <Button type="submit" variant="primary">
          Import
        </Button>
      </div>
    </form>
  );
}
