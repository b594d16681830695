/** What a path finds in a call's arguments, and how defaults complete them (authorization.md, "Paths", "Defaults"). */

import { characters, text } from "./fields.ts";
import type { Value } from "./json.ts";

export const MISSHAPEN = Symbol("misshapen");
export const EMPTY = Symbol("empty");
/** Null stands for missing too, since the two are never told apart. */
export type Found = Value | typeof MISSHAPEN | typeof EMPTY;

export const isAbsent = (found: Found) => found === null || found === EMPTY;

export const path = text("a path of 1 to 16 segments and at most 256 characters, with * only alone", (each) => {
  const segments = each.split("/");
  const isSegment = (segment: string) => segment === "*" || (segment !== "" && !segment.includes("*"));
  return characters(each) <= 256 && segments.length <= 16 && segments.every(isSegment);
});

function follow(found: Found, segment: string): Found[] {
  if (isAbsent(found)) return [found];
  if (segment === "*") return !Array.isArray(found) ? [MISSHAPEN] : found.length > 0 ? found : [EMPTY];
  if (found instanceof Map) return [found.get(segment) ?? null];
  if (Array.isArray(found) && /^(0|[1-9][0-9]*)$/.test(segment)) return [found[Number(segment)] ?? null];
  return [MISSHAPEN];
}

export function find(where: string, start: Value): Found[] {
  return where.split("/").reduce<Found[]>((all, segment) => all.flatMap((found) => follow(found, segment)), [start]);
}

export function completed(sent: Value, defaults: Value | undefined): Value {
  if (Array.isArray(sent) && Array.isArray(defaults)) return sent.map((each, at) => completed(each, defaults[at]));
  if (!(sent instanceof Map && defaults instanceof Map)) return sent;
  const merged = new Map(defaults);
  for (const [key, member] of sent) merged.set(key, completed(member, defaults.get(key)));
  return merged;
}
