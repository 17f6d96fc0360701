import { SegmentedControl } from "@graphiql/react";
import { type ReactNode, useMemo } from "react";
import { Boundary } from "../Boundary.tsx";
import type { Answer } from "../operations/transport.ts";
import { useAnswer } from "../operations/useAnswer.ts";
import { ChartView } from "./ChartView.tsx";
import { type Chart, chartsOf } from "./charts.ts";
import { NextPage } from "./NextPage.tsx";
import { pageOf } from "./pages.ts";
import { TableView } from "./TableView.tsx";
import { type Table, tableOf, tablesIn } from "./tables.ts";
import { useViews } from "./views.tsx";
import { WatchStatus } from "./WatchStatus.tsx";
import "./results.css";

/** The answer as a table or a chart, in place of GraphiQL's JSON. */
export function Results(): ReactNode {
  const answer = useAnswer();
  return (
    <Boundary name="Drawing the answer" resetKey={answer}>
      <Views answer={answer} />
      {answer?.watch && <WatchStatus watch={answer.watch} />}
    </Boundary>
  );
}

function shapesOf(answer: Answer | undefined): { tables: Table[]; charts: Chart[] } {
  const { watch, body, operation } = answer ?? {};
  if (watch?.changes.length) return { tables: [tableOf(["changes"], watch.changes)], charts: [] };
  if (!operation || body?.errors) return { tables: [], charts: [] };
  const tables = tablesIn(body?.data);
  return { tables, charts: tables.flatMap((table) => chartsOf(table, operation)) };
}

function Views({ answer }: { answer: Answer | undefined }): ReactNode {
  const [views, chooseViews] = useViews();
  const { tables, charts } = useMemo(() => shapesOf(answer), [answer]);
  const possible = { Chart: charts.length > 0, Table: tables.length > 0, JSON: true };
  const sort = answer?.watch ? "changes" : possible.Chart ? "chart" : "list";
  const view = possible[views[sort]] ? views[sort] : "JSON";

  function tableView(table: Table): ReactNode {
    const page = answer?.operation && pageOf(table, answer.body.data, answer.operation);
    return (
      <TableView key={table.path.join()} table={table} total={answer?.watch?.count ?? page?.total}>
        {page && <NextPage page={page} />}
      </TableView>
    );
  }

  return (
    <>
      <div className={answer ? "result-switch" : "result-switch unanswered"}>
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
      {view !== "JSON" && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
        <section className="result" aria-label={view} tabIndex={0}>
          {view === "Table"
            ? tables.map(tableView)
            : charts.map((chart) => <ChartView key={chart.title} chart={chart} />)}
        </section>
      )}
    </>
  );
}
