import { ArrowDown, ArrowUp } from "lucide-react";
import type { ReactNode } from "react";
import type { FiguresFragment } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { useAddress } from "../ui/useAddress.ts";
import { Chart } from "./Chart.tsx";
import { percent, periodName } from "./formats.ts";
import type { Measure } from "./measures.ts";

interface Props {
  measures: Measure[];
  /** Those that the measures come from. The first gives the periods. */
  metrics: FiguresFragment[];
}

/** A tile for each measure, and the chosen one's chart. */
export function Trend({ measures, metrics }: Props): ReactNode {
  const [address, { timeZone }] = [useAddress(), useSession().site];
  const charted = measures.filter(({ series }) => series);
  const chosen = charted.find(({ key }) => key === address.text("show")) ?? (charted[0] as Measure);
  const buckets = metrics[0]?.series ?? [];
  const periods = buckets.map(({ label, start }) => periodName(start, label, timeZone));
  // Hours that have not come have no figure.
  const series = chosen.series?.map((figure, at) =>
    Date.parse(buckets[at]?.start ?? "") > Date.now() ? null : figure,
  );

  return (
    <>
      <div className="tiles">
        {measures.map((measure) => (
          <button
            key={measure.key}
            type="button"
            className="bare"
            aria-pressed={measure === chosen}
            disabled={!measure.series}
            onClick={() => address.set({ show: measure.key }, true)}
          >
            <span className="name">{measure.name}</span>
            <b>{measure.now === null ? "–" : measure.format(measure.now)}</b>
            <Comparison measure={measure} />
          </button>
        ))}
      </div>
      {metrics.some(({ complete }) => !complete) && (
        <p className="warning">
          These figures are incomplete: the filter was not counted for all of these days, or older
          months have expired.
        </p>
      )}
      {metrics[0]?.total.users === null && (
        <p className="hint">Users are not known under this filter.</p>
      )}
      {periods.length > 1 && <Chart measure={{ ...chosen, series }} periods={periods} />}
    </>
  );
}

function Comparison({
  measure: { now, before, format, isFair, isLessBetter },
}: {
  measure: Measure;
}): ReactNode {
  if (before === null) return <span className="hint">nothing to compare</span>;
  if (before === 0) return <span className="hint">{format(0)} before</span>;
  const change = now !== null && before > 0 && isFair ? now / before - 1 : 0;
  const isUp = change > 0;
  return (
    <span className="hint">
      {Math.abs(change) >= 0.005 && (
        <span className={isUp === !isLessBetter ? "better" : "worse"}>
          {isUp ? <ArrowUp aria-label="up" /> : <ArrowDown aria-label="down" />}
          {percent(Math.abs(change))}
        </span>
      )}{" "}
      {isFair ? `from ${format(before)}` : `${format(before)} the day before`}
    </span>
  );
}
