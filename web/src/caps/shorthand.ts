/** The rules of a policy's `params` (docs/policies.md, "The shorthand"). What is not certain is refused. */

import type { Item } from "./cbor.ts";
import { constraintItem, type Operator, scalarItem } from "./constraints.ts";
import { Decimal } from "./decimal.ts";
import { Refusal } from "./errors.ts";
import { decimalItem } from "./fields.ts";

const NUMBER = /^-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,100})?([eE][+-]?[0-9]{1,3})?$/;
const WORD = /^[\p{L}_][\p{L}\p{N}_.@/-]*$/u;
const UNCERTAIN = /^(true|false|null|nan|inf|infinity|exists|not_?exists)$/i;
const COMPARISONS: Record<string, Operator> = {
  "<": "lt",
  "<=": "lte",
  ">": "gt",
  ">=": "gte",
  "==": "eq",
  "!=": "ne",
};
const PREFIXED: Operator[] = [
  "starts_with",
  "ends_with",
  "contains",
  "path_under",
  "url_under",
  "email_domain",
  "max_length",
  "exists",
];

export function invalid(message: string): never {
  throw new Refusal("invalid_policy", message);
}

/** TOML's integers arrive as bigints, and its floats as doubles. */
export function numberItem(value: unknown): Item {
  const exact = typeof value === "bigint" || typeof value === "number" ? Decimal.parse(String(value)) : undefined;
  return decimalItem(exact ?? invalid("expected a finite number, without quotes"));
}

function scalar(value: unknown): Item {
  if (typeof value === "object") invalid('expected a number, text or a bool; name an inner argument as "address/zip"');
  return typeof value === "string" || typeof value === "boolean" ? value : numberItem(value);
}

const isWord = (text: string) => WORD.test(text) && !UNCERTAIN.test(text);
const operatorOf = (prefix: string) => PREFIXED.find((each) => each.replace("_", "") === prefix.replaceAll("_", ""));

function looksLikeRule(text: string): boolean {
  const prefix = /^\s*([a-z_]+):/.exec(text)?.[1] ?? "";
  return operatorOf(prefix) !== undefined || /^\s*([=!]=\s*[\p{L}\p{N}_]|[<>]=?\s*-?[0-9])/u.test(text);
}

function prefixed(path: string, prefix: string, operand: string): Item {
  const operator = operatorOf(prefix) ?? invalid(`unknown operator "${prefix}:"; there are ${PREFIXED.join(", ")}`);
  if (operand !== operand.trim() || operand.split(",").slice(1).some(looksLikeRule)) {
    invalid(`it is unclear where ${JSON.stringify(operand)} begins and ends`);
  }
  if (operator === "exists") {
    if (operand !== "true" && operand !== "false") invalid('write "exists:true" or "exists:false"');
    return constraintItem(operand === "true" ? "exists" : "not_exists", path);
  }
  if (operator === "max_length") {
    if (!/^(0|[1-9][0-9]{0,14})$/.test(operand)) invalid("max_length takes a whole number");
    return constraintItem(operator, path, Number(operand));
  }
  return constraintItem(operator, path, operand);
}

function comparison(path: string, part: string, rule: string): Item {
  const [, sign = "", operand = ""] = /^\s*([<>=!]=|[<>])\s*(\S+)\s*$/.exec(part) ?? [];
  const operator = COMPARISONS[sign];
  const value = NUMBER.test(operand) ? Decimal.parse(operand) : undefined;
  if (operator && value) return constraintItem(operator, path, scalarItem(value));
  if ((operator === "eq" || operator === "ne") && isWord(operand)) return constraintItem(operator, path, operand);
  return invalid(
    `cannot read ${JSON.stringify(rule)} with certainty. Write comparisons as ">0, <=1000", a number or bool ` +
      "without quotes, and any text but a plain word in a list",
  );
}

export function readRule(path: string, rule: unknown): Item[] {
  if (Array.isArray(rule)) {
    if (rule.some((member) => typeof member === "string" && looksLikeRule(member))) {
      invalid('a list holds the allowed values, not rules: write ">0, <=9"');
    }
    return [constraintItem("in", path, rule.map(scalar))];
  }
  if (typeof rule !== "string" || isWord(rule)) return [constraintItem("eq", path, scalar(rule))];
  const [, prefix, operand = ""] = /^([a-z_]+):(.*)$/s.exec(rule) ?? [];
  if (prefix !== undefined) return [prefixed(path, prefix, operand)];
  return rule.split(",").map((part) => comparison(path, part, rule));
}
