/** Policy files in TOML (docs/policies.md). */

import { parse, TomlError } from "smol-toml";

import { readCapability } from "./capability.ts";
import { decode, type Encodable, encode } from "./cbor.ts";
import { Decimal } from "./decimal.ts";
import { Refusal, restating } from "./errors.ts";
import { keyBytes, parsePublicKey } from "./keys.ts";
import { isPattern, respell } from "./patterns.ts";
import { invalid, numberItem, readRule } from "./shorthand.ts";

type Table = Record<string, unknown>;

const MAX_LENGTH = 65_536;
const KEYS = ["method", "name", "params", "max_calls", "max_total", "per", "allowed_params", "approvers"];
const UNITS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };
// Strings and comments are matched only so that no number is seen inside them.
const LITERALS = /"""[^]*?"""|'''[^]*?'''|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*|\b([0-9][0-9_]*[.eE][0-9_eE+-]+)/g;

const TWO_BRACKETS = "write [[allow]], with two brackets on each side, above each rule";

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

function constraints(params: unknown): Encodable[] | undefined {
  const found = (Array.isArray(params) ? params : [params])
    .flatMap((each) => Object.entries(table(each)))
    .flatMap(([path, rule]) => within(path, () => readRule(path, rule)));
  return found.length ? found : undefined;
}

function capability(value: unknown): Encodable {
  const entry = table(value, KEYS);
  const field = <T>(key: string, read: (value: unknown) => T) =>
    key in entry ? within(key, () => read(entry[key])) : undefined;
  const pattern = respell(field("method", text) ?? invalid('"method" is missing'));
  if (!isPattern(pattern)) {
    invalid('method: write a tool\'s name, such as "shop/orders/get", with * for any one part or ** for any number');
  }
  const name = field("name", text);
  const fields = [
    pattern,
    field("params", constraints),
    field("max_calls", numberItem),
    field("max_total", (totals) => Object.entries(table(totals)).map(([path, limit]) => [path, numberItem(limit)])),
    field("per", duration),
    name === pattern ? undefined : name,
    field("allowed_params", (names) => list(names).map(text)),
    field("approvers", (keys) => list(keys).map((key) => keyBytes(parsePublicKey(text(key))))),
  ];
  const item = new Map(fields.map((each, at) => [at + 1, each]));
  // The verifier's own reader says what else is wrong with it.
  readCapability(decode(encode(item)), "a capability");
  return item;
}

/** The parser's messages speak of its grammar, so the slips that people make are named from the line itself. */
function syntaxFault({ message, line: number }: TomlError, source: string): string {
  const line = source.split("\n")[number - 1] ?? "";
  if (/^\s*\[\s*allow\s*\]/m.test(source)) return TWO_BRACKETS;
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
    policy = parse(source, { integersAsBigInt: true, maxDepth: 16 });
  } catch (error) {
    if (error instanceof TomlError) invalid(syntaxFault(error, source));
    throw error;
  }
  for (const [, float] of source.matchAll(LITERALS)) {
    const literal = float?.replaceAll("_", "") ?? "0";
    const exact = Decimal.parse(literal);
    if (!exact || Decimal.fromDouble(Number(literal))?.compare(exact) !== 0)
      invalid(`${literal} has too many digits to be kept exactly`);
  }
  return policy;
}

/** The capabilities of a policy, encoded for a link. */
export function parsePolicy(source: string): Encodable[] {
  const policy = parseToml(source);
  const loose = KEYS.find((key) => key in policy);
  if (loose !== undefined) invalid(`"${loose}" is outside any rule; ${TWO_BRACKETS}`);
  const { version = 1n, allow } = table(policy, ["allow", "version"]);
  if (version !== 1n) invalid("this release reads version 1");
  if (allow === undefined) invalid("there is no [[allow]] table; to allow nothing, write allow = []");
  if (!Array.isArray(allow)) invalid(TWO_BRACKETS);
  return allow.map((entry, at) => within(`[[allow]] number ${at + 1}`, () => capability(entry)));
}
