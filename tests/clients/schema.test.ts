import assert from "node:assert/strict";
import { test } from "node:test";
import {
  buildClientSchema,
  buildSchema,
  type GraphQLNamedType,
  type GraphQLSchema,
  getIntrospectionQuery,
  type IntrospectionQuery,
  isIntrospectionType,
  lexicographicSortSchema,
  printSchema,
  validateSchema,
} from "graphql";
import { post } from "./allot.ts";
import { openLibrary } from "./library.ts";

const { allot, admin } = await openLibrary();

const TYPES = "STRING INT BIGINT FLOAT DECIMAL BOOLEAN DATE DATETIME JSON".split(" ");
await admin("mutation ($input: CollectionInput!) { createCollection(input: $input) { name } }", {
  input: {
    name: "everything",
    fields: TYPES.flatMap((type) => [
      { name: `one${type}`, type, label: 'A "label" with """ and \\ in it' },
      { name: `many${type}`, type, list: true },
    ]),
    permissions: { insert: "ANYONE", read: "OWNER", update: "OWNER" },
  },
});

type Part = { name: string; description?: string | null; args?: readonly Part[] };

function undescribed(type: GraphQLNamedType): string[] {
  const walk = (part: Part, children: readonly Part[] = part.args ?? []): string[] => [
    ...(part.description ? [] : [part.name]),
    ...children.flatMap((child) => walk(child).map((path) => `${part.name}.${path}`)),
  ];
  return walk(type, "getFields" in type ? Object.values<Part>(type.getFields()) : []);
}

const print = (schema: GraphQLSchema) => printSchema(lexicographicSortSchema(schema));

for (const role of ["visitor", "member", "admin"]) {
  const sdl = () => allot.command("schema", "--site", "library", "--role", role);

  test(`${role}: \`allot schema\` prints a valid schema, the one that introspection gives`, async () => {
    const token = await allot.token("library", role, "--sub", "someone");
    const { data } = await post<IntrospectionQuery>(allot.url, token, getIntrospectionQuery());
    const printed = buildSchema(await sdl());

    assert.deepEqual(validateSchema(printed), []);
    assert.equal(print(printed), print(buildClientSchema(data ?? assert.fail("no schema"))));
  });

  test(`${role}: every type, field and argument has a description`, async () => {
    const types = Object.values(buildSchema(await sdl()).getTypeMap());

    assert.deepEqual(types.filter((type) => !isIntrospectionType(type)).flatMap(undescribed), []);
  });
}
