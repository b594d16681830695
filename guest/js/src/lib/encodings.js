// Text to bytes and back, in the encodings that Node names.

const ALIASES = {
  __proto__: null,
  "utf-8": "utf8",
  binary: "latin1",
  "utf-16le": "utf16le",
  ucs2: "utf16le",
  "ucs-2": "utf16le",
};

function fromCodes(codes) {
  const parts = [];
  for (let i = 0; i < codes.length; i += 8192) parts.push(String.fromCharCode.apply(null, codes.subarray(i, i + 8192)));
  return parts.join("");
}

function toCodes(Type, text) {
  const codes = new Type(text.length);
  for (let i = 0; i < text.length; i++) codes[i] = text.charCodeAt(i);
  return new Uint8Array(codes.buffer);
}

// Node takes either alphabet, skips other characters and stops at the padding.
function fromBase64(text) {
  const end = text.indexOf("=");
  const digits = (end < 0 ? text : text.slice(0, end))
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z0-9+/]+/g, "");
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

function fromHex(text) {
  const junk = text.search(/[^0-9a-fA-F]/);
  return Uint8Array.fromHex(text.slice(0, (junk < 0 ? text.length : junk) & ~1));
}

const CODECS = {
  __proto__: null,
  utf8: { encode: (text) => native.encode(text), decode: (bytes) => native.decode(bytes) },
  latin1: { encode: (text) => toCodes(Uint8Array, text), decode: fromCodes },
  ascii: { encode: (text) => toCodes(Uint8Array, text), decode: (bytes) => fromCodes(bytes.map((byte) => byte & 127)) },
  utf16le: {
    encode: (text) => toCodes(Uint16Array, text),
    decode: (bytes) => fromCodes(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
  },
  hex: { encode: fromHex, decode: (bytes) => bytes.toHex() },
  base64: { encode: fromBase64, decode: (bytes) => bytes.toBase64() },
  base64url: { encode: fromBase64, decode: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }) },
};

/** The usual spelling of an encoding's name, or undefined if there is no such encoding. */
function lookUp(encoding) {
  const name = String(encoding).toLowerCase();
  return name in CODECS ? name : ALIASES[name];
}

function canonical(encoding) {
  const name = encoding ? lookUp(encoding) : "utf8";
  if (!name) throw load("errors").coded(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${encoding}`);
  return name;
}

const encode = (text, encoding) => CODECS[canonical(encoding)].encode(text);
const decode = (bytes, encoding) => CODECS[canonical(encoding)].decode(bytes);

/** The bytes of a string, an ArrayBuffer or a view of one. Only a string is copied. */
function bytesOf(data, encoding, name = "data") {
  if (typeof data === "string") return encode(data, encoding);
  if (data instanceof Uint8Array) return data;
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw load("errors").wrongType(name, "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

/** What the natives write: UTF-8 text passes as it is, which saves a copy. */
const writable = (data, encoding) =>
  typeof data === "string" && canonical(encoding) === "utf8" ? data : bytesOf(data, encoding);

/** Bytes as Node's APIs give them: text if an encoding is named, else a Buffer. */
function deliver(bytes, encoding) {
  if (encoding && encoding !== "buffer") return decode(bytes, encoding);
  return load("buffer").Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

return { bytesOf, canonical, decode, deliver, encode, lookUp, writable };
