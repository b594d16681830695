/** A ledger in memory (authorization.md, "The ledger"). JavaScript has one thread, so each method is atomic. */

import type { Chain } from "./chain.ts";
import { Decimal } from "./decimal.ts";
import { Refusal } from "./errors.ts";
import type { Budget, Rule } from "./rules.ts";
import type { Statement } from "./statements.ts";

const GRACE = 60;
const ANNEX_FACTOR = 20;

export interface Row {
  key: string;
  end: number;
  isInAnnex: boolean;
}

export interface Addition {
  row: Row;
  amount: Decimal;
}

/** The counter of a budget, whose rule stands in the link at `index`. With `by`, `share` says whose counter it is. */
export function counterRow(chain: Chain, index: number, rule: Rule, budget: Budget, now: number, share?: string): Row {
  const { knownAs, pool, original, capabilities, sharedBudgets } = chain.links[index] ?? chain.last;
  const { kind, per, name, by } = rule;
  // The fraction goes first: a quotient of doubles could round up into the next period.
  const period = per === undefined ? 0 : Math.floor(Math.floor(now) / per);
  const periodEnd = per === undefined ? Infinity : (period + 1) * per;
  const position = (kind === "allow" ? capabilities : sharedBudgets).indexOf(rule);
  const owner = pool === undefined ? ["link", original?.id ?? knownAs, position] : ["pool", pool, name, per];
  return {
    key: JSON.stringify([...owner, kind, by, budget.path, period, share]),
    end: pool === undefined ? Math.min(periodEnd, original?.end ?? chain.lasts(index)) : periodEnd,
    isInAnnex: by !== undefined,
  };
}

export function spentRow({ id, expiry }: Statement): Row {
  return { key: id, end: expiry, isInAnnex: false };
}

/** The rows of a tree, or of its annex, that count against one quota. */
interface Shelf {
  keys: Set<string>;
  quota: number;
  /** The latest end among the rows that it has dropped. */
  dropped: number;
}

/** It drops rows only to make room in a full tree, so it needs no second clock. */
export class Ledger {
  readonly id: string;
  readonly quota: number;
  private readonly rows = new Map<string, { end: number; amount: Decimal }>();
  private readonly shelves = new Map<string, Shelf>();

  constructor(id: string, quota = 100_000) {
    this.id = id;
    this.quota = quota;
  }

  has(row: Row): boolean {
    return this.rows.has(row.key);
  }

  read(row: Row): Decimal {
    return this.rows.get(row.key)?.amount ?? Decimal.ZERO;
  }

  /** Refuses to take a row's absence for a fact, if it may have been dropped. */
  requireRemembered(chain: Chain, row: Row): void {
    if (!this.has(row) && row.end <= this.shelf(chain, row).dropped) {
      throw new Refusal("ledger_unavailable", "the clock has gone back to before rows that the ledger has dropped");
    }
  }

  /** Makes all of these additions, or none. */
  add(chain: Chain, additions: Addition[], now: number): void {
    const rows = additions.map(({ row }) => row);
    for (const [shelf, wanted] of Map.groupBy(rows, (row) => this.shelf(chain, row))) {
      const overflows = () =>
        shelf.keys.size + new Set(wanted.filter((row) => !this.has(row)).map((row) => row.key)).size > shelf.quota;
      if (overflows()) this.sweep(shelf, now);
      for (const row of wanted) this.requireRemembered(chain, row);
      if (overflows()) throw new Refusal("ledger_full", "the ledger has no room for this chain");
    }
    for (const { row, amount } of additions) {
      if (!this.has(row)) this.shelf(chain, row).keys.add(row.key);
      // A renewal shares its original's counters, and makes them last longer.
      const end = Math.max(row.end, this.rows.get(row.key)?.end ?? 0);
      this.rows.set(row.key, { end, amount: this.read(row).plus(amount) });
    }
  }

  private shelf({ first }: Chain, { isInAnnex }: Row): Shelf {
    const name = JSON.stringify([isInAnnex, first.pool ?? [first.original?.id ?? first.id]]);
    const quota = this.quota * (isInAnnex ? ANNEX_FACTOR : 1);
    const shelf = this.shelves.get(name) ?? { keys: new Set(), quota, dropped: -Infinity };
    this.shelves.set(name, shelf);
    return shelf;
  }

  private sweep(shelf: Shelf, now: number): void {
    for (const key of shelf.keys) {
      const end = this.rows.get(key)?.end ?? Infinity;
      if (now < end + GRACE) continue;
      this.rows.delete(key);
      shelf.keys.delete(key);
      shelf.dropped = Math.max(shelf.dropped, end);
    }
  }
}
