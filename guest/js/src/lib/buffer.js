// `Buffer`.

const { coded, expectInteger, outOfRange, wrongType } = load("errors");
const { bytesOf, canonical, decode, encode, lookUp } = load("encodings");

class Bytes extends Uint8Array {}

// Buffer is a function and not a class, so that the deprecated `Buffer(x)` works.
// The methods of typed arrays call it with `new`.
function Buffer(value, offset, length) {
  return typeof value === "number" ? new Bytes(value) : Buffer.from(value, offset, length);
}
Object.setPrototypeOf(Buffer, Uint8Array);
Buffer.prototype = Bytes.prototype;
Object.defineProperty(Bytes.prototype, "constructor", { value: Buffer });

const { fill, indexOf, lastIndexOf } = Uint8Array.prototype;

function expectBytes(name, value) {
  if (value instanceof Uint8Array) return value;
  throw wrongType(name, "an instance of Buffer or Uint8Array", value);
}

function compare(a, b) {
  const shared = Math.min(expectBytes("buf1", a).length, expectBytes("buf2", b).length);
  for (let i = 0; i < shared; i++) if (a[i] !== b[i]) return a[i] < b[i] ? -1 : 1;
  return Math.sign(a.length - b.length);
}

function search(buffer, value, start, encoding, step) {
  if (typeof start === "string") [start, encoding] = [undefined, start];
  const needle = typeof value === "number" ? [value & 255] : bytesOf(value, encoding, "value");
  let at = start ?? (step > 0 ? 0 : buffer.length);
  if (at < 0) at = Math.max(at + buffer.length, step > 0 ? 0 : -1);
  if (!needle.length) return Math.min(at, buffer.length);
  while (at >= 0 && (at = (step > 0 ? indexOf : lastIndexOf).call(buffer, needle[0], at)) >= 0) {
    let matched = 1;
    while (matched < needle.length && buffer[at + matched] === needle[matched]) matched++;
    if (matched === needle.length) return at;
    at += step;
  }
  return -1;
}

Object.assign(Buffer, {
  from(value, encodingOrOffset, length) {
    if (typeof value === "string") {
      const bytes = encode(value, typeof encodingOrOffset === "string" ? encodingOrOffset : undefined);
      return new Bytes(bytes.buffer, bytes.byteOffset, bytes.length);
    }
    if (value instanceof ArrayBuffer || value instanceof SharedArrayBuffer)
      return new Bytes(value, encodingOrOffset, length);
    if (value?.type === "Buffer" && Array.isArray(value.data)) return new Bytes(value.data);
    if (value instanceof String) return Buffer.from(String(value), encodingOrOffset);
    if (typeof value === "object" && value?.length !== undefined) return new Bytes(value);
    throw wrongType(
      "first",
      "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object",
      value,
    );
  },
  alloc(size, filler, encoding) {
    const buffer = new Bytes(expectInteger("size", typeof size === "number" ? Math.trunc(size) : size));
    return filler === undefined ? buffer : buffer.fill(filler, 0, size, encoding);
  },
  allocUnsafe: (size) => Buffer.alloc(size),
  allocUnsafeSlow: (size) => Buffer.alloc(size),
  byteLength: (value, encoding) => bytesOf(value, encoding, "string").length,
  isBuffer: (value) => value instanceof Bytes,
  isEncoding: (name) => typeof name === "string" && lookUp(name) !== undefined,
  compare,
  concat(list, length) {
    if (!Array.isArray(list)) throw wrongType("list", "an instance of Array", list);
    list.forEach((part, i) => expectBytes(`list[${i}]`, part));
    const whole = new Bytes(length ?? list.reduce((sum, part) => sum + part.length, 0));
    let at = 0;
    for (const part of list) at += Bytes.prototype.copy.call(part, whole, at);
    return whole;
  },
});

const methods = Object.assign(Bytes.prototype, {
  toString(encoding, start = 0, end = this.length) {
    return decode(this.subarray(Math.max(start, 0), Math.max(end, 0)), encoding);
  },
  toJSON() {
    // lib/values.js gives Uint8Array a `toJSON` while it writes a tool's arguments.
    return Uint8Array.prototype.toJSON?.call(this) ?? { type: "Buffer", data: Array.from(this) };
  },
  equals(other) {
    return this.length === expectBytes("otherBuffer", other).length && compare(this, other) === 0;
  },
  compare(target, targetStart, targetEnd, start, end) {
    return compare(this.subarray(start, end), expectBytes("target", target).subarray(targetStart, targetEnd));
  },
  copy(target, targetStart = 0, start = 0, end = this.length) {
    if (targetStart >= target.length) return 0;
    const part = this.subarray(start, Math.min(end, start + target.length - targetStart));
    target.set(part, targetStart);
    return part.length;
  },
  slice(start, end) {
    return this.subarray(start, end);
  },
  fill(value, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    const [start = 0, end = this.length] = rest;
    if (typeof value !== "string" && typeof value !== "object") return fill.call(this, value, start, end);
    const pattern = bytesOf(value, encoding, "value");
    if (pattern.length <= 1) return fill.call(this, pattern[0] ?? 0, start, end);
    for (let i = start; i < end; i++) this[i] = pattern[(i - start) % pattern.length];
    return this;
  },
  write(text, ...rest) {
    const encoding = canonical(typeof rest.at(-1) === "string" ? rest.pop() : undefined);
    const [offset = 0, most = this.length] = rest;
    const bytes = encode(text, encoding);
    let count = Math.min(bytes.length, most, this.length - expectInteger("offset", offset, 0, this.length));
    // Never write part of a character.
    if (encoding === "utf16le") count &= ~1;
    while (encoding === "utf8" && (bytes[count] & 0xc0) === 0x80) count--;
    this.set(bytes.subarray(0, count), offset);
    return count;
  },
  indexOf(value, start, encoding) {
    return search(this, value, start, encoding, 1);
  },
  lastIndexOf(value, start, encoding) {
    return search(this, value, start, encoding, -1);
  },
  includes(value, start, encoding) {
    return search(this, value, start, encoding, 1) >= 0;
  },
  [Symbol.for("nodejs.util.inspect.custom")]() {
    return `<Buffer ${load("inspect").hexBytes(this, 50)}>`;
  },
});
methods.toLocaleString = methods.toString;

function window(buffer, offset, size) {
  if (buffer.length < size)
    throw coded(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", "Attempt to access memory outside buffer bounds");
  if (expectInteger("offset", offset, -Infinity) < 0 || offset > buffer.length - size) {
    throw outOfRange("offset", `>= 0 and <= ${buffer.length - size}`, offset);
  }
  return new DataView(buffer.buffer, buffer.byteOffset + offset, size);
}

function checkFits(value, bits, signed) {
  const span = typeof value === "bigint" ? 1n << BigInt(bits - signed) : 2 ** (bits - signed);
  const min = signed ? -span : 0;
  if (value < min || value >= span) throw outOfRange("value", `>= ${min} and <= ${BigInt(span) - 1n}`, value);
}

function define(name, method) {
  methods[name] = methods[name.replace("UInt", "Uint")] = method;
}

for (const [order, little] of [
  ["BE", false],
  ["LE", true],
]) {
  for (const type of "Int8 Uint8 Int16 Uint16 Int32 Uint32 BigInt64 BigUint64 Float32 Float64".split(" ")) {
    const bits = Number(/\d+/.exec(type));
    const name =
      ({ Float32: "Float", Float64: "Double" }[type] ?? type.replace("Uint", "UInt")) + (bits > 8 ? order : "");
    define(`read${name}`, function (offset = 0) {
      return window(this, offset, bits / 8)[`get${type}`](0, little);
    });
    define(`write${name}`, function (value, offset = 0) {
      if (!type.startsWith("Float")) checkFits(value, bits, type.includes("Int"));
      window(this, offset, bits / 8)[`set${type}`](0, value, little);
      return offset + bits / 8;
    });
  }
  for (const [name, signed] of [
    ["Int", true],
    ["UInt", false],
  ]) {
    define(`read${name}${order}`, function (offset, size) {
      const view = window(this, offset, expectInteger("byteLength", size, 1, 6));
      let value = 0;
      for (let i = 0; i < size; i++) value = value * 256 + view.getUint8(little ? size - 1 - i : i);
      return signed && value >= 256 ** size / 2 ? value - 256 ** size : value;
    });
    define(`write${name}${order}`, function (value, offset, size) {
      const view = window(this, offset, expectInteger("byteLength", size, 1, 6));
      checkFits(value, size * 8, signed);
      for (let i = 0; i < size; i++) view.setUint8(little ? i : size - 1 - i, Math.floor(value / 256 ** i));
      return offset + size;
    });
  }
}

for (const size of [2, 4, 8]) {
  methods[`swap${size * 8}`] = function () {
    if (this.length % size)
      throw coded(RangeError, "ERR_INVALID_BUFFER_SIZE", `Buffer size must be a multiple of ${size * 8}-bits`);
    for (let i = 0; i < this.length; i += size) this.subarray(i, i + size).reverse();
    return this;
  };
}

return load("lazy")({ Buffer, atob, btoa }, { Blob: () => load("blob").Blob, File: () => load("blob").File });
