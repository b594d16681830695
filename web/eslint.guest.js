// The rules for guest/js/src/lib.
import js from "@eslint/js";

// What the engine has besides the language. The library must `load` all else, since a script can replace a global.
const globals = ["native", "load", "atob", "btoa", "DOMException", "queueMicrotask"];

export default [
  js.configs.recommended,
  {
    languageOptions: {
      // Each file is the body of a strict function.
      sourceType: "script",
      parserOptions: { ecmaFeatures: { globalReturn: true, impliedStrict: true } },
      globals: Object.fromEntries(globals.map((name) => [name, "readonly"])),
    },
    rules: {
      "no-control-regex": "off",
      "no-setter-return": "off",
      "no-redeclare": ["error", { builtinGlobals: false }],
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "prefer-const": "error",
    },
  },
];
