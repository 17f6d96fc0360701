import { Button, Input, Select, Textarea } from "@graphiql/react";
import { type ReactNode, useState } from "react";
import {
  type DefaultValues,
  type FieldValues,
  FormProvider,
  type RegisterOptions,
  useController,
  useForm,
  useFormContext,
} from "react-hook-form";
import { useNavigate } from "react-router";
import { DefinitionsDocument } from "../generated.ts";
import { Check, Labelled, Options } from "../ui/Labelled.tsx";
import { PlaygroundLink } from "../ui/parts.tsx";
import { useUnsaved } from "../ui/useUnsaved.ts";
import type { Change } from "./changes.ts";
import { PlanDialog } from "./PlanDialog.tsx";

interface Props<Values> {
  title: string;
  /** What reads the thing, if it is not in the definitions. */
  query?: unknown;
  values: Values;
  /** The change that the form asks for, and the address of its result. */
  onReview(values: Values): [Change, string];
  /** Absent if the thing is new. */
  removal?: Change;
  /** Loads the form afresh. */
  onApplied(): void;
  children: ReactNode;
}

/** A form for one definition. Nothing is saved until its plan has been shown. */
export function Editor<Values extends FieldValues>({
  title,
  query = DefinitionsDocument,
  values,
  onReview,
  removal,
  onApplied,
  children,
}: Props<Values>): ReactNode {
  const form = useForm<Values>({ defaultValues: values as DefaultValues<Values> });
  const [[change, next] = [], setReviewed] = useState<[Change, string]>();
  const navigate = useNavigate();
  useUnsaved(form.formState.isDirty);

  return (
    <FormProvider {...form}>
      <form
        className="form editor"
        noValidate
        onSubmit={form.handleSubmit((edited) => setReviewed(onReview(edited)))}
      >
        <div className="toolbar">
          <h2 className="spread">{title}</h2>
          <PlaygroundLink query={query} />
          {removal && (
            <Button
              type="button"
              className="danger"
              onClick={() => setReviewed([removal, "/definitions"])}
            >
              Remove
            </Button>
          )}
          <Button type="submit" variant="primary">
            Review the changes
          </Button>
        </div>
        {children}
      </form>
      {change && (
        <PlanDialog
          change={change}
          onClose={() => setReviewed(undefined)}
          onApplied={() => {
            navigate(next as string);
            onApplied();
          }}
        />
      )}
    </FormProvider>
  );
}

interface SettingProps {
  name: string;
  label: string;
  hint?: string;
  rules?: RegisterOptions;
  /** With these it is a list to choose from. */
  options?: Record<string, string> | string[];
  lines?: number;
  readOnly?: boolean;
  placeholder?: string;
}

/** One of the surrounding editor's values. */
export function Setting({
  name,
  label,
  hint,
  rules,
  options,
  lines,
  ...input
}: SettingProps): ReactNode {
  const { register, getFieldState, formState } = useFormContext();
  const own = { ...register(name, rules), ...input, autoComplete: "off" };
  return (
    <Labelled label={label} hint={hint} error={getFieldState(name, formState).error?.message}>
      {(ties) =>
        options ? (
          <Select {...ties} {...own}>
            <Options of={options} />
          </Select>
        ) : lines ? (
          <Textarea {...ties} {...own} monospace rows={lines} spellCheck={false} />
        ) : (
          <Input {...ties} {...own} />
        )
      }
    </Labelled>
  );
}

export function Switch({ name, label }: { name: string; label: string }): ReactNode {
  return <Check label={label} {...useFormContext().register(name)} />;
}

/** Boxes whose ticked values make a list. */
export function Choices({
  name,
  legend,
  options,
}: {
  name: string;
  legend: string;
  options: Record<string, string>;
}): ReactNode {
  const { field, fieldState } = useController({
    name,
    rules: { validate: (all) => all.length > 0 || "Tick at least one." },
  });
  const ticked: string[] = field.value;
  const toggle = (value: string): string[] =>
    Object.keys(options).filter((it) => ticked.includes(it) !== (it === value));
  return (
    <fieldset className="labelled">
      <legend>{legend}</legend>
      <div className="wrapping">
        {Object.entries(options).map(([value, label], at) => (
          <Check
            key={value}
            label={label}
            ref={at === 0 ? field.ref : undefined}
            checked={ticked.includes(value)}
            onChange={() => field.onChange(toggle(value))}
          />
        ))}
      </div>
      <p className="error" role="alert">
        {fieldState.error?.message}
      </p>
    </fieldset>
  );
}
