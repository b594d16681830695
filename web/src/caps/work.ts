/** The limit on the work of judging one call (authorization.md, "Work"). Every cost is exact in a double. */

import { type Chain, rulesOf } from "./chain.ts";
import { readLeaf } from "./constraints.ts";
import { Refusal } from "./errors.ts";
import { characters } from "./fields.ts";
import type { Call } from "./meeting.ts";
import { find, type Found } from "./paths.ts";
import { matches } from "./patterns.ts";
import type { Rule } from "./rules.ts";
import { type Cost, numberOf, type Test, within } from "./tests.ts";

export const MAX_STEPS = 2_000_000;

const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

function costs(test: Test, isInLinks = false): Cost[] {
  const rereads = ["path_under", "url_under", "glob"].includes(test.operator);
  const blocks = rereads && typeof test.operand === "string" ? Math.floor(characters(test.operand) / 64) : 0;
  const [a, b] = [test.cost[0] + 16 * blocks, test.cost[1]];
  const inner = test.parts.flatMap((part) => costs(part, isInLinks || test.operator === "links"));
  return [isInLinks ? [0, b + a / 16] : [a, b], ...inner];
}

/** Each counter's name takes in the value of `by`, which costs as much as a search of it. */
const naming = ({ by, budgets }: Rule) =>
  by === undefined ? [] : budgets.map(() => readLeaf(by, [numberOf("contains"), "-"]));

function size(found: Found, isDeep: boolean): number {
  if (typeof found === "string") return characters(found);
  if (isDeep && Array.isArray(found)) return sum(found.map((each) => 1 + size(each, true)));
  if (isDeep && found instanceof Map)
    return sum([...found].map(([key, each]) => 1 + characters(key) + size(each, true)));
  return 0;
}

export function requireBoundedWork(chain: Chain, call: Call): void {
  const rules = chain.links.flatMap(rulesOf).filter((rule) => matches(rule.patterns, call.method));
  let steps = 0;
  for (const [path, leaves] of Map.groupBy(
    rules.flatMap((rule) => [...rule.leaves, ...naming(rule)]),
    (leaf) => leaf.path,
  )) {
    const results = find(path, call.completed);
    const isChecked = leaves.some(({ test }) => within(test).some(({ operator }) => operator === "check"));
    const length = sum(results.map((found) => size(found, isChecked)));
    for (const each of leaves.map(({ test }) => costs(test))) {
      const [a, b] = [sum(each.map((cost) => cost[0])) + path.split("/").length - 1, sum(each.map((cost) => cost[1]))];
      if (path.includes("*") || b !== 0) steps += a * results.length + b * length;
    }
    if (steps > MAX_STEPS) throw new Refusal("too_costly", "the arguments are too large to be tested by these rules");
  }
}
