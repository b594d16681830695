// `require`, for Node's own modules and for the script's local files.

const { coded, expectType, unsupported } = load("errors");
const lifecycle = load("lifecycle");

const BUILT_IN = {
  __proto__: null,
  "assert/strict": () => load("assert").strict,
  "fs/promises": () => load("fs_promises"),
  "path/posix": () => load("path"),
  "readline/promises": () => load("readline"),
  "stream/promises": () => load("stream").promises,
  "timers/promises": () => load("timers_promises"),
  "util/types": () => load("types"),
  module: () => ({ builtinModules: Object.keys(BUILT_IN).sort(), createRequire }),
  perf_hooks: () => ({ performance: load("performance") }),
};
const SAME_NAME = `assert buffer child_process console crypto events fs os path process querystring readline stream
  string_decoder timers url util zlib`;
for (const name of SAME_NAME.split(/\s+/)) BUILT_IN[name] = () => load(name);

const NETWORK = /^(node:)?(https?|http2|net|tls|dgram|dns(\/promises)?|axios|node-fetch|undici|got|request|ws)$/;

// Files can change between runs, so each run loads them anew.
let cache;
let mainModule;

function moduleAt(filename) {
  const module = { id: filename, path: load("path").dirname(filename), filename, exports: {} };
  const require = (name) => requireFrom(module, name);
  const resolve = (name) => (builtIn(name) ? name : locate(module, name));
  Object.defineProperties(require, {
    resolve: { value: resolve },
    main: { get: main },
    cache: { get: () => main() && cache },
  });
  return Object.defineProperty(module, "require", { value: require });
}

function main() {
  if (!mainModule) {
    cache = Object.create(null);
    mainModule = moduleAt(load("path").resolve(native.script()[1]));
    lifecycle.beforeNextRun(() => (cache = mainModule = undefined));
  }
  return mainModule;
}

function createRequire(file) {
  return moduleAt(load("syscall").pathOf(/^file:/.test(file) ? new (load("url").URL)(file) : file)).require;
}

const builtIn = (name) => BUILT_IN[expectType("id", name, "string").replace(/^node:/, "")];

function locate(parent, name) {
  if (NETWORK.test(name)) throw load("network").failure(`The module '${name}'`);
  const isLocal = /^(\/|\.\.?(\/|$))/.test(name);
  const base = load("path").resolve(parent.path, name);
  const endings = isLocal ? ["", ".js", ".json", "/index.js", "/index.json", ".ts", "/index.ts"] : [];
  const ending = endings.find((each) => load("syscall").probe(base + each)?.kind === "file");
  if (ending !== undefined) return native.realPath(base + ending);
  const hint = isLocal ? "" : `: there are no packages here, only ${SAME_NAME.split(/\s+/).join(", ")}`;
  throw coded(Error, "MODULE_NOT_FOUND", `Cannot find module '${name}'${hint}`);
}

function evaluateFile(module) {
  const { filename } = module;
  const source = native.readText(filename).replace(/^\ufeff/, "");
  if (filename.endsWith(".json")) {
    module.exports = JSON.parse(source);
    return;
  }
  // The names stand in an outer function, so that the file may declare its own `require` or `__dirname`.
  const evaluate = (text, parameter) =>
    native.evaluate(
      `((exports, require, module, __filename, __dirname) => function (${parameter}) {${text}\n})`,
      filename,
    );
  const wrapper = load("typescript")(source.replace(/^#!/, "//"), filename, (text) =>
    load("imports").compile(text, evaluate),
  );
  wrapper(module.exports, module.require, module, filename, module.path).call(module.exports, linkage(module));
}

function requireFrom(parent, name) {
  const own = builtIn(name);
  if (own) return own();
  const filename = locate(parent, name);
  if (filename === main().filename && native.script()[2]) return main().exports;
  if (!cache[filename]) {
    cache[filename] = moduleAt(filename);
    try {
      evaluateFile(cache[filename]);
    } catch (error) {
      delete cache[filename];
      throw error;
    }
  }
  return cache[filename].exports;
}

/** What a module's `import` and `export` statements call, once lib/imports.js has rewritten them. */
function linkage(module) {
  /** A module's exports as `import` sees them: if it has no `export` of its own, the whole of it is the default. */
  function namespace(name, wanted = []) {
    const exports = module.require(/^file:/.test(name) ? load("url").fileURLToPath(name) : `${name}`);
    const found = exports?.__esModule
      ? exports
      : Object.create(null, Object.getOwnPropertyDescriptors(Object(exports)));
    if (found !== exports) found.default = exports;
    const missing = wanted.find((key) => !(key in found));
    if (missing && builtIn(name)) throw unsupported(`'${missing}' of '${name}'`);
    if (missing) throw new SyntaxError(`The requested module '${name}' does not provide an export named '${missing}'`);
    return found;
  }
  let meta;
  return {
    namespace,
    import: async (name) => namespace(name),
    export: (values) => Object.assign(Object.defineProperty(module.exports, "__esModule", { value: true }), values),
    exportAll(name) {
      this.export(Object.fromEntries(Object.entries(namespace(name)).filter(([key]) => key !== "default")));
    },
    get meta() {
      return (meta ??= {
        url: load("url").pathToFileURL(module.filename).href,
        filename: module.filename,
        dirname: module.path,
      });
    },
  };
}

return { linkage, main };
