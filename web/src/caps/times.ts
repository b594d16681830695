/** Dates and times, as spans of nanoseconds (authorization.md, "Times"). */

import { DOUBT, FAIL, PASS, type Verdict } from "./verdicts.ts";

const CLOCK = "([01][0-9]|2[0-3]):([0-5][0-9])";
const MOMENT = new RegExp(
  String.raw`^([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[Tt ]${CLOCK}(?::([0-5][0-9])(?:\.([0-9]{1,9}))?)?([Zz]|([+-])${CLOCK})?)?$`,
);
const SECOND = 1_000_000_000n;
const HOUR = 3600n * SECOND;

interface Span {
  first: bigint;
  last: bigint;
  /** False for a time with no zone. */
  isCertain: boolean;
}

const clockTime = (hours = "0", minutes = "0") => BigInt(hours) * HOUR + BigInt(minutes) * 60n * SECOND;

function spanOf(text: string): Span | undefined {
  const [, day, hours, minutes, seconds = "0", fraction = "", zone, sign, ...offset] = MOMENT.exec(text) ?? [];
  if (day === undefined || day.startsWith("0000")) return undefined;
  // `Date` takes 30 February for a day in March, so the day is read back.
  const midnight = new Date(day);
  if (Number.isNaN(midnight.getTime()) || !midnight.toISOString().startsWith(day)) return undefined;
  const start = BigInt(midnight.getTime()) * 1_000_000n;
  if (hours === undefined) return { first: start, last: start + 24n * HOUR - 1n, isCertain: true };
  const local = start + clockTime(hours, minutes) + BigInt(seconds) * SECOND + BigInt(fraction.padEnd(9, "0"));
  if (zone === undefined) return { first: local - 14n * HOUR, last: local + 12n * HOUR, isCertain: false };
  const instant = local + (sign === "-" ? 1n : -1n) * clockTime(...offset);
  return { first: instant, last: instant, isCertain: true };
}

export function isDateOrInstant(text: string): boolean {
  return spanOf(text)?.isCertain ?? false;
}

export function since(text: string, operand: string): Verdict {
  const [value, bound] = [spanOf(text), spanOf(operand)];
  if (!value || !bound) return DOUBT;
  return value.first >= bound.first ? PASS : value.last < bound.first ? FAIL : DOUBT;
}

export function until(text: string, operand: string): Verdict {
  const [value, bound] = [spanOf(text), spanOf(operand)];
  if (!value || !bound) return DOUBT;
  return value.last <= bound.last ? PASS : value.first > bound.last ? FAIL : DOUBT;
}
