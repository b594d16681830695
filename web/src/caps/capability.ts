/** A capability: its encoding (token.md, "A capability") and when it holds (authorization.md, "Capabilities"). */

import { type Constraint, constraintItem, readConstraint } from "./constraints.ts";
import { Decimal } from "./decimal.ts";
import { malformed } from "./errors.ts";
import { array, count, decimal, integer, label, MAX_TIME, optional, type Read, record, text } from "./fields.ts";
import type { Arguments } from "./json.ts";
import { key, type PublicKey } from "./keys.ts";
import { find, path } from "./paths.ts";
import { isPattern } from "./patterns.ts";

export interface Budget {
  /** The argument that is summed, or undefined for a budget of calls. */
  path: string | undefined;
  limit: Decimal;
}

export interface Capability {
  pattern: string;
  name: string;
  /** What its author wrote. */
  constraints: Constraint[];
  /** Those, and what its totals imply. All must hold. */
  conditions: Constraint[];
  budgets: Budget[];
  per: number | undefined;
  approvers: PublicKey[];
}

const total: Read<Budget> = (item, what) => {
  if (!Array.isArray(item) || item.length !== 2) malformed(`${what} must be a path and a number`);
  const budget = { path: path(item[0], what), limit: decimal(item[1], what) };
  return budget.limit.mantissa < 0n ? malformed(`${what} must not be negative`) : budget;
};

const fields = record({
  pattern: text("segments of letters, digits, _, - and *, or **, in at most 256 characters", isPattern),
  constraints: optional(array((item) => readConstraint(item), 1)),
  maxCalls: optional(count),
  maxTotal: optional(array(total, 1, 16)),
  per: optional(integer(1, MAX_TIME)),
  name: optional(label),
  allowedParams: optional(array(label)),
  approvers: optional(array(key, 1, 16)),
});

function onlyParams(allowed: string[]): Constraint {
  return {
    rule: allowed.length ? `no arguments but ${allowed.join(", ")}` : "no arguments",
    objection(params) {
      const extra = [...params.keys()].find((name) => !allowed.includes(name));
      return extra === undefined ? undefined : `${JSON.stringify(extra.slice(0, 80))} is given`;
    },
  };
}

export const readCapability: Read<Capability> = (item) => {
  const { pattern, name, per, maxCalls, maxTotal = [], approvers = [], ...tests } = fields(item, "a capability");
  const calls = maxCalls === undefined ? [] : [{ path: undefined, limit: new Decimal(BigInt(maxCalls)) }];
  const budgets = [...calls, ...maxTotal];
  const summed = maxTotal.flatMap((budget) => budget.path ?? []);
  if (new Set(summed).size < summed.length) malformed("max total repeats a path");
  if (per !== undefined && budgets.length === 0) malformed("per needs a budget");
  if (name === pattern) malformed("a name must differ from its pattern");
  const constraints = [...(tests.constraints ?? []), ...(tests.allowedParams ? [onlyParams(tests.allowedParams)] : [])];
  const conditions = [...constraints, ...summed.map((each) => readConstraint(constraintItem("gte", each, 0)))];
  return { pattern, name: name ?? pattern, constraints, conditions, budgets, per, approvers };
};

/** What a call adds to a budget, of a capability that holds for it. */
export function cost(budget: Budget, params: Arguments): Decimal {
  if (budget.path === undefined) return Decimal.ONE;
  return (find(budget.path, params) as Decimal[]).reduce((sum, each) => sum.plus(each));
}

export function budgetRule({ path: summed, limit }: Budget): string {
  if (summed !== undefined) return `total ${summed} at most ${limit.toString()}`;
  return `at most ${limit.toString()} ${limit.compare(Decimal.ONE) === 0 ? "call" : "calls"}`;
}
