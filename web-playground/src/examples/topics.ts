import type { Overview } from "../api.ts";
import { collectionExamples } from "./collections.ts";
import { block, type Example, example } from "./example.ts";
import { metricExamples } from "./metrics.ts";

export interface Topic {
  kind: "collection" | "metric" | "site";
  name: string;
  examples: Example[];
}

function siteExamples({ site, collections }: Overview): Example[] {
  const describe = example(
    "Show definitions",
    "query",
    "Definitions",
    ["Drop a CSV, JSON or Excel file here,", "as an admin, to make a collection."],
    [
      "site { id database role timeZone }",
      ...block("collections", "name", "fields { name type }"),
      "metrics { name segments }",
    ],
  );
  const create = example(
    "Create a collection",
    "mutation",
    "CreateNotes",
    ["Its queries and mutations exist", "as soon as this returns."],
    [
      "createCollection(input: {",
      '  name: "notes"',
      "  fields: [",
      '    { name: "text", type: STRING, required: true }',
      '    { name: "done", type: BOOLEAN }',
      "  ]",
      "  permissions: { read: ANYONE, insert: MEMBER }",
      ...block("})", "name"),
    ],
  );
  const taken = collections.some(({ name }) => name.toLowerCase() === "notes");
  return site.role === "ADMIN" && !taken ? [describe, create] : [describe];
}

/** Operations that this token may run, written for the site's own definitions. */
export function topics(overview: Overview): Topic[] {
  const all: Topic[] = [
    ...overview.collections.map((collection) => ({
      kind: "collection" as const,
      name: collection.name,
      examples: collectionExamples(collection, overview),
    })),
    ...overview.metrics.map((metric) => ({
      kind: "metric" as const,
      name: metric.name,
      examples: metricExamples(metric, overview.site.role),
    })),
    { kind: "site", name: overview.site.id, examples: siteExamples(overview) },
  ];
  return all.filter((topic) => topic.examples.length > 0);
}

/** The tabs of a first visit: a list and a series, or what the site has instead. */
export function firstTabs(overview: Overview): { query: string }[] {
  let all: Topic[];
  try {
    all = topics(overview);
  } catch {
    // The Examples panel shows the failure, and the editor can do without them.
    return [{ query: "" }];
  }
  return ["collection", "metric", "site"]
    .flatMap((kind) =>
      all
        .flatMap((topic) => (topic.kind === kind ? topic.examples : []))
        .filter(({ operation }) => operation === "query")
        .slice(0, 1),
    )
    .slice(0, 2)
    .map(({ query }) => ({ query }));
}
