import { type ReactNode, useEffect, useRef } from "react";
import { Choice, type ControlProps, Switch, Typed } from "./controls.tsx";

/** The options that few files need. They open when a refusal asks for a value that must be typed. */
export function ReadingOptions({
  refusal,
  ...control
}: ControlProps & { refusal?: string }): ReactNode {
  const details = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    const isAsked = /--(time-zone|delimiter|skip-rows|header-rows)/.test(refusal ?? "");
    if (isAsked && details.current) details.current.open = true;
  }, [refusal]);

  return (
    <details ref={details}>
      <summary>More options</summary>
      <div className="options">
        <Typed {...control} name="sheet" label="Sheet" example="Sheet1" />
        <Typed {...control} name="records" label="Path in the JSON" example="data.items" />
        <Typed {...control} name="delimiter" label="Delimiter" example="; or tab" />
        <Typed {...control} name="skip-rows" label="Rows to skip" example="0" />
        <Typed {...control} name="header-rows" label="Header rows" example="1" />
        <Typed {...control} name="time-zone" label="Time zone" example="Europe/Berlin" />
        <Choice
          {...control}
          name="date-order"
          label="Dates"
          unset="Automatic"
          choices={[
            ["dmy", "Day first: 31/12/2026"],
            ["mdy", "Month first: 12/31/2026"],
          ]}
        />
        <Choice
          {...control}
          name="decimal-mark"
          label="Decimals"
          unset="Automatic"
          choices={[
            ["point", "Point: 1,234.5"],
            ["comma", "Comma: 1.234,5"],
          ]}
        />
        <Typed {...control} name="null" label="Null texts, one a line" example="N/A" />
        <Typed {...control} name="field" label="Types, one a line" example="price=decimal" />
      </div>
      <Switch {...control} name="keep-totals" label="Keep a last row of totals" />
    </details>
  );
}
