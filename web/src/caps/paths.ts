/** What a path finds in a call's arguments (authorization.md, "Paths"). */

import { characters, text } from "./fields.ts";
import type { Arguments, Value } from "./json.ts";

export const MISSHAPEN = Symbol("misshapen");
/** Null stands for missing too, since the two are never told apart. */
export type Found = Value | typeof MISSHAPEN;

export const path = text("a path of 1 to 16 segments and at most 256 characters, with * only alone", (each) => {
  const segments = each.split("/");
  const isSegment = (segment: string) => segment === "*" || (segment !== "" && !segment.includes("*"));
  return characters(each) <= 256 && segments.length <= 16 && segments.every(isSegment);
});

function follow(found: Found, segment: string): Found[] {
  if (found === null) return [null];
  if (segment === "*") return Array.isArray(found) && found.length > 0 ? found : [MISSHAPEN];
  if (found instanceof Map) return [found.get(segment) ?? null];
  if (Array.isArray(found) && /^(0|[1-9][0-9]*)$/.test(segment)) return [found[Number(segment)] ?? null];
  return [MISSHAPEN];
}

export function find(where: string, params: Arguments): Found[] {
  return where.split("/").reduce<Found[]>((all, segment) => all.flatMap((found) => follow(found, segment)), [params]);
}
