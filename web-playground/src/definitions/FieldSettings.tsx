import { ChevronDown, ChevronUp, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { get, useFormContext, useWatch } from "react-hook-form";
import type { FieldType } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { IconButton } from "../ui/parts.tsx";
import { applies, type CollectionValues, type FieldValues, isBare } from "./collectionValues.ts";
import { isJson, NAME_RULES, WHOLE_NUMBER } from "./declared.ts";
import { Setting, Switch } from "./Editor.tsx";

export const TYPES: Record<FieldType, string> = {
  STRING: "Text",
  DECIMAL: "Money or decimal",
  INT: "Whole number",
  BOOLEAN: "Yes or no",
  DATE: "Date",
  DATETIME: "Date and time",
  REFERENCE: "Reference to an item",
  FLOAT: "Measured number",
  BIGINT: "Very large whole number",
  JSON: "JSON",
};
const FORMATS = {
  "": "Any text",
  EMAIL: "Email address",
  URL: "Web address",
  SLUG: "Slug",
  HTML: "HTML",
};
const INDEXES = { "": "None", SORTED: "Fast to sort and filter", UNIQUE: "Unique" };
const ORDERS = {
  "": "The usual",
  ALPHABETIC: "Alphabetical",
  CASELESS: "Ignoring case",
  BINARY: "By code point",
};
const ON_REMOVE = {
  "": "Keep the reference",
  CLEAR: "Clear the reference",
  CASCADE: "Remove this item too",
  RESTRICT: "Refuse the removal",
};

/** One field's row, which opens to show its further settings. */
export function FieldSettings({ at, onRemove }: { at: number; onRemove(): void }): ReactNode {
  const { site, collections } = useSession();
  const { formState, getValues, setValue } = useFormContext<CollectionValues>();
  const path = `fields.${at}` as const;
  const field: FieldValues = useWatch({ name: path });
  const [wantsOpen, setOpen] = useState(false);
  const faults = Object.keys(get(formState.errors, path) ?? {});
  const isOpen = wantsOpen || faults.some((name) => name !== "name" && name !== "references");
  const has = (setting: string): boolean => applies(setting, field.type);
  const targets = [...new Set(["", ...collections.map(({ name }) => name), getValues("name")])];
  const unit = field.type === "STRING" ? " length" : "";
  const title = field.name || "the new field";
  const isOwn = (name: string): boolean =>
    getValues("fields").every((other, index) => index === at || other.name !== name);
  const eachIsJson = (text: string): true | string =>
    isBare(getValues(`${path}.type`)) ||
    text.split("\n").every((line) => isJson(line) === true) ||
    "Give one number on each line.";
  const defaultIsJson = (text: string): true | string =>
    (isBare(getValues(`${path}.type`)) && !getValues(`${path}.list`)) || isJson(text);
  const stored = collections.find(({ name }) => name === getValues("name"))?.fields;
  const isLives =
    site.database === "SANDBOX" && stored?.some(({ name, draft }) => name === field.was && !draft);

  /** Words such as "Colour of box" become the label, and give the name `colourOfBox`. */
  function nameFromWords(): void {
    const typed = getValues(`${path}.name`).trim();
    const name = typed
      .toLowerCase()
      .replace(/[\s-]+(.)/g, (_, first: string) => first.toUpperCase());
    if (NAME_RULES.pattern.value.test(typed) || !NAME_RULES.pattern.value.test(name)) return;
    if (!getValues(`${path}.label`)) setValue(`${path}.label`, typed);
    setValue(`${path}.name`, name, { shouldValidate: true });
  }

  return (
    <fieldset className="row" disabled={isLives} aria-label={`Field ${field.was || at + 1}`}>
      <div className="line">
        <Setting
          name={`${path}.name`}
          label="Name"
          rules={{
            ...NAME_RULES,
            onBlur: nameFromWords,
            validate: (name) => isOwn(name) || "Another field has this name.",
          }}
        />
        <Setting
          name={`${path}.type`}
          label="Type"
          hint={field.list ? "A list of them" : undefined}
          options={TYPES}
        />
        {has("references") && (
          <Setting
            name={`${path}.references`}
            label="Of"
            options={targets}
            rules={{
              validate: (name) =>
                !!name || getValues(`${path}.type`) !== "REFERENCE" || "Choose a collection.",
            }}
          />
        )}
        <div className="inline">
          <Switch name={`${path}.required`} label="Required" />
          <IconButton
            icon={isOpen ? ChevronUp : ChevronDown}
            label={`More settings of ${title}`}
            aria-expanded={isOpen}
            onClick={() => setOpen(!isOpen)}
          />
          <IconButton icon={Trash2} label={`Remove ${title}`} onClick={onRemove} />
        </div>
      </div>
      <div className="more" hidden={!isOpen}>
        <div className="columns">
          <Setting name={`${path}.label`} label="Label" />
          <Setting
            name={`${path}.default`}
            label="Default"
            rules={{ validate: defaultIsJson }}
            placeholder={
              field.list ? '["a", "b"]' : field.type === "BOOLEAN" ? "true or false" : ""
            }
          />
          {has("min") && <Setting name={`${path}.min`} label={`Least${unit}`} />}
          {has("max") && <Setting name={`${path}.max`} label={`Greatest${unit}`} />}
          {has("format") && <Setting name={`${path}.format`} label="Format" options={FORMATS} />}
          {has("pattern") && (
            <Setting name={`${path}.pattern`} label="Pattern" placeholder="A regular expression" />
          )}
          {has("collation") && (
            <Setting name={`${path}.collation`} label="Order" options={ORDERS} />
          )}
          {has("searchWeight") && (
            <Setting name={`${path}.searchWeight`} label="Weight in search" rules={WHOLE_NUMBER} />
          )}
          {has("reverse") && <Setting name={`${path}.reverse`} label="Name on the other side" />}
          {has("onRemove") && (
            <Setting
              name={`${path}.onRemove`}
              label="When that item is removed"
              options={ON_REMOVE}
            />
          )}
          {has("index") && <Setting name={`${path}.index`} label="Index" options={INDEXES} />}
          {has("oneOf") && (
            <Setting
              name={`${path}.oneOf`}
              label="Choices, one on a line"
              lines={2}
              rules={{ validate: eachIsJson }}
            />
          )}
        </div>
        <div className="wrapping">
          <Switch name={`${path}.list`} label="A list of values" />
          <Switch name={`${path}.private`} label="Only admins see it" />
          <Switch name={`${path}.readOnly`} label="Only admins write it" />
          <Switch name={`${path}.immutable`} label="Only admins change it later" />
        </div>
      </div>
    </fieldset>
  );
}
