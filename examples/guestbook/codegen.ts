import type { CodegenConfig } from "@graphql-codegen/cli";

export default {
  schema: "schema.graphql",
  documents: "src/operations.graphql",
  generates: {
    "src/generated.ts": { plugins: ["typescript-operations", "typed-document-node"] },
  },
  config: {
    useTypeImports: true,
    strictScalars: true,
    scalars: {
      BigInt: { input: "string | number", output: "string" },
      Count: "number",
      Date: "string",
      DateTime: "string",
      Decimal: { input: "string | number", output: "string" },
      JSON: "unknown",
      Segments: "Record<string, string | number | boolean | null>",
    },
  },
} satisfies CodegenConfig;
