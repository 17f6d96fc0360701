// Each change can tell its plan before it is made.

import { dequal as isSame } from "dequal/lite";
import type { Ask, Database } from "../api.ts";
import {
  ApplyDocument,
  CreateCollectionDocument,
  DefineMetricDocument,
  DefinitionsDocument,
  type MetricInput,
  RemoveCollectionDocument,
  RemoveMetricDocument,
  UpdateCollectionDocument,
} from "../generated.ts";
import type { Declared, DeclaredCollection } from "./declared.ts";
import { differences } from "./differences.ts";

export interface Step {
  path: string;
  kind: "INSERTED" | "UPDATED" | "REMOVED";
  /** What would be lost. */
  erases?: string;
  problem?: string;
  /** What about it changes. */
  detail?: string;
}

export interface Change {
  plan(ask: Ask): Promise<Step[]>;
  /** `steps` are those that the person has agreed to. */
  apply(ask: Ask, steps: Step[]): Promise<unknown>;
}

const STALE =
  "Someone else has changed this since you opened it. Reload the page to see their version.";

type Find<T> = (all: Declared) => T | undefined;

/** The definitions as they are now. It throws if the thing is no longer `old`. */
async function stillWith<T>(ask: Ask, find: Find<T>, old: T | undefined): Promise<Declared> {
  const now = (await ask(DefinitionsDocument, {})).definitions as Declared;
  if (!isSame(find(now), old)) throw new Error(old ? STALE : "There is one of that name already.");
  return now;
}

/** Changes one thing in the definitions as they are now, so that nothing else is put back to what the page last saw. */
function applying<T>(find: Find<T>, old: T | undefined, put: (all: Declared) => Declared): Change {
  async function run(ask: Ask, dryRun: boolean, allowRemovals: boolean): Promise<Step[]> {
    const now = await stillWith(ask, find, old);
    const plan = (await ask(ApplyDocument, { definitions: put(now), dryRun, allowRemovals }))
      .applyDefinitions;
    const steps =
      plan?.changes.map(({ problem, ...step }) => ({ ...step, problem: problem ?? undefined })) ??
      [];
    if (!dryRun && !plan?.applied) throw new Error(steps.find((step) => step.problem)?.problem);
    return steps;
  }
  return {
    async plan(ask) {
      const strict = await run(ask, true, false);
      if (!strict.some((step) => step.problem)) return strict;
      // What is a problem only until removals are allowed is a loss of data.
      return (await run(ask, true, true)).map((step, at) => {
        const erases = step.problem
          ? undefined
          : strict[at]?.problem?.replace(/ Allow removals.*/, "");
        return { ...step, erases };
      });
    },
    apply: (ask, steps) =>
      run(
        ask,
        false,
        steps.some((step) => step.erases),
      ),
  };
}

/** For a call that has no dry run. */
export const calling = (steps: Step[], apply: (ask: Ask) => Promise<unknown>): Change => ({
  plan: async () => steps,
  apply,
});

/** As `calling`, but only while the thing is still `old`. */
const callingOn =
  <T>(find: Find<T>, old: T | undefined): typeof calling =>
  (steps, apply) => ({
    plan: (ask) => stillWith(ask, find, old).then(() => steps),
    apply: (ask) => stillWith(ask, find, old).then(() => apply(ask)),
  });

/** With no `next` it is removed. */
export function collectionChange(
  database: Database,
  old?: DeclaredCollection,
  next?: DeclaredCollection,
): Change {
  const name = (old ?? next)?.name as string;
  const find: Find<DeclaredCollection> = (all) => all.collections.find((it) => it.name === name);
  const call = callingOn(find, old);
  if (database === "LIVE") {
    const change = applying(find, old, (all) => ({
      ...all,
      collections: all.collections.filter((it) => it.name !== name).concat(next ?? []),
    }));
    const details = old && next ? differences(old, next).steps : [];
    const detailed = (step: Step): Step => ({
      ...step,
      detail: details.find(({ path }) => path === step.path)?.detail,
    });
    return { ...change, plan: async (ask) => (await change.plan(ask)).map(detailed) };
  }
  if (!next) {
    return call([{ path: name, kind: "REMOVED", erases: "It would erase its items." }], (ask) =>
      ask(RemoveCollectionDocument, { name }),
    );
  }
  if (!old) {
    return call([{ path: name, kind: "INSERTED", detail: "as a draft" }], (ask) =>
      ask(CreateCollectionDocument, { input: next }),
    );
  }
  const { steps, changes } = differences(old, next);
  return call(steps, (ask) => ask(UpdateCollectionDocument, { name, changes }));
}

export function metricChange(database: Database, old?: MetricInput, next?: MetricInput): Change {
  const name = (old ?? next)?.name as string;
  const path = `metrics.${name}`;
  const find: Find<MetricInput> = (all) => all.metrics.find((it) => it.name === name);
  const call = callingOn(find, old);
  if (!next) {
    const erases = "It would erase its figures, in the sandbox and live.";
    return call([{ path, kind: "REMOVED", erases }], (ask) => ask(RemoveMetricDocument, { name }));
  }
  if (database === "LIVE") {
    const put = (all: Declared): Declared => ({ ...all, metrics: [next] });
    return applying(find, old, put);
  }
  const resets = Object.fromEntries(Object.keys(old ?? {}).map((setting) => [setting, null]));
  const keepsLess = old && (next.keepMonths ?? Infinity) < (old.keepMonths ?? Infinity);
  const step: Step = { path, kind: old ? "UPDATED" : "INSERTED", detail: "as a draft" };
  return call(
    [{ ...step, erases: keepsLess ? "It would erase its older months." : undefined }],
    (ask) => ask(DefineMetricDocument, { input: { ...resets, ...next } }),
  );
}

export const trafficChange = (old: Declared["traffic"], domains: string[]): Change =>
  applying(
    (all) => all.traffic,
    old,
    (all) => ({ ...all, traffic: { domains } }),
  );
