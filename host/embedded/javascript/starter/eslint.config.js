import js from "@eslint/js";

const globals = { console: "readonly", TextDecoder: "readonly", TextEncoder: "readonly" };

export default [js.configs.recommended, { languageOptions: { globals } }];
