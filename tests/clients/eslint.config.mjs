import js from "@eslint/js";

const globals = { fetch: "readonly", process: "readonly", URL: "readonly" };

export default [js.configs.recommended, { languageOptions: { globals } }];
