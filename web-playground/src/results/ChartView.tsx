import { SegmentedControl } from "@graphiql/react";
import { useState } from "react";
import { type Chart, extent, formatMeasure, type Line, measureOf } from "./charts.ts";
import { Series } from "./Series.tsx";

const MOST_BARS = 100;

export function ChartView({ chart }: { chart: Chart }) {
  const [chosen, choose] = useState("");
  const measure = chart.measures.includes(chosen) ? chosen : (chart.measures[0] ?? "");

  return (
    <figure className="chart" aria-label={`Chart of ${chart.title}`}>
      <figcaption>
        <code>{chart.title}</code>
        <SegmentedControl
          ariaLabel="Measure"
          value={measure}
          options={chart.measures.map((value) => ({ value, label: value }))}
          onChange={choose}
        />
      </figcaption>
      {chart.kind === "series" ? (
        <Series lines={chart.lines} measure={measure} />
      ) : (
        <Bars points={chart.lines.flatMap((line) => line.points)} measure={measure} />
      )}
    </figure>
  );
}

function Bars({ points, measure }: { points: Line["points"]; measure: string }) {
  const bars = points
    .slice(0, MOST_BARS)
    .map(({ label, row }, key) => ({ key, label, row, value: measureOf(row, measure) }));
  const [low, high] = extent(bars.map((bar) => bar.value));
  const share = (length: number) => `${(100 * length) / (high - low)}%`;

  return (
    <>
      <ol className="bars">
        {bars.map(({ key, label, row, value }) => (
          <li key={key}>
            <span title={label}>{label}</span>
            <div>
              <div
                style={{
                  marginLeft: share(Math.min(value ?? 0, 0) - low),
                  width: share(Math.abs(value ?? 0)),
                }}
              />
            </div>
            <span className="number">{formatMeasure(row, measure)}</span>
          </li>
        ))}
      </ol>
      {points.length > MOST_BARS && (
        <p className="hint">
          The first {MOST_BARS} of {points.length}.
        </p>
      )}
    </>
  );
}
