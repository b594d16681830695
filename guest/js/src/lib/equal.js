// Deep equality, strict or loose, as `assert` and `util.isDeepStrictEqual` mean it.

const { propertyIsEnumerable, toString } = Object.prototype;
const isObject = (value) => typeof value === "object" && value !== null;

return function equal(first, second, strict) {
  /** The pairs being compared further up: met again in a cycle, they count as equal. */
  const open = [];

  function keysOf(object) {
    const symbols = strict ? Object.getOwnPropertySymbols(object) : [];
    return [...Object.keys(object), ...symbols.filter((key) => propertyIsEnumerable.call(object, key))];
  }

  function sameMembers(a, b) {
    if (a.size !== b.size) return false;
    const isSettled = (key) =>
      !isObject(key) && a.has(key) && b.has(key) && (a instanceof Set || same(a.get(key), b.get(key)));
    const [mine, theirs] = [a, b].map((each) => [...each.entries()].filter(([key]) => !isSettled(key)));
    return mine.every((entry) => {
      const index = theirs.findIndex(
        (other) => same(entry[0], other[0]) && (a instanceof Set || same(entry[1], other[1])),
      );
      return index >= 0 && theirs.splice(index, 1);
    });
  }

  function sameInside(a, b) {
    const kind = native.classOf(a);
    if (Array.isArray(a)) return a.length === b.length;
    if (kind === "Map" || kind === "Set") return sameMembers(a, b);
    if (kind === "RegExp") return String(a) === String(b);
    if (["Date", "Number", "String", "Boolean", "BigInt", "Symbol"].includes(kind))
      return Object.is(a.valueOf(), b.valueOf());
    if (kind === "ArrayBuffer") return same(new Uint8Array(a), new Uint8Array(b));
    if (kind === "WeakMap" || kind === "WeakSet") return false;
    if (a instanceof Error) return ["name", "message", "cause", "errors"].every((key) => same(a[key], b[key]));
    return !["URL", "URLSearchParams"].includes(a[Symbol.toStringTag]) || String(a) === String(b);
  }

  function same(a, b) {
    if (Object.is(a, b)) return true;
    if (!isObject(a) || !isObject(b)) return !strict && !isObject(a) && !isObject(b) && a == b;
    if (toString.call(a) !== toString.call(b)) return false;
    if (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
    if (open.some((pair) => pair[0] === a && pair[1] === b)) return true;
    open.push([a, b]);
    const keys = keysOf(a);
    const result =
      sameInside(a, b) &&
      keys.length === keysOf(b).length &&
      keys.every((key) => propertyIsEnumerable.call(b, key) && same(a[key], b[key]));
    open.pop();
    return result;
  }

  return same(first, second);
};
