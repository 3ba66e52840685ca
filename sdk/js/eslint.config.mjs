import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/.dsh", "**/wit.d.ts"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    // Playwright reads a fixture's needs from its pattern, so one that needs nothing has an empty one.
    files: ["tests/clients/**"],
    rules: { "no-empty-pattern": "off" },
  },
  {
    // Each is one expression or function body, and the Rust that runs it supplies the names that it doesn't declare.
    files: ["guest-plugins/**/*.js"],
    languageOptions: { sourceType: "module", parserOptions: { ecmaFeatures: { globalReturn: true } } },
    rules: { "no-undef": "off", "@typescript-eslint/no-unused-expressions": "off" },
  },
];
