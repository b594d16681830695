/** Readers for the types that token.md names. Each takes a decoded item and what to call it in an error. */

import type { Item } from "./cbor.ts";
import { Decimal } from "./decimal.ts";
import { malformed } from "./errors.ts";

export type Read<T> = (item: Item | undefined, what: string) => T;

export const MAX_TIME = 253_402_300_799;

/** Code points, where `length` counts UTF-16 units. */
export function characters(text: string): number {
  let count = 0;
  for (let at = 0; at < text.length; count++) at += (text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1;
  return count;
}

/** Without the run of these characters at its end. A regular expression would take quadratic time for it. */
export function trimEnd(text: string, unwanted: string): string {
  let end = text.length;
  while (end > 0 && unwanted.includes(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}

export function integer(least: number, most: number): Read<number> {
  return (item, what) =>
    typeof item === "number" && item >= least && item <= most
      ? item
      : malformed(`${what} must be a whole number from ${least} to ${most}`);
}

export function bytes(size: number): Read<Uint8Array> {
  return (item, what) =>
    item instanceof Uint8Array && item.length === size ? item : malformed(`${what} must be ${size} bytes`);
}

export function text(kind: string, isValid: (text: string) => boolean): Read<string> {
  return (item, what) => (typeof item === "string" && isValid(item) ? item : malformed(`${what} must be ${kind}`));
}

export function array<T>(read: Read<T>, least = 0, most = Infinity): Read<T[]> {
  return (item, what) => {
    if (!Array.isArray(item)) malformed(`${what} must be a list`);
    if (item.length < least) malformed(`${what} must have at least ${least} ${least === 1 ? "entry" : "entries"}`);
    if (item.length > most) malformed(`${what} must have at most ${most} entries`);
    return item.map((each) => read(each, `an entry of ${what}`));
  };
}

export function optional<T>(read: Read<T>): Read<T | undefined> {
  return (item, what) => (item === undefined ? undefined : read(item, what));
}

/** An array that is left out when it would be empty. */
export function listed<T>(read: Read<T>, most = Infinity): Read<T[]> {
  return (item, what) => (item === undefined ? [] : array(read, 1, most)(item, what));
}

/** A map whose keys 1, 2, 3, … are the properties of `readers`, in their order. */
export function record<T>(readers: { [Name in keyof T]: Read<T[Name]> }): Read<T> {
  const fields = Object.entries<Read<unknown>>(readers);
  return (item, what) => {
    if (!(item instanceof Map)) malformed(`${what} must be a map`);
    for (const key of item.keys()) if (key > fields.length) malformed(`${what} has the unknown field ${key}`);
    const spelt = (name: string) => name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
    return Object.fromEntries(fields.map(([name, read], at) => [name, read(item.get(at + 1), spelt(name))])) as T;
  };
}

export const time = integer(0, MAX_TIME);
export const count = integer(0, Number.MAX_SAFE_INTEGER);
export const label = text("text of 1 to 256 characters", (each) => each !== "" && characters(each) <= 256);

export const name = text("a letter and then up to 63 letters, digits, _ and -", (each) =>
  /^[A-Za-z][\w-]{0,63}$/.test(each),
);

export const decimal: Read<Decimal> = (item, what) => {
  if (typeof item === "number") return new Decimal(BigInt(item));
  const written = item instanceof Uint8Array && item.length <= 128 ? String.fromCharCode(...item) : "";
  const value = Decimal.parse(written);
  if (value && value.toSafeInteger() === undefined && `${value.mantissa}e${value.exponent}` === written) return value;
  return malformed(`${what} must be a number, in its one encoding`);
};

export function decimalItem(value: Decimal): Item {
  return value.toSafeInteger() ?? new TextEncoder().encode(`${value.mantissa}e${value.exponent}`);
}
