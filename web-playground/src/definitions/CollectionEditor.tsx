import { Button } from "@graphiql/react";
import { Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { useFieldArray } from "react-hook-form";
import { useSession } from "../session/session.ts";
import { IconButton } from "../ui/parts.tsx";
import { collectionChange } from "./changes.ts";
import {
  type CollectionValues,
  collectionValues,
  declaredCollection,
  type FieldValues,
  fieldValues,
} from "./collectionValues.ts";
import { type DeclaredCollection, NAME_RULES, WHOLE_NUMBER } from "./declared.ts";
import { Editor, Setting, Switch } from "./Editor.tsx";
import { FieldSettings } from "./FieldSettings.tsx";
import { Permissions } from "./Permissions.tsx";

const blankField = (name: string): FieldValues => ({
  ...fieldValues({ name, type: "STRING" }),
  was: "",
});

export function CollectionEditor({
  old,
  onApplied,
}: {
  old?: DeclaredCollection;
  onApplied(): void;
}): ReactNode {
  const { site, collections } = useSession();
  const values = old
    ? collectionValues(old)
    : { ...collectionValues({ name: "", fields: [] }), fields: [blankField("name")] };
  const isShared =
    site.database === "SANDBOX" &&
    collections.some(({ name, draft }) => name === old?.name && !draft);

  return (
    <Editor
      title={old ? (old.label ?? old.name) : "New collection"}
      values={values}
      onReview={(edited) => [
        collectionChange(site.database, old, declaredCollection(edited, old)),
        `/definitions/collection/${edited.name}`,
      ]}
      removal={old && !isShared ? collectionChange(site.database, old) : undefined}
      onApplied={onApplied}
    >
      {isShared && (
        <p className="note">
          Live has this collection too. In the sandbox you can add fields to it, as drafts, and
          change those.
        </p>
      )}
      <section className="card columns" aria-label="Names">
        <Setting
          name="name"
          label="Name"
          rules={NAME_RULES}
          readOnly={!!old}
          hint="What the site’s code calls it. It never changes."
        />
        <Setting name="label" label="Label" hint="What people see here." />
      </section>
      <Fields />
      <Permissions />
      <section className="card" aria-label="More">
        <h3>More</h3>
        <div className="columns">
          <Setting
            name="historyDays"
            label="Days of history"
            rules={WHOLE_NUMBER}
            hint="For how long changes can be undone."
          />
          <Setting
            name="language"
            label="Language"
            placeholder="Such as en or de"
            hint="For order and search."
          />
        </div>
        <Keys />
      </section>
    </Editor>
  );
}

function Fields(): ReactNode {
  const { fields, append, remove } = useFieldArray<CollectionValues, "fields">({ name: "fields" });
  return (
    <section className="card" aria-label="Fields">
      <h3>Fields</h3>
      {fields.map(({ id }, at) => (
        <FieldSettings key={id} at={at} onRemove={() => remove(at)} />
      ))}
      <Button
        type="button"
        onClick={() => append(blankField(""), { focusName: `fields.${fields.length}.name` })}
      >
        <Plus /> Add a field
      </Button>
    </section>
  );
}

function Keys(): ReactNode {
  const { fields, append, remove } = useFieldArray<CollectionValues, "keys">({ name: "keys" });
  return (
    <>
      {fields.map(({ id }, at) => (
        <fieldset key={id} className="row" aria-label={`Key ${at + 1}`}>
          <div className="line">
            <Setting
              name={`keys.${at}.fields`}
              label="Fields"
              placeholder="product, _owner"
              rules={{ required: "Name its fields." }}
            />
            <div className="inline">
              <Switch name={`keys.${at}.unique`} label="Unique together" />
              <IconButton icon={Trash2} label={`Remove key ${at + 1}`} onClick={() => remove(at)} />
            </div>
          </div>
        </fieldset>
      ))}
      <Button type="button" onClick={() => append({ fields: "", unique: true })}>
        <Plus /> Add a key over several fields
      </Button>
    </>
  );
}
