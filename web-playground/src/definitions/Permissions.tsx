import { Button } from "@graphiql/react";
import { Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { useFieldArray, useWatch } from "react-hook-form";
import { IconButton } from "../ui/parts.tsx";
import { type CollectionValues, grantValues } from "./collectionValues.ts";
import { isJson } from "./declared.ts";
import { Choices, Setting } from "./Editor.tsx";

const OTHERS = { OWNER: "The item’s owner", MEMBER: "Members", ANYONE: "Anyone" };
const LEVELS = { ADMIN: "Admins only", ...OTHERS };
const VERBS = { READ: "Read", INSERT: "Add", UPDATE: "Change", REMOVE: "Remove" };
const AS_JSON = { validate: isJson };

export function Permissions(): ReactNode {
  const grants = useFieldArray<CollectionValues, "grants">({ name: "grants" });
  const levels: CollectionValues["levels"] = useWatch({ name: "levels" });
  return (
    <section className="card" aria-label="Permissions">
      <h3>Who may do what</h3>
      <div className="columns">
        {Object.entries(VERBS).map(([verb, label]) => (
          <Setting
            key={verb}
            name={`levels.${verb.toLowerCase()}`}
            label={label}
            options={LEVELS}
          />
        ))}
      </div>
      {[levels.update, levels.remove].includes("ANYONE") && (
        <p className="warning">
          Every visitor to the site could then change or remove these items.
        </p>
      )}
      <Setting
        name="visible"
        label="Only for items that match"
        lines={1}
        rules={AS_JSON}
        placeholder='{"published": {"eq": true}}'
        hint="A filter, as JSON. Admins see all items."
      />
      {grants.fields.map(({ id }, at) => (
        <fieldset key={id} className="row" aria-label={`Grant ${at + 1}`}>
          <div className="line">
            <Setting name={`grants.${at}.to`} label="Also allow" options={OTHERS} />
            <Setting
              name={`grants.${at}.role`}
              label="With the role"
              placeholder="Any, or such as editor"
            />
            <div className="inline">
              <IconButton
                icon={Trash2}
                label={`Remove grant ${at + 1}`}
                onClick={() => grants.remove(at)}
              />
            </div>
          </div>
          <Choices name={`grants.${at}.can`} legend="To" options={VERBS} />
          <div className="columns">
            <Setting
              name={`grants.${at}.where`}
              label="Items that match"
              lines={2}
              rules={AS_JSON}
              placeholder="All, or a filter as JSON"
            />
            <Setting
              name={`grants.${at}.fields`}
              label="Writing only these fields"
              lines={2}
              placeholder="title, text"
            />
            <Setting
              name={`grants.${at}.set`}
              label="And always storing"
              lines={2}
              rules={AS_JSON}
              placeholder='{"approved": false}'
            />
          </div>
        </fieldset>
      ))}
      <Button
        type="button"
        onClick={() => grants.append(grantValues({ to: "MEMBER", can: ["READ"] }))}
      >
        <Plus /> Add a grant
      </Button>
    </section>
  );
}
