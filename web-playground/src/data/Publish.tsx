import { Button, Input } from "@graphiql/react";
import { useQuery } from "@tanstack/react-query";
import { dequal as isSame } from "dequal/lite";
import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { PublishDocument, type PublishMutation } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { Check, Labelled } from "../ui/Labelled.tsx";
import { Loaded, Problem } from "../ui/Loaded.tsx";
import { useNotify } from "../ui/Notices.tsx";
import { useAsk } from "../ui/useAsk.ts";
import { useWrite } from "../ui/useWrite.ts";
import { counted } from "../words.ts";

interface Props {
  /** The collections that are ticked at first. They may be drafts, which a live token is not shown. */
  names: string[];
  onCancel(): void;
  onDone(): void;
}

type Outcome = NonNullable<PublishMutation["copyItems"]>;

const CONFLICTS_SHOWN = 40;

export function Publish({ names, onCancel, onDone }: Props): ReactNode {
  const [ask, notify] = [useAsk(), useNotify()];
  const { collections: live, reloadDefinitions } = useSession();
  const [ticked, setTicked] = useState(names);
  const [drafts, setDrafts] = useState<string[]>([]);
  const [removes, setRemoves] = useState(false);
  const [overwrite, setOverwrite] = useState(false);
  const collections = [...new Set([...ticked, ...drafts])];
  const copy = async (dryRun: boolean, hasConflicts: boolean): Promise<Outcome> => {
    const resolution = {
      overwrite: hasConflicts && overwrite,
      skipConflicts: hasConflicts && !overwrite,
    };
    const mode = removes ? "REPLACE" : "MERGE";
    return (await ask(PublishDocument, { collections, mode, dryRun, ...resolution }))
      .copyItems as Outcome;
  };
  const foresee = async (): Promise<Outcome> => {
    const first = await copy(true, false);
    return first.conflicts.length > 0
      ? { ...(await copy(true, true)), conflicts: first.conflicts }
      : first;
  };
  const preview = useQuery({
    queryKey: ["publish", collections, removes, overwrite],
    queryFn: foresee,
    enabled: collections.length > 0,
    gcTime: 0,
  });
  const publish = useWrite(async (shown: Outcome) => {
    const now = await foresee();
    if (!isSame([now.conflicts, now.removed], [shown.conflicts, shown.removed])) {
      throw new Error(
        "Items have changed since the preview, so nothing was published. Look at it again.",
      );
    }
    const { copied, removed } = await copy(false, shown.conflicts.length > 0);
    await reloadDefinitions();
    notify({
      text: `Published: live has ${counted(copied, "item")} of the sandbox${removed ? `, and lost ${removed}` : ""}.`,
    });
    onDone();
  });

  return (
    <div className="form">
      <fieldset>
        <legend>Collections</legend>
        <div className="wrapping">
          {[...new Set([...names, ...live.map(({ name }) => name)])].map((name) => (
            <Check
              key={name}
              label={name}
              checked={ticked.includes(name)}
              onChange={({ target }) =>
                setTicked(target.checked ? [...ticked, name] : ticked.filter((it) => it !== name))
              }
            />
          ))}
        </div>
      </fieldset>
      <Labelled
        label="Collections that only the sandbox has"
        hint="Their names, separated by commas. New fields are published with their collection."
      >
        {(ties) => (
          <Input
            {...ties}
            onBlur={({ target }) => setDrafts(target.value.split(/[\s,]+/).filter(Boolean))}
          />
        )}
      </Labelled>
      <Check
        label="Also remove live items that the sandbox lacks"
        checked={removes}
        onChange={({ target }) => setRemoves(target.checked)}
      />
      {collections.length > 0 && (
        <Loaded answer={preview}>
          {({ copied, removed, kept, conflicts }) => (
            <>
              <ul className="note outcome" aria-label="Preview">
                <li>
                  {copied > 0
                    ? `Live will have ${counted(copied, "item")} as in the sandbox.`
                    : "The sandbox has no item to copy."}
                </li>
                {kept > 0 && <li>{counted(kept, "item")} changed only in live will stay so.</li>}
                {removed > 0 && (
                  <li className="loss">{counted(removed, "item")} will be removed from live.</li>
                )}
              </ul>
              {conflicts.length > 0 && (
                <fieldset className="warning">
                  <b>
                    {counted(conflicts.length, "conflict")}: these were added or changed in live
                  </b>
                  <p className="wrapping">
                    {conflicts.slice(0, CONFLICTS_SHOWN).map((conflict) => (
                      <Link key={conflict} to={addressOf(conflict)}>
                        {conflict}
                      </Link>
                    ))}
                    {conflicts.length > CONFLICTS_SHOWN && "…"}
                  </p>
                  <Check
                    type="radio"
                    name="conflicts"
                    label="Keep live’s versions"
                    checked={!overwrite}
                    onChange={() => setOverwrite(false)}
                  />
                  <Check
                    type="radio"
                    name="conflicts"
                    label="Overwrite all of live’s changes with the sandbox"
                    checked={overwrite}
                    onChange={() => setOverwrite(true)}
                  />
                </fieldset>
              )}
            </>
          )}
        </Loaded>
      )}
      <div className="buttons">
        <Problem error={publish.error} />
        <Button type="button" onClick={onCancel}>
          Cancel
        </Button>
        <Button
          type="button"
          variant="primary"
          disabled={!preview.isSuccess || publish.isPending}
          onClick={() => preview.data && publish.mutate(preview.data)}
        >
          Publish
        </Button>
      </div>
    </div>
  );
}

/** A conflict is named as `products/mug`. */
function addressOf(conflict: string): string {
  const [collection, ...id] = conflict.split("/");
  return `/data/${collection}?item=${encodeURIComponent(id.join("/"))}`;
}
