/** The deterministic subset of CBOR (token.md, "Encoding"). Each value has one encoding, and no other is read. */

import { malformed } from "./errors.ts";

export type Item = number | boolean | string | Uint8Array | Item[] | Map<number, Item>;
/** A call's digest also needs null and text keys. Entries that are undefined are left out. */
export type Encodable = Item | null | Encodable[] | Map<number | string, Encodable | undefined>;

const [UNSIGNED, NEGATIVE, BYTES, TEXT, ARRAY, MAP] = [0, 1, 2, 3, 4, 5];
const [FALSE, TRUE, NULL] = [0xf4, 0xf5, 0xf6];
/** For arguments of 1, 2, 4 and 8 bytes: the least value that needs so many. */
const LEAST = [24, 2 ** 8, 2 ** 16, 2 ** 32];
// No valid payload nests this deep, so the limit only guards the stack.
const MAX_NESTING = 32;

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const encoder = new TextEncoder();

export class Decoder {
  private at = 0;
  private readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }

  take(count: number): Uint8Array {
    if (count > this.bytes.length - this.at) malformed("the data is cut short");
    return this.bytes.subarray(this.at, (this.at += count));
  }

  end(): void {
    if (this.at !== this.bytes.length) malformed("bytes follow the value");
  }

  private unsigned(size: number): number {
    // A value that this rounds is at least 2^53, and stays so.
    return this.take(size).reduce((sum, byte) => sum * 256 + byte, 0);
  }

  private argument(first: number): number {
    const short = first & 31;
    if (short < 24) return short;
    const least = LEAST[short - 24] ?? malformed("a length is indefinite or reserved");
    const value = this.unsigned(2 ** (short - 24));
    return value >= least ? value : malformed("an integer or a length is not in its shortest form");
  }

  byteString(): Uint8Array {
    const first = this.unsigned(1);
    return first >> 5 === BYTES ? this.take(this.argument(first)) : malformed("expected a byte string");
  }

  item(depth = 0): Item {
    if (depth > MAX_NESTING) malformed("the data nests too deep");
    const first = this.unsigned(1);
    if (first === FALSE || first === TRUE) return first === TRUE;
    const major = first >> 5;
    if (major > MAP) malformed("tags, floats and null are not allowed");
    const argument = this.argument(first);
    if (major === BYTES) return this.take(argument);
    if (major === TEXT) return decodeText(this.take(argument));
    if (major === MAP) return this.map(argument, depth);
    if (major === ARRAY) {
      const items = [];
      while (items.length < argument) items.push(this.item(depth + 1));
      return items;
    }
    const integer = major === UNSIGNED ? argument : -1 - argument;
    return Number.isSafeInteger(integer) ? integer : malformed("an integer is outside ±(2^53 − 1)");
  }

  private map(size: number, depth: number): Map<number, Item> {
    const map = new Map<number, Item>();
    for (let last = 0; map.size < size;) {
      const key = this.item(depth + 1);
      if (typeof key !== "number" || key <= last) malformed("a map's keys are not rising positive integers");
      map.set((last = key), this.item(depth + 1));
    }
    return map;
  }
}

function decodeText(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    return malformed("text is not UTF-8");
  }
}

export function decode(bytes: Uint8Array): Item {
  const decoder = new Decoder(bytes);
  const item = decoder.item();
  decoder.end();
  return item;
}

export function compareBytes(left: Uint8Array, right: Uint8Array): number {
  const at = left.findIndex((byte, index) => byte !== right[index]);
  return at < 0 ? left.length - right.length : (left[at] ?? -1) - (right[at] ?? -1);
}

export function encode(value: Encodable): Uint8Array {
  const out: number[] = [];
  const append = (bytes: Uint8Array) => {
    for (const byte of bytes) out.push(byte);
  };
  const head = (major: number, argument: number) => {
    const width = LEAST.findLastIndex((least) => argument >= least);
    out.push((major << 5) | (width < 0 ? argument : 24 + width));
    for (let place = 2 ** width - 1; place >= 0; place--) out.push(Math.floor(argument / 256 ** place) % 256);
  };
  const write = (item: Encodable): void => {
    if (item === null) out.push(NULL);
    else if (typeof item === "boolean") out.push(item ? TRUE : FALSE);
    else if (typeof item === "number") {
      if (!Number.isSafeInteger(item)) malformed(`${item} is not an integer within ±(2^53 − 1)`);
      head(item < 0 ? NEGATIVE : UNSIGNED, item < 0 ? -1 - item : item);
    } else if (typeof item === "string" || item instanceof Uint8Array) {
      if (typeof item === "string" && !item.isWellFormed()) malformed("text has a lone surrogate");
      const bytes = typeof item === "string" ? encoder.encode(item) : item;
      head(typeof item === "string" ? TEXT : BYTES, bytes.length);
      append(bytes);
    } else if (Array.isArray(item)) {
      head(ARRAY, item.length);
      item.forEach(write);
    } else {
      const entries = [...item].flatMap(([key, member]) => (member === undefined ? [] : { key: encode(key), member }));
      head(MAP, entries.length);
      for (const { key, member } of entries.sort((a, b) => compareBytes(a.key, b.key))) {
        append(key);
        write(member);
      }
    }
  };
  write(value);
  return Uint8Array.from(out);
}
