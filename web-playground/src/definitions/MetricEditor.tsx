import type { ReactNode } from "react";
import type { MetricInput } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { metricChange } from "./changes.ts";
import { ACCESS, names, pruned, WHOLE_NUMBER, wholeNumber } from "./declared.ts";
import { Editor, Setting, Switch } from "./Editor.tsx";

const listed = (all: unknown): string => ((all ?? []) as string[]).join(", ");

export function MetricEditor({
  old,
  onApplied,
}: {
  old?: MetricInput;
  onApplied(): void;
}): ReactNode {
  const { site, metrics } = useSession();
  const isTraffic = metrics.some(({ name, traffic }) => name === old?.name && traffic);
  const values = {
    name: old?.name ?? "",
    segments: listed(old?.segments),
    combinations: ((old?.combinations ?? []) as string[][]).map(listed).join("\n"),
    usersBy: listed(old?.usersBy),
    usersByCombination: old?.usersByCombination ?? false,
    record: old?.record ?? "ADMIN",
    read: old?.read ?? "ADMIN",
    minValue: old?.minValue ?? "",
    maxValue: old?.maxValue ?? "",
    keepMonths: String(old?.keepMonths ?? ""),
  };

  function declared(edited: typeof values): MetricInput {
    // A segment's name may have a comma, so a list that was not touched is not read back from its text.
    const read = <T,>(
      name: "segments" | "usersBy" | "combinations",
      parse: (text: string) => T,
    ): T => (edited[name] === values[name] ? (old?.[name] as T) : parse(edited[name]));
    return pruned({
      ...edited,
      segments: read("segments", names),
      usersBy: read("usersBy", names),
      combinations: read("combinations", (text) =>
        text
          .split("\n")
          .map(names)
          .filter((all) => all.length > 0),
      ),
      keepMonths: wholeNumber(edited.keepMonths),
    });
  }

  return (
    <Editor
      title={old?.name ?? "New metric"}
      values={values}
      onReview={(edited) => [
        metricChange(site.database, old, declared(edited)),
        `/definitions/metric/${encodeURIComponent(edited.name)}`,
      ]}
      removal={old && metricChange(site.database, old)}
      onApplied={onApplied}
    >
      <section className="card" aria-label="What it counts">
        <Setting
          name="name"
          label="Name"
          readOnly={!!old}
          rules={{ required: "Give it a name." }}
          hint="What is counted, such as signups or sales."
        />
        <Setting
          name="segments"
          label="Segments"
          readOnly={isTraffic}
          placeholder="country, plan"
          hint="What it can be filtered and broken down by. They can be added here, and not taken away."
        />
        <Setting
          name="combinations"
          label="Segments that can be used together"
          lines={2}
          placeholder="country, plan"
          hint="One set on each line. A change applies to later events."
        />
        <Setting name="usersBy" label="Count users for these segments" />
        <Switch name="usersByCombination" label="Count users for segments that are used together" />
      </section>
      <section className="card columns" aria-label="Who may use it">
        <Setting name="read" label="Who may see its figures" options={ACCESS} />
        {!isTraffic && <Setting name="record" label="Who may record events" options={ACCESS} />}
      </section>
      <section className="card columns" aria-label="Limits">
        {!isTraffic && (
          <Setting
            name="minValue"
            label="Least value"
            hint="Without both, only admins send values."
          />
        )}
        {!isTraffic && <Setting name="maxValue" label="Greatest value" />}
        <Setting name="keepMonths" label="Months to keep" placeholder="All" rules={WHOLE_NUMBER} />
      </section>
    </Editor>
  );
}
