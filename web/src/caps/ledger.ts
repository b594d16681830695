/** A ledger in memory (authorization.md, "The ledger"). JavaScript has one thread, so each method is atomic. */

import type { Budget, Capability } from "./capability.ts";
import type { Chain } from "./chain.ts";
import { Decimal } from "./decimal.ts";
import { Refusal } from "./errors.ts";
import type { Statement } from "./statements.ts";

const GRACE = 60;

export interface Row {
  key: string;
  end: number;
}

/** The counter of a budget, whose capability stands in the link at `index`. */
export function counterRow(chain: Chain, index: number, capability: Capability, budget: Budget, now: number): Row {
  const { id, pool, capabilities } = chain.links[index] ?? chain.last;
  const { per, name } = capability;
  // The fraction goes first: a quotient of doubles could round up into the next period.
  const period = per === undefined ? 0 : Math.floor(Math.floor(now) / per);
  const periodEnd = per === undefined ? Infinity : (period + 1) * per;
  const owner = pool === undefined ? ["link", id, capabilities.indexOf(capability)] : ["pool", pool, name, per];
  return {
    key: JSON.stringify([...owner, budget.path ?? null, period]),
    end: pool === undefined ? Math.min(periodEnd, chain.expiry(index)) : periodEnd,
  };
}

export function spentRow(chain: Chain, { id, expiry }: Statement): Row {
  return { key: id, end: Math.min(expiry, chain.expiry()) };
}

export class Ledger {
  readonly id: string;
  private readonly quota: number;
  private readonly trees = new Map<string, Map<string, { end: number; amount: Decimal }>>();

  constructor(id: string, quota = 100_000) {
    this.id = id;
    this.quota = quota;
  }

  private static treeOf({ first }: Chain): string {
    return first.pool === undefined ? `link ${first.id}` : `pool ${first.pool}`;
  }

  read(chain: Chain, row: Row): Decimal {
    return this.trees.get(Ledger.treeOf(chain))?.get(row.key)?.amount ?? Decimal.ZERO;
  }

  isSpent(chain: Chain, statement: Statement): boolean {
    return this.read(chain, spentRow(chain, statement)).mantissa > 0n;
  }

  /** Makes all of these additions, or none. */
  add(chain: Chain, additions: { row: Row; amount: Decimal }[], now: number): void {
    const rows = this.trees.get(Ledger.treeOf(chain)) ?? new Map<string, { end: number; amount: Decimal }>();
    const fresh = new Set(additions.map(({ row }) => row.key).filter((key) => !rows.has(key))).size;
    if (rows.size + fresh > this.quota) {
      for (const [key, { end }] of rows) if (now >= end + GRACE) rows.delete(key);
      if (rows.size + fresh > this.quota) throw new Refusal("ledger_full", "the ledger has no room for this chain");
    }
    this.trees.set(Ledger.treeOf(chain), rows);
    for (const { row, amount } of additions) {
      rows.set(row.key, { end: row.end, amount: this.read(chain, row).plus(amount) });
    }
  }
}
