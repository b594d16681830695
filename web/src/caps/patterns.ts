/** Method names and patterns (authorization.md, "Methods and patterns"). */

import { Refusal } from "./errors.ts";
import { array, type Read, text } from "./fields.ts";

export function respell(name: string): string {
  return name.replace(/^mcp:/, "").replaceAll(".", "/");
}

export function canonicalMethod(name: string): string {
  const method = respell(name);
  if (method.length <= 256 && method.split("/").every((segment) => /^[\w-]+$/.test(segment))) return method;
  throw new Refusal("invalid_call", "a method is up to 256 letters, digits, _ and -, in segments joined by / or .");
}

export function isPattern(written: string): boolean {
  const isSegment = (segment: string) => segment === "**" || (/^[\w*-]+$/.test(segment) && !segment.includes("**"));
  return written.length <= 256 && written.split("/").every(isSegment);
}

/** Whether `subject` fits `pattern`, in which `star` stands for any run of elements. Only the last star is retried. */
function fits(
  pattern: ArrayLike<string>,
  subject: ArrayLike<string>,
  star: string,
  same: (part: string, element: string) => boolean,
): boolean {
  let [part, element] = [0, 0];
  let retry: { part: number; element: number } | undefined;
  for (;;) {
    const [wanted, found] = [pattern[part], subject[element]];
    if (wanted === star) retry = { part: ++part, element };
    else if (found === undefined) return wanted === undefined;
    else if (wanted !== undefined && same(wanted, found)) [part, element] = [part + 1, element + 1];
    else if (retry) [part, element] = [retry.part, ++retry.element];
    else return false;
  }
}

/** A segment that is itself `**` fits only the pattern's `**`. */
export function segmentsMatch(pattern: string[], segments: string[]): boolean {
  return fits(pattern, segments, "**", (part, segment) => segment !== "**" && fits(part, segment, "*", Object.is));
}

/** Whether one of these patterns matches the method. */
export function matches(patterns: readonly string[], method: string): boolean {
  return patterns.some((pattern) => segmentsMatch(pattern.split("/"), method.split("/")));
}

const pattern = text("segments of letters, digits, _, - and *, or **, in at most 256 characters", isPattern);

export const patterns: Read<string[]> = (item, what) =>
  Array.isArray(item) ? array(pattern, 2)(item, what) : [pattern(item, what)];
