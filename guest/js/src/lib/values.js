// Values on their way to and from the host. They travel as JSON, in which an integer may have any size. What JSON
// cannot hold is a string that begins with a random marker, as specs/guest-protocol.md describes.
const { parse, rawJSON, stringify } = JSON;
const { engineStringify } = load("builtins");
const { isFinite, isInteger, isSafeInteger } = Number;
const { isView } = ArrayBuffer;
const bytesPrototype = Uint8Array.prototype;

// From here on a Number is written with an exponent, so that nobody takes it for an integer.
const WRITTEN_AS_FLOAT = 1e21;

// In characters. Each value counts as several, since it takes far longer to write than a character of a text does.
const MOST_UNASKED = 1_000_000;
const COST_OF_A_VALUE = 10;

// The marker of the arguments that are being written, if they have needed one.
let marker;
const marked = (kind, text) => `${(marker ??= native.newMarker())}${kind}${text}`;

// While arguments are written, this is the `toJSON` of every Uint8Array and Buffer. A replacer would come too late:
// it sees a Buffer only after the Buffer has been turned into a list of numbers.
function markedBytes() {
  return marked("b", this.toBase64());
}
Object.defineProperty(bytesPrototype, "toJSON", { value: bytesPrototype.toJSON, writable: true, configurable: true });

// JSON.stringify silently turns a Map, a Set, a promise or an error into {}.
function replaceReturned(key, item) {
  if (item instanceof Map) return Object.fromEntries(item);
  if (item instanceof Set) return [...item];
  if (item instanceof Promise) throw new TypeError(`'${key}' is a promise: await it first`);
  if (item instanceof Error) return { name: item.name, message: item.message, ...item };
  return typeof item === "bigint" ? rawJSON(String(item)) : item;
}

// A replacer is called before JSON.stringify takes the value out of a `new Number(…)`.
function unboxed(item) {
  const kind = typeof item === "object" && item !== null && native.classOf(item);
  return kind === "Number" ? +item : kind === "BigInt" ? BigInt.prototype.valueOf.call(item) : item;
}

// It also turns NaN and an invalid Date into null, and writes a Number that may have been rounded as if it were exact.
function replaceArgument(key, given) {
  const item = unboxed(given);
  if (item === null && this[key] instanceof Date) throw new TypeError(`'${key}' is an invalid Date`);
  if (typeof item === "number") {
    if (!isFinite(item)) throw new TypeError(`'${key}' is ${item}, which a tool cannot be given`);
    return isInteger(item) && !isSafeInteger(item) && Math.abs(item) < WRITTEN_AS_FLOAT ? marked("n", item) : item;
  }
  if (item instanceof ArrayBuffer || item instanceof DataView) return load("encodings").bytesOf(item).toJSON();
  return replaceReturned(key, item);
}

// A replacer is slow, so these two use one only if the plain JSON shows that it may be needed.
function writeReturned(value) {
  const json = stringify(value);
  return json?.includes("{}") ? engineStringify(value, replaceReturned) : json;
}

// Nobody asked for a last expression, so writing it must not take the time or the memory that a script has left.
function writeUnasked(value) {
  let room = MOST_UNASKED;
  const spend = (size) => {
    if ((room -= size) < 0) throw new RangeError("too large");
  };
  const { toJSON } = bytesPrototype;
  // A Buffer asks here before it turns itself into a list, and does so if the answer is nothing.
  bytesPrototype.toJSON = function measure() {
    spend(this.length);
    return this.toJSON === measure ? this : undefined;
  };
  try {
    const json = engineStringify(value, (key, item) => {
      spend(COST_OF_A_VALUE + key.length);
      if (typeof item === "string" || isView(item)) spend(item.length ?? 0);
      if (item instanceof Map || item instanceof Set) spend(item.size);
      return replaceReturned(key, item);
    });
    return json?.length > MOST_UNASKED ? null : json;
  } catch {
    return room < 0 ? null : undefined;
  } finally {
    bytesPrototype.toJSON = toJSON;
  }
}

function writeArguments(value) {
  // A getter of an argument may itself call a tool.
  const outerMarker = marker;
  const { toJSON } = bytesPrototype;
  marker = undefined;
  bytesPrototype.toJSON = markedBytes;
  try {
    let json = stringify(value);
    if (json && !native.isFaithful(json)) json = engineStringify(value, replaceArgument);
    return marker ? `${json}\0${marker}` : json;
  } finally {
    marker = outerMarker;
    bytesPrototype.toJSON = toJSON;
  }
}

function readResult(json, marker) {
  return parse(json, (key, item, { source }) => {
    if (typeof item === "number") return !isSafeInteger(item) && /^-?\d+$/.test(source) ? BigInt(source) : item;
    if (!marker || typeof item !== "string" || !item.startsWith(marker)) return item;
    const content = item.slice(marker.length + 1);
    return item[marker.length] === "t" ? content : load("encodings").deliver(Uint8Array.fromBase64(content));
  });
}

return { readResult, writeArguments, writeReturned, writeUnasked };
