// Tools as async functions, and `shell`. These only ask: the host checks each call, whatever a script does to them.
const { parse } = JSON;
const { writeArguments } = load("values");

function caller(name) {
  return (params = {}, ...more) => {
    try {
      // `list.map(tool)` passes an index and the list as well, and those are no mistake.
      const extra = more.length > 0 && !(more.length === 2 && Array.isArray(more[1]));
      const json = extra ? undefined : writeArguments(params);
      if (json?.[0] === "{") return native.call(name, json);
      throw new TypeError(`${name} takes one object of named arguments: await ${name}({ key: value })`);
    } catch (error) {
      return Promise.reject(error);
    }
  };
}

function define(owner, key, value) {
  Object.defineProperty(owner, key, { value, enumerable: true, writable: true, configurable: true });
  return value;
}

// Any name below `name` is a tool, since the host has one handler for them all.
function openEnded(name, known = caller(name)) {
  const below = (key) => openEnded(name ? `${name}.${key}` : key);
  return new Proxy(known, {
    get(target, key) {
      if (Object.prototype.propertyIsEnumerable.call(target, key)) return target[key];
      // Awaiting or printing a namespace must not call a tool.
      const isProtocol = typeof key === "symbol" || ["then", "toJSON", "toString", "valueOf"].includes(key);
      return isProtocol ? target[key] : below(key);
    },
  });
}

// `listed` are whole names. `open` are first segments under which any name may exist.
function build({ listed, open }) {
  const root = Object.create(null);
  // A name that is both a tool and a namespace comes first, so that it is a function with members.
  for (const name of listed.sort()) {
    const segments = name.split(".");
    const last = segments.pop();
    const inside = (owner, key) =>
      Object.prototype.propertyIsEnumerable.call(owner, key) ? owner[key] : define(owner, key, Object.create(null));
    define(segments.reduce(inside, root), last, caller(name));
  }
  for (const name of open.filter(Boolean)) {
    const known = Object.assign(caller(name), root[name]);
    root[name] = openEnded(name, known);
  }
  return { ...root, tools: open.includes("") ? openEnded("", root) : root };
}

let globals;

// The getter and the setter of `tools` and of each tool's global, which stand in until the first use of that name.
function settle(name, ...assigned) {
  const value = assigned.length > 0 ? assigned[0] : (globals ??= build(parse(native.toolNames())))[name];
  Reflect.defineProperty(globalThis, name, { value, enumerable: true, writable: true, configurable: true });
  return value;
}

function shell(command, options = {}) {
  return new Promise((resolve) => {
    const { cwd, env = globalThis.process?.env, input } = options;
    const strings = env && Object.fromEntries(Object.entries(env).map(([name, value]) => [name, String(value)]));
    native.shell(command, { cwd, env: strings, input }, (exitCode, stdout, stderr) => {
      const result = { stdout: native.decode(stdout), stderr: native.decode(stderr), exitCode };
      resolve(Object.defineProperty(result, "toString", { value: () => result.stdout }));
    });
  });
}

return { settle, shell };
