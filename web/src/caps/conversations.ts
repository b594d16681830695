/** What a conversation keeps in the ledger (authorization.md, "Sources and labels"). */

import type { Chain, Link } from "./chain.ts";
import { Decimal } from "./decimal.ts";
import { characters } from "./fields.ts";
import { formatJson, type Value } from "./json.ts";
import type { Ledger, Row } from "./ledger.ts";
import { find } from "./paths.ts";
import { matches } from "./patterns.ts";
import { DOUBT, FAIL, PASS, type Verdict } from "./verdicts.ts";
import { MAX_STEPS } from "./work.ts";

/** A row of the conversation of a link that declares sources or labels. */
function rowOf({ conversation, root, signer }: Link, ...what: string[]): Row {
  const key = JSON.stringify(["conversation", conversation, root === undefined ? signer : "root", ...what]);
  return { key, end: conversation?.end ?? 0, isInAnnex: true };
}

export const labelRow = (link: Link, name: string) => rowOf(link, "label", name);

function valueRow(declaring: Link, source: string, under: Link, value: string | Decimal): Row {
  return rowOf(declaring, "value", source, under === declaring ? "" : under.knownAs, formatJson(value));
}

/** The verdict of the test from, for a source of the link at `index`. */
export function holds(chain: Chain, index: number, name: string, value: string | Decimal, ledger: Ledger): Verdict {
  const link = chain.links[index] ?? chain.last;
  const source = link.sources.find((each) => each.name === name);
  const written = formatJson(value);
  if (source?.given.some((each) => formatJson(each) === written)) return PASS;
  if (chain.links.slice(index).some((under) => ledger.has(valueRow(link, name, under, value)))) return PASS;
  return source?.origins.length ? DOUBT : FAIL;
}

/** The values that a result gives to the chain's sources, in the order in which they are taken. */
function* offered(chain: Chain, method: string, result: Value) {
  let steps = 0;
  for (const link of chain.links) {
    for (const { name, origins } of link.sources) {
      for (const origin of origins.filter((each) => matches(each.patterns, method))) {
        if (steps > MAX_STEPS) return;
        for (const found of origin.result === undefined ? [result] : find(origin.result, result)) {
          steps += 4 + (typeof found === "string" ? Math.floor(characters(found) / 64) : 0);
          if (typeof found !== "string" && !(found instanceof Decimal)) continue;
          yield { row: valueRow(link, name, chain.last, found), tally: rowOf(link, "values") };
        }
      }
    }
  }
}

/** Stores the values for which their conversations have room. If the annex has none for them, it stores none. */
export function report(chain: Chain, method: string, result: Value, ledger: Ledger, now: number): void {
  const taken = new Map<string, Row[]>();
  const tallies = new Map<string, number>();
  for (const { row, tally } of offered(chain, method, result)) {
    const stored = tallies.get(tally.key) ?? ledger.read(tally).toNumber();
    if (ledger.has(row) || taken.has(row.key) || stored >= ledger.quota) continue;
    taken.set(row.key, [row, tally]);
    tallies.set(tally.key, stored + 1);
  }
  const additions = [...taken.values()].flat().map((row) => ({ row, amount: Decimal.ONE }));
  ledger.add(chain, additions, now);
}
