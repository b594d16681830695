/** Ed25519 keys, and libsodium's rules for a signature (token.md, "Checking a signature"). */

import { ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberLE, equalBytes } from "@noble/curves/utils.js";
import { sha512 } from "@noble/hashes/sha2.js";
import { concatBytes, hexToBytes, randomBytes } from "@noble/hashes/utils.js";

import { Refusal, restating } from "./errors.ts";
import { bytes, type Read } from "./fields.ts";
import { CHAIN, fromBase64, toBase64, withoutSpace } from "./text.ts";

/** A key in its text form, which is unique, so `===` compares keys. */
export type PublicKey = `ed25519:${string}`;

const PREFIX = "ed25519:";
const { Point } = ed25519;
const ORDER = Point.Fn.ORDER;
const SMALL_ORDER = [
  "00",
  "01",
  "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
  "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
].map((hex) => bytesToNumberLE(hexToBytes(hex)));

export const key: Read<PublicKey> = (item, what) => `${PREFIX}${toBase64(bytes(32)(item, what))}`;

export function keyBytes(publicKey: PublicKey): Uint8Array {
  return fromBase64(publicKey.slice(PREFIX.length));
}

function isWeak(encoding: Uint8Array): boolean {
  const y = BigInt.asUintN(255, bytesToNumberLE(encoding));
  return y >= 2n ** 255n - 20n || SMALL_ORDER.includes(y);
}

function pointOf(encoding: Uint8Array) {
  try {
    return isWeak(encoding) ? undefined : Point.fromBytes(encoding);
  } catch {
    return undefined;
  }
}

/** A key to trust or to grant to, from its text form or the PEM of a key file. */
export function parsePublicKey(text: string): PublicKey {
  const invalid = (cause: string) => new Refusal("invalid_key", cause);
  // An Ed25519 SubjectPublicKeyInfo starts with 12 fixed bytes, which are 16 whole characters of base64.
  const pem = /^-----BEGINPUBLICKEY-----MCowBQYDK2VwAyEA([A-Za-z0-9+/]{43})=-----ENDPUBLICKEY-----$/;
  const bare = withoutSpace(text);
  if (text.includes("PRIVATE KEY")) throw invalid("this is a private key; only its public half is needed");
  if (bare.startsWith(CHAIN.prefix)) throw invalid("this is a token, not a key");
  const body = bare.startsWith(PREFIX)
    ? bare.slice(PREFIX.length)
    : pem.exec(bare)?.[1]?.replaceAll("+", "-").replaceAll("/", "_");
  const damaged = invalid("the key is damaged: a character in it is wrong. Copy all of it again");
  if (body === undefined && bare.startsWith("-----BEGIN")) {
    throw invalid("this key file is damaged, or is not an Ed25519 public key, the only kind that amla uses");
  }
  if (body === undefined) throw invalid(`a public key starts with "${PREFIX}" or "-----BEGIN PUBLIC KEY-----"`);
  if (body.length !== 43) {
    throw invalid(`the key has ${body.length} characters after "${PREFIX}", and needs 43. Copy all of it again`);
  }
  const encoding = restating(
    () => fromBase64(body),
    () => damaged,
  );
  if (!pointOf(encoding)?.isTorsionFree()) throw damaged;
  return key(encoding, "a key");
}

/**
 * The library's own check multiplies by the cofactor, so it accepts signatures that libsodium refuses, and WebCrypto
 * differs from browser to browser. So the equation is written out, on the library's arithmetic.
 */
export function isSignedBy(signer: PublicKey, message: Uint8Array, signature: Uint8Array): boolean {
  const a = keyBytes(signer);
  const r = signature.subarray(0, 32);
  const s = bytesToNumberLE(signature.subarray(32));
  const point = pointOf(a);
  if (!point || isWeak(r) || s >= ORDER) return false;
  const k = bytesToNumberLE(sha512(concatBytes(r, a, message))) % ORDER;
  return equalBytes(Point.BASE.multiplyUnsafe(s).subtract(point.multiplyUnsafe(k)).toBytes(), r);
}

export class SigningKey {
  readonly publicKey: PublicKey;
  readonly #seed: Uint8Array;

  constructor(seed: Uint8Array = randomBytes(32)) {
    this.#seed = seed;
    this.publicKey = key(ed25519.getPublicKey(seed), "a key");
  }

  sign(message: Uint8Array): Uint8Array {
    return ed25519.sign(message, this.#seed);
  }
}
