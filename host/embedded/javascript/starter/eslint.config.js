import js from "@eslint/js";

const globals = { console: "readonly", TextDecoder: "readonly", TextEncoder: "readonly" };

// The host does not wait for a promise, so an exception inside one would be lost.
const noAsync = { selector: ":function[async=true]", message: "A plugin cannot use async." };
const rules = { "no-restricted-syntax": ["error", noAsync] };

export default [js.configs.recommended, { languageOptions: { globals }, rules }];
