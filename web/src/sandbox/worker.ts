/** The worker, and the one file that touches the guest's memory. It has no key, ledger or tool. */

import { type CatalogEntry, Exchange } from "./exchange.ts";
import type { Change, Files } from "./files.ts";
import { broken, CutOff } from "./protocol.ts";

export type ToWorker =
  | { type: "begin"; module: WebAssembly.Module; files: Files; catalog: CatalogEntry[] }
  | { type: "step"; message: Uint8Array };

export type FromWorker =
  | { type: "begun"; milliseconds: number }
  | { type: "output"; stream: number; bytes: Uint8Array }
  | { type: "answer"; answer: Uint8Array; changes: Change[] }
  | { type: "cut"; kind: CutOff["kind"]; message: string };

interface Exports {
  memory: WebAssembly.Memory;
  mailbox(): number;
  reserve(size: number): void;
  step(): void;
}

const MAILBOX = { request: 0, outAt: 4, outLength: 8, inAt: 12, inCapacity: 16, inLength: 20 };

class Instance {
  private readonly exports: Exports;
  private readonly mailbox: number;
  readonly exchange: Exchange;

  constructor(module: WebAssembly.Module, exchange: Exchange) {
    const request = () => {
      const answer = exchange.serve(this.field("request"), this.outgoing());
      if (answer) this.send(answer);
    };
    this.exchange = exchange;
    this.exports = new WebAssembly.Instance(module, { amla: { request } }).exports as unknown as Exports;
    this.mailbox = this.exports.mailbox() >>> 0;
  }

  step(message: Uint8Array): Uint8Array {
    this.send(message);
    this.exports.step();
    return this.outgoing().slice();
  }

  // Growing the memory detaches its buffer, so no view of it is kept.
  private field(name: keyof typeof MAILBOX): number {
    return new DataView(this.exports.memory.buffer).getUint32(this.mailbox + MAILBOX[name], true);
  }

  private span(at: number, length: number): Uint8Array {
    const { buffer } = this.exports.memory;
    return at + length <= buffer.byteLength ? new Uint8Array(buffer, at, length) : broken("it points past its memory");
  }

  private outgoing(): Uint8Array {
    return this.span(this.field("outAt"), this.field("outLength"));
  }

  private send(bytes: Uint8Array): void {
    if (bytes.length > this.field("inCapacity")) this.exports.reserve(bytes.length);
    this.span(this.field("inAt"), bytes.length).set(bytes);
    new DataView(this.exports.memory.buffer).setUint32(this.mailbox + MAILBOX.inLength, bytes.length, true);
  }
}

function asCutOff(error: unknown): CutOff {
  if (error instanceof CutOff) return error;
  // The guest's own checks assume a larger stack than a browser has. Firefox speaks of recursion, the others of a stack.
  if (/call stack|too much recursion/i.test(String(error))) {
    return new CutOff("limit", "the script nests or recurses too deeply for this browser's stack");
  }
  return new CutOff("crash", `the guest failed: ${String(error)}`);
}

function post(message: FromWorker): void {
  postMessage(message);
}

let instance: Instance | undefined;

addEventListener("message", ({ data }: MessageEvent<ToWorker>) => {
  try {
    if (data.type === "begin") {
      const exchange = new Exchange(data.files, data.catalog, (stream, bytes) => {
        post({ type: "output", stream, bytes });
      });
      const start = performance.now();
      instance = new Instance(data.module, exchange);
      post({ type: "begun", milliseconds: performance.now() - start });
    } else if (instance) {
      post({ type: "answer", answer: instance.step(data.message), changes: instance.exchange.changes });
    }
  } catch (error) {
    instance = undefined;
    const { kind, message } = asCutOff(error);
    post({ type: "cut", kind, message });
  }
});
