/** A strict JSON reader (authorization.md, "Reading JSON"). JSON.parse rounds numbers and hides repeated keys. */

import { Decimal } from "./decimal.ts";
import { Refusal } from "./errors.ts";

export type Scalar = boolean | Decimal | string;
export type Value = null | Scalar | Value[] | Arguments;
export type Arguments = Map<string, Value>;

export const MAX_DEPTH = 64;
const SPACE = /[ \t\n\r]*/y;
const NUMBER = /-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?/y;
const WORD = /true|false|null/y;

class Reader {
  private at = 0;
  private readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  document(): Value {
    const value = this.value(1);
    this.match(SPACE);
    return this.at === this.text.length ? value : this.fail("there is text after the value");
  }

  private fail(cause: string): never {
    throw new Refusal("invalid_json", `invalid JSON at position ${this.at}: ${cause}`);
  }

  private match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text)?.[0];
    this.at += found?.length ?? 0;
    return found;
  }

  private takes(character: string): boolean {
    this.match(SPACE);
    if (this.text[this.at] !== character) return false;
    this.at++;
    return true;
  }

  private value(depth: number): Value {
    if (this.takes('"')) return this.string();
    if (this.takes("[")) {
      const items: Value[] = [];
      this.members(depth, "]", () => items.push(this.value(depth + 1)));
      return items;
    }
    if (this.takes("{")) {
      const members: Arguments = new Map();
      this.members(depth, "}", () => {
        const key = this.takes('"') ? this.string() : this.fail("expected a key");
        if (members.has(key)) this.fail("a key occurs twice");
        if (!this.takes(":")) this.fail("expected a colon");
        members.set(key, this.value(depth + 1));
      });
      return members;
    }
    const word = this.match(WORD);
    if (word !== undefined) return word === "null" ? null : word === "true";
    return this.number(this.match(NUMBER) ?? this.fail("expected a value"));
  }

  private members(depth: number, closer: string, readOne: () => void): void {
    if (depth > MAX_DEPTH) this.fail(`nesting is deeper than ${MAX_DEPTH}`);
    if (this.takes(closer)) return;
    do readOne();
    while (this.takes(","));
    if (!this.takes(closer)) this.fail(`expected a comma or ${closer}`);
  }

  /** The opening quote has been taken. */
  private string(): string {
    const start = this.at - 1;
    while (this.at < this.text.length && this.text[this.at] !== '"') this.at += this.text[this.at] === "\\" ? 2 : 1;
    const literal = this.text.slice(start, ++this.at);
    let text: string;
    try {
      text = JSON.parse(literal) as string;
    } catch {
      this.fail("a string is not closed, or has a bad escape or a control character");
    }
    return literal.isWellFormed() && text.isWellFormed() ? text : this.fail("a string has a lone surrogate");
  }

  private number(literal: string): Decimal {
    const exact = Decimal.parse(literal);
    if (!/[.eE]/.test(literal)) {
      return exact && literal.replace("-", "").length <= 100 ? exact : this.fail("an integer has over 100 digits");
    }
    if (exact && Decimal.fromDouble(Number(literal))?.compare(exact) === 0) return exact;
    return this.fail("this number has too many digits to be kept exactly");
  }
}

export function parseJson(text: string): Value {
  return new Reader(text).document();
}

export function formatJson(value: Value): string {
  if (value instanceof Decimal) return value.toString();
  if (Array.isArray(value)) return `[${value.map(formatJson).join(", ")}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  return `{${Array.from(value, ([key, member]) => `${JSON.stringify(key)}: ${formatJson(member)}`).join(", ")}}`;
}
