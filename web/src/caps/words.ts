/** Rules and findings as a person reads them, in denials and on the page. */

import { Decimal } from "./decimal.ts";
import type { Source } from "./declarations.ts";
import { formatJson } from "./json.ts";
import { EMPTY, type Found, MISSHAPEN } from "./paths.ts";
import type { Budget, Rule } from "./rules.ts";

export function foundWords(where: string, found: Found): string {
  if (found === MISSHAPEN) return `the arguments do not have the shape of ${where}`;
  if (found === null || found === EMPTY) return `${where} is ${found === null ? "missing" : "an empty list"}`;
  const written = formatJson(found);
  return `${where} is ${written.length > 80 ? `${written.slice(0, 80).toWellFormed()}…` : written}`;
}

export function budgetWords({ path, limit }: Budget): string {
  if (path !== undefined) return `total ${path} at most ${limit.toString()}`;
  return `at most ${limit.toString()} ${limit.compare(Decimal.ONE) === 0 ? "call" : "calls"}`;
}

export function paramsWords(allowed: string[]): string {
  return allowed.length ? `no arguments but ${allowed.join(", ")}` : "no arguments";
}

export function afterWords(labels: string[]): string {
  const names = labels.map((name) => JSON.stringify(name)).join(" and ");
  return `once ${names} ${labels.length === 1 ? "is" : "are"} raised`;
}

/** The calls to which a deny, an ask or a shared budget applies. */
export function scopeWords({ patterns, constraints, after }: Rule): string {
  const where = constraints.length ? ` where ${constraints.map((each) => each.wording).join(" and ")}` : "";
  return patterns.join(", ") + where + (after.length ? ` ${afterWords(after)}` : "");
}

/** What a source holds. */
export function sourceWords({ given, origins }: Source): string {
  const returned = origins.map(({ patterns, result }) => {
    const values =
      result === undefined ? "whatever" : `each ${result.replace(/^(\*\/)+/, "").replace(/^\*$/, "element")} that`;
    return `${values} ${patterns.join(" or ")} has returned`;
  });
  return [...(given.length ? [`the given values ${formatJson(given)}`] : []), ...returned].join(", and ") || "nothing";
}
