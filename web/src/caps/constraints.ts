/** Constraints: their encoding (token.md, "A constraint"), and when they are met (authorization.md, "Constraints"). */

import type { Item } from "./cbor.ts";
import { array } from "./fields.ts";
import { path } from "./paths.ts";
import { numberOf, opened, readTest, type Test } from "./tests.ts";

/** A constraint with a path. */
export interface Leaf {
  /** How a person reads it, such as `amount <= 100`. */
  wording: string;
  path: string;
  test: Test;
}

interface Group {
  wording: string;
  operator: "all" | "any";
  parts: Constraint[];
}

export type Constraint = Leaf | Group;

export function readLeaf(where: string, item: Item, depth = 1): Leaf {
  const test = readTest(item, depth);
  return { wording: `${where} ${test.wording}`, path: where, test };
}

export function readConstraint(item: Item | undefined, depth = 1): Constraint {
  const [operator, rest] = opened(item, depth);
  if (operator !== "all" && operator !== "any") {
    return readLeaf(path(rest[0], `the subject of ${operator}`), [numberOf(operator), ...rest.slice(1)], depth);
  }
  const parts = array((part) => readConstraint(part, depth + 1), 2)(rest, operator);
  return {
    wording: `(${parts.map((part) => part.wording).join(operator === "all" ? " and " : " or ")})`,
    operator,
    parts,
  };
}

export function leavesOf(constraint: Constraint): Leaf[] {
  return "parts" in constraint ? constraint.parts.flatMap(leavesOf) : [constraint];
}

/** The first reason why a constraint is not met, given those of its leaves. Undefined if it is met. */
export function unmet(constraint: Constraint, ofLeaf: (leaf: Leaf) => string | undefined): string | undefined {
  if (!("parts" in constraint)) return ofLeaf(constraint);
  const reasons = constraint.parts.map((part) => unmet(part, ofLeaf));
  if (constraint.operator === "any" && reasons.includes(undefined)) return undefined;
  return reasons.find((reason) => reason !== undefined);
}
