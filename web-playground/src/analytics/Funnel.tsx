import { Button, Input, Select } from "@graphiql/react";
import { Plus, X } from "lucide-react";
import { type FormEvent, type ReactNode, useId, useState } from "react";
import type { Metric } from "../api.ts";
import { FunnelDocument, type StepInput, TopDocument } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { Options } from "../ui/Labelled.tsx";
import { Loaded } from "../ui/Loaded.tsx";
import { IconButton, PlaygroundLink } from "../ui/parts.tsx";
import { useAddress } from "../ui/useAddress.ts";
import { useAnswer } from "../ui/useAsk.ts";
import { number, percent } from "./formats.ts";
import type { Question } from "./question.ts";

/** A `page` that ends in `*` stands for all that begin so. */
interface Step {
  metric: string;
  page?: string;
}

const MOST_STEPS = 8;
const WITHIN = { 0: "On one day", 7: "Within 7 days", 14: "Within 14 days", 30: "Within 30 days" };

function toInput({ metric, page }: Step): StepInput {
  if (!page) return { metric };
  const path = URL.parse(page.replace(/\*$/, ""), "https://site.invalid")?.pathname ?? page;
  return {
    metric,
    filter: [{ segment: "page", ...(page.endsWith("*") ? { startsWith: path } : { in: [path] }) }],
  };
}

export function Funnel({ question: { from, to } }: { question: Question }): ReactNode {
  const address = useAddress();
  const steps = address.list<Step>(
    "steps",
    (it) => typeof it.metric === "string" && typeof (it.page ?? "") === "string",
  );
  const within = Object.hasOwn(WITHIN, address.text("within") ?? "")
    ? (address.text("within") as string)
    : "14";
  const variables = { steps: steps.map(toInput), from, to, withinDays: Number(within) };
  const answer = useAnswer(FunnelDocument, variables, { enabled: steps.length > 1 });
  const users = answer.data?.funnel?.map((step) => step.users) ?? [];

  return (
    <section className="card funnel" aria-label="Funnel">
      <div className="toolbar">
        <h3 className="spread">Funnel</h3>
        <Select
          aria-label="Time for the steps"
          value={within}
          onChange={({ target }) => address.set({ within: target.value }, true)}
        >
          <Options of={WITHIN} />
        </Select>
        {steps.length > 1 && <PlaygroundLink query={FunnelDocument} variables={variables} />}
      </div>
      <ol>
        {steps.map(({ metric, page }, at) => {
          const [reached, share] = [users[at], (users[at] ?? 0) / (users[0] || 1)];
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: a step may repeat, and its place is what it is
            <li key={at}>
              <div className="bar">
                <i style={{ width: `${100 * share}%` }} />
                <span>
                  {page ? `Saw ${page}` : metric === "pageviews" ? "Saw any page" : metric}
                </span>
              </div>
              <b>{reached === null ? "not known" : reached === undefined ? "" : number(reached)}</b>
              <span className="hint">{typeof reached === "number" && percent(share)}</span>
              <IconButton
                icon={X}
                label={`Remove step ${at + 1}`}
                onClick={() => address.set({ steps: steps.toSpliced(at, 1) })}
              />
            </li>
          );
        })}
      </ol>
      {steps.length > 1 ? (
        <Loaded answer={answer}>
          {() => (
            <p className="hint">
              The users who took each step and all before it. Filters do not apply here.
            </p>
          )}
        </Loaded>
      ) : (
        <p className="hint">
          Add {steps.length === 0 ? "two or more steps" : "another step"} to see how many get from
          one to the next.
        </p>
      )}
      {steps.length < MOST_STEPS && (
        <NewStep from={from} to={to} onAdd={(step) => address.set({ steps: [...steps, step] })} />
      )}
    </section>
  );
}

function NewStep({
  from,
  to,
  onAdd,
}: {
  from: string;
  to: string;
  onAdd(step: Step): void;
}): ReactNode {
  const metrics = useSession().metrics.filter(
    ({ name, traffic }) => !(traffic && name === "visits"),
  );
  const [name, setName] = useState<string>();
  const metric: Metric | undefined =
    metrics.find((it) => it.name === name) ?? metrics.find((it) => it.traffic) ?? metrics[0];
  const [page, setPage] = useState("");
  const [isTyping, setTyping] = useState(false);
  const listId = useId();
  const asked = { name: "pageviews", from, to, filter: [], segment: "page", first: 100 };
  const pages =
    useAnswer(TopDocument, asked, { enabled: isTyping }).data?.metric?.breakdown?.rows ?? [];

  function add(event: FormEvent): void {
    event.preventDefault();
    if (metric) onAdd({ metric: metric.name, page: (metric.traffic && page.trim()) || undefined });
    setPage("");
  }

  return (
    <form className="toolbar" onSubmit={add}>
      <Select
        aria-label="The step’s metric"
        value={metric?.name}
        onChange={({ target }) => setName(target.value)}
      >
        <Options
          of={Object.fromEntries(
            metrics.map(({ name, traffic }) => [name, traffic ? "Saw a page" : name]),
          )}
        />
      </Select>
      {metric?.traffic && (
        <Input
          aria-label="The step’s page"
          placeholder="/cart or /blog*"
          list={listId}
          value={page}
          onFocus={() => setTyping(true)}
          onChange={({ target }) => setPage(target.value)}
        />
      )}
      <datalist id={listId}>
        <Options of={pages.map(({ value }) => value)} />
      </datalist>
      <Button type="submit">
        <Plus /> Add the step
      </Button>
    </form>
  );
}
