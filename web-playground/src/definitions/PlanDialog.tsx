import { Button } from "@graphiql/react";
import { useQuery } from "@tanstack/react-query";
import { dequal as isSame } from "dequal/lite";
import { type ReactNode, useId, useState } from "react";
import { useSession } from "../session/session.ts";
import { Check } from "../ui/Labelled.tsx";
import { Loaded, Problem } from "../ui/Loaded.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useNotify } from "../ui/Notices.tsx";
import { onceAnswered, useAsk } from "../ui/useAsk.ts";
import { useWrite } from "../ui/useWrite.ts";
import type { Change, Step } from "./changes.ts";

interface Props {
  change: Change;
  onClose(): void;
  onApplied(): void;
}

const VERBS = { INSERTED: "Add", UPDATED: "Change", REMOVED: "Remove" };

/** Shows what a change would do, and makes it only if it would still do just that. */
export function PlanDialog({ change, onClose, onApplied }: Props): ReactNode {
  const [ask, notify, { reloadDefinitions }] = [useAsk(), useNotify(), useSession()];
  const plan = useQuery({
    queryKey: ["plan", useId()],
    queryFn: () => change.plan(ask),
    staleTime: onceAnswered,
    gcTime: 0,
  });
  const [agrees, setAgrees] = useState(false);
  const apply = useWrite(async (steps: Step[]) => {
    if (!isSame(await change.plan(ask), steps)) {
      throw new Error(
        "The site has changed since this plan was made. Go back, and review it again.",
      );
    }
    await change.apply(ask, steps);
    await reloadDefinitions();
    notify({ text: "The changes are applied." });
    onApplied();
  });
  const steps = plan.data ?? [];
  const [erases, isStuck] = [steps.some((step) => step.erases), steps.some((step) => step.problem)];

  return (
    <Modal title="Review the changes" onClose={() => apply.isPending || onClose()}>
      <div className="form">
        <Problem error={plan.error} />
        {!plan.error && (
          <Loaded answer={plan}>
            {() => (
              <ul className="plan">
                {steps.length === 0 && <li>Nothing would change.</li>}
                {steps.map(({ path, kind, detail, erases, problem }) => (
                  <li key={`${kind} ${path}`}>
                    <span className={`badge ${kind.toLowerCase()}`}>{VERBS[kind]}</span>
                    <div>
                      <b>{path}</b> {detail && <span className="hint">{detail}</span>}
                      {(problem ?? erases) && <p className="loss">{problem ?? erases}</p>}
                    </div>
                  </li>
                ))}
              </ul>
            )}
          </Loaded>
        )}
        {isStuck && (
          <Problem
            error={{
              message:
                "This cannot be applied. Correct the items that it names, or go back and ask for less.",
            }}
          />
        )}
        {erases && !isStuck && (
          <div className="problem">
            <Check
              label="I understand that this data is erased for good, in the sandbox and live."
              checked={agrees}
              onChange={({ target }) => setAgrees(target.checked)}
            />
          </div>
        )}
        <Problem error={apply.error} />
        <div className="buttons">
          <Button type="button" disabled={apply.isPending} onClick={onClose}>
            Go back
          </Button>
          <Button
            type="button"
            variant="primary"
            disabled={steps.length === 0 || isStuck || (erases && !agrees) || apply.isPending}
            onClick={() => apply.mutate(steps)}
          >
            {apply.isPending ? "Applying…" : "Apply"}
          </Button>
        </div>
      </div>
    </Modal>
  );
}
