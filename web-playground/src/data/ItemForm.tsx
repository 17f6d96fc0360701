import { Button } from "@graphiql/react";
import { dequal as isSame } from "dequal/lite";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { Controller, useForm } from "react-hook-form";
import { codeOf, type Field, Refused } from "../api.ts";
import { Labelled } from "../ui/Labelled.tsx";
import { Problem } from "../ui/Loaded.tsx";
import { useNotify } from "../ui/Notices.tsx";
import { useAsk } from "../ui/useAsk.ts";
import { useUnsaved } from "../ui/useUnsaved.ts";
import { useWrite } from "../ui/useWrite.ts";
import { Control } from "./Control.tsx";
import { get, insert, update } from "./documents.ts";
import { placeOf } from "./refusals.ts";
import { type Item, labelOf, type Shape, titleOf } from "./shape.ts";
import { useChanges } from "./useChanges.ts";
import { type Entry, isNumber, toEntry, toText, toValue, when } from "./values.ts";

interface Props {
  shape: Shape;
  /** Absent for a new one. */
  item?: Item;
  focus?: string;
  onEdited(hasChanges: boolean): void;
  onCancel(): void;
  onDone(): void;
}

type Entries = Record<string, Entry | Entry[]>;

/** The form library gives some names a meaning, such as `root`. */
const keyOf = (field: Field): string => `of_${field.name}`;
const newKey = (): string =>
  crypto
    .getRandomValues(new Uint32Array(4))
    .map((it) => it | (1 << 31))
    .join("-");

export function ItemForm({ shape, item, focus, onEdited, onCancel, onDone }: Props): ReactNode {
  const [ask, notify, changes] = [useAsk(), useNotify(), useChanges(shape)];
  const writable = item ? shape.changeable : shape.insertable;
  const fields = item ? [...new Set([...shape.shown, ...writable])] : writable;
  const entriesOf = (it: Item | undefined): Entries =>
    Object.fromEntries(
      writable.map((field) => [keyOf(field), toEntry(field, it ? it[field.name] : field.default)]),
    );
  // The item as this person last saw it. A save names its revision.
  const [seen, setSeen] = useState(item);
  const [theirs, setTheirs] = useState<Field[]>();
  const [key] = useState(newKey);
  const { control, handleSubmit, setError, setValue, formState } = useForm({
    defaultValues: entriesOf(item),
  });
  useUnsaved(formState.isDirty);
  useEffect(() => onEdited(formState.isDirty), [formState.isDirty, onEdited]);

  /** Undefined if a field cannot be sent as it is. */
  function valuesOf(entries: Entries): Record<string, unknown> | undefined {
    const [before, values] = [entriesOf(seen), {} as Record<string, unknown>];
    let isRight = true;
    for (const field of writable.filter(
      (it) => !seen || !isSame(entries[keyOf(it)], before[keyOf(it)]),
    )) {
      try {
        const value = toValue(field, entries[keyOf(field)] ?? "");
        if (value === null && field.required) throw new Error("This is required.");
        if (seen || value !== null || field.default !== null) values[field.name] = value;
      } catch (error) {
        setError(keyOf(field), { message: (error as Error).message });
        isRight = false;
      }
    }
    return isRight ? values : undefined;
  }

  /** Takes in what someone else has saved, keeps this person's own changes, and lets them look before they save again. */
  async function catchUp(old: Item, own: Record<string, unknown>): Promise<void> {
    const { item: now } = await ask(get(shape), { id: old._id });
    if (!now) throw new Error("Someone else has removed this item.");
    for (const field of writable.filter(({ name }) => !Object.hasOwn(own, name))) {
      setValue(keyOf(field), toEntry(field, now[field.name]));
    }
    setTheirs(shape.shown.filter(({ name }) => !isSame(now[name], old[name])));
    setSeen(now);
  }

  const save = useWrite(async (entries: Entries) => {
    const values = valuesOf(entries);
    if (!values) return;
    try {
      if (!seen) {
        await ask(insert(shape), { item: values, key });
        notify({ text: `Added an item to ${labelOf(shape.collection)}.` });
      } else if (Object.keys(values).length > 0) {
        const saved = await ask(update(shape), {
          id: seen._id,
          set: values,
          revision: seen._revision,
        });
        changes.saved(saved.item, titleOf({ ...seen, ...values }, shape.collection));
      }
      onDone();
    } catch (error) {
      if (seen && codeOf(error) === "CONFLICT") return catchUp(seen, values);
      const { field, words } = placeOf((error as Error).message, shape.collection, writable);
      if (!(field && error instanceof Refused)) throw error;
      setError(keyOf(field), { message: words });
    }
  });
  const remove = useWrite(async (it: Item) => (await changes.remove([it])) && onDone());
  const form = useRef<HTMLFormElement>(null);
  const [firstFault] = Object.keys(formState.errors);
  const focused = fields.findIndex(({ name }) => name === focus);
  useEffect(() => {
    // A touch screen's keyboard would cover the item before it is read.
    if (!firstFault && !matchMedia("(hover)").matches) return;
    const wanted = firstFault ? "[aria-invalid=true]" : "input, textarea, select";
    const place = firstFault || !form.current?.contains(document.activeElement);
    const scope = (!firstFault && form.current?.children[focused]) || form.current;
    if (place) scope?.querySelector<HTMLElement>(wanted)?.focus();
  }, [firstFault, focused]);

  return (
    <form
      ref={form}
      className="form"
      noValidate
      onSubmit={handleSubmit((entries) => save.isPending || save.mutate(entries))}
    >
      {fields.map((field) =>
        writable.includes(field) ? (
          <Controller
            key={field.name}
            name={keyOf(field)}
            control={control}
            render={({ field: { value, onChange }, fieldState }) => (
              <Labelled
                label={labelOf(field)}
                hint={hintFor(field)}
                error={fieldState.error?.message}
              >
                {(ties) => <Control field={field} entry={value} onChange={onChange} ties={ties} />}
              </Labelled>
            )}
          />
        ) : (
          <dl key={field.name} className="fixed">
            <dt>{labelOf(field)}</dt>
            <dd>{toText(field, seen?.[field.name]) || "Empty"}</dd>
          </dl>
        ),
      )}
      {seen && (
        <p className="hint">
          Id {seen._id} · created {when(seen._createdDate as string)}
          {seen._owner ? ` by ${seen._owner}` : ""} · updated {when(seen._updatedDate as string)}
        </p>
      )}
      <div className="buttons">
        {theirs && (
          <div className="warning" role="alert">
            <b>Someone else changed this item meanwhile, so yours is not saved yet.</b>
            <ul>
              {theirs.map((field) => (
                <li key={field.name}>
                  They made {labelOf(field)} “{toText(field, seen?.[field.name]).slice(0, 200)}”.
                </li>
              ))}
            </ul>
            The form keeps what you typed. Save again to put it over theirs.
          </div>
        )}
        <Problem error={save.error ?? remove.error} />
        {seen && shape.can("removeMany") && (
          <Button
            type="button"
            className="danger spread"
            disabled={remove.isPending}
            onClick={() => remove.mutate(seen)}
          >
            Remove
          </Button>
        )}
        <Button type="button" onClick={onCancel}>
          {writable.length > 0 || !seen ? "Cancel" : "Done"}
        </Button>
        {(writable.length > 0 || !seen) && (
          <Button type="submit" variant="primary" aria-disabled={save.isPending}>
            {seen ? "Save" : "Add"}
          </Button>
        )}
      </div>
    </form>
  );
}

function hintFor(field: Field): string {
  const unit = isNumber(field) ? "" : " characters";
  const hints = [
    field.required && field.type !== "BOOLEAN" && "Required",
    field.min !== null && `At least ${field.min}${unit}`,
    field.max !== null && `At most ${field.max}${unit}`,
    field.private && "Only admins see it",
    field.type === "DATETIME" && "In your own time zone",
  ];
  return hints.filter(Boolean).join(" · ");
}
