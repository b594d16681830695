/** The bytes that pass between host and guest (specs/guest-protocol.md), and the playground's limits. */

export const TO_GUEST = { run: 1, result: 2, refusal: 3, tools: 4, shellState: 5 };
export const FROM_GUEST = { call: 1, wait: 2, shellState: 3, value: 4, error: 5, end: 6 };
export const REQUEST = {
  stdout: 1,
  stderr: 2,
  stat: 3,
  list: 4,
  read: 5,
  catalog: 6,
  change: 7,
  content: 8,
  stop: 9,
  resume: 10,
};

export const MIB = 1 << 20;
/** Lower than the Python host's, since the page may be on a phone. */
export const LIMITS = {
  seconds: 5,
  memory: 512 * MIB,
  output: MIB / 4,
  /** Each write is a message to the page, and a flood of them would hold up the deadline and the Stop button. */
  writes: 10_000,
  files: 64 * MIB,
  entries: 5000,
  calls: 500,
  callSize: MIB / 4,
};

const HEADER_SIZE = 9;

export interface Frame {
  kind: number;
  id: number;
  bytes: Uint8Array;
}

/** Ends a run and undoes it. */
export class CutOff extends Error {
  readonly kind: "timeout" | "memory" | "limit" | "cancelled" | "crash";

  constructor(kind: CutOff["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

export function broken(what: string): never {
  throw new CutOff("crash", `the guest broke the protocol: ${what}`);
}

export function over(limit: "memory" | "files" | "entries"): CutOff {
  if (limit === "memory") return new CutOff("memory", `the script needs over ${LIMITS.memory / MIB} MiB of memory`);
  if (limit === "files") return new CutOff("limit", `the files would pass the limit of ${LIMITS.files / MIB} MiB`);
  return new CutOff("limit", `there would be more than ${LIMITS.entries} files and folders`);
}

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export const utf8 = (text: string) => encoder.encode(text);
export const textOf = (bytes: Uint8Array) => decoder.decode(bytes);
export const jsonBytes = (value: unknown) => utf8(JSON.stringify(value));
export const viewOf = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** The members of a JSON object from the guest. Their types are for the caller to check. */
export function membersOf(bytes: Uint8Array): Record<string, unknown> {
  try {
    return { ...(JSON.parse(textOf(bytes)) as object) };
  } catch {
    return broken("an object is not JSON");
  }
}

export function int64s(...values: number[]): Uint8Array {
  const bytes = new Uint8Array(8 * values.length);
  for (const [at, value] of values.entries()) viewOf(bytes).setBigInt64(8 * at, BigInt(Math.round(value)), true);
  return bytes;
}

export function joined(parts: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

/** Times are microseconds. */
export function writeMessage(now: number, waited: number, frames: Frame[]): Uint8Array {
  const parts = frames.flatMap(({ kind, id, bytes }) => {
    const header = Uint8Array.of(kind, ...new Uint8Array(HEADER_SIZE - 1));
    viewOf(header).setUint32(1, id, true);
    viewOf(header).setUint32(5, bytes.length, true);
    return [header, bytes];
  });
  return joined([int64s(now, waited), ...parts]);
}

export function* readFrames(answer: Uint8Array): Generator<Frame> {
  const view = viewOf(answer);
  for (let at = 0; at < answer.length;) {
    const start = at + HEADER_SIZE;
    const end = start > answer.length ? Infinity : start + view.getUint32(at + 5, true);
    if (end > answer.length) broken("a frame is cut short");
    yield { kind: view.getUint8(at), id: view.getUint32(at + 1, true), bytes: answer.subarray(start, end) };
    at = end;
  }
}
