/** The tests of a policy's `params` (docs/policies.md, "The shorthand"). What is not certain is refused. */

import { TomlDate } from "smol-toml";

import type { Item } from "./cbor.ts";
import { Decimal } from "./decimal.ts";
import { Refusal } from "./errors.ts";
import { decimalItem } from "./fields.ts";
import { MAX_DEPTH, numberOf, type Operator } from "./tests.ts";

export type Version = 1 | 2;
/** A test in its encoding: the operator's number, and the rest. */
export type TestItem = [number, ...Item[]];

const NUMBER = /^-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,100})?([eE][+-]?[0-9]{1,3})?$/;
const WORD = /^[\p{L}_][\p{L}\p{N}_.@/-]*$/u;
const UNCERTAIN = /^(true|false|null|nan|inf|infinity|exists|not_?exists)$/i;
const OF_NUMBERS: Record<string, Operator> = { "<": "lt", "<=": "lte", ">": "gt", ">=": "gte", "==": "eq", "!=": "ne" };
const OF_TIMES: Record<string, Operator> = { "<": "earlier", "<=": "until", ">": "later", ">=": "since" };
const FIRST_PREFIXES: Operator[] = [
  "starts_with",
  "ends_with",
  "contains",
  "path_under",
  "url_under",
  "email_domain",
  "max_length",
  "exists",
];
const PREFIXES: Record<Version, Operator[]> = {
  1: FIRST_PREFIXES,
  2: [...FIRST_PREFIXES, "glob", "host", "check", "from"],
};
/** Operands that were meant as several values, or as a pattern. Read as one text, they would void a deny. */
const MISTAKEN: Partial<Record<Operator, RegExp>> = {
  glob: /[,;|]/,
  path_under: /[,;|] *\//,
  starts_with: /\w\/?\*\*?$/,
  ends_with: /^\*+\.|^\.[^\n]*[,;|] *\./,
};
const TABLE_KEYS = ["any", "all", "not", "optional", "links", "in"];
const BY_PATH = 'name an inner argument as "address/zip"';
export const NEEDS_VERSION_2 = "needs version = 2 at the top of the policy";

export function invalid(message: string): never {
  throw new Refusal("invalid_policy", message);
}

/** TOML's integers arrive as bigints, and its floats as doubles. */
export function numberItem(value: unknown): Item {
  const exact = typeof value === "bigint" || typeof value === "number" ? Decimal.parse(String(value)) : undefined;
  return decimalItem(exact ?? invalid("expected a finite number, without quotes"));
}

/** Each item once, where it first stands. */
export function distinct<T>(items: T[]): T[] {
  const spelling = (item: T) => JSON.stringify(item instanceof Map ? [...item] : item);
  return [...new Map(items.map((item) => [spelling(item), item])).values()];
}

export const test = (operator: Operator, ...rest: Item[]): TestItem => [numberOf(operator), ...rest];

export function joined(operator: "all_of" | "any_of", tests: TestItem[]): TestItem {
  const [only, second] = tests;
  return only && !second ? only : test(operator, ...tests);
}

function scalar(value: unknown): Item {
  if (typeof value === "object") invalid("expected a number, text or a bool");
  return typeof value === "string" || typeof value === "boolean" ? value : numberItem(value);
}

function oneOf(members: unknown): TestItem {
  return test("in", Array.isArray(members) ? distinct(members.map(scalar)) : invalid("in takes a list of values"));
}

const during = (moment: string) => test("all_of", test("since", moment), test("until", moment));

/** A date of TOML, spelt as the Python reader spells it, so that both sign the same bytes. */
function dateText(date: TomlDate): string {
  return date
    .toISOString()
    .replace(".000", "")
    .replace(/\.[0-9]{3}/, "$&000")
    .replace(/(Z|-00:00)$/, "+00:00");
}

/** An operand without the differences of spelling that cannot change what its author means. */
function tidied(operator: Operator, operand: string): string {
  if (operator === "email_domain" || operator === "host")
    return operand.replace(/[A-Z]/g, (each) => each.toLowerCase());
  const isPlace = operator === "path_under" || operator === "url_under" || operator === "glob";
  return isPlace && operand !== "/" ? operand.replace(/\/$/, "") : operand;
}

const isWord = (text: string) => WORD.test(text) && !UNCERTAIN.test(text);

const operatorOf = (prefix: string, version: Version) =>
  PREFIXES[version].find((each) => each.replace("_", "") === prefix.replaceAll("_", ""));

const looksLikePattern = (text: string) => text.includes("*") && text !== "*" && !text.includes(" ");

function looksLikeRule(text: string, version: Version): boolean {
  if (operatorOf(/^\s*([a-z_]+):/.exec(text)?.[1] ?? "", version)) return true;
  return /^\s*([=!]=\s*[\p{L}\p{N}_]|[<>]=?\s*-?[0-9])/u.test(text) || (version === 2 && /^\s*!=/.test(text));
}

function prefixed(path: string, prefix: string, operand: string, version: Version): TestItem {
  const operator = operatorOf(prefix, version);
  if (!operator && operatorOf(prefix, 2)) invalid(`"${prefix}:" ${NEEDS_VERSION_2}`);
  if (!operator) invalid(`unknown operator "${prefix}:"; there are ${PREFIXES[version].join(", ")}`);
  const [, ...others] = operand.split(",");
  if (operand !== operand.trim() || others.some((each) => looksLikeRule(each, version))) {
    invalid(`it is unclear where ${JSON.stringify(operand)} begins and ends`);
  }
  if (operator === "exists") {
    if (operand === "true") return test("exists");
    if (operand !== "false") invalid('write "exists:true" or "exists:false"');
    // In version 2, an empty list under * is not given either.
    return version === 2 && path.includes("*") ? test("optional", test("not_exists")) : test("not_exists");
  }
  if (operator === "max_length") {
    if (!/^(0|[1-9][0-9]{0,14})$/.test(operand)) invalid("max_length takes a whole number");
    return test(operator, Number(operand));
  }
  if (operator === "path_under" && version === 2 && operand.includes("*")) {
    invalid('path_under takes a folder; for a pattern, write "glob:"');
  }
  if (version === 2 && MISTAKEN[operator]?.test(operand)) {
    invalid(
      `${JSON.stringify(operand)} would be read as one; for alternatives write { any = [...] }, for a wildcard "glob:"`,
    );
  }
  return test(operator, tidied(operator, operand));
}

function comparison(part: string, rule: string, version: Version): TestItem {
  const [, sign = "", operand = ""] = /^\s*([<>=!]=|[<>])\s*(\S+)\s*$/.exec(part) ?? [];
  const operator = OF_NUMBERS[sign];
  const value = NUMBER.test(operand) ? Decimal.parse(operand) : undefined;
  if (operator && value) return test(operator, decimalItem(value));
  if ((operator === "eq" || operator === "ne") && isWord(operand)) return test(operator, operand);
  if (version === 2 && /^[0-9]{4}-/.test(operand)) {
    const ofTimes = OF_TIMES[sign];
    return ofTimes ? test(ofTimes, operand) : sign === "==" ? during(operand) : test("not", during(operand));
  }
  // A list would allow the very text that the author means to rule out.
  const advice = /^\s*!=/.test(part)
    ? 'To rule out a text, write { not = ["that text"] } under version = 2'
    : 'Write comparisons as ">0, <=1000", a number or bool without quotes, and any text but a plain word in a list';
  return invalid(`cannot read ${JSON.stringify(rule)} with certainty. ${advice}`);
}

function tabled(path: string, table: object, version: Version, depth: number): TestItem[] {
  const [[key, operand] = [""], second] = Object.entries(table) as [string, unknown][];
  if (!TABLE_KEYS.includes(key) || second)
    invalid(`a test in braces has one key, of ${TABLE_KEYS.join(", ")}; ${BY_PATH}`);
  if (version === 1) invalid(`a test in braces ${NEEDS_VERSION_2}`);
  if (depth >= MAX_DEPTH) invalid(`tests nest deeper than ${MAX_DEPTH}`);
  const several = (rule: unknown) => readTests(path, rule, version, depth + 1);
  const one = (rule: unknown) => joined("all_of", several(rule));

  if (key === "any" || key === "all") {
    if (!Array.isArray(operand) || operand.length === 0) invalid(`${key} takes a list of one or more tests`);
    return key === "all" ? operand.flatMap(several) : [joined("any_of", operand.map(one))];
  }
  if (key === "in") return [oneOf(operand)];
  if (key === "links" && Array.isArray(operand) && operand.length === 0) return [test("no_links")];
  const inner = one(operand);
  if (key === "not" && inner[0] === numberOf("exists"))
    invalid('a missing value fails "not" too; write "exists:false"');
  return [test(key as Operator, inner)];
}

/** The tests that `rule` puts on the argument at `path`. All must pass. */
export function readTests(path: string, rule: unknown, version: Version, depth = 1): TestItem[] {
  if (Array.isArray(rule)) {
    if (rule.some((member) => typeof member === "string" && looksLikeRule(member, version))) {
      invalid(`a list holds the allowed values, not rules: write ${version === 1 ? '">0, <=9"' : "{ any = [...] }"}`);
    }
    if (version === 2 && rule.some((member) => typeof member === "string" && looksLikePattern(member))) {
      invalid(
        'a list holds exact values, not patterns: write { any = ["glob:..."] }, or { in = [...] } for that very text',
      );
    }
    return [oneOf(rule)];
  }
  if (rule instanceof TomlDate) return version === 2 ? [during(dateText(rule))] : invalid(`a date ${NEEDS_VERSION_2}`);
  if (typeof rule === "object" && rule !== null) return tabled(path, rule, version, depth);
  if (typeof rule !== "string" || isWord(rule)) return [test("eq", scalar(rule))];
  const [, prefix, operand = ""] = /^([a-z_]+):(.*)$/s.exec(rule) ?? [];
  if (prefix !== undefined) return [prefixed(path, prefix, operand, version)];
  return rule.split(",").map((part) => comparison(part, rule, version));
}
