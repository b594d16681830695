/** The page's side of the worker. Ending the worker is how a run is cut off, whatever it is doing. */

import type { CatalogEntry } from "./exchange.ts";
import type { Change, Files } from "./files.ts";
import type { Program } from "./module.ts";
import { broken, CutOff, FROM_GUEST, LIMITS, membersOf, readFrames, REQUEST, textOf, viewOf } from "./protocol.ts";
import type { FromWorker, ToWorker } from "./worker.ts";

export interface Output {
  isError: boolean;
  text: string;
}

/** A call as the guest asked for it. Nothing in it has been judged. */
export interface Request {
  id: number;
  name: string;
  /** JSON. */
  params: string;
}

export interface Ending {
  status: number;
  error?: { message: string; line: number | undefined; call: number | undefined };
  shellState?: Uint8Array;
  changes: Change[];
}

export interface Answer {
  requests: Request[];
  /** Microseconds until the guest's next timer. */
  delay?: number;
  ending?: Ending;
}

function readError(bytes: Uint8Array): NonNullable<Ending["error"]> {
  const { kind, message, line, call } = membersOf(bytes);
  if (typeof message !== "string") broken("an error has no message");
  if (kind === "memory" || kind === "limit") throw new CutOff(kind, message);
  const number = (value: unknown) => (typeof value === "number" ? value : undefined);
  return { message, line: number(line), call: number(call) };
}

export class Guest {
  /** Bytes, in this run. */
  printed = 0;
  private asked = 0;
  private worker: Worker | undefined;
  private pending: { resolve: (message: FromWorker) => void; reject: (reason: CutOff) => void } | undefined;
  private print: ((stream: number, bytes: Uint8Array) => void) | undefined;
  private readonly program: Program;

  constructor(program: Program) {
    this.program = program;
  }

  /** Makes a new instance, and gives the milliseconds that this took. */
  async begin(files: Files, catalog: CatalogEntry[], onOutput: (output: Output) => void): Promise<number> {
    const [stdout, stderr] = [new TextDecoder(), new TextDecoder()];
    this.printed = this.asked = 0;
    this.print = (stream, bytes) => {
      const isError = stream === REQUEST.stderr;
      this.printed += bytes.length;
      onOutput({ isError, text: (isError ? stderr : stdout).decode(bytes, { stream: true }) });
    };
    const reply = await this.ask({ type: "begin", module: this.program.module, files, catalog });
    return reply.type === "begun" ? reply.milliseconds : broken("it did not begin");
  }

  /** Runs the guest until it waits or ends. Throws `CutOff`. */
  async step(message: Uint8Array): Promise<Answer> {
    const reply = await this.ask({ type: "step", message });
    if (reply.type !== "answer") broken("it did not answer");
    const answer: Answer = { requests: [] };
    const ending: Ending = { status: 0, changes: reply.changes };
    for (const { kind, id, bytes } of readFrames(reply.answer)) {
      if (kind === FROM_GUEST.end) return { requests: [], ending: { ...ending, status: id & 0xff } };
      if (kind === FROM_GUEST.call) answer.requests.push(this.readRequest(id, bytes));
      else if (kind === FROM_GUEST.error) ending.error = readError(bytes);
      else if (kind === FROM_GUEST.shellState) ending.shellState = bytes.slice();
      else if (kind === FROM_GUEST.wait && bytes.length === 8)
        answer.delay = Number(viewOf(bytes).getBigUint64(0, true));
      // A value has been printed as well, which is all that the page needs of it.
      else if (kind !== FROM_GUEST.value) broken(`unknown frame ${kind}`);
    }
    return answer;
  }

  /** Ends the worker. A step in progress throws `reason`. */
  discard(reason = new CutOff("cancelled", "the run was stopped")): void {
    this.worker?.terminate();
    this.pending?.reject(reason);
    this.worker = this.pending = undefined;
  }

  private readRequest(id: number, bytes: Uint8Array): Request {
    const split = bytes.indexOf(0);
    if (id !== this.asked++ || split < 0) broken("a call is out of order, or has no arguments");
    if (id >= LIMITS.calls) throw new CutOff("limit", `a run may make ${LIMITS.calls} tool calls`);
    if (bytes.length > LIMITS.callSize) throw new CutOff("limit", `a call may have ${LIMITS.callSize / 1024} KiB`);
    return { id, name: textOf(bytes.subarray(0, split)), params: textOf(bytes.subarray(split + 1)) };
  }

  private ask(message: ToWorker): Promise<FromWorker> {
    const worker = (this.worker ??= this.spawn());
    return new Promise((resolve, reject) => {
      this.pending = { resolve, reject };
      worker.postMessage(message);
    });
  }

  private spawn(): Worker {
    const worker = new Worker(this.program.workerUrl);
    worker.addEventListener("message", ({ data }: MessageEvent<FromWorker>) => {
      if (worker !== this.worker) return;
      if (data.type === "output") this.print?.(data.stream, data.bytes);
      else if (data.type === "cut") this.discard(new CutOff(data.kind, data.message));
      else this.pending?.resolve(data);
    });
    worker.addEventListener("error", () => {
      if (worker === this.worker) this.discard(new CutOff("crash", "the worker could not be started"));
    });
    return worker;
  }
}
