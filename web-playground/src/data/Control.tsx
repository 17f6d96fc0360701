import { Button, Input, Select, Textarea } from "@graphiql/react";
import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import type { Field } from "../api.ts";
import { Options, type Ties } from "../ui/Labelled.tsx";
import { IconButton } from "../ui/parts.tsx";
import { ReferencePicker } from "./ReferencePicker.tsx";
import { labelOf } from "./shape.ts";
import { type Entry, isNumber, one, type Reference, toEntry, toText } from "./values.ts";

interface Props<T> {
  field: Field;
  entry: T;
  onChange(entry: T): void;
  ties: Partial<Ties> & { "aria-label"?: string };
}

const INPUT_TYPES: Record<string, string> = {
  DATE: "date",
  DATETIME: "datetime-local",
  EMAIL: "email",
  URL: "url",
};

/** The control that fits a field's type. */
export function Control({ entry, ...props }: Props<Entry | Entry[]>): ReactNode {
  return Array.isArray(entry) ? (
    <Several entry={entry} {...props} />
  ) : (
    <One entry={entry} {...props} />
  );
}

function One({ field, entry, onChange, ties }: Props<Entry>): ReactNode {
  if (typeof entry === "boolean") {
    return (
      <input
        type="checkbox"
        {...ties}
        checked={entry}
        onChange={({ target }) => onChange(target.checked)}
      />
    );
  }
  if (field.references) {
    const chosen = (entry || undefined) as Reference | undefined;
    return (
      <ReferencePicker
        to={field.references}
        chosen={chosen}
        onChoose={(it) => onChange(it ?? "")}
        ties={ties}
      />
    );
  }
  const text = {
    ...ties,
    value: entry as string,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  if (field.oneOf) {
    const choices = field.oneOf.map((value) => [toEntry(field, value), toText(field, value)]);
    return (
      <Select {...text}>
        <option value="">None</option>
        <Options of={Object.fromEntries(choices)} />
      </Select>
    );
  }
  // An input would drop a text's line breaks.
  if (field.type === "JSON" || (field.type === "STRING" && !INPUT_TYPES[field.format ?? ""])) {
    const isCode = field.type === "JSON" || field.format === "HTML";
    const isLong = isCode || Number(field.max) > 200 || text.value.includes("\n");
    return (
      <Textarea
        {...text}
        monospace={isCode}
        className={isLong ? "grows long" : "grows"}
        rows={isLong ? 4 : 1}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || isLong)
            return;
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }}
      />
    );
  }
  const type = INPUT_TYPES[field.format ?? field.type] ?? "text";
  const step = field.type === "DATETIME" ? 1 : undefined;
  return (
    <Input
      {...text}
      type={type}
      step={step}
      inputMode={isNumber(field) ? "decimal" : undefined}
      autoComplete="off"
    />
  );
}

function Several({ field, entry: entries, onChange, ties }: Props<Entry[]>): ReactNode {
  const label = labelOf(field);
  return (
    <div className="several">
      {entries.map((entry, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: values may repeat, and have no other identity
        <div key={index} className="inline">
          <One
            field={one(field)}
            entry={entry}
            onChange={(changed) => onChange(entries.with(index, changed))}
            ties={{
              ...ties,
              id: index === 0 ? ties.id : undefined,
              "aria-label": `${label} ${index + 1}`,
            }}
          />
          <IconButton
            icon={X}
            label={`Remove ${label} ${index + 1}`}
            onClick={() => onChange(entries.toSpliced(index, 1))}
          />
        </div>
      ))}
      <Button
        type="button"
        aria-label={`Add to ${label}`}
        onClick={() => onChange([...entries, toEntry(one(field), null) as Entry])}
      >
        <Plus /> Add
      </Button>
    </div>
  );
}
