import { SegmentedControl, useGraphiQL } from "@graphiql/react";
import type { ExecutionResult } from "graphql";
import { useEffect, useMemo, useState } from "react";
import { ChartView } from "./ChartView.tsx";
import { chartsOf } from "./charts.ts";
import { TableView } from "./TableView.tsx";
import { tableOf, tablesIn } from "./tables.ts";
import { useViews } from "./views.tsx";
import "./results.css";

const MOST_CHANGES = 200;

/** GraphiQL shows a subscription's latest change only; this keeps the earlier ones, newest first. */
function useChanges(answer: ExecutionResult | undefined) {
  const subscription = useGraphiQL((state) => state.subscription);
  const [log, setLog] = useState<unknown[]>([]);
  const [before, setBefore] = useState({ subscription, answer });

  useEffect(() => {
    if (subscription === before.subscription && answer === before.answer) return;
    setBefore({ subscription, answer });
    if (subscription !== before.subscription) setLog([]);
    if (subscription && answer !== before.answer) {
      const changes = Object.values(answer?.data ?? {});
      setLog((log) => [...changes, ...log].slice(0, MOST_CHANGES));
    }
  }, [subscription, answer, before]);

  return subscription ? log : undefined;
}

/** The answer as a table or a chart, in place of GraphiQL's JSON. */
export function Results() {
  const answer = useGraphiQL((state) => [state.lastResponse?.body].flat()[0]);
  // An operation that was never sent leaves its complaint in the JSON view, and the old answer.
  const isCurrent = useGraphiQL(({ tabs, activeTabIndex, isFetching }) =>
    isFetching ? false : Boolean(tabs[activeTabIndex]?.response?.includes('"data"')),
  );
  const changes = useChanges(answer);
  const [views, chooseViews] = useViews();

  const { tables, charts } = useMemo(() => {
    if (!isCurrent || answer?.errors) return { tables: [], charts: [] };
    if (changes) return { tables: [tableOf("changes", changes)], charts: [] };
    const tables = tablesIn(answer?.data);
    return { tables, charts: tables.flatMap(chartsOf) };
  }, [answer, changes, isCurrent]);

  const possible = { Chart: charts.length > 0, Table: tables.length > 0, JSON: true };
  const sort = changes ? "changes" : possible.Chart ? "chart" : "list";
  const view = possible[views[sort]] ? views[sort] : "JSON";

  return (
    <>
      <div className="result-switch">
        <SegmentedControl
          ariaLabel="Show the answer as"
          value={view}
          options={(["JSON", "Table", "Chart"] as const).map((value) => ({
            value,
            label: value,
            disabled: !possible[value],
          }))}
          onChange={(view) => chooseViews({ [sort]: view })}
        />
      </div>
      {changes?.length === 0 && (
        <p className="listening" role="status">
          Listening for changes…
        </p>
      )}
      {view !== "JSON" && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
        <section className="result" aria-label={view} tabIndex={0}>
          {view === "Table"
            ? tables.map((table) => <TableView key={table.path} table={table} />)
            : charts.map((chart) => <ChartView key={chart.title} chart={chart} />)}
        </section>
      )}
    </>
  );
}
