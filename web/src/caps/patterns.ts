/** Method names and patterns (authorization.md, "Methods and patterns"). */

import { Refusal } from "./errors.ts";

export function respell(name: string): string {
  return name.replace(/^mcp:/, "").replaceAll(".", "/");
}

export function canonicalMethod(name: string): string {
  const method = respell(name);
  if (method.length <= 256 && method.split("/").every((segment) => /^[\w-]+$/.test(segment))) return method;
  throw new Refusal("invalid_call", "a method is up to 256 letters, digits, _ and -, in segments joined by / or .");
}

export function isPattern(text: string): boolean {
  const isSegment = (segment: string) => segment === "**" || (/^[\w*-]+$/.test(segment) && !segment.includes("**"));
  return text.length <= 256 && text.split("/").every(isSegment);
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

export function matches(pattern: string, method: string): boolean {
  const sameSegment = (part: string, segment: string) => fits(part, segment, "*", (a, b) => a === b);
  return fits(pattern.split("/"), method.split("/"), "**", sameSegment);
}
