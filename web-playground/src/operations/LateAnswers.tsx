import { Button } from "@graphiql/react";
import type { ReactNode } from "react";
import type { Site } from "../api.ts";
import type { Answer } from "./transport.ts";

export interface LateAnswer {
  site: Site;
  answer: Answer;
}

interface Props {
  answers: LateAnswer[];
  onDismiss(): void;
}

/** Answers to mutations that came after Stop, or after a change of tab, role or site. */
export function LateAnswers({ answers, onDismiss }: Props): ReactNode {
  if (answers.length === 0) return null;
  return (
    <section className="notice late" role="status">
      <div>
        {answers.map(({ site, answer }, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: the list only grows
          <div key={index}>
            {answer.operation?.name ?? "A mutation"} had already been sent, as{" "}
            {site.role.toLowerCase()} in the {site.database.toLowerCase()} database of {site.id}.
            Its answer:
            <pre>{JSON.stringify(answer.body, null, 2)}</pre>
          </div>
        ))}
      </div>
      <Button type="button" onClick={onDismiss}>
        Dismiss
      </Button>
    </section>
  );
}
