/** Draws a chain as links that narrow, with what is left of each budget and the rules that decided a call. */

import * as caps from "../caps/index.ts";
import type { Balances } from "./delegation.ts";
import { counted, element, inline } from "./dom.ts";
import type { Mark } from "./gate.ts";

export interface Decoration {
  title: string;
  controls?: Node;
}

const shortKey = (key: caps.PublicKey) => `${key.slice(0, 16)}…`;

function moment(seconds: number): string {
  return new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

function factsOf({ holder, expiry, notBefore, audience, maxDepth, ledger, pool }: caps.Link): string[] {
  return [
    shortKey(holder),
    notBefore !== undefined && `from ${moment(notBefore)}`,
    `until ${moment(expiry)}`,
    audience !== undefined && `audience ${JSON.stringify(audience)}`,
    maxDepth !== undefined && `at most ${counted(maxDepth, "more link")}`,
    ledger !== undefined && `ledger ${JSON.stringify(ledger)}`,
    pool !== undefined && `pool ${JSON.stringify(pool)}`,
  ].filter((fact) => fact !== false);
}

/** A rule is shown whole, however long: its end may be what matters. */
function ruleChip(rule: string, wording = rule): HTMLElement {
  const chip = element("span.rule", inline(wording, Infinity));
  chip.dataset.rule = rule;
  return chip;
}

export class ChainView {
  private links: HTMLElement[] = [];
  private readonly meters = new Map<caps.Budget, { bar: HTMLElement; figure: HTMLElement }>();
  private readonly container: HTMLElement;
  private readonly hasLedger: boolean;

  /** With no ledger to ask, budgets are shown as limits only. */
  constructor(container: HTMLElement, hasLedger: boolean) {
    this.container = container;
    this.hasLedger = hasLedger;
  }

  draw(chain: caps.Chain, decorate: (link: caps.Link, index: number) => Decoration): void {
    this.meters.clear();
    this.links = chain.links.map((link, index) => this.link(link, index, decorate(link, index)));
    const root = element("p.root", element("strong", "Root key"), element("code", shortKey(chain.first.signer)));
    const list = element("ol.links", ...this.links);
    list.style.setProperty("--steps", String(Math.max(chain.links.length, 3)));
    this.container.replaceChildren(root, list);
  }

  showBalances(balances: Balances): void {
    for (const [budget, { bar, figure }] of this.meters) {
      const left = balances.get(budget) ?? budget.limit;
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
      const capability = link?.querySelectorAll(".capability")[mark.capability ?? -1];
      const rules = [...(capability?.querySelectorAll<HTMLElement>("[data-rule]") ?? [])];
      const rule = rules.find((each) => each.dataset.rule === mark.rule);
      for (const each of [link, capability, rule]) each?.classList.add(tone);
    }
  }

  private link(link: caps.Link, index: number, { title, controls }: Decoration): HTMLElement {
    const capabilities = link.capabilities.map((capability) => this.capability(capability));
    const card = element(
      "div.card",
      element("header", element("span.tag", `Link ${index}`), element("h3", title), controls),
      capabilities.length ? element("ul", ...capabilities) : element("p.nothing", "Allows nothing."),
      element("p.facts", ...factsOf(link).map((fact) => element("span", inline(fact, Infinity)))),
    );
    const item = element("li.link", element("div.joint", element("span", index ? "delegates" : "grants")), card);
    item.style.setProperty("--depth", String(index));
    return item;
  }

  private capability({ pattern, name, constraints, budgets, per, approvers }: caps.Capability): HTMLElement {
    const period = per === undefined ? "" : ` per ${per} s`;
    const rules = [
      ...constraints.map(({ rule }) => ruleChip(rule)),
      ...(approvers.length ? [ruleChip(`approved by ${approvers.map(shortKey).join(" or ")}`)] : []),
      ...(this.hasLedger ? [] : budgets.map((budget) => ruleChip(caps.budgetRule(budget) + period))),
    ];
    const title = element("code.pattern", pattern);
    const gloss = pattern === "**" && element("span.muted", "any tool");
    const meters = this.hasLedger ? budgets.map((budget) => this.meter(budget, period)) : [];
    const named = name !== pattern && element("span.muted", inline(JSON.stringify(name)));
    return element("li.capability", element("div.rules", title, gloss, named, ...rules), ...meters);
  }

  private meter(budget: caps.Budget, period: string): HTMLElement {
    const [bar, figure] = [element("span.bar"), element("span.figure")];
    const what = element("span", inline(budget.path === undefined ? "calls" : `total ${budget.path}`) + period);
    const meter = element("div.budget", what, bar, figure);
    meter.dataset.rule = caps.budgetRule(budget);
    this.meters.set(budget, { bar, figure });
    return meter;
  }
}
