import type { ReactNode } from "react";
import type { Metric } from "../api.ts";
import { type Interval, RetentionDocument } from "../generated.ts";
import { Loaded } from "../ui/Loaded.tsx";
import { PlaygroundLink } from "../ui/parts.tsx";
import { useAnswer } from "../ui/useAsk.ts";
import { number, percent } from "./formats.ts";
import type { Question } from "./question.ts";

export function Retention({
  metric,
  question: { from, to, days, filter },
}: {
  metric: Metric;
  question: Question;
}): ReactNode {
  const interval: Interval =
    days <= 10 ? "DAY" : days <= 92 ? "WEEK" : days <= 750 ? "MONTH" : "YEAR";
  const unit = interval.charAt(0) + interval.slice(1).toLowerCase();
  const variables = { start: { metric: metric.name, filter }, from, to, interval };
  const answer = useAnswer(RetentionDocument, variables);

  return (
    <section className="card retention" aria-label="Retention">
      <div className="toolbar">
        <h3 className="spread">Retention</h3>
        <PlaygroundLink query={RetentionDocument} variables={variables} />
      </div>
      <Loaded answer={answer}>
        {({ retention }) => {
          const cohorts = retention ?? [];
          if (cohorts.length < 2)
            return <p className="state hint">Choose a longer range to see who comes back.</p>;
          if (cohorts.every(({ users }) => users === null))
            return (
              <p className="state hint">Users are not known for these days under this filter.</p>
            );
          const later = cohorts.slice(1).map(({ label }, at) => ({ label, at }));
          return (
            // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
            <section className="scrolls" tabIndex={0} aria-label="Cohorts">
              <table>
                <thead>
                  <tr>
                    <th>First seen</th>
                    <th>Users</th>
                    {later.map(({ label, at }) => (
                      <th key={label}>{`${unit} +${at + 1}`}</th>
                    ))}
                  </tr>
                </thead>
                <tbody>
                  {cohorts.map(({ label, users, returned }) => (
                    <tr key={label}>
                      <th scope="row">{label}</th>
                      <td>{users === null ? "not known" : number(users)}</td>
                      {later.map(({ label, at }) => (
                        <Share key={label} part={returned[at]} all={users} />
                      ))}
                    </tr>
                  ))}
                </tbody>
              </table>
            </section>
          );
        }}
      </Loaded>
      <p className="hint">
        The share of each {unit.toLowerCase()}’s new users who came back later.
        {metric.traffic && " Only those who are signed in can be followed from day to day."}
      </p>
    </section>
  );
}

function Share({ part, all }: { part: number | null | undefined; all: number | null }): ReactNode {
  if (part === null) return <td title="Not known">?</td>;
  if (part === undefined || !all) return <td />;
  const background = `color-mix(in oklab, var(--accent) ${4 + (30 * part) / all}%, transparent)`;
  return (
    <td style={{ background }} title={`${number(part)} of ${number(all)}`}>
      {percent(part / all)}
    </td>
  );
}
