import type { CodegenConfig } from "@graphql-codegen/cli";

export default {
  // In a project of your own: `lineage schema > schema.graphql`.
  schema: "../../schema.graphql",
  documents: "src/*.ts",
  importExtension: ".js",
  generates: {
    "src/gql/": {
      preset: "client",
      config: {
        strictScalars: true,
        scalars: { DateTime: "string", Moment: "string", JSON: "unknown" },
        useTypeImports: true,
      },
    },
  },
} satisfies CodegenConfig;
