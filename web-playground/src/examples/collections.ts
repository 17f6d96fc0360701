import { allows, type Collection, type Field, type Overview, type Role } from "../api.ts";
import { block, type Example, example, indented, pascal, quoted } from "./example.ts";

const SHOWN_FIELDS = 8;
const LONGEST_SAMPLE = 1000;
const PAGE_INFO = "pageInfo { hasNextPage endCursor }";
const NUMBERS = ["INT", "BIGINT", "FLOAT", "DECIMAL"];
const SAMPLE_TEXTS: Record<string, string> = {
  EMAIL: "ann@example.com",
  URL: "https://example.com",
  SLUG: "hello",
};

const visibleFields = ({ fields }: Collection, role: Role) =>
  fields.filter((field) => role === "ADMIN" || !field.private);

/** A value that the field's type and rules accept, if an example can have one. */
function sample(field: Field, { targets }: Overview): string | undefined {
  const { type, min, max, format, oneOf, pattern, references } = field;
  if (oneOf) return JSON.stringify(oneOf[0]);
  const number = min !== null && +min > 1 ? min : max !== null && +max < 1 ? max : "1";
  switch (type) {
    case "STRING": {
      if (pattern !== null || Number(min) > LONGEST_SAMPLE) return undefined;
      const text = SAMPLE_TEXTS[format ?? ""] ?? "Hello";
      return quoted(text.padEnd(Number(min), "o").slice(0, Number(max ?? Infinity)));
    }
    case "REFERENCE": {
      const id = targets[references ?? ""];
      return id && quoted(id);
    }
    case "BOOLEAN":
      return "true";
    case "DATE":
      return quoted(new Date().toISOString().slice(0, 10));
    case "DATETIME":
      return quoted(new Date().toISOString());
    case "JSON":
      return "{ any: true }";
    case "BIGINT":
    case "DECIMAL":
      return quoted(number);
    default:
      return number;
  }
}

/** A field with no sample is left to the reader, since a made-up id would be stored as it is. */
function inputLine(field: Field, overview: Overview): string {
  const { name, list, references, pattern, min } = field;
  const value = sample(field, overview);
  if (value) return `${name}: ${list ? `[${value}]` : value}`;
  if (pattern !== null) return `# ${name}: a text that matches ${JSON.stringify(pattern)}`;
  return references
    ? `# ${name}: the id of an item of ${references}`
    : `# ${name}: a text of ${min} characters or more`;
}

function itemSelection(collection: Collection, { site, collections }: Overview): string[] {
  const select = ({ name, references }: Field) => {
    if (references === null) return [name];
    const target = collections.find((other) => other.name === references);
    if (!target || !allows(target.permissions.read, site.role)) return [];
    const caption = visibleFields(target, site.role).find((field) => field.type === "STRING");
    return [`${name} { ${caption?.name ?? "_id"} }`];
  };
  return [...visibleFields(collection, site.role).flatMap(select).slice(0, SHOWN_FIELDS), "_id"];
}

function groups(collection: Collection, role: Role): Example[] {
  const fields = visibleFields(collection, role);
  // Early and required text is mostly a title, which no two items share.
  const key =
    fields.find((field) => field.type === "STRING" && field.list) ??
    fields.find((field) => /categor|countr|genre|status|kind|type|year/i.test(field.name)) ??
    fields.find((field) => field.type === "BOOLEAN") ??
    fields.find((field) => field.type === "INT" && Number(field.max ?? Infinity) <= 10) ??
    fields.findLast((field) => field.type === "STRING");
  if (!key || key.type === "JSON") return [];
  const number = fields.find(
    (field) => field !== key && !field.list && NUMBERS.includes(field.type),
  );
  const body = [
    `${collection.name}_aggregate(`,
    ...indented([
      `groupBy: [${quoted(key.name)}]`,
      "orderBy: [",
      "  { by: COUNT, direction: DESC }",
      "]",
      "first: 12",
    ]),
    ...block(")", "key", "count", ...(number ? [`avg(field: ${quoted(number.name)})`] : [])),
  ];
  const advice = ["Group by any field, or by several."];
  return [
    example(`Count by ${key.name}`, "query", `Group${pascal(collection.name)}`, advice, body),
  ];
}

/** A filter and an order that make sense whatever the items hold. */
function search(collection: Collection, role: Role, item: string[]): Example[] {
  const fields = visibleFields(collection, role).filter((field) => !field.list);
  const texts = fields.filter((field) => field.type === "STRING");
  const text = texts.find((field) => /name|title/i.test(field.name)) ?? texts[0];
  const rank = fields.find((field) => NUMBERS.includes(field.type));
  const filter = text ? `${text.name}: { contains: "a" }` : rank && `${rank.name}: { gt: 0 }`;
  if (!filter) return [];
  const body = [
    `${collection.name}_list(`,
    ...indented([
      ...block("filter:", filter),
      `orderBy: [{ ${rank?.name ?? "_createdDate"}: DESC }]`,
      "first: 5",
    ]),
    ...block(")", "totalCount", ...block("nodes", ...item), PAGE_INFO),
  ];
  const advice = ["_and, _or and _not join conditions."];
  return [example("Filter and sort", "query", `Find${pascal(collection.name)}`, advice, body)];
}

export function collectionExamples(collection: Collection, overview: Overview): Example[] {
  const { name, permissions } = collection;
  const { role } = overview.site;
  const item = itemSelection(collection, overview);

  const list = example(
    "List items",
    "query",
    `List${pascal(name)}`,
    ["Ctrl+Enter runs this.", "Ctrl+Space completes names."],
    block(`${name}_list(first: 20)`, "totalCount", ...block("nodes", ...item), PAGE_INFO),
  );
  const watch = example(
    "Watch changes",
    "subscription",
    `Watch${pascal(name)}`,
    ["Add an item from a second browser", "tab, and it arrives here at once."],
    block(`${name}_changes`, "kind", "itemId", ...block("item", ...item.slice(0, 4))),
  );
  const values = visibleFields(collection, role)
    .filter((field) => role === "ADMIN" || !field.readOnly)
    .filter((field, index) => field.required || (index < 3 && field.references === null))
    .map((field) => inputLine(field, overview));
  const insert = example(
    "Add an item",
    "mutation",
    `AddTo${pascal(name)}`,
    [],
    [`${name}_insert(item: {`, ...indented(values), ...block("})", "_id", "_createdDate")],
  );

  return [
    ...(allows(permissions.read, role)
      ? [list, ...search(collection, role, item), ...groups(collection, role), watch]
      : []),
    ...(allows(permissions.insert, role) ? [insert] : []),
  ];
}
