// Sets up the globals. Everything is loaded when a script first touches it.

const loaded = new Map();

function loadModule(name) {
  if (!loaded.has(name)) loaded.set(name, native.library(name)(native, loadModule));
  return loaded.get(name);
}

// Globals that are a whole module.
const MODULES = {
  console: "console",
  crypto: "crypto",
  fs: "fs_global",
  Intl: "intl",
  path: "path",
  performance: "performance",
  process: "process",
  structuredClone: "clone",
};

// For each module, the globals that it exports under the same names.
const EXPORTS = {
  blob: ["Blob", "File"],
  buffer: ["Buffer"],
  event_target: ["AbortController", "AbortSignal", "CustomEvent", "Event", "EventTarget"],
  network: ["fetch", "WebSocket", "XMLHttpRequest"],
  text: ["TextDecoder", "TextEncoder"],
  timers: ["setTimeout", "setInterval", "setImmediate", "clearTimeout", "clearInterval", "clearImmediate"],
  tools: ["shell"],
  url: ["URL", "URLSearchParams"],
};

// These are loaded at build time, so no sandbox spends time on loading them.
const EVERYDAY = ["Buffer", "console", "fs", "path", "process", "setTimeout", "shell"];
const EVERYDAY_MODULES = ["format", "imports", "require", "typescript"];

function defineGlobal(name, value) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  return value;
}

function defineGetter(name, get) {
  Object.defineProperty(globalThis, name, {
    get,
    set: (value) => defineGlobal(name, value),
    enumerable: false,
    configurable: true,
  });
}

for (const [name, module] of Object.entries(MODULES)) defineGetter(name, () => defineGlobal(name, loadModule(module)));
for (const [module, names] of Object.entries(EXPORTS)) {
  for (const name of names) defineGetter(name, () => defineGlobal(name, loadModule(module)[name]));
}

// These globals depend on the script that is running, so they are looked up each time.
const main = () => loadModule("require").main();
defineGetter("module", main);
for (const [name, key] of Object.entries({
  require: "require",
  exports: "exports",
  __filename: "filename",
  __dirname: "path",
})) {
  defineGetter(name, () => main()[key]);
}
defineGlobal("global", globalThis);
// engine.rs does the same for each tool's own global.
const settleTools = (...assigned) => loadModule("tools").settle("tools", ...assigned);
Object.defineProperty(globalThis, "tools", {
  get: settleTools,
  set: settleTools,
  enumerable: true,
  configurable: true,
});

loadModule("builtins");

function warm() {
  for (const name of EVERYDAY) void globalThis[name];
  for (const name of EVERYDAY_MODULES) loadModule(name);
}

return { ...loadModule("run"), warm };
