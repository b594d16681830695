/** Policy files in TOML (docs/policies.md). */

import { parse, TomlError } from "smol-toml";

import { compareBytes, decode, type Encodable, encode } from "./cbor.ts";
import type { Policy } from "./chain.ts";
import { Decimal } from "./decimal.ts";
import { readLabel, readSource } from "./declarations.ts";
import { Refusal, restating } from "./errors.ts";
import type { Read } from "./fields.ts";
import { keyBytes, parsePublicKey, type PublicKey } from "./keys.ts";
import { isPattern, respell } from "./patterns.ts";
import { readRule, type RuleKind } from "./rules.ts";
import {
  distinct,
  invalid,
  joined,
  NEEDS_VERSION_2,
  numberItem,
  readTests,
  type TestItem,
  type Version,
} from "./shorthand.ts";
import { numberOf } from "./tests.ts";
import { isDateOrInstant } from "./times.ts";

type Table = Record<string, unknown>;

const MAX_LENGTH = 65_536;
const COMMON = ["method", "name", "params"];
const BUDGETS = ["max_calls", "max_total", "per"];
const KEYS: Record<RuleKind, string[]> = {
  allow: [...COMMON, ...BUDGETS, "allowed_params", "approvers", "free"],
  deny: [...COMMON, "after"],
  ask: [...COMMON, "approvers", "after"],
  budget: [...COMMON, ...BUDGETS, "by", "after"],
};
const NEW_TABLES = ["deny", "ask", "budget", "sources", "labels"];
const UNITS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };
// Strings and comments are matched only so that no number is seen inside them.
const LITERALS =
  /"""[^]*?"""|'''[^]*?'''|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*|(?<![\w-])([0-9]{4}-[0-9]{2}-[0-9]{2}(?:[Tt ][0-9][\w:.+-]*)?)(?![\w-]|\s*=)|\b([0-9][0-9_]*[.eE][0-9_eE+-]+)/g;

const twoBrackets = (kind: string) => `write [[${kind}]], with two brackets on each side, above each rule`;

function within<T>(place: string, read: () => T): T {
  return restating(read, ({ message }) => new Refusal("invalid_policy", `${place}: ${message}`));
}

function table(value: unknown, known?: string[]): Table {
  if (typeof value !== "object" || Array.isArray(value) || value instanceof Date)
    invalid("expected names and values in braces, such as { amount = 100 }");
  const unknown = known && Object.keys(value as Table).find((key) => !known.includes(key));
  if (known && unknown !== undefined) invalid(`unknown key "${unknown}"; the keys are ${known.join(", ")}`);
  return value as Table;
}

const text = (value: unknown) => (typeof value === "string" ? value : invalid("expected text in quotes"));
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : invalid("expected a list"));

function duration(value: unknown): Encodable {
  if (typeof value !== "string") return numberItem(value);
  const [, amount, unit = "s"] = /^([1-9][0-9]{0,11}) ?([smhdw])?$/.exec(value.trim()) ?? [];
  return Number(amount ?? invalid('write seconds, or "90s", "15m", "12h", "7d" or "2w"')) * (UNITS[unit] ?? 1);
}

const utf8 = new TextEncoder();
const sorted = (names: string[]) => distinct(names).sort((a, b) => compareBytes(utf8.encode(a), utf8.encode(b)));
const oneOrMore = (value: unknown): unknown[] => (Array.isArray(value) ? value : [value]);
const unlessEmpty = <T>(items: T[] | undefined) => (items?.length ? items : undefined);

/** The map of these fields, from key 1. The verifier's own reader says what else is wrong with it. */
function checked(read: Read<unknown>, fields: (Encodable | undefined)[]): Encodable {
  const item = new Map(fields.map((each, at) => [at + 1, each]));
  read(decode(encode(item)), "it");
  return item;
}

function patternsOf(methods: unknown): string[] {
  const patterns = distinct(oneOrMore(methods).map((each) => respell(text(each))));
  if (patterns.every(isPattern)) return patterns;
  return invalid('write a tool\'s name, such as "shop/orders/get", with * for any one part or ** for any number');
}

const patternsItem = (patterns: string[]) => (patterns.length > 1 ? patterns : patterns[0]);

interface Tested {
  path: string;
  test: TestItem;
}

function testsOf(params: unknown, version: Version): Tested[] {
  return oneOrMore(params)
    .flatMap((each) => Object.entries(table(each)))
    .flatMap(([path, rule]) => within(path, () => readTests(path, rule, version)).map((test) => ({ path, test })));
}

/** Joins the tests of one path with *, so that a single element must meet them all for a restriction to apply. */
function elementWise(tests: Tested[]): Tested[] {
  const ofPresence = [numberOf("exists"), numberOf("not_exists")];
  const groups = Map.groupBy(tests, ({ path, test }, at) =>
    path.includes("*") && !ofPresence.includes(test[0]) ? path : at,
  );
  return [...groups.values()].map((group) => ({
    path: group[0]?.path ?? "",
    test: joined(
      "all_of",
      group.map(({ test }) => test),
    ),
  }));
}

function argumentNames(names: unknown): string[] {
  return list(names)
    .map(text)
    .map((name) => (/[/*]/.test(name) ? invalid(`"${name}" is no top-level argument`) : name));
}

function rule(kind: RuleKind, value: unknown, version: Version, host: PublicKey): Encodable {
  const entry = table(value, KEYS[kind]);
  const field = <T>(key: string, read: (value: unknown) => T) =>
    key in entry ? within(key, () => read(entry[key])) : undefined;
  if (version === 1 && "free" in entry) invalid(`free ${NEEDS_VERSION_2}`);
  if (version === 1 && Array.isArray(entry.method)) invalid(`a list of methods ${NEEDS_VERSION_2}`);
  if ("free" in entry && "allowed_params" in entry)
    invalid("free and allowed_params say the same in two ways: keep one");

  const patterns = unlessEmpty(field("method", patternsOf)) ?? invalid('"method" is missing');
  const name = field("name", text);
  const tests = field("params", (params) => testsOf(params, version)) ?? [];
  const totals = field("max_total", (each) => Object.entries(table(each))) ?? [];
  // In version 2, a capability that tests any argument refuses those that it does not name.
  const free = field("free", argumentNames) ?? (version === 2 && kind === "allow" && tests.length ? [] : undefined);
  const named = [...tests.map(({ path }) => path), ...totals.map(([path]) => path)].map((path) =>
    path.replace(/\/.*/s, ""),
  );
  const allowed =
    field("allowed_params", argumentNames) ?? (free && [...named.filter((each) => each !== "*"), ...free]);
  const approvers = field("approvers", (keys) => list(keys).map((key) => parsePublicKey(text(key))));

  return checked(readRule(kind), [
    patternsItem(patterns),
    unlessEmpty(kind === "allow" ? tests : elementWise(tests))?.map(({ path, test: [first, ...rest] }) => [
      first,
      path,
      ...rest,
    ]),
    field("max_calls", numberItem),
    unlessEmpty(totals)?.map(([path, limit]) => [path, within("max_total", () => numberItem(limit))]),
    field("per", duration),
    name === patterns.join(", ") ? undefined : name,
    allowed && sorted(allowed),
    approvers ? distinct(approvers).map(keyBytes).sort(compareBytes) : kind === "ask" ? [keyBytes(host)] : undefined,
    field("by", text),
    unlessEmpty(field("after", (names) => sorted(oneOrMore(names).map(text)))),
  ]);
}

function sourceItem(name: string, value: unknown): Encodable {
  const origins = (unlessEmpty(oneOrMore(value)) ?? [value]).map((each) => {
    if (each === "given") invalid("a host gives such values, and this page has none; list them in the rule");
    const { method = [], result } = table(each, ["method", "result"]);
    const patterns = patternsItem(patternsOf(method)) ?? invalid('"method" is missing');
    return new Map<number, Encodable | undefined>()
      .set(1, patterns)
      .set(2, result === undefined ? result : text(result));
  });
  return checked(readSource, [name, undefined, distinct(origins)]);
}

const labelItem = (name: string, methods: unknown) => checked(readLabel, [name, patternsItem(patternsOf(methods))]);

/** The parser's messages speak of its grammar, so the slips that people make are named from the line itself. */
function syntaxFault({ message, line: number }: TomlError, source: string): string {
  const line = source.split("\n")[number - 1] ?? "";
  const single = /^\s*\[\s*(allow|deny|ask|budget)\s*\]/m.exec(source)?.[1];
  if (single !== undefined) return twoBrackets(single);
  if (/[“”‘’]/.test(line)) return `line ${number} has curly quotes; write straight ones (")`;
  if (/[^\S \t\r]|\p{Cf}/u.test(line)) return `line ${number} has an invisible character; type its spaces again`;
  if (message.includes("redefine")) return `line ${number} sets something twice; a new rule starts with [[allow]]`;
  const shown = line.trim() ? `, ${line.trim().slice(0, 60)},` : "";
  return `line ${number}${shown} cannot be read. Write key = value, put text in "quotes", and close each quote and bracket`;
}

function parseToml(source: string): Table {
  if (source.length > MAX_LENGTH) invalid(`a policy may have ${MAX_LENGTH} characters`);
  let policy: Table;
  try {
    policy = parse(source, { integersAsBigInt: true, maxDepth: 40 });
  } catch (error) {
    if (error instanceof TomlError) invalid(syntaxFault(error, source));
    throw error;
  }
  for (const [, date, float] of source.matchAll(LITERALS)) {
    // The parser keeps only milliseconds, and takes 30 February for a day in March.
    if (date !== undefined && !isDateOrInstant(date)) invalid(`${date} is not a date, or a time with its zone`);
    if (date !== undefined && /\.[0-9]{4}/.test(date)) invalid(`to keep all of ${date}, write "==${date}"`);
    const literal = float?.replaceAll("_", "") ?? "0";
    const exact = Decimal.parse(literal);
    if (!exact || Decimal.fromDouble(Number(literal))?.compare(exact) !== 0)
      invalid(`${literal} has too many digits to be kept exactly`);
  }
  return policy;
}

/** A policy, encoded for a link. `host` answers each ask that names no approvers. */
export function parsePolicy(source: string, host: PublicKey): Policy {
  const policy = parseToml(source);
  const loose = KEYS.allow.find((key) => key in policy);
  if (loose !== undefined) invalid(`"${loose}" is outside any rule; ${twoBrackets("allow")}`);
  const stated = numberItem(table(policy, ["allow", "version", ...NEW_TABLES]).version ?? 1);
  const version = stated === 1 || stated === 2 ? stated : invalid("this release reads version 1 and version 2");
  const tooNew = NEW_TABLES.find((key) => version === 1 && key in policy);
  if (tooNew !== undefined) invalid(`"${tooNew}" ${NEEDS_VERSION_2}`);
  if (!("allow" in policy)) invalid("there is no [[allow]] table; to allow nothing, write allow = []");

  const rules = (kind: RuleKind) => {
    const entries = policy[kind] ?? [];
    if (!Array.isArray(entries)) invalid(twoBrackets(kind));
    return entries.map((entry, at) => within(`[[${kind}]] number ${at + 1}`, () => rule(kind, entry, version, host)));
  };
  const declared = (key: string, read: (name: string, value: unknown) => Encodable) => {
    if (Array.isArray(policy[key])) invalid(`write [${key}], with single brackets`);
    const entries = Object.entries(within(key, () => table(policy[key] ?? {})));
    return entries.map(([name, value]) => within(`${key}.${name}`, () => read(name, value)));
  };
  return new Map([
    [4, rules("allow")],
    [11, unlessEmpty(rules("deny"))],
    [12, unlessEmpty(rules("ask"))],
    [13, unlessEmpty(rules("budget"))],
    [14, unlessEmpty(declared("sources", sourceItem))],
    [15, unlessEmpty(declared("labels", labelItem))],
  ]);
}
