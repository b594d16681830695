/** The operators: their encoding (token.md, "A constraint"), verdicts and costs (authorization.md, "Tests", "Work"). */

import type { Item } from "./cbor.ts";
import { Decimal } from "./decimal.ts";
import { malformed } from "./errors.ts";
import { array, characters, count, decimal, name, type Read, text } from "./fields.ts";
import { formatJson, type Scalar, type Value } from "./json.ts";
import { linksIn } from "./links.ts";
import { EMPTY, type Found, isAbsent, MISSHAPEN } from "./paths.ts";
import * as places from "./places.ts";
import { isDateOrInstant, since, until } from "./times.ts";
import { decided, DOUBT, FAIL, greatest, least, opposite, PASS, type Verdict } from "./verdicts.ts";

export const MAX_DEPTH = 16;

/** What a test needs to know beyond the call. */
export interface Oracle {
  check(name: string, value: Value): Verdict;
  from(source: string, value: string | Decimal): Verdict;
}

/** The steps that a test takes for each result, and for each character. */
export type Cost = readonly [result: number, character: number];

export interface Test {
  operator: string;
  /** How a person reads it after the argument's name, such as `<= 100`. */
  wording: string;
  verdict: (found: Found, oracle: Oracle) => Verdict;
  /** Its own, without that of its parts. */
  cost: Cost;
  parts: Test[];
  operand?: Value;
}

type Reader = (rest: Item[], what: string, depth: number) => Omit<Test, "operator">;
type OfValue<T> = (value: Value, operand: T, oracle: Oracle) => Verdict;

const CHEAP: Cost = [1, 0];
const PLACE: Cost = [16, 1 / 4];
const SCAN: Cost = [16, 1];

const scalar: Read<Scalar> = (item, what) =>
  typeof item === "string" || typeof item === "boolean" ? item : decimal(item, what);
const someText = text("text that is not empty", (each) => each !== "");
const moment = text("a date, or a time with its zone", isDateOrInstant);

const sameType = (a: Value, b: Scalar) => (b instanceof Decimal ? a instanceof Decimal : typeof a === typeof b);
const equal = (a: Value, b: Scalar) => (a instanceof Decimal && b instanceof Decimal ? a.compare(b) === 0 : a === b);

function among(value: Value, members: Scalar[]): Verdict {
  if (!members.some((member) => sameType(value, member))) return DOUBT;
  return decided(members.some((member) => equal(value, member)));
}

/** Most tests fail what is absent, and doubt what is misshapen. */
const ofValue =
  (verdict: (value: Value, oracle: Oracle) => Verdict): Test["verdict"] =>
  (found, oracle) =>
    isAbsent(found) ? FAIL : found === MISSHAPEN ? DOUBT : verdict(found, oracle);

function unary(wording: string, verdict: Test["verdict"], cost = CHEAP): Reader {
  return (rest, what) => (rest.length ? malformed(`${what} must be absent`) : { wording, verdict, cost, parts: [] });
}

function binary<T extends Value>(
  words: string,
  read: Read<T>,
  judge: OfValue<T>,
  cost: Cost | ((operand: T) => Cost) = CHEAP,
): Reader {
  return (rest, what) => {
    if (rest.length !== 1) malformed(`${what} must be one value`);
    const operand = read(rest[0], what);
    return {
      wording: `${words} ${formatJson(operand)}`,
      verdict: ofValue((value, oracle) => judge(value, operand, oracle)),
      cost: typeof cost === "function" ? cost(operand) : cost,
      parts: [],
      operand,
    };
  };
}

const ordering = (sign: string, accepts: (order: number) => boolean) =>
  binary(sign, decimal, (value, bound) => (value instanceof Decimal ? decided(accepts(value.compare(bound))) : DOUBT));

const textual = (
  words: string,
  read: Read<string>,
  judge: (value: string, operand: string) => Verdict,
  cost: Cost | ((operand: string) => Cost) = PLACE,
) => binary(words, read, (value, operand) => (typeof value === "string" ? judge(value, operand) : DOUBT), cost);

function joining(word: string, combine: (verdicts: Verdict[]) => Verdict): Reader {
  return (rest, what, depth) => {
    const parts = array((part) => readTest(part, depth + 1), 2)(rest, what);
    return {
      wording: `(${parts.map((part) => part.wording).join(` ${word} `)})`,
      verdict: (found, oracle) => combine(parts.map((part) => part.verdict(found, oracle))),
      cost: CHEAP,
      parts,
    };
  };
}

function around(words: string, wrap: (part: Test) => Test["verdict"], cost = CHEAP): Reader {
  return (rest, what, depth) => {
    if (rest.length !== 1) malformed(`${what} must be one test`);
    const part = readTest(rest[0], depth + 1);
    return { wording: words.replace("…", () => part.wording), verdict: wrap(part), cost, parts: [part] };
  };
}

function eachLink(part: Test): Test["verdict"] {
  if (within(part).some(({ operator }) => operator === "links" || operator === "no_links")) {
    malformed("a test of links cannot look for links again");
  }
  return ofValue((value, oracle) =>
    typeof value === "string" ? least(linksIn(value).map((link) => part.verdict(link, oracle))) : DOUBT,
  );
}

function noLonger(value: Value, most: Decimal): Verdict {
  if (typeof value !== "string" && !Array.isArray(value)) return DOUBT;
  return decided((typeof value === "string" ? characters(value) : value.length) <= most.toNumber());
}

/** In the order of their numbers, from 1. The operators all and any join constraints, and are no tests. */
const READERS = {
  lt: ordering("<", (order) => order < 0),
  lte: ordering("<=", (order) => order <= 0),
  gt: ordering(">", (order) => order > 0),
  gte: ordering(">=", (order) => order >= 0),
  eq: binary("==", scalar, (value, other) => among(value, [other])),
  ne: binary("!=", scalar, (value, other) => opposite(among(value, [other]))),
  in: binary("in", array(scalar, 1), among),
  not_in: binary("not in", array(scalar, 1), (value, members) => opposite(among(value, members))),
  starts_with: textual("starts with", someText, (value, start) => decided(value.startsWith(start)), CHEAP),
  ends_with: textual("ends with", someText, (value, end) => decided(value.endsWith(end)), CHEAP),
  contains: textual("contains", someText, (value, part) => decided(value.includes(part)), [1, 1 / 64]),
  exists: unary(
    "is given",
    ofValue(() => PASS),
  ),
  not_exists: unary("is not given", (found) =>
    found === EMPTY || found === MISSHAPEN ? DOUBT : decided(found === null),
  ),
  max_length: binary("is no longer than", (item, what) => decimal(count(item, what), what), noLonger),
  path_under: textual(
    "is a path under",
    text("a plain folder with no / at its end", places.isFolder),
    places.pathUnder,
  ),
  url_under: textual(
    "is a URL under",
    text("a plain lower-case URL with no / at its end", places.isBaseUrl),
    places.urlUnder,
  ),
  email_domain: textual("is an address at", text("a lower-case domain", places.isDomain), places.emailDomain),
  all: undefined,
  any: undefined,
  not: around(
    "fails (…)",
    (part) => (found, oracle) => (isAbsent(found) ? FAIL : opposite(part.verdict(found, oracle))),
  ),
  optional: around(
    "is left out or …",
    (part) => (found, oracle) => (isAbsent(found) ? PASS : part.verdict(found, oracle)),
  ),
  all_of: joining("and", least),
  any_of: joining("or", greatest),
  glob: textual(
    "is a path like",
    text("a plain path with * and ** for its only wildcards", places.isPathPattern),
    places.glob,
    (pattern) => [16, pattern.split("/").length],
  ),
  host: textual("is at the host", text("a lower-case host, maybe after *.", places.isHostPattern), places.host),
  links: around("has only links of which each …", eachLink, SCAN),
  no_links: unary(
    "has no links",
    ofValue((value) => (typeof value === "string" ? decided(linksIn(value).length === 0) : DOUBT)),
    SCAN,
  ),
  earlier: textual("is before", moment, (value, bound) => opposite(since(value, bound))),
  until: textual("is no later than", moment, until),
  later: textual("is after", moment, (value, bound) => opposite(until(value, bound))),
  since: textual("is no earlier than", moment, since),
  check: binary("passes the check", name, (value, check, oracle) => oracle.check(check, value), [256, 4]),
  from: binary(
    "comes from",
    name,
    (value, source, oracle) =>
      typeof value === "string" || value instanceof Decimal ? oracle.from(source, value) : DOUBT,
    [64, 1 / 4],
  ),
};

export type Operator = keyof typeof READERS;
const OPERATORS = Object.keys(READERS) as Operator[];

export const numberOf = (operator: Operator) => OPERATORS.indexOf(operator) + 1;

/** The operator of a constraint or a test, and the rest of its array. */
export function opened(item: Item | undefined, depth: number): [Operator, Item[]] {
  if (depth > MAX_DEPTH) malformed(`constraints nest deeper than ${MAX_DEPTH}`);
  const [number, ...rest] = Array.isArray(item) ? item : [];
  return [(typeof number === "number" && OPERATORS[number - 1]) || malformed("a constraint is unknown"), rest];
}

export function readTest(item: Item | undefined, depth: number): Test {
  const [operator, rest] = opened(item, depth);
  const read = READERS[operator] ?? malformed(`${operator} joins constraints, and cannot be a test`);
  return { operator, ...read(rest, `the operand of ${operator}`, depth) };
}

/** A test and all the tests within it. */
export function within(test: Test): Test[] {
  return [test, ...test.parts.flatMap(within)];
}
