import { allows, type Metric, type Role } from "../api.ts";
import { block, type Example, example, pascal, quoted } from "./example.ts";

export function metricExamples({ name, segments, record, traffic }: Metric, role: Role): Example[] {
  const metric = (...lines: string[]) =>
    block(`metric(name: ${quoted(name)}, lastDays: 30)`, ...lines);
  const series = example(
    "Day by day",
    "query",
    `Daily${pascal(name)}`,
    ["Try HOUR, WEEK or MONTH too."],
    metric(
      "total { count users }",
      ...block("series(interval: DAY)", "label", "count", "users", "sum"),
    ),
  );
  const breakdown = (segment: string, more: string, ...fields: string[]) =>
    metric(
      ...block(
        `breakdown(segment: ${quoted(segment)}${more})`,
        ...block("rows", "value", ...fields),
      ),
    );
  const breakdowns = segments
    .slice(0, 3)
    .map((segment) =>
      example(
        `By ${segment}`,
        "query",
        `Top${pascal(segment)}`,
        [],
        breakdown(segment, "", "count", "sum"),
      ),
    );
  const lines = segments
    .slice(0, 1)
    .map((segment) =>
      example(
        `Daily, by ${segment}`,
        "query",
        `${pascal(name)}By${pascal(segment)}`,
        [],
        breakdown(segment, ", first: 4", "count", "series { label count }"),
      ),
    );
  const event = example(
    "Record an event",
    "mutation",
    `Record${pascal(name)}`,
    [],
    [
      "recordEvents(events: [",
      `  { metric: ${quoted(name)}, user: "someone" }`,
      ...block("])", "recorded", "rejected { code message }"),
    ],
  );
  return [series, ...lines, ...breakdowns, ...(allows(record, role) && !traffic ? [event] : [])];
}
