// `util.inspect`: any value as the text that Node prints for it.

const { arrange } = load("layout");
const { getOwnPropertyDescriptor, getPrototypeOf, hasOwn } = Object;
const { propertyIsEnumerable } = Object.prototype;

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
const DEFAULTS = {
  showHidden: false,
  depth: 2,
  colors: false,
  customInspect: true,
  showProxy: false,
  maxArrayLength: 100,
  maxStringLength: 10000,
  breakLength: 80,
  compact: 3,
  sorted: false,
  getters: false,
  numericSeparator: false,
};
const COLOURS = { number: 33, bigint: 33, boolean: 33, undefined: 90, string: 32, symbol: 32, date: 35, regexp: 31 };
const ESCAPES = { "\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r", "'": "\\'", "\\": "\\\\" };
const BOXES = { __proto__: null, Number, String, Boolean, BigInt, Symbol };

function paint(state, text, style = "special") {
  if (!state.colors) return text;
  return style === "null" ? `\x1b[1m${text}\x1b[22m` : `\x1b[${COLOURS[style] ?? 36}m${text}\x1b[39m`;
}

const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function quote(text) {
  if (!/[\0-\x1f'\\\x7f-\x9f\ud800-\udfff]/.test(text)) return `'${text}'`;
  let mark = "'";
  if (text.includes("'")) mark = !text.includes('"') ? '"' : /`|\$\{/.test(text) ? "'" : "`";
  const body = text.replace(/[\0-\x1f'\\\x7f-\x9f\ud800-\udfff]/gu, (char) => {
    if (char === "'" && mark !== "'") return char;
    const hex = char.charCodeAt(0).toString(16).toUpperCase();
    return ESCAPES[char] ?? (hex.length > 2 ? `\\u${hex.toLowerCase()}` : `\\x${hex.padStart(2, "0")}`);
  });
  return mark + body + mark;
}

function showString(state, text) {
  const extra = text.length - state.maxStringLength;
  if (extra > 0) text = text.slice(0, state.maxStringLength);
  const tooLong = state.compact !== true && text.length > 16 && text.length > state.breakLength - state.indent - 4;
  const lines = tooLong ? (text.match(/[^\n]*\n|[^\n]+/g) ?? []) : [text];
  const shown = lines.map((line) => paint(state, quote(line), "string")).join(` +\n${" ".repeat(state.indent + 2)}`);
  return extra > 0 ? `${shown}... ${plural(extra, "more character")}` : shown;
}

function showPrimitive(state, value) {
  const type = value === null ? "null" : typeof value;
  if (type === "string") return showString(state, value);
  let text = Object.is(value, -0) ? "-0" : String(value);
  if (state.numericSeparator && (type === "number" || type === "bigint") && !text.includes("e")) {
    const [whole, fraction] = text.split(".");
    text = whole.replace(/\B(?=(\d{3})+$)/g, "_") + (fraction ? `.${fraction.replace(/\d{3}\B/g, "$&_")}` : "");
  }
  return paint(state, type === "bigint" ? `${text}n` : text, type);
}

/** The name of the nearest class that `object` is an instance of, or null if it has no prototype. */
function className(object) {
  for (let owner = object; owner; owner = getPrototypeOf(owner)) {
    const type = getOwnPropertyDescriptor(owner, "constructor")?.value;
    if (typeof type === "function" && type.name && Object.prototype.isPrototypeOf.call(type.prototype ?? {}, object)) {
      return String(type.name);
    }
  }
  const parent = getPrototypeOf(object);
  return parent && `Object <${inspect(parent, { depth: -1, customInspect: false })}>`;
}

function ownKeys(state, object) {
  if (state.showHidden) return Reflect.ownKeys(object);
  const symbols = Object.getOwnPropertySymbols(object).filter((key) => propertyIsEnumerable.call(object, key));
  return symbols.length ? [...Object.keys(object), ...symbols] : Object.keys(object);
}

function namedKeys(state, array) {
  // The engine lists every index first, which for a large typed array takes several times its memory.
  if (ArrayBuffer.isView(array) && array.length > 100000) return [];
  const keys = native.namedKeys(array);
  return state.showHidden ? keys : keys.filter((key) => propertyIsEnumerable.call(array, key));
}

function nested(state, value, level, step = 2) {
  state.indent += step;
  const text = show(state, value, level);
  state.indent -= step;
  return text;
}

function showSlot(state, object, slot, level, step) {
  if (!slot.get && !slot.set) return nested(state, slot.value, level, step);
  const label = slot.get ? (slot.set ? "Getter/Setter" : "Getter") : "Setter";
  if (!slot.get || !(state.getters === true || state.getters === (slot.set ? "set" : "get"))) {
    return paint(state, `[${label}]`);
  }
  try {
    const value = slot.get.call(object);
    const text = nested(state, value, level);
    return typeof value === "object" && value !== null ? `[${label}] ${text}` : `[${label}: ${text}]`;
  } catch (error) {
    return `[${label}: <Inspection threw (${error.message})>]`;
  }
}

function showProperty(state, object, key, level, isArray) {
  const slot = getOwnPropertyDescriptor(object, key) ?? { value: object[key] };
  const step = state.compact === true && !isArray ? 3 : 2;
  const text = showSlot(state, object, slot, level, step);
  let name;
  if (typeof key === "symbol") name = `[${paint(state, String(key), "symbol")}]`;
  else if (key === "__proto__") name = "['__proto__']";
  else if (!slot.enumerable) name = `[${key}]`;
  else name = /^[a-zA-Z_]\w*$/.test(key) ? key : paint(state, quote(key), "string");
  const gap = step === 3 && text.length > state.breakLength ? `\n${" ".repeat(state.indent + step)}` : " ";
  return `${name}:${gap}${text}`;
}

function showElements(state, array, level) {
  const entries = [];
  let index = 0;
  let present;
  let cursor = 0;
  while (index < array.length && entries.length < state.maxArrayLength) {
    const slot = getOwnPropertyDescriptor(array, index);
    if (slot) {
      entries.push(showSlot(state, array, slot, level));
      index++;
    } else {
      // A sparse array may be billions long, so jump to its next key.
      present ??= Object.keys(array).filter((key) => /^\d+$/.test(key));
      while (present[cursor] <= index) cursor++;
      const next = Math.min(present[cursor] ?? Infinity, array.length);
      entries.push(paint(state, `<${plural(next - index, "empty item")}>`, "undefined"));
      index = next;
    }
  }
  if (index < array.length) entries.push(`... ${plural(array.length - index, "more item")}`);
  return entries;
}

function showItems(state, iterator, size, showItem) {
  const entries = [];
  for (const item of iterator) {
    if (entries.length >= state.maxArrayLength) break;
    entries.push(showItem(item));
  }
  if (size > entries.length) entries.push(`... ${plural(size - entries.length, "more item")}`);
  return entries;
}

function functionLabel(fn, kind, name) {
  if (/^class[\s{]/.test(Function.prototype.toString.call(fn))) {
    const parent = getPrototypeOf(fn)?.name;
    return `[class ${(hasOwn(fn, "name") && fn.name) || "(anonymous)"}${parent ? ` extends ${parent}` : ""}]`;
  }
  const type = kind.endsWith("Function") ? kind : "Function";
  const label = `[${type}${name === null ? " (null prototype)" : ""}${fn.name ? `: ${fn.name}` : " (anonymous)"}]`;
  return name === null || name === type ? label : `${label} ${name}`;
}

/** Also takes from `keys` what the label shows already, and adds what Node shows although it is hidden. */
function errorLabel(state, error, name, keys) {
  let text = typeof error.stack === "string" && error.stack ? error.stack : Error.prototype.toString.call(error);
  for (const key of ["name", "message", "stack"]) {
    if (!state.showHidden && keys.includes(key) && text.includes(error[key])) keys.splice(keys.indexOf(key), 1);
  }
  if ("cause" in error && !keys.includes("cause")) keys.push("cause");
  if (Array.isArray(error.errors) && !keys.includes("errors")) keys.push("errors");
  const stated = String(error.name);
  if (name && name !== stated && stated.endsWith("Error") && /^(:|\n|$)/.test(text.slice(stated.length))) {
    if (text.startsWith(stated))
      text = (name.includes(stated) ? name : `${name} [${stated}]`) + text.slice(stated.length);
  }
  if (!text.includes("\n    at")) text = `[${text}]`;
  return state.indent ? text.replaceAll("\n", `\n${" ".repeat(state.indent)}`) : text;
}

/** What stands before and between an object's braces. `items` gives the entries that are not properties. */
function outline(state, object, kind, name, prefix, level) {
  const shape = { base: "", open: "{", close: "}", keys: undefined, items: undefined, array: undefined };
  const item = (value) => nested(state, value, level);
  if (kind === "Array" || (kind !== "DataView" && ArrayBuffer.isView(object))) {
    let label = prefix(kind, `(${object.length})`);
    if (label === `Array(${object.length}) `) label = "";
    shape.keys = namedKeys(state, object);
    if (object.length) shape.items = () => showElements(state, object, level);
    return Object.assign(shape, { open: `${label}[`, close: "]", array: object });
  }
  shape.keys = ownKeys(state, object);
  const labelled = (items, size) => Object.assign(shape, { open: `${prefix(kind, size)}{`, items });
  const subclass = () => (name === kind ? "" : prefix(kind));
  if (typeof object === "function") shape.base = paint(state, functionLabel(object, kind, name));
  else if (kind === "Error" || object instanceof Error) shape.base = errorLabel(state, object, name, shape.keys);
  else if (kind === "RegExp") shape.base = paint(state, subclass() + RegExp.prototype.toString.call(object), "regexp");
  else if (kind === "Date") {
    const valid = !Number.isNaN(Date.prototype.getTime.call(object));
    shape.base = paint(state, subclass() + (valid ? Date.prototype.toISOString.call(object) : "Invalid Date"), "date");
  } else if (kind in BOXES) {
    const value = BOXES[kind].prototype.valueOf.call(object);
    if (kind === "String") shape.keys.splice(0, value.length);
    shape.base = paint(state, `[${kind}: ${inspect(value)}]`, typeof value);
  } else if (kind === "Map" || kind === "Set") {
    const { prototype } = kind === "Map" ? Map : Set;
    const size = Reflect.get(prototype, "size", object);
    const entry = ([key, value]) => (kind === "Map" ? `${item(key)} => ${item(value)}` : item(key));
    labelled(size ? () => showItems(state, prototype.entries.call(object), size, entry) : undefined, `(${size})`);
  } else if (kind === "Map Iterator" || kind === "Set Iterator") {
    const { pairs, items } = load("remaining")(object) ?? {};
    shape.open = `[${pairs ? kind.replace("Iterator", "Entries") : kind}] {`;
    shape.items = () => (items ? showItems(state, items, items.length, item) : [paint(state, "<items unknown>")]);
  } else if (kind === "WeakMap" || kind === "WeakSet") labelled(() => [paint(state, "<items unknown>")]);
  else if (kind === "Promise") {
    const [status, value] = native.promiseState(object);
    const mark = status === "fulfilled" ? "" : paint(state, `<${status}>`);
    labelled(() => [status === "pending" ? mark : `${mark && `${mark} `}${item(value)}`]);
  } else if (kind === "ArrayBuffer" || kind === "SharedArrayBuffer") {
    shape.keys.unshift("byteLength");
    const contents = () =>
      object.detached ? "(detached)" : `<${hexBytes(new Uint8Array(object), state.maxArrayLength)}>`;
    labelled(() => [object.detached ? contents() : `${paint(state, "[Uint8Contents]")}: ${contents()}`]);
  } else if (kind === "DataView") labelled().keys.unshift("byteLength", "byteOffset", "buffer");
  else if (kind === "Arguments") shape.open = "[Arguments] {";
  else if (prefix("Object") !== "Object ") shape.open = `${prefix("Object")}{`;
  return shape;
}

function hexBytes(bytes, most) {
  const shown = Array.from(bytes.subarray(0, most), (byte) => byte.toString(16).padStart(2, "0")).join(" ");
  return bytes.length > most ? `${shown} ... ${plural(bytes.length - most, "more byte")}` : shown;
}

function showObject(state, object, kind, level) {
  const name = className(object);
  let tag = object[Symbol.toStringTag];
  if (typeof tag !== "string" || tag === name || propertyIsEnumerable.call(object, Symbol.toStringTag)) tag = "";
  const prefix = (fallback, size = "") =>
    `${name === null ? `[${fallback}${size}: null prototype]` : name + size} ${tag && tag !== (name ?? fallback) ? `[${tag}] ` : ""}`;
  const shape = outline(state, object, kind, name, prefix, level + 1);
  if (!shape.items && !shape.keys.length) return shape.base || shape.open + shape.close;
  if (level > state.depth) {
    const label = prefix(kind === "Array" ? kind : "Object").trimEnd();
    return paint(state, name === null ? label : `[${label}]`);
  }

  state.path.push(object);
  state.lastLevel = level;
  const entries = shape.items?.() ?? [];
  const properties = shape.keys.map((key) => showProperty(state, object, key, level + 1, shape.array));
  state.path.pop();
  const order = state.sorted === true ? undefined : state.sorted;
  const all = entries.concat(state.sorted ? properties.sort(order) : properties);
  if (state.sorted && !shape.array) all.sort(order);
  if (state.cycles.includes(object)) {
    const mark = paint(state, `<ref *${state.cycles.indexOf(object) + 1}>`);
    if (state.compact === true) shape.open = `${mark} ${shape.open}`;
    else shape.base = shape.base ? `${mark} ${shape.base}` : mark;
  }
  return arrange(state, shape, all, state.lastLevel - level);
}

function show(state, value, level) {
  if (Object(value) !== value) return showPrimitive(state, value);
  let object = value;
  let kind = native.classOf(object);
  while (kind === "Proxy") {
    // Printing must not set off a proxy's traps.
    const parts = native.proxyParts(object);
    if (!parts) return paint(state, "<Revoked Proxy>");
    if (state.showProxy) return `Proxy ${show(state, parts, level)}`;
    object = parts[0];
    kind = native.classOf(object);
  }
  const custom = state.customInspect && object[CUSTOM];
  if (typeof custom === "function" && custom !== inspect && value.constructor?.prototype !== value) {
    const options = { stylize: (text, style) => paint(state, text, style) };
    for (const key in DEFAULTS) options[key] = state[key];
    const result = custom.call(value, state.depth - level, options, inspect);
    if (typeof result === "string") return result.replaceAll("\n", `\n${" ".repeat(state.indent)}`);
    if (result !== value) return show(state, result, level);
  }
  if (!state.path.includes(object)) return showObject(state, object, kind, level);
  if (!state.cycles.includes(object)) state.cycles.push(object);
  return paint(state, `[Circular *${state.cycles.indexOf(object) + 1}]`);
}

function inspect(value, options, depth, colors) {
  const state = { ...DEFAULTS, indent: 0, lastLevel: 0, path: [], cycles: [] };
  if (typeof options === "boolean") state.showHidden = options;
  else if (options)
    Object.assign(state, load("errors").only("inspect", options, [...Object.keys(DEFAULTS), "stylize"]));
  if (depth !== undefined) state.depth = depth;
  if (colors !== undefined) state.colors = colors;
  for (const key of ["depth", "maxArrayLength", "maxStringLength"]) state[key] ??= Infinity;
  return show(state, value, 0);
}

Object.defineProperties(inspect, {
  custom: { value: CUSTOM, enumerable: true },
  hexBytes: { value: hexBytes },
  defaultOptions: { get: () => DEFAULTS, set: (options) => void Object.assign(DEFAULTS, options) },
});

return inspect;
