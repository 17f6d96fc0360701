import { Button, Select } from "@graphiql/react";
import { type FormEvent, type ReactNode, useState } from "react";
import type { Field } from "../api.ts";
import { Labelled, Options } from "../ui/Labelled.tsx";
import { Modal } from "../ui/Modal.tsx";
import { Control } from "./Control.tsx";
import { type Condition, operatorsOf, takesValue, wordsFor } from "./filters.ts";
import { labelOf } from "./shape.ts";
import { type Entry, one, toEntry, toText, toValue } from "./values.ts";

interface Props {
  /** At least one. */
  fields: Field[];
  onAdd(condition: Condition): void;
  onClose(): void;
}

export function FilterDialog({ fields, onAdd, onClose }: Props): ReactNode {
  const start = (field: Field) => ({
    field: { ...one(field), max: null, format: null },
    operator: (field.oneOf ? "eq" : operatorsOf(field)[0]) as Condition["operator"],
    entry: toEntry(one(field), field.type === "BOOLEAN" || null) as Entry | Entry[],
    error: undefined as string | undefined,
  });
  const [draft, setDraft] = useState(start(fields[0] as Field));
  const { field, operator, entry, error } = draft;

  function add(event: FormEvent): void {
    event.preventDefault();
    try {
      const value = takesValue(operator) ? toValue(field, entry) : undefined;
      if (value === null) throw new Error("Give a value, or choose “is empty”.");
      const text =
        value === undefined ? undefined : toText(field, field.references ? entry : value);
      onAdd({ field: field.name, operator, value, text });
    } catch (fault) {
      setDraft({ ...draft, error: (fault as Error).message });
    }
  }

  return (
    <Modal title="Add a filter" onClose={onClose}>
      <form className="form" onSubmit={add} noValidate>
        <div className="columns">
          <Labelled label="Field">
            {(ties) => (
              <Select
                {...ties}
                value={field.name}
                onChange={({ target }) => setDraft(start(fields[target.selectedIndex] as Field))}
              >
                <Options of={Object.fromEntries(fields.map((it) => [it.name, labelOf(it)]))} />
              </Select>
            )}
          </Labelled>
          <Labelled label="Test">
            {(ties) => (
              <Select
                {...ties}
                value={operator}
                onChange={({ target }) =>
                  setDraft({ ...draft, operator: target.value as typeof operator })
                }
              >
                <Options
                  of={Object.fromEntries(operatorsOf(field).map((it) => [it, wordsFor(field, it)]))}
                />
              </Select>
            )}
          </Labelled>
        </div>
        {takesValue(operator) && (
          <Labelled label={field.type === "BOOLEAN" ? "Ticked" : "Value"} error={error}>
            {(ties) => (
              <Control
                key={field.name}
                field={field}
                entry={entry}
                ties={ties}
                onChange={(entry) => setDraft({ ...draft, entry })}
              />
            )}
          </Labelled>
        )}
        <div className="buttons">
          <Button type="submit" variant="primary">
            Add the filter
          </Button>
        </div>
      </form>
    </Modal>
  );
}
