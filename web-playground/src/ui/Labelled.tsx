import { type ComponentProps, type ReactNode, useId } from "react";

/** What ties a control to its label, its hint and its error. */
export interface Ties {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

interface Props {
  label: string;
  hint?: ReactNode;
  error?: string;
  children(ties: Ties): ReactNode;
}

export function Labelled({ label, hint, error, children }: Props): ReactNode {
  const id = useId();
  return (
    <div className="labelled">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": `${id}-note`, "aria-invalid": error !== undefined })}
      <div id={`${id}-note`}>
        {error && (
          <p className="error" role="alert">
            {error}
          </p>
        )}
        {hint && <p className="hint">{hint}</p>}
      </div>
    </div>
  );
}

export function Check({
  label,
  ...input
}: { label: ReactNode } & ComponentProps<"input">): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" {...input} /> <span>{label}</span>
    </label>
  );
}

/** The options of a `select`, from their values to their names. */
export function Options({ of }: { of: Record<string, string> | string[] }): ReactNode {
  const options = Array.isArray(of) ? of.map((value) => [value, value]) : Object.entries(of);
  return options.map(([value, name]) => (
    <option key={value} value={value}>
      {name}
    </option>
  ));
}
