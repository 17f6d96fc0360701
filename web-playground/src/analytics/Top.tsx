import { Button, SegmentedControl } from "@graphiql/react";
import { type ReactNode, useState } from "react";
import type { Metric } from "../api.ts";
import { TopDocument, TotalDocument } from "../generated.ts";
import { Loaded } from "../ui/Loaded.tsx";
import { useAddress } from "../ui/useAddress.ts";
import { useAnswer } from "../ui/useAsk.ts";
import { amount, number, valueName } from "./formats.ts";
import { countsTogether, type Question, toCondition } from "./question.ts";

/** One list that a card can show. */
export interface Listing {
  title: string;
  metric: Metric;
  segment: string;
  /** What its count and its users are called. */
  columns: [string, string];
}

const [FEW, MANY] = [7, 100];

/** A segment's most frequent values. A click on one filters the whole dashboard. */
export function Top({
  listings,
  question,
}: {
  listings: Listing[];
  question: Question;
}): ReactNode {
  const [title, setTitle] = useState<string>();
  const listing = listings.find((it) => it.title === title) ?? (listings[0] as Listing);
  const isCounted = countsTogether(listing.metric, [
    listing.segment,
    ...question.filters.map(({ segment }) => segment),
  ]);
  return (
    <section className="card top" aria-label={listings[0]?.title}>
      <div className="toolbar">
        <h3 className="spread">{listing.title}</h3>
        {listings.length > 1 && (
          <SegmentedControl
            ariaLabel={`Instead of ${listings[0]?.title}`}
            value={listing.title}
            options={listings.map(({ title }) => ({ value: title, label: title }))}
            onChange={setTitle}
          />
        )}
      </div>
      {isCounted ? (
        <Rows key={listing.title} listing={listing} question={question} />
      ) : (
        <p className="state hint">
          This is not counted together with the filter. An admin can add that to the metric’s
          definition.
        </p>
      )}
    </section>
  );
}

function Rows({
  listing: { metric, segment, columns },
  question,
}: {
  listing: Listing;
  question: Question;
}): ReactNode {
  const address = useAddress();
  const [first, setFirst] = useState(FEW);
  const { from, to, filter, filters } = question;
  const asked = { name: metric.name, from, to, filter };
  const top = useAnswer(TopDocument, { ...asked, segment, first }, { keepsLast: true });
  const listsNone = !metric.traffic || segment === "source";
  const without = useAnswer(
    TotalDocument,
    { ...asked, filter: [...filter, toCondition({ segment })] },
    { keepsLast: true, enabled: listsNone },
  );

  return (
    <Loaded answer={top}>
      {(answer) => {
        const { rows: named = [], distinct = 0, complete = true } = answer.metric?.breakdown ?? {};
        const none = without.data?.metric?.total;
        const rows = [...named, ...(none?.count ? [{ ...none, value: undefined }] : [])].sort(
          (a, b) => b.count - a.count,
        );
        if (rows.length === 0) {
          const isUnset = metric.traffic && segment === "country";
          return (
            <p className="state hint">
              Nothing in these days.
              {isUnset && " Countries are known if the server is set up for them."}
            </p>
          );
        }
        const [hasUsers, hasSums] = [
          rows.some(({ users }) => users !== null),
          !metric.traffic && rows.some(({ sum }) => Number(sum)),
        ];
        return (
          <>
            <table aria-busy={top.isPlaceholderData}>
              <thead>
                <tr>
                  <th>{segment}</th>
                  <th>{columns[0]}</th>
                  {hasUsers && <th>{columns[1]}</th>}
                  {hasSums && <th>Value</th>}
                </tr>
              </thead>
              <tbody>
                {rows.slice(0, first).map(({ value, count, users, sum }) => {
                  const name = valueName(segment, value, metric.traffic);
                  const narrowed = [
                    ...filters.filter((it) => it.segment !== segment),
                    { segment, value },
                  ];
                  return (
                    <tr key={JSON.stringify([value])}>
                      <td>
                        <button
                          type="button"
                          className="bare bar"
                          title={`Show only ${name}`}
                          onClick={() => address.set({ filter: narrowed })}
                        >
                          <i style={{ width: `${(100 * count) / (rows[0]?.count ?? 1)}%` }} />
                          <span>{name}</span>
                        </button>
                      </td>
                      <td>{number(count)}</td>
                      {hasUsers && <td>{users === null ? "–" : number(users)}</td>}
                      {hasSums && <td>{amount(Number(sum))}</td>}
                    </tr>
                  );
                })}
              </tbody>
            </table>
            {!complete && (
              <p className="warning">
                Incomplete: some events of these days were not counted by {segment}.
              </p>
            )}
            {Math.max(distinct, rows.length) > FEW && (
              <Button type="button" onClick={() => setFirst(first === FEW ? MANY : FEW)}>
                {first === MANY
                  ? "Show fewer"
                  : distinct > MANY
                    ? `Show ${MANY} of ${number(distinct)}`
                    : "Show all"}
              </Button>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
