import { Input, Select, Textarea } from "@graphiql/react";
import { type ReactNode, useId } from "react";
import { OPTIONS, type OptionName, type Options, withOption } from "./options.ts";

export interface ControlProps {
  options: Options;
  onChange(options: Options): void;
}

interface Props extends ControlProps {
  name: OptionName;
  label: string;
}

interface LabelledProps {
  label: string;
  /** The option as messages spell it. */
  name?: OptionName;
  children(id: string): ReactNode;
}

export function Labelled({ label, name, children }: LabelledProps): ReactNode {
  const id = useId();
  return (
    <div>
      <div>
        <label htmlFor={id}>{label}</label> {name && <code>--{name}</code>}
      </div>
      {children(id)}
    </div>
  );
}

export function Choice(props: Props & { unset: string; choices: [string, string][] }): ReactNode {
  const { name, label, unset, choices, options, onChange } = props;
  const value = options[name]?.[0] ?? "";
  // The chosen value stays on offer when a refusal has left no list to choose from.
  const all = new Map([["", unset], ...choices]);
  if (!all.has(value)) all.set(value, value);
  return (
    <Labelled label={label} name={name}>
      {(id) => (
        <Select
          id={id}
          value={value}
          onChange={({ target }) => onChange(withOption(options, name, target.value))}
        >
          {[...all].map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </Select>
      )}
    </Labelled>
  );
}

/** A repeated option takes a line for each value. */
export function Typed(props: Props & { example: string }): ReactNode {
  const { name, label, example, options, onChange } = props;
  const Control = OPTIONS[name] === "repeated" ? Textarea : Input;
  return (
    <Labelled label={label} name={name}>
      {(id) => (
        <Control
          id={id}
          monospace
          spellCheck={false}
          placeholder={example}
          value={options[name]?.join("\n") ?? ""}
          onChange={({ target }) => onChange({ ...options, [name]: target.value.split("\n") })}
        />
      )}
    </Labelled>
  );
}

export function Switch({ name, label, options, onChange }: Props): ReactNode {
  return (
    <label className="switch">
      <input
        type="checkbox"
        checked={Boolean(options[name]?.[0])}
        onChange={({ target }) => onChange(withOption(options, name, target.checked ? "true" : ""))}
      />
      <span>
        {label} <code>--{name}</code>
      </span>
    </label>
  );
}
