/** Sources, labels and identities (token.md, "A declaration"). */

import { bytesToHex } from "@noble/hashes/utils.js";

import type { Decimal } from "./decimal.ts";
import { bytes, decimal, listed, name, optional, type Read, record, time } from "./fields.ts";
import { path } from "./paths.ts";
import { patterns } from "./patterns.ts";

const given: Read<string | Decimal> = (item, what) => (typeof item === "string" ? item : decimal(item, what));
const origin = record({ patterns, result: optional(path) });

export const readSource = record({ name, given: listed(given), origins: listed(origin, 16) });
export const readLabel = record({
  name,
  patterns: (item, what) => (item === undefined ? [] : patterns(item, what)),
});

export type Source = ReturnType<typeof readSource>;
export type Label = ReturnType<typeof readLabel>;

export const identity = (size: number) =>
  record({ id: (item, what) => bytesToHex(bytes(size)(item, what)), end: time });
