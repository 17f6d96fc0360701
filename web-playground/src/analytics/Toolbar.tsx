import { Input, Select } from "@graphiql/react";
import type { ReactNode } from "react";
import { useSession } from "../session/session.ts";
import { Options } from "../ui/Labelled.tsx";
import { Chip } from "../ui/parts.tsx";
import { useAddress } from "../ui/useAddress.ts";
import { valueName } from "./formats.ts";
import { type Question, RANGES } from "./question.ts";
import { useSubject } from "./useSubject.ts";

interface Props {
  question: Question;
  isTraffic: boolean;
  children?: ReactNode;
}

/** Chooses what is shown and for which days, and lists the filters. */
export function Toolbar({
  question: { range, from, to, filters },
  isTraffic,
  children,
}: Props): ReactNode {
  const [address, { choices, name }] = [useAddress(), useSubject()];
  const { timeZone } = useSession().site;
  const setRange = (range: string): void =>
    address.set({
      range,
      ...(range === "custom" ? { from, to } : { from: undefined, to: undefined }),
    });

  return (
    <>
      <div className="toolbar heading">
        <h2>Analytics</h2>
        <Select
          aria-label="Metric"
          value={name}
          onChange={({ target }) =>
            address.set({ metric: target.value || undefined, filter: undefined, show: undefined })
          }
        >
          <Options of={choices} />
        </Select>
        <Select
          aria-label="Range"
          title={`Days in ${timeZone}`}
          value={range}
          onChange={({ target }) => setRange(target.value)}
        >
          <Options of={RANGES} />
        </Select>
        {range === "custom" && (
          <>
            <Input
              type="date"
              aria-label="From"
              defaultValue={from}
              onChange={({ target }) =>
                target.value > "1900" && address.set({ from: target.value }, true)
              }
            />
            <Input
              type="date"
              aria-label="To"
              defaultValue={to}
              onChange={({ target }) =>
                target.value > "1900" && address.set({ to: target.value }, true)
              }
            />
          </>
        )}
        {children}
      </div>
      {filters.length > 0 && (
        <div className="toolbar">
          {filters.map(({ segment, value }, at) => (
            <Chip
              key={segment}
              text={`${segment} is ${valueName(segment, value, isTraffic)}`}
              onRemove={() => address.set({ filter: filters.toSpliced(at, 1) })}
            />
          ))}
        </div>
      )}
    </>
  );
}
