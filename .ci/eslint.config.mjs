import js from "@eslint/js";

export default [
  js.configs.recommended,
  { languageOptions: { sourceType: "script", globals: { document: "readonly", window: "readonly" } } },
  // An exercise leaves its parameters for the learner to use.
  { files: ["**/*.mjs"], languageOptions: { sourceType: "module" }, rules: { "no-unused-vars": ["error", { args: "none" }] } },
];
