import type { CodegenConfig } from "@graphql-codegen/cli";

// Documents stay strings, so that only the playground loads a GraphQL parser.
export default {
  schema: process.env.ALLOT_SCHEMA ?? "schema.graphql",
  documents: "src/**/*.graphql",
  generates: {
    "src/generated.ts": { plugins: ["typescript-operations", "typed-document-node"] },
  },
  config: {
    documentMode: "string",
    useTypeImports: true,
    strictScalars: true,
    scalars: {
      BigInt: "string",
      Count: "number",
      Date: "string",
      DateTime: "string",
      Decimal: "string",
      JSON: "unknown",
      Segments: "Record<string, string>",
    },
  },
} satisfies CodegenConfig;
