import { Button, Textarea } from "@graphiql/react";
import { type ReactNode, useActionState, useId, useState } from "react";

interface Props {
  problem?: string;
  onToken(token: string): Promise<void>;
  /** More buttons. */
  children?: ReactNode;
}

export function TokenForm({ problem, onToken, children }: Props) {
  const id = useId();
  const [text, setText] = useState("");
  const [refusal, submit, busy] = useActionState<string | undefined>(
    () =>
      // A token copied from a terminal or a header comes with line breaks or its scheme.
      onToken(text.replace(/^\s*Bearer\s|\s/gi, "")).then(
        () => undefined,
        (error: Error) => error.message,
      ),
    problem,
  );

  return (
    <form className="form" action={submit}>
      <label htmlFor={id}>Token</label>
      <Textarea
        id={id}
        monospace
        required
        autoFocus
        rows={5}
        spellCheck={false}
        placeholder="eyJ…"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter") return;
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }}
      />
      <p className="hint">
        <code>allot token --site SITE --role admin</code> prints one. It is kept in this tab only.
      </p>
      {refusal && (
        <p className="problem" role="alert">
          {refusal}
        </p>
      )}
      <div className="buttons">
        {children}
        <Button type="submit" variant="primary" disabled={busy}>
          Use this token
        </Button>
      </div>
    </form>
  );
}
