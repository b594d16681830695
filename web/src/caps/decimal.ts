/** Exact decimal numbers (token.md, "Numbers"). */

const LITERAL = /^(-?)([0-9]+)(?:\.([0-9]+))?(?:[eE]([+-]?[0-9]+))?$/;
const MAX_DIGITS = 100;
const MAX_EXPONENT = 400;

/** mantissa × 10^exponent, where the mantissa is no multiple of 10, or both are 0. */
export class Decimal {
  static readonly ZERO = new Decimal(0n);
  static readonly ONE = new Decimal(1n);

  readonly mantissa: bigint;
  readonly exponent: number;

  constructor(mantissa: bigint, exponent = 0) {
    while (mantissa !== 0n && mantissa % 10n === 0n) {
      mantissa /= 10n;
      exponent += 1;
    }
    this.mantissa = mantissa;
    this.exponent = mantissa === 0n ? 0 : exponent;
  }

  /** The exact value of a literal such as `-1.50e3`; undefined if it is none, or is outside a token's range. */
  static parse(text: string): Decimal | undefined {
    const [, sign = "", whole, fraction = "", power = "0"] = LITERAL.exec(text) ?? [];
    if (whole === undefined) return undefined;
    // Zeros are cut as text, so that a huge literal never becomes a huge integer.
    const digits = whole + fraction;
    const start = digits.search(/[1-9]/);
    if (start < 0) return Decimal.ZERO;
    let end = digits.length;
    while (digits[end - 1] === "0") end--;
    const exponent = Number(power) + whole.length - end;
    if (end - start > MAX_DIGITS || Math.abs(exponent) > MAX_EXPONENT) return undefined;
    return new Decimal(BigInt(sign + digits.slice(start, end)), exponent);
  }

  /** The shortest decimal that reads back as this double, which is how JavaScript prints one. */
  static fromDouble(value: number): Decimal | undefined {
    return Decimal.parse(String(value));
  }

  private scaledTo(exponent: number): bigint {
    return this.mantissa * 10n ** BigInt(this.exponent - exponent);
  }

  plus(other: Decimal): Decimal {
    const exponent = Math.min(this.exponent, other.exponent);
    return new Decimal(this.scaledTo(exponent) + other.scaledTo(exponent), exponent);
  }

  minus(other: Decimal): Decimal {
    return this.plus(new Decimal(-other.mantissa, other.exponent));
  }

  /** Negative, zero or positive, as this is less than, equal to or greater than `other`. */
  compare(other: Decimal): number {
    const exponent = Math.min(this.exponent, other.exponent);
    return Math.sign(Number(this.scaledTo(exponent) - other.scaledTo(exponent)));
  }

  /** The nearest double. */
  toNumber(): number {
    return Number(`${this.mantissa}e${this.exponent}`);
  }

  /** The value, if it is whole and within ±(2^53 − 1). */
  toSafeInteger(): number | undefined {
    const value = this.toNumber();
    return this.exponent >= 0 && Number.isSafeInteger(value) ? value : undefined;
  }

  toString(): string {
    const { mantissa, exponent } = this;
    if (Math.abs(exponent) > 30) return `${mantissa}e${exponent}`;
    if (exponent >= 0) return String(this.scaledTo(0));
    const digits = String(mantissa < 0n ? -mantissa : mantissa).padStart(1 - exponent, "0");
    return `${mantissa < 0n ? "-" : ""}${digits.slice(0, exponent)}.${digits.slice(exponent)}`;
  }
}
