/** Steps C4 and C5 of authorization.md, and the paying. */

import { budgetRule, type Capability, cost } from "./capability.ts";
import type { Chain, Link } from "./chain.ts";
import { Decimal } from "./decimal.ts";
import { Refusal } from "./errors.ts";
import type { Arguments } from "./json.ts";
import { counterRow, type Ledger, spentRow } from "./ledger.ts";
import { matches } from "./patterns.ts";
import type { Statement } from "./statements.ts";

export interface Call {
  /** Canonical. */
  method: string;
  params: Arguments;
}

interface Objection {
  capability: Capability;
  rule: string;
  cause: string;
}

/** A refusal by one rule of one capability: the first that came closest to allowing the call. */
export class Denial extends Refusal {
  readonly capability: Capability;
  readonly rule: string;

  constructor(code: string, link: number, { capability, rule, cause }: Objection) {
    super(code, `${cause}, but the rule is ${rule}`, link);
    this.capability = capability;
    this.rule = rule;
  }
}

type Candidates = [Capability, ...Capability[]];

/** The candidates that `object` finds nothing against. If there are none, the first one's objection denies the call. */
function narrow(
  candidates: Candidates,
  code: string,
  link: number,
  object: (capability: Capability) => Objection | undefined,
): Candidates {
  const objections = candidates.map(object);
  const [first] = objections;
  if (first && !objections.includes(undefined)) throw new Denial(code, link, first);
  return candidates.filter((_, at) => !objections[at]) as Candidates;
}

function holding(link: Link, index: number, { method, params }: Call): Candidates {
  const [first, ...others] = link.capabilities.filter((capability) => matches(capability.pattern, method));
  if (!first) throw new Refusal("method_not_allowed", `none of its patterns matches ${method}`, index);
  return narrow([first, ...others], "constraint_failed", index, (capability) => {
    for (const condition of capability.conditions) {
      const cause = condition.objection(params);
      if (cause !== undefined) return { capability, rule: condition.rule, cause };
    }
    return undefined;
  });
}

/** Charges the call, and gives the capability that paid in each link. */
export function judge(chain: Chain, call: Call, approvals: Statement[], ledger: Ledger, now: number): Capability[] {
  const charges = (capability: Capability, index: number) =>
    capability.budgets.map((budget) => ({
      budget,
      row: counterRow(chain, index, capability, budget, now),
      amount: cost(budget, call.params),
    }));
  const approvalOf = ({ approvers }: Capability) =>
    approvals.find((approval) => approvers.includes(approval.signer) && !ledger.isSpent(chain, approval));

  // C4
  const held = chain.links.map((link, index) => holding(link, index, call));
  // C5
  const affordable = held.map((candidates, index) =>
    narrow(candidates, "budget_exhausted", index, (capability) => {
      for (const { budget, row, amount } of charges(capability, index)) {
        const left = budget.limit.minus(ledger.read(chain, row));
        if (amount.compare(left) <= 0) continue;
        const cause = `the call needs ${amount.toString()} with ${left.toString()} left`;
        return { capability, rule: budgetRule(budget), cause };
      }
      return undefined;
    }),
  );
  const payers = affordable.map(
    (candidates, index) =>
      narrow(candidates, "approval_required", index, (capability) =>
        capability.approvers.length === 0 || approvalOf(capability)
          ? undefined
          : { capability, rule: "an approval for each call", cause: "no approver has approved this" },
      )[0],
  );

  const spent = new Set(payers.flatMap((payer) => approvalOf(payer) ?? []));
  const spending = Array.from(spent, (approval) => ({ row: spentRow(chain, approval), amount: Decimal.ONE }));
  ledger.add(chain, [...payers.flatMap(charges), ...spending], now);
  return payers;
}
