/** The four kinds of rule, and their encoding (token.md, "A rule"). */

import { type Constraint, type Leaf, leavesOf, readConstraint, readLeaf } from "./constraints.ts";
import { Decimal } from "./decimal.ts";
import { malformed } from "./errors.ts";
import {
  array,
  count,
  decimal,
  integer,
  label,
  listed,
  MAX_TIME,
  name,
  optional,
  type Read,
  record,
} from "./fields.ts";
import { key, type PublicKey } from "./keys.ts";
import { path } from "./paths.ts";
import { patterns } from "./patterns.ts";
import { numberOf, within } from "./tests.ts";

/** The keys that each kind may have, beside those of its patterns, constraints and name. */
const KEYS = { allow: [3, 4, 5, 7, 8], deny: [10], ask: [8, 10], budget: [3, 4, 5, 9, 10] };
export type RuleKind = keyof typeof KEYS;

export interface Budget {
  /** The argument that is summed, or undefined for a budget of calls. */
  path: string | undefined;
  limit: Decimal;
}

export interface Rule {
  kind: RuleKind;
  patterns: string[];
  name: string;
  constraints: Constraint[];
  /** `gte 0` for each path that it sums. */
  summands: Leaf[];
  /** Those of its constraints, and its summands. */
  leaves: Leaf[];
  /** The names of the sources that its tests ask. */
  sources: string[];
  budgets: Budget[];
  per: number | undefined;
  allowedParams: string[] | undefined;
  approvers: PublicKey[];
  by: string | undefined;
  after: string[];
}

const total: Read<{ path: string; limit: Decimal }> = (item, what) => {
  if (!Array.isArray(item) || item.length !== 2) malformed(`${what} must be a path and a number`);
  const budget = { path: path(item[0], what), limit: decimal(item[1], what) };
  return budget.limit.mantissa < 0n ? malformed(`${what} must not be negative`) : budget;
};

const fields = record({
  patterns,
  constraints: listed((item) => readConstraint(item)),
  maxCalls: optional(count),
  maxTotal: listed(total, 16),
  per: optional(integer(1, MAX_TIME)),
  name: optional(label),
  allowedParams: optional(array(label)),
  approvers: listed(key, 16),
  by: optional(path),
  after: listed(name, 16),
});

export const readRule =
  (kind: RuleKind): Read<Rule> =>
  (item) => {
    const { maxCalls, maxTotal, ...rule } = fields(item, "a rule");
    for (const field of item instanceof Map ? item.keys() : []) {
      if (![1, 2, 6, ...KEYS[kind]].includes(field)) malformed(`this kind of rule has no field ${field}`);
    }
    const calls = maxCalls === undefined ? [] : [{ path: undefined, limit: new Decimal(BigInt(maxCalls)) }];
    const budgets = [...calls, ...maxTotal];
    const unnamed = rule.patterns.join(", ");
    if (new Set(maxTotal.map((each) => each.path)).size < maxTotal.length) malformed("max total repeats a path");
    if (budgets.length === 0 && kind === "budget") malformed("a shared budget needs max_calls or max_total");
    if (budgets.length === 0 && rule.per !== undefined) malformed("per needs a budget");
    if (rule.approvers.length === 0 && kind === "ask") malformed("an ask needs approvers");
    if (rule.by?.includes("*")) malformed("by must be a path with no *");
    if (rule.name === unnamed) malformed("a name must differ from its patterns");

    const summands = maxTotal.map((each) => readLeaf(each.path, [numberOf("gte"), 0]));
    const leaves = [...rule.constraints.flatMap(leavesOf), ...summands];
    const tests = leaves.flatMap((leaf) => within(leaf.test));
    const sources = tests.flatMap(({ operator, operand }) => (operator === "from" ? [operand as string] : []));
    return { ...rule, kind, name: rule.name ?? unnamed, summands, leaves, sources, budgets };
  };
