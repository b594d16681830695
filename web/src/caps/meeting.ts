/** How a call's arguments meet one rule (authorization.md, "Constraints", "Defaults" and "Rules"). */

import { type Constraint, type Leaf, unmet } from "./constraints.ts";
import { Decimal } from "./decimal.ts";
import type { Arguments, Scalar, Value } from "./json.ts";
import { find, type Found } from "./paths.ts";
import type { Budget, Rule } from "./rules.ts";
import type { Oracle } from "./tests.ts";
import { DOUBT, FAIL, PASS, type Verdict } from "./verdicts.ts";
import { foundWords, paramsWords } from "./words.ts";

export interface Call {
  /** Canonical. */
  method: string;
  /** As they were sent. */
  params: Arguments;
  /** With the tool's defaults. */
  completed: Value;
}

/** What stands against a call: a part of a rule, in words, and what the call has instead. */
export interface Objection {
  part: string;
  cause: string;
  /** The tests of that part, where it has any. */
  constraint?: Constraint;
}

const isOfPresence = ({ test }: Leaf) => test.operator === "exists" || test.operator === "not_exists";
const isAtOrBelow = (path: string, top: string) => `${path}/`.startsWith(`${top}/`);

/** The verdict on each result that a leaf finds, for each form of the arguments in which it must be met. */
function readings(leaf: Leaf, rule: Rule, call: Call, oracle: Oracle): [Found, Verdict][][] {
  const judged = (start: Value, verdict = leaf.test.verdict) =>
    find(leaf.path, start).map((found): [Found, Verdict] => [found, verdict(found, oracle)]);
  if (!isOfPresence(leaf)) return [judged(call.completed)];
  const isValueTested = rule.leaves.some((other) => !isOfPresence(other) && isAtOrBelow(other.path, leaf.path));
  if (leaf.test.operator === "exists" || !isValueTested) return [judged(call.params)];
  const isEmpty = (found: Found) => Array.isArray(found) && found.length === 0;
  return [
    judged(call.params),
    judged(call.completed, (found) => (isEmpty(found) ? PASS : leaf.test.verdict(found, oracle))),
  ];
}

/** The first of these constraints in which some result does not pass. */
function notPassed(constraints: Constraint[], rule: Rule, call: Call, oracle: Oracle): Objection | undefined {
  for (const constraint of constraints) {
    const cause = unmet(constraint, (leaf) => {
      const bad = readings(leaf, rule, call, oracle)
        .flat(1)
        .find(([, verdict]) => verdict !== PASS);
      return bad && foundWords(leaf.path, bad[0]);
    });
    if (cause !== undefined) return { part: constraint.wording, cause, constraint };
  }
  return undefined;
}

/** Whether the constraints of a deny, an ask or a shared budget are met. Doubt meets them. */
export function mayMeet(rule: Rule, call: Call, oracle: Oracle): boolean {
  const ruledOut = (leaf: Leaf) =>
    readings(leaf, rule, call, oracle).some((results) => results.every(([, verdict]) => verdict === FAIL));
  return rule.constraints.every((each) => !unmet(each, (leaf) => (ruledOut(leaf) ? leaf.wording : undefined)));
}

/** The results about which a rule's tests are in doubt, in words. */
export function doubtsOf(rule: Rule, call: Call, oracle: Oracle): string[] {
  return rule.leaves.flatMap((leaf) => {
    const doubted = readings(leaf, rule, call, oracle)
      .flat(1)
      .find(([, verdict]) => verdict === DOUBT);
    return doubted ? [foundWords(leaf.path, doubted[0])] : [];
  });
}

/** The value whose counters a rule with `by` charges. Undefined if the call has none that can serve. */
export function byValue({ by }: Rule, call: Call): Scalar | undefined {
  const [found] = by === undefined ? [] : find(by, call.completed);
  return typeof found === "string" || typeof found === "boolean" || found instanceof Decimal ? found : undefined;
}

export function notSummable(rule: Rule, call: Call, oracle: Oracle): Objection | undefined {
  if (rule.by === undefined || byValue(rule, call) !== undefined) return notPassed(rule.summands, rule, call, oracle);
  return { part: `a budget for each ${rule.by}`, cause: foundWords(rule.by, find(rule.by, call.completed)[0] ?? null) };
}

/** Why a capability that matches does not hold. */
export function notHolding(rule: Rule, call: Call, oracle: Oracle): Objection | undefined {
  const { allowedParams: allowed } = rule;
  const extra = allowed && [...call.params.keys()].find((name) => !allowed.includes(name));
  const surplus =
    allowed && extra !== undefined
      ? { part: paramsWords(allowed), cause: `${JSON.stringify(extra.slice(0, 80))} is given` }
      : undefined;
  return notPassed(rule.constraints, rule, call, oracle) ?? surplus ?? notSummable(rule, call, oracle);
}

/** What a call adds to a budget, of a rule for which it is summable. */
export function amountOf(budget: Budget, call: Call): Decimal {
  if (budget.path === undefined) return Decimal.ONE;
  return (find(budget.path, call.completed) as Decimal[]).reduce((sum, each) => sum.plus(each));
}
