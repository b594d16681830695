// `structuredClone`.

const ERRORS = { __proto__: null, Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };

/** A copy of `object` without what it refers to. */
function shell(object, kind, copy) {
  if (kind === "Object") return {};
  if (kind === "Array") return new Array(object.length);
  if (kind === "Map" || kind === "Set") return new globalThis[kind]();
  if (kind === "Date") return new Date(object.getTime());
  if (kind === "RegExp") return new RegExp(object.source, object.flags);
  if (kind === "ArrayBuffer") return object.slice();
  if (kind === "Error")
    return Object.assign(new (ERRORS[object.name] ?? Error)(object.message), { stack: object.stack });
  if (["Number", "String", "Boolean", "BigInt"].includes(kind)) return Object(object.valueOf());
  if (ArrayBuffer.isView(object))
    return new globalThis[kind](copy(object.buffer), object.byteOffset, object.length ?? object.byteLength);
  throw uncloneable(typeof object === "function" ? object : `#<${kind}>`);
}

const uncloneable = (what) => new DOMException(`${String(what)} could not be cloned.`, "DataCloneError");

return function structuredClone(value, options) {
  const { transfer = [] } = options === undefined ? {} : load("errors").only("structuredClone", options, ["transfer"]);
  const copies = new Map();

  function copy(source) {
    if (typeof source === "symbol") throw uncloneable(source);
    if (Object(source) !== source) return source;
    if (copies.has(source)) return copies.get(source);
    const kind = native.classOf(source);
    const target = shell(source, kind, copy);
    copies.set(source, target);
    if (kind === "Map") for (const [key, item] of source) target.set(copy(key), copy(item));
    else if (kind === "Set") for (const item of source) target.add(copy(item));
    else if (kind === "Error" && "cause" in source) define(target, "cause", copy(source.cause), false);
    else if (kind === "Object" || kind === "Array") {
      for (const key of Object.keys(source)) {
        if (key === "__proto__") define(target, key, copy(source[key]), true);
        else target[key] = copy(source[key]);
      }
    }
    return target;
  }

  const result = copy(value);
  for (const buffer of transfer) buffer.transfer();
  return result;
};

function define(target, key, value, enumerable) {
  Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}
