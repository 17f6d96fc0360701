import type { Access, Collection, Field, Metric, Overview, Role } from "../api.ts";

export interface Example {
  title: string;
  operation: "query" | "mutation" | "subscription";
  query: string;
}

export interface Topic {
  kind: "collection" | "metric" | "site";
  name: string;
  examples: Example[];
}

const SHOWN_FIELDS = 8;
const NUMBERS = ["INT", "BIGINT", "FLOAT", "DECIMAL"];

const allows = (access: Access, role: Role) =>
  role === "ADMIN" || access === "ANYONE" || (role === "MEMBER" && access !== "ADMIN");

const visibleFields = ({ fields }: Collection, role: Role) =>
  fields.filter((field) => role === "ADMIN" || !field.private);

/** JSON's strings are GraphQL's too, so a name with quotes or line breaks stays a name. */
const quoted = (text: string) => JSON.stringify(text);

const indented = (lines: string[]) => lines.map((line) => `  ${line}`);
const block = (head: string, ...lines: string[]) => [`${head} {`, ...indented(lines), "}"];

/** `page views` as `PageViews`, for the name of an operation and so of its tab. */
const pascal = (name: string) =>
  (name.match(/[a-z0-9]+/gi) ?? [])
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join("");

function example(
  title: string,
  operation: Example["operation"],
  name: string,
  advice: string[],
  body: string[],
): Example {
  const lines = [...advice.map((line) => `# ${line}`), ...block(`${operation} ${name}`, ...body)];
  return { title, operation, query: `${lines.join("\n")}\n` };
}

/** A value that the field's type and bounds accept. */
function sample(field: Field): string {
  const { min, max } = field;
  const number = min !== null && +min > 1 ? min : max !== null && +max < 1 ? max : "1";
  const now = new Date().toISOString();
  const values: Record<string, string> = {
    STRING: quoted("Hello".padEnd(Number(min), "o").slice(0, Number(max ?? Infinity))),
    BOOLEAN: "true",
    DATE: quoted(now.slice(0, 10)),
    DATETIME: quoted(now),
    JSON: "{ any: true }",
    REFERENCE: quoted("an-id"),
    DECIMAL: quoted(number),
  };
  const value = values[field.type] ?? number;
  return field.list ? `[${value}]` : value;
}

function itemSelection(collection: Collection, { site, collections }: Overview): string[] {
  const select = ({ name, references }: Field) => {
    if (references === null) return [name];
    const target = collections.find((other) => other.name === references);
    if (!target || !allows(target.permissions.read, site.role)) return [];
    const caption = visibleFields(target, site.role).find((field) => field.type === "STRING");
    return [`${name} { ${caption?.name ?? "_id"} }`];
  };
  return ["_id", ...visibleFields(collection, site.role).flatMap(select).slice(0, SHOWN_FIELDS)];
}

function groups(collection: Collection, role: Role): Example[] {
  const fields = visibleFields(collection, role);
  // Early and required text is mostly a title, which no two items share.
  const key =
    fields.find((field) => field.type === "STRING" && field.list) ??
    fields.find((field) => /categor|countr|genre|status|kind|type|year/i.test(field.name)) ??
    fields.find((field) => field.type === "BOOLEAN") ??
    fields.findLast((field) => field.type === "STRING");
  if (!key || key.type === "JSON") return [];
  const number = fields.find(
    (field) => field !== key && !field.list && NUMBERS.includes(field.type),
  );
  const body = [
    `${collection.name}_aggregate(`,
    ...indented([
      `groupBy: [${quoted(key.name)}]`,
      "orderBy: [{ by: COUNT, direction: DESC }]",
      "first: 12",
    ]),
    ...block(")", "key", "count", ...(number ? [`avg(field: ${quoted(number.name)})`] : [])),
  ];
  const advice = ["Groups can be seen as a chart or a table."];
  return [
    example(`Count by ${key.name}`, "query", `Group${pascal(collection.name)}`, advice, body),
  ];
}

function collectionExamples(collection: Collection, overview: Overview): Example[] {
  const { name, permissions } = collection;
  const { role } = overview.site;
  const item = itemSelection(collection, overview);

  const list = example(
    "List items",
    "query",
    `List${pascal(name)}`,
    ["Ctrl+Enter runs this. Ctrl+Space completes", "fields, and arguments such as filter."],
    block(
      `${name}_list(first: 20)`,
      "totalCount",
      ...block("nodes", ...item),
      "pageInfo { hasNextPage endCursor }",
    ),
  );
  const watch = example(
    "Watch changes",
    "subscription",
    `Watch${pascal(name)}`,
    ["Run this, then add an item from a second", "browser tab: it arrives here at once."],
    block(`${name}_changes`, "kind", "itemId", ...block("item", ...item.slice(0, 4))),
  );
  const values = visibleFields(collection, role)
    .filter((field) => role === "ADMIN" || !field.readOnly)
    .filter((field, index) => field.required || (index < 3 && field.references === null))
    .map((field) => `${field.name}: ${sample(field)}`);
  const insert = example(
    "Add an item",
    "mutation",
    `AddTo${pascal(name)}`,
    [],
    [`${name}_insert(item: {`, ...indented(values), ...block("})", "_id", "_createdDate")],
  );

  return [
    ...(allows(permissions.read, role) ? [list, ...groups(collection, role), watch] : []),
    ...(allows(permissions.insert, role) ? [insert] : []),
  ];
}

function metricExamples({ name, segments, record }: Metric, role: Role): Example[] {
  const metric = (...lines: string[]) =>
    block(`metric(name: ${quoted(name)}, lastDays: 30)`, ...lines);
  const series = example(
    "Day by day",
    "query",
    `Daily${pascal(name)}`,
    ["Try HOUR, WEEK or MONTH as the interval."],
    metric(
      "total { count users }",
      ...block("series(interval: DAY)", "label", "count", "users", "sum"),
    ),
  );
  const breakdowns = segments
    .slice(0, 3)
    .map((segment) =>
      example(
        `By ${segment}`,
        "query",
        `Top${pascal(segment)}`,
        ["Add series { label count } to the rows", "for a line each."],
        metric(
          ...block(`breakdown(segment: ${quoted(segment)})`, ...block("rows", "value", "count")),
        ),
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
  return [series, ...breakdowns, ...(allows(record, role) ? [event] : [])];
}

function siteExamples({ site, collections }: Overview): Example[] {
  const describe = example(
    "Show definitions",
    "query",
    "Definitions",
    ["Drop a CSV or JSON file on this page, as an", "admin, to make a collection of it."],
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
    ["Its queries, mutations and subscription", "exist as soon as this returns."],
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
  const all = topics(overview);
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
