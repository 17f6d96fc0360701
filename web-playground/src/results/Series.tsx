import { type PointerEvent, useState } from "react";
import { extent, formatMeasure, type Line, measureOf, ticks } from "./charts.ts";

const COLOURS = ["blue", "orange", "green", "purple", "red", "yellow"];
const colour = (index: number) => `oklch(var(--accent-${COLOURS[index % COLOURS.length]}))`;
const dashes = (index: number) => (index < COLOURS.length ? undefined : "5 4");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** Lines over time. Positions are percentages, so the chart fits any width without measuring it. */
export function Series({ lines, measure }: { lines: Line[]; measure: string }) {
  const labels = lines[0]?.points.map((point) => point.label) ?? [];
  const last = labels.length - 1;
  const [pointed, point] = useState(last);
  const at = Math.min(pointed, last);

  const series = lines.map(({ name, points }, index) => ({
    index,
    name,
    points,
    values: points.map(({ row }) => measureOf(row, measure)),
  }));
  const marks = ticks(extent(series.flatMap(({ values }) => values)));
  const [low, high] = extent(marks);
  const x = (index: number) => (last === 0 ? 50 : (100 * index) / last);
  const y = (value: number) => (100 * (high - value)) / (high - low);

  // A null value, such as the average of no events, is a gap and not a zero.
  const path = (values: (number | undefined)[]) =>
    values
      .map((value, i) => {
        if (value === undefined) return "";
        return `${values[i - 1] === undefined ? "M" : "L"}${x(i)} ${y(value)}h0`;
      })
      .join("");

  function follow({ clientX, currentTarget }: PointerEvent) {
    const { left, width } = currentTarget.getBoundingClientRect();
    point(Math.max(0, Math.round((last * (clientX - left)) / width)));
  }

  return (
    <div className="series">
      <div className="plot" onPointerMove={follow}>
        {marks.map((mark) => (
          <div key={mark} className="gridline" style={{ top: `${y(mark)}%` }}>
            <span>{short.format(mark)}</span>
          </div>
        ))}
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <path className="cursor" d={`M${x(at)} 0V100`} />
          {series.map(({ index, values }) => (
            <g key={index} style={{ stroke: colour(index) }}>
              {series.length === 1 && !values.includes(undefined) && (
                <path
                  className="area"
                  style={{ fill: colour(index) }}
                  d={`${path(values)}V${y(0)}H${x(0)}Z`}
                />
              )}
              <path d={path(values)} strokeDasharray={dashes(index)} />
              {values[at] !== undefined && (
                <path className="dot" d={`M${x(at)} ${y(values[at])}h0`} />
              )}
            </g>
          ))}
        </svg>
        <input
          type="range"
          aria-label="Point in time"
          aria-valuetext={labels[at]}
          max={last}
          value={at}
          onChange={(event) => point(event.target.valueAsNumber)}
        />
      </div>
      <div className="axis">
        <span>{labels[0]}</span>
        {last > 0 && <span>{labels[last]}</span>}
      </div>
      <output>
        <b>{labels[at]}</b>
        {series.map(({ index, name, points }) => (
          <span key={index}>
            <i style={{ borderColor: colour(index), borderStyle: dashes(index) && "dotted" }} />
            {name || measure} <b>{formatMeasure(points[at]?.row, measure)}</b>
          </span>
        ))}
      </output>
    </div>
  );
}
