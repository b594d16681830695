// `crypto`, which is also the global of that name.

const { coded, expectInteger, only, outOfRange, refuse } = load("errors");
const { bytesOf, deliver } = load("encodings");

const BLOCK_SIZES = { __proto__: null, md5: 64, sha1: 64, sha224: 64, sha256: 64, sha384: 128, sha512: 128 };

function algorithmOf(name) {
  const algorithm = `${name}`.toLowerCase().replace("-", "");
  if (algorithm in BLOCK_SIZES) return algorithm;
  throw new Error(`Digest method not supported: ${name}. These are: ${Object.keys(BLOCK_SIZES).join(", ")}`);
}

function digestOf(algorithm, ...parts) {
  const hasher = native.hasher(algorithm);
  for (const part of parts) hasher(part);
  return hasher();
}

class Hash {
  #hasher;
  #finish;

  constructor(algorithm, finish = (digest) => digest) {
    this.#hasher = native.hasher(algorithm);
    this.#finish = finish;
  }

  #open() {
    if (!this.#hasher) throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#hasher;
  }

  update(data, encoding) {
    this.#open()(bytesOf(data, encoding));
    return this;
  }

  digest(encoding) {
    const digest = this.#finish(this.#open()());
    this.#hasher = undefined;
    return deliver(digest, encoding);
  }
}

function createHash(name, options) {
  only("crypto.createHash", options, []);
  return new Hash(algorithmOf(name));
}

/** An HMAC, as RFC 2104 defines it. */
function createHmac(name, secret) {
  const algorithm = algorithmOf(name);
  const key = bytesOf(secret, undefined, "key");
  const block = new Uint8Array(BLOCK_SIZES[algorithm]);
  block.set(key.length > block.length ? digestOf(algorithm, key) : key);
  const padded = (pad) => block.map((byte) => byte ^ pad);
  return new Hash(algorithm, (inner) => digestOf(algorithm, padded(0x5c), inner)).update(padded(0x36));
}

function randomFillSync(target, offset = 0, size) {
  const part = bytesOf(target, undefined, "buffer").subarray(offset, size === undefined ? undefined : offset + size);
  part.set(native.randomBytes(part.length));
  return target;
}

function answer(value, callback) {
  return callback ? void load("ticks").nextTick(callback, null, value) : value;
}

const randomBytes = (size, callback) =>
  answer(deliver(native.randomBytes(expectInteger("size", size, 0, 2 ** 31 - 1))), callback);

function randomInt(...args) {
  const callback = typeof args.at(-1) === "function" ? args.pop() : undefined;
  const [min, max] = args.length > 1 ? args : [0, args[0]];
  const span = expectInteger("max", max, -Infinity) - expectInteger("min", min, -Infinity);
  if (span <= 0) throw outOfRange("max", `greater than the value of "min" (${min})`, max);
  if (span >= 2 ** 48) throw outOfRange("max - min", `<= ${2 ** 48 - 1}`, span);
  // A draw from the last, partial span would favour small results.
  let draw;
  do draw = randomBytes(6).readUIntBE(0, 6);
  while (draw >= 2 ** 48 - (2 ** 48 % span));
  return answer(min + (draw % span), callback);
}

function randomUUID() {
  const bytes = native.randomBytes(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function getRandomValues(array) {
  if (!ArrayBuffer.isView(array) || /Float|DataView/.test(native.classOf(array))) {
    throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
  }
  return randomFillSync(array);
}

function timingSafeEqual(first, second) {
  const [a, b] = [bytesOf(first), bytesOf(second)];
  if (a.length !== b.length) {
    throw coded(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
  }
  return a.reduce((difference, byte, i) => difference | (byte ^ b[i]), 0) === 0;
}

const subtle = { digest: async (name, data) => digestOf(algorithmOf(name.name ?? name), bytesOf(data)).buffer };
const crypto = {
  createHash,
  createHmac,
  getHashes: () => Object.keys(BLOCK_SIZES),
  getRandomValues,
  hash: (name, data, encoding = "hex") => createHash(name).update(data).digest(encoding),
  randomBytes,
  randomFillSync,
  randomInt,
  randomUUID,
  subtle,
  timingSafeEqual,
};
crypto.webcrypto = crypto;

const ADVICE = "only hashes, HMAC and random values are";
refuse(
  subtle,
  "crypto.subtle",
  ["decrypt", "deriveBits", "deriveKey", "encrypt", "generateKey", "importKey", "sign", "verify"],
  ADVICE,
);
const absent = `createCipheriv createDecipheriv createSign createVerify generateKeyPair generateKeyPairSync pbkdf2 pbkdf2Sync
  scrypt scryptSync sign verify`;

return refuse(crypto, "crypto", absent.split(/\s+/), ADVICE);
