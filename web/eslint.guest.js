// The guest's own rules for its JavaScript, with their import served from this folder's node_modules.
import { registerHooks } from "node:module";

registerHooks({
  resolve: (name, context, next) => next(name, name === "@eslint/js" ? { parentURL: import.meta.url } : context),
});

export default (await import("../guest/eslint.config.mjs")).default;
