// Sets up the globals and the module names. Everything is loaded when a script first touches it.
const loaded = new Map();

function loadModule(name) {
  if (!loaded.has(name)) loaded.set(name, native.library(name)(native, loadModule));
  return loaded.get(name);
}

// For each module, the globals that it exports under the same names.
const GLOBALS = {
  console: ["console"],
  tools: ["shell"],
};

// For each name that `require` knows, the module and, unless it is the whole of it, the export.
const BUILT_IN = {};

// Loaded at build time, and so free for every sandbox.
const EVERYDAY = ["console", "tools"];

function defineGlobal(name, value) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  return value;
}

for (const [module, names] of Object.entries(GLOBALS)) {
  for (const name of names) {
    Object.defineProperty(globalThis, name, {
      get: () => defineGlobal(name, loadModule(module)[name]),
      set: (value) => defineGlobal(name, value),
      configurable: true,
    });
  }
}

function requireBuiltIn(name) {
  const bare = String(name).replace(/^node:/, "");
  if (!Object.hasOwn(BUILT_IN, bare)) throw new Error(`Cannot find module '${name}'`);
  const [module, part] = BUILT_IN[bare];
  return part ? loadModule(module)[part] : loadModule(module);
}

defineGlobal("global", globalThis);
defineGlobal("require", requireBuiltIn);
// QuickJS seeds its own generator once, which would fix it in the starting image.
Math.random = native.random;

const run = loadModule("run");
run.lifecycle.warm.push(() => {
  for (const module of EVERYDAY) for (const name of GLOBALS[module] ?? []) void globalThis[name];
});
return run;
