/** The page's chain, with the keys that sign it. The keys are made here and never leave the page. */

import * as caps from "../caps/index.ts";

const LIFETIME = 24 * 3600;

export interface Draft {
  /** The page's name for the holder. A token knows only the key. */
  name: string;
  policy: string;
}

export interface Holder extends Draft {
  key: caps.SigningKey;
  /** The chain that ends with this holder's link. */
  authority: caps.Authority;
}

/** What the ledger says of the chain at one moment. */
export interface Balances {
  /** What is left of each budget that has no `by`. */
  left: Map<caps.Budget, caps.Decimal>;
  raised: Set<caps.Label>;
}

/** Answers each ask that names no approver. It signs only when the visitor says so. */
export const VISITOR = new caps.SigningKey();

/** Never changes but for its ledger, which every edited copy shares. */
export class Delegation {
  readonly root: caps.SigningKey;
  readonly holders: readonly Holder[];
  private readonly ledger: caps.Ledger;

  constructor(root = new caps.SigningKey(), ledger = new caps.Ledger("playground"), holders: readonly Holder[] = []) {
    this.root = root;
    this.ledger = ledger;
    this.holders = holders;
  }

  /** Keeps so many links, and signs these after them. Throws `Refusal`. */
  rewritten(kept: number, drafts: readonly Draft[]): Delegation {
    const verifier = new caps.Verifier({ roots: [this.root.publicKey], ledger: this.ledger });
    const holders = this.holders.slice(0, kept);
    for (const { name, policy } of drafts) {
      const [parent, key] = [holders.at(-1), new caps.SigningKey()];
      const expiry = Math.floor(Date.now() / 1000) + LIFETIME;
      const grant = {
        holder: key.publicKey,
        expiry,
        policy: caps.parsePolicy(policy, VISITOR.publicKey),
        ledger: this.ledger.id,
      };
      const chain = parent ? parent.authority.chain.attenuate(parent.key, grant) : caps.Chain.mint(this.root, grant);
      holders.push({ name, policy, key, authority: verifier.verify(chain.toText(), key) });
    }
    return new Delegation(this.root, this.ledger, holders);
  }

  /** The holder of that link, or of the last if there is no such link. */
  holder(index = Infinity): Holder {
    const holder = this.holders[index] ?? this.holders.at(-1);
    if (!holder) throw new Error("the chain has no link");
    return holder;
  }

  get chain(): caps.Chain {
    return this.holder().authority.chain;
  }

  balances(): Balances {
    const { chain } = this;
    const balances: Balances = { left: new Map(), raised: new Set() };
    for (const [index, link] of chain.links.entries()) {
      for (const rule of caps.rulesOf(link).filter(({ by }) => by === undefined)) {
        for (const budget of rule.budgets) {
          const row = caps.counterRow(chain, index, rule, budget, Date.now() / 1000);
          balances.left.set(budget, budget.limit.minus(this.ledger.read(row)));
        }
      }
      for (const label of link.labels) if (this.ledger.has(caps.labelRow(link, label.name))) balances.raised.add(label);
    }
    return balances;
  }
}
