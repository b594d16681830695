/** Constraints: their encoding (token.md, "A constraint") and their tests (authorization.md, "Constraints"). */

import type { Item } from "./cbor.ts";
import { Decimal } from "./decimal.ts";
import { malformed } from "./errors.ts";
import { array, characters, count, decimal, decimalItem, type Read, text } from "./fields.ts";
import { type Arguments, formatJson, type Scalar, type Value } from "./json.ts";
import { find, MISSHAPEN, path } from "./paths.ts";
import { isAddressAt, isBaseUrl, isDomain, isFolder, isPathUnder, isUrlUnder } from "./places.ts";

const MAX_DEPTH = 16;

export interface Constraint {
  /** How a person reads it, such as `amount <= 100`. */
  readonly rule: string;
  /** Why it does not hold for these arguments, or undefined if it does. */
  objection(params: Arguments): string | undefined;
}

/** What an operator makes of its operand. */
interface Test {
  wording: string;
  passes: (value: Value) => boolean;
}

const scalar: Read<Scalar> = (item, what) =>
  typeof item === "string" || typeof item === "boolean" ? item : decimal(item, what);
const scalars = array(scalar, 1);
const someText = text("text that is not empty", (each) => each !== "");

export function scalarItem(value: Scalar): Item {
  return value instanceof Decimal ? decimalItem(value) : value;
}

const sameType = (a: Value, b: Scalar) => (b instanceof Decimal ? a instanceof Decimal : typeof a === typeof b);
const equal = (a: Value, b: Scalar) => (a instanceof Decimal && b instanceof Decimal ? a.compare(b) === 0 : a === b);

function binary<T extends Value>(words: string, read: Read<T>, passes: (value: Value, operand: T) => boolean) {
  return (rest: Item[], what: string): Test => {
    if (rest.length !== 1) malformed(`${what} must be one value`);
    const operand = read(rest[0], what);
    return { wording: `${words} ${formatJson(operand)}`, passes: (value) => passes(value, operand) };
  };
}

function unary(wording: string, passes: (value: Value) => boolean) {
  return (rest: Item[], what: string): Test =>
    rest.length ? malformed(`${what} must be absent`) : { wording, passes };
}

const ordering = (sign: string, accepts: (order: number) => boolean) =>
  binary(sign, decimal, (value, bound) => value instanceof Decimal && accepts(value.compare(bound)));
const textual = (words: string, read: Read<string>, passes: (value: string, operand: string) => boolean) =>
  binary(words, read, (value, operand) => typeof value === "string" && passes(value, operand));

/** In the order of their numbers, from 1. */
const TESTS = {
  lt: ordering("<", (order) => order < 0),
  lte: ordering("<=", (order) => order <= 0),
  gt: ordering(">", (order) => order > 0),
  gte: ordering(">=", (order) => order >= 0),
  eq: binary("==", scalar, equal),
  ne: binary("!=", scalar, (value, other) => sameType(value, other) && !equal(value, other)),
  in: binary("in", scalars, (value, members) => members.some((member) => equal(value, member))),
  not_in: binary(
    "not in",
    scalars,
    (value, members) => members.some((each) => sameType(value, each)) && !members.some((each) => equal(value, each)),
  ),
  starts_with: textual("starts with", someText, (value, start) => value.startsWith(start)),
  ends_with: textual("ends with", someText, (value, end) => value.endsWith(end)),
  contains: textual("contains", someText, (value, part) => value.includes(part)),
  exists: unary("is given", (value) => value !== null),
  not_exists: unary("is not given", (value) => value === null),
  max_length: binary(
    "is no longer than",
    (item, what) => decimal(count(item, what), what),
    (value, most) =>
      (typeof value === "string" ? characters(value) : Array.isArray(value) ? value.length : Infinity) <=
      most.toNumber(),
  ),
  path_under: textual("is a path under", text("a plain folder with no / at its end", isFolder), isPathUnder),
  url_under: textual("is a URL under", text("a plain lower-case URL with no / at its end", isBaseUrl), isUrlUnder),
  email_domain: textual("is an address at", text("a lower-case domain", isDomain), isAddressAt),
};

export type Operator = keyof typeof TESTS | "all" | "any";
export const OPERATORS = [...Object.keys(TESTS), "all", "any"] as Operator[];

function clipped(value: Value): string {
  const written = formatJson(value);
  return written.length > 80 ? `${written.slice(0, 80).toWellFormed()}…` : written;
}

function onPath(where: string, { wording, passes }: Test): Constraint {
  return {
    rule: `${where} ${wording}`,
    objection(params) {
      const bad = find(where, params).find((found) => found === MISSHAPEN || !passes(found));
      if (bad === undefined) return undefined;
      if (bad === MISSHAPEN) return `the arguments do not have the shape of ${where}`;
      return `${where} is ${bad === null ? "missing" : clipped(bad)}`;
    },
  };
}

function combined(operator: "all" | "any", parts: Constraint[]): Constraint {
  return {
    rule: `(${parts.map((part) => part.rule).join(operator === "all" ? " and " : " or ")})`,
    objection(params) {
      const objections = parts.map((part) => part.objection(params));
      if (operator === "any" && objections.includes(undefined)) return undefined;
      return objections.find((objection) => objection !== undefined);
    },
  };
}

export function readConstraint(item: Item | undefined, depth = 1): Constraint {
  if (depth > MAX_DEPTH) malformed(`constraints nest deeper than ${MAX_DEPTH}`);
  const [number, ...rest] = Array.isArray(item) ? item : [];
  const operator = (typeof number === "number" && OPERATORS[number - 1]) || malformed("a constraint is unknown");
  if (operator === "all" || operator === "any") {
    return combined(operator, array((part) => readConstraint(part, depth + 1), 2)(rest, operator));
  }
  const where = path(rest[0], `the subject of ${operator}`);
  return onPath(where, TESTS[operator](rest.slice(1), `the operand of ${operator}`));
}

export function constraintItem(operator: Operator, ...rest: Item[]): Item {
  return [OPERATORS.indexOf(operator) + 1, ...rest];
}
