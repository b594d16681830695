/** Steps C4 and C5 of authorization.md, and the paying. */

import type { Chain, Link } from "./chain.ts";
import { leavesOf } from "./constraints.ts";
import { holds, labelRow } from "./conversations.ts";
import { Decimal } from "./decimal.ts";
import { Refusal } from "./errors.ts";
import { formatJson, type Value } from "./json.ts";
import { type Addition, counterRow, type Ledger, spentRow } from "./ledger.ts";
import { amountOf, byValue, type Call, doubtsOf, mayMeet, notHolding, notSummable, type Objection } from "./meeting.ts";
import { matches } from "./patterns.ts";
import type { Rule } from "./rules.ts";
import type { Statement } from "./statements.ts";
import { type Oracle, within } from "./tests.ts";
import { decided, DOUBT } from "./verdicts.ts";
import { budgetWords, scopeWords, sourceWords } from "./words.ts";

/** The verifier's checks by name. One that gives undefined, or throws, cannot tell. */
export type Checks = ReadonlyMap<string, (value: Value) => boolean | undefined>;

export interface Paid {
  /** The capability that paid in each link. */
  payers: Rule[];
  /** The labels that this call was the first to raise. */
  raised: string[];
}

/** A call that has passed. It must be paid before anything else touches the ledger. */
export interface Bill {
  pay(): Paid;
}

/** A refusal by one part of one rule. Among capabilities, it is the first that came closest to allowing the call. */
export class Denial extends Refusal {
  readonly rule: Rule;
  readonly part: string;

  constructor(code: string, link: number, rule: Rule, part: string, message: string) {
    super(code, message, link);
    this.rule = rule;
    this.part = part;
  }
}

type Objector = (rule: Rule) => Objection | undefined;

/** One link's judging of one call. Each step leaves the capabilities that can still pay, or throws `Refusal`. */
class Hearing {
  private readonly link: Link;
  private readonly oracle: Oracle;
  private candidates: Rule[];
  private readonly inPlay: Rule[];

  private readonly chain: Chain;
  private readonly index: number;
  private readonly call: Call;
  private readonly ledger: Ledger;
  private readonly now: number;

  constructor(chain: Chain, index: number, call: Call, checks: Checks, ledger: Ledger, now: number) {
    [this.chain, this.index, this.call, this.ledger, this.now] = [chain, index, call, ledger, now];
    const link = (this.link = chain.links[index] ?? chain.last);
    this.oracle = {
      check: (name, value) => answerOf(checks.get(name), value),
      from: (source, value) => holds(chain, index, source, value, ledger),
    };
    const matching = (rules: Rule[]) => rules.filter((rule) => matches(rule.patterns, call.method));
    this.candidates = matching(link.capabilities);
    this.inPlay = matching([...link.denies, ...link.asks, ...link.sharedBudgets]).filter((rule) =>
      mayMeet(rule, call, this.oracle),
    );
  }

  requireCapability(): void {
    if (this.candidates.length === 0) {
      throw new Refusal("method_not_allowed", `none of its patterns matches ${this.call.method}`, this.index);
    }
    this.narrow("constraint_failed", (rule) => notHolding(rule, this.call, this.oracle));
  }

  /** Step C4 looks at the rules that have no `after`, and step C5 at the others. */
  requireNoDeny(hasAfter: boolean): void {
    const deny = this.applying().find(({ kind, after }) => kind === "deny" && after.length > 0 === hasAfter);
    if (!deny) return;
    // A deny also applies to a value that its tests cannot rule out, and then the rule alone would not explain it.
    const doubts = doubtsOf(deny, this.call, this.oracle).map((each) => `; ${each}, which cannot be ruled out`);
    throw new Denial("forbidden", this.index, deny, "", `it forbids ${scopeWords(deny)}${doubts[0] ?? ""}`);
  }

  requireSummable(hasAfter: boolean): void {
    this.requireOfEach("budget", "constraint_failed", (rule) =>
      rule.after.length > 0 === hasAfter ? notSummable(rule, this.call, this.oracle) : undefined,
    );
  }

  requireAffordable(): void {
    const unaffordable: Objector = (rule) => {
      for (const { budget, row, amount } of this.charges(rule)) {
        const left = budget.limit.minus(this.ledger.read(row));
        if (amount.compare(left) <= 0) continue;
        return { part: budgetWords(budget), cause: `the call needs ${amount.toString()} with ${left.toString()} left` };
      }
      return undefined;
    };
    this.narrow("budget_exhausted", unaffordable);
    this.requireOfEach("budget", "budget_exhausted", unaffordable);
  }

  requireRoom(): void {
    const { ledger } = this;
    this.requireOfEach("budget", "ledger_full", (rule) =>
      this.room(rule).some(({ row, amount }) => ledger.read(row).plus(amount).toNumber() > ledger.quota)
        ? { part: `at most ${ledger.quota} counters`, cause: `this ${rule.by ?? ""} would start more` }
        : undefined,
    );
  }

  requireApproved(approvalOf: (rule: Rule) => Statement | undefined): void {
    const unapproved: Objector = (rule) => {
      if (rule.approvers.length === 0 || approvalOf(rule)) return undefined;
      const part = `an approval for ${rule.kind === "ask" ? scopeWords(rule) : "each call"}`;
      return { part, cause: "no approver has approved this" };
    };
    this.narrow("approval_required", unapproved);
    this.requireOfEach("ask", "approval_required", unapproved);
  }

  /** A label that is not raised may only have been dropped, and the call is about to be allowed for want of it. */
  requireLabelsKnown(): void {
    for (const name of this.inPlay.flatMap((rule) => rule.after)) {
      this.ledger.requireRemembered(this.chain, labelRow(this.link, name));
    }
  }

  /** The rules that pay, with the capability first. */
  payers(): Rule[] {
    return [...this.candidates.slice(0, 1), ...this.applying()];
  }

  /** The labels that the call raises anew. */
  raising(): string[] {
    const matching = this.link.labels.filter((label) => matches(label.patterns, this.call.method));
    return matching.map((label) => label.name).filter((name) => !this.isRaised(name));
  }

  additions(): Addition[] {
    const labels = this.raising().map((name) => ({ row: labelRow(this.link, name), amount: Decimal.ONE }));
    return [...this.payers().flatMap((rule) => [...this.charges(rule), ...this.room(rule)]), ...labels];
  }

  private isRaised(name: string): boolean {
    return this.ledger.has(labelRow(this.link, name));
  }

  private applying(): Rule[] {
    return this.inPlay.filter((rule) => rule.after.every((name) => this.isRaised(name)));
  }

  private charges(rule: Rule) {
    const value = byValue(rule, this.call);
    const share = value === undefined ? undefined : formatJson(value);
    return rule.budgets.map((budget) => ({
      budget,
      row: counterRow(this.chain, this.index, rule, budget, this.now, share),
      amount: amountOf(budget, this.call),
    }));
  }

  /** What the call adds to the last link's count of counters, if it starts those of a value. */
  private room(rule: Rule): Addition[] {
    const [first] = rule.by === undefined ? [] : this.charges(rule);
    if (!first || this.ledger.has(first.row)) return [];
    const row = counterRow(this.chain, this.index, rule, first.budget, this.now, `link ${this.chain.last.knownAs}`);
    return [{ row, amount: new Decimal(BigInt(rule.budgets.length)) }];
  }

  private narrow(code: string, object: Objector): void {
    const heard = this.candidates.map((rule) => ({ rule, objection: object(rule) }));
    this.candidates = heard.filter(({ objection }) => !objection).map(({ rule }) => rule);
    const [first] = heard;
    if (this.candidates.length === 0 && first?.objection) throw this.denial(code, first.rule, first.objection);
  }

  private requireOfEach(kind: Rule["kind"], code: string, object: Objector): void {
    for (const rule of this.applying().filter((each) => each.kind === kind)) {
      const objection = object(rule);
      if (objection) throw this.denial(code, rule, objection);
    }
  }

  /** Where the rule asks a source, the denial says what would pass. */
  private denial(code: string, rule: Rule, objection: Objection): Denial {
    const tests = objection.constraint ? leavesOf(objection.constraint).flatMap((leaf) => within(leaf.test)) : [];
    const asked = this.link.sources.filter(({ name }) =>
      tests.some((each) => each.operator === "from" && each.operand === name),
    );
    const advice = asked.map((source) => `. That source holds ${sourceWords(source)}`).join("");
    const { part, cause } = objection;
    const isOfSourceAlone = tests.length === 1 && asked.length === 1;
    const fault = isOfSourceAlone ? `which does not come from "${asked[0]?.name ?? ""}"` : `but the rule is ${part}`;
    return new Denial(code, this.index, rule, part, `${cause}, ${fault}${advice}`);
  }
}

function answerOf(check: ((value: Value) => boolean | undefined) | undefined, value: Value) {
  try {
    const answer = check?.(value);
    return answer === undefined ? DOUBT : decided(answer);
  } catch {
    return DOUBT;
  }
}

/** Changes nothing. Each row of the specification's table is taken for all links before the next. */
export function judge(
  chain: Chain,
  call: Call,
  approvals: Statement[],
  checks: Checks,
  ledger: Ledger,
  now: number,
): Bill {
  const links = chain.links.map((_, index) => new Hearing(chain, index, call, checks, ledger, now));
  const approvalOf = ({ approvers }: Rule) =>
    approvals.find((approval) => approvers.includes(approval.signer) && !ledger.has(spentRow(approval)));

  // C4
  for (const link of links) link.requireCapability();
  for (const link of links) link.requireNoDeny(false);
  for (const link of links) link.requireSummable(false);
  // C5
  for (const link of links) link.requireNoDeny(true);
  for (const link of links) link.requireSummable(true);
  for (const link of links) link.requireAffordable();
  for (const link of links) link.requireRoom();
  for (const link of links) link.requireApproved(approvalOf);

  const paying = links.flatMap((link) => link.payers());
  const raised = links.flatMap((link) => link.raising());
  const spent = new Set(paying.flatMap((rule) => approvalOf(rule) ?? []));
  const spending = Array.from(spent, (approval) => ({ row: spentRow(approval), amount: Decimal.ONE }));
  const pay = () => {
    for (const link of links) link.requireLabelsKnown();
    ledger.add(chain, [...links.flatMap((link) => link.additions()), ...spending], now);
    return { payers: paying.filter((rule) => rule.kind === "allow"), raised };
  };
  return { pay };
}
