import "uplot/dist/uPlot.min.css";
import { type ReactNode, useEffect, useRef, useState } from "react";
import uPlot from "uplot";
import { amount, number, short } from "./formats.ts";
import type { Measure } from "./measures.ts";

interface Props {
  measure: Measure;
  periods: string[];
}

/** One measure over time, with the period before as a dashed line. The pointer and the arrow keys read it. */
export function Chart({ measure, periods }: Props): ReactNode {
  const { name, format, series = [], earlierSeries = [], before } = measure;
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const [pointed, setPointed] = useState<number>();
  const earlier = before ? earlierSeries : [];
  const columns = JSON.stringify([periods, series, earlier]);

  useEffect(() => {
    const element = frame.current as HTMLDivElement;
    const [periods, ...lines]: [string[], ...(number | null)[][]] = JSON.parse(columns);
    const data = [
      periods.map((_, at) => at),
      ...lines.map((line) => periods.map((_, at) => line[at] ?? null)),
    ];
    const size = (): { width: number; height: number } => ({
      width: element.clientWidth,
      height: element.clientHeight,
    });
    const drawn = new uPlot(
      { ...size(), ...looks(element, periods, format, setPointed) },
      data as uPlot.AlignedData,
      element,
    );
    const [resized, themed] = [
      new ResizeObserver(() => drawn.setSize(size())),
      new MutationObserver(() => drawn.redraw()),
    ];
    resized.observe(element);
    themed.observe(document.body, { attributeFilter: ["data-theme"] });
    plot.current = drawn;
    return () => {
      resized.disconnect();
      themed.disconnect();
      drawn.destroy();
    };
  }, [columns, format]);

  const at = Math.min(
    pointed ??
      Math.max(
        series.findLastIndex((it) => it !== null),
        0,
      ),
    periods.length - 1,
  );
  const figure = (line: (number | null)[]): string =>
    typeof line[at] === "number" ? format(line[at]) : "–";
  function point(index: number): void {
    plot.current?.setCursor({ left: plot.current.valToPos(index, "x"), top: 0 });
    setPointed(index);
  }

  return (
    <div className="plot">
      <p className="hint" aria-hidden>
        {periods[at]} <b>{figure(series)}</b>{" "}
        {earlier.length > 0 && (
          <span className="earlier">{figure(earlier)} in the period before</span>
        )}
      </p>
      <div ref={frame} />
      <input
        type="range"
        aria-label={`${name} over time`}
        aria-valuetext={`${periods[at]}: ${figure(series)}`}
        max={periods.length - 1}
        value={at}
        onChange={({ target }) => point(target.valueAsNumber)}
      />
    </div>
  );
}

function looks(
  element: HTMLElement,
  periods: string[],
  format: Measure["format"],
  onPoint: (at?: number) => void,
): Omit<uPlot.Options, "width" | "height"> {
  // A canvas knows no variables of CSS, so a colour is read from a property that has been given it.
  const colour = (property: string) => (): string =>
    getComputedStyle(element).getPropertyValue(property);
  const [accent, muted] = [colour("outline-color"), colour("color")];
  const axis = { stroke: muted, font: "12px system-ui, sans-serif", ticks: { show: false } };
  const wholes = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e12].flatMap((unit) => [
    unit,
    2 * unit,
    5 * unit,
  ]);
  return {
    legend: { show: false },
    padding: [8, 20, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { time: false },
      y: { range: (_, least, most) => [Math.min(least, 0), 1.08 * Math.max(most, 0) || 1] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 70,
        incrs: wholes,
        grid: { show: false },
        values: (_, all) => all.map((at) => periods[at] ?? ""),
      },
      {
        ...axis,
        size: format === number ? 42 : 56,
        space: 40,
        ...(format === number && { incrs: wholes }),
        grid: { stroke: colour("border-top-color"), width: 1 },
        values: (_, all) => all.map(format === number || format === amount ? short : format),
      },
    ],
    series: [
      {},
      {
        stroke: accent,
        fill: colour("text-decoration-color"),
        width: 2,
        points: { show: periods.length < 9 },
      },
      { stroke: muted, dash: [4, 4], points: { show: false } },
    ],
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
  };
}
