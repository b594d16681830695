/** Draws a chain as links that narrow, with what is left of each budget and the rules that decided a call. */

import * as caps from "../caps/index.ts";
import { type Balances, VISITOR } from "./delegation.ts";
import { counted, element, inline } from "./dom.ts";
import type { Mark } from "./gate.ts";

export interface Decoration {
  title: string;
  controls?: Node;
}

const KINDS = { deny: "Never", ask: "Ask first", budget: "Budget" };

const shortKey = (key: caps.PublicKey) => `${key.slice(0, 16)}…`;

function moment(seconds: number): string {
  return new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

function factsOf(link: caps.Link): string[] {
  const { holder, expiry, notBefore, audience, maxDepth, ledger, pool, original, client, subject, renewal } = link;
  return [
    shortKey(holder),
    client !== undefined && `client ${JSON.stringify(client)}`,
    subject !== undefined && `subject ${JSON.stringify(subject)}`,
    notBefore !== undefined && `from ${moment(notBefore)}`,
    `until ${moment(expiry)}`,
    audience !== undefined && `audience ${JSON.stringify(audience)}`,
    maxDepth !== undefined && `at most ${counted(maxDepth, "more link")}`,
    ledger !== undefined && `ledger ${JSON.stringify(ledger)}`,
    pool !== undefined && `pool ${JSON.stringify(pool)}`,
    original !== undefined && `renews ${original.id.slice(0, 12)}…`,
    renewal !== undefined && `workers renew for up to ${counted(renewal, "second")}`,
  ].filter((fact) => fact !== false);
}

/** A rule is shown whole, however long: its end may be what matters. */
function ruleChip(rule: string, wording = rule): HTMLElement {
  const chip = element("span.rule", inline(wording, Infinity));
  chip.dataset.rule = rule;
  return chip;
}

function declaration(kind: string, name: string, words: string, flag?: HTMLElement): HTMLElement {
  const meaning = element("span.muted", inline(words, Infinity));
  return element("li.declaration.rules", element("span.kind", kind), element("code.pattern", name), flag, meaning);
}

const sourceLine = (source: caps.Source) => declaration("Source", source.name, `holds ${caps.sourceWords(source)}`);

export class ChainView {
  private links: HTMLElement[] = [];
  private readonly meters = new Map<caps.Budget, { bar: HTMLElement; figure: HTMLElement }>();
  private readonly flags = new Map<caps.Label, HTMLElement>();
  private readonly container: HTMLElement;
  private readonly hasLedger: boolean;

  /** With no ledger to ask, budgets are shown as limits only. */
  constructor(container: HTMLElement, hasLedger: boolean) {
    this.container = container;
    this.hasLedger = hasLedger;
  }

  draw(chain: caps.Chain, decorate: (link: caps.Link, index: number) => Decoration): void {
    for (const drawn of [this.meters, this.flags]) drawn.clear();
    this.links = chain.links.map((link, index) => this.link(link, index, decorate(link, index)));
    const root = element("p.root", element("strong", "Root key"), element("code", shortKey(chain.first.signer)));
    const list = element("ol.links", ...this.links);
    list.style.setProperty("--steps", String(Math.max(chain.links.length, 3)));
    this.container.replaceChildren(root, list);
  }

  showBalances(balances: Balances): void {
    for (const [label, flag] of this.flags) {
      const isRaised = balances.raised.has(label);
      flag.classList.toggle("raised", isRaised);
      const state = isRaised ? "raised" : "not raised";
      if (flag.textContent !== state) flag.textContent = state;
    }
    for (const [budget, { bar, figure }] of this.meters) {
      const left = balances.left.get(budget) ?? budget.limit;
      const share = left.toNumber() / budget.limit.toNumber();
      bar.style.setProperty("--left", String(Number.isNaN(share) ? 0 : share));
      const [amount, rest] = [left.toString(), ` of ${budget.limit.toString()} left`];
      // Writing the same figure again would undo a selection of it.
      if (figure.textContent !== amount + rest) figure.replaceChildren(element("strong", amount), rest);
    }
  }

  /** Dims the links after this one, which play no part when its holder calls. */
  showActing(acting: number): void {
    for (const [index, link] of this.links.entries()) link.classList.toggle("unused", index > acting);
  }

  highlight(marks: Mark[], tone: "allowed" | "denied" = "denied"): void {
    for (const each of this.container.querySelectorAll(".allowed, .denied")) each.classList.remove("allowed", "denied");
    for (const mark of marks) {
      const link = this.links[mark.link];
      const rule = link?.querySelectorAll(".capability")[mark.rule ?? -1];
      const parts = [...(rule?.querySelectorAll<HTMLElement>("[data-rule]") ?? [])];
      const part = parts.find((each) => each.dataset.rule === mark.part);
      for (const each of [link, rule, part]) each?.classList.add(tone);
    }
  }

  private link(link: caps.Link, index: number, { title, controls }: Decoration): HTMLElement {
    const rules = caps.rulesOf(link).map((rule) => this.rule(rule));
    const declarations = [...link.sources.map(sourceLine), ...link.labels.map((label) => this.label(label))];
    const card = element(
      "div.card",
      element("header", element("span.tag", `Link ${index}`), element("h3", title), controls),
      link.capabilities.length === 0 && element("p.nothing", "Allows nothing."),
      element("ul", ...rules, ...declarations),
      element("p.facts", ...factsOf(link).map((fact) => element("span", inline(fact, Infinity)))),
    );
    const item = element("li.link", element("div.joint", element("span", index ? "delegates" : "grants")), card);
    item.style.setProperty("--depth", String(index));
    return item;
  }

  private rule(rule: caps.Rule): HTMLElement {
    const { kind, patterns, name, constraints, allowedParams, budgets, per, by, after, approvers } = rule;
    const period = (per === undefined ? "" : ` per ${per} s`) + (by === undefined ? "" : ` for each ${by}`);
    // With `by` there is a counter for each value, so no one bar could show what is left.
    const isMetered = this.hasLedger && by === undefined;
    const who = approvers.map((key) => (key === VISITOR.publicKey ? "you" : shortKey(key)));
    const chips = [
      ...constraints.map(({ wording }) => ruleChip(wording, kind === "allow" ? wording : `where ${wording}`)),
      ...(allowedParams ? [ruleChip(caps.paramsWords(allowedParams))] : []),
      ...(after.length ? [ruleChip(caps.afterWords(after))] : []),
      ...(who.length ? [ruleChip(`approved by ${who.join(" or ")}`)] : []),
      ...(isMetered ? [] : budgets.map(caps.budgetWords).map((words) => ruleChip(words, words + period))),
    ];
    const heading = [
      kind !== "allow" && element("span.kind", KINDS[kind]),
      element("code.pattern", patterns.join(", ")),
      patterns.includes("**") && element("span.muted", "any tool"),
      name !== patterns.join(", ") && element("span.muted", inline(JSON.stringify(name))),
    ];
    const meters = isMetered ? budgets.map((budget) => this.meter(budget, period)) : [];
    return element("li.capability", element("div.rules", ...heading, ...chips), ...meters);
  }

  private label(label: caps.Label): HTMLElement {
    const flag = this.hasLedger ? element("span.flag") : undefined;
    if (flag) this.flags.set(label, flag);
    const cause = label.patterns.length ? `A call of ${label.patterns.join(" or ")}` : "Only the host";
    return declaration("Label", label.name, `${cause} raises it, for good`, flag);
  }

  private meter(budget: caps.Budget, period: string): HTMLElement {
    const [bar, figure] = [element("span.bar"), element("span.figure")];
    const what = element("span", inline(budget.path === undefined ? "calls" : `total ${budget.path}`) + period);
    const meter = element("div.budget", what, bar, figure);
    meter.dataset.rule = caps.budgetWords(budget);
    this.meters.set(budget, { bar, figure });
    return meter;
  }
}
