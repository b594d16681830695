/** One run of one script. It keeps all that entered the guest, which is enough to compute the run again. */

import type { CatalogEntry } from "./exchange.ts";
import { type Files, sizeOf, withChanges } from "./files.ts";
import type { Ending, Guest, Output, Request } from "./guest.ts";
import { CutOff, type Frame, int64s, joined, jsonBytes, LIMITS, TO_GUEST, utf8, writeMessage } from "./protocol.ts";

export type Language = "javascript" | "shell";

/** What lasts from run to run. Each run has a new instance, so that a replay can start from the same state. */
export interface State {
  files: Files;
  shellState: Uint8Array | undefined;
}

export interface Job {
  language: Language;
  script: string;
  state: State;
  /** Every tool's dotted name. Forbidden ones are among them, so that calling one is a denial. */
  names: string[];
  /** The tools that the chain allows. */
  catalog: CatalogEntry[];
}

/** What the gate made of a call. */
export interface Judged {
  request: Request;
  reply: { json: string } | { code: string; message: string; denied: boolean };
}

export interface Step<Call extends Judged> {
  message: Uint8Array;
  /** The bytes that the run had printed when the step was over. */
  printed: number;
  /** Undefined if the step was cut off. */
  calls: Call[] | undefined;
}

export interface Result {
  kind: "ok" | "script" | "denied" | CutOff["kind"];
  /** Empty if the script has said it all itself. */
  message: string;
  /** Undefined if the run was cut off, and so undone. */
  ended: { status: number; state: State } | undefined;
}

export interface Recording<Call extends Judged> {
  job: Job;
  steps: Step<Call>[];
  output: Output[];
  result: Result;
  /** Milliseconds. */
  instantiation: number;
  duration: number;
}

export interface Host<Call extends Judged> {
  /** The time spent waiting through `offTheClock` does not count against the run's limit. */
  gate: (request: Request, offTheClock: <T>(wait: Promise<T>) => Promise<T>) => Promise<Call>;
  onOutput: (output: Output) => void;
  /** Stops the run. */
  signal: AbortSignal;
}

function openingFrames({ language, script, state, names }: Job): Frame[] {
  const bare = [...new Set(names.map((name) => name.replace(/\..*/, "")))];
  const seed = crypto.getRandomValues(new Uint8Array(32));
  const room = int64s(LIMITS.files - sizeOf(state.files), LIMITS.entries - state.files.size);
  return [
    { kind: TO_GUEST.tools, id: 0, bytes: jsonBytes({ listed: names, open: [], bare }) },
    ...(state.shellState ? [{ kind: TO_GUEST.shellState, id: 0, bytes: state.shellState }] : []),
    { kind: TO_GUEST.run, id: language === "shell" ? 1 : 0, bytes: joined([seed, room, utf8(script)]) },
  ];
}

function replyFrame({ request: { id }, reply }: Judged): Frame {
  if ("json" in reply) return { kind: TO_GUEST.result, id, bytes: utf8(reply.json) };
  return { kind: TO_GUEST.refusal, id, bytes: jsonBytes({ ...reply, message: reply.message.toWellFormed() }) };
}

/** Applies a run's changes, or throws `CutOff`. */
export function conclude({ state }: Job, steps: Step<Judged>[], { status, error, ...left }: Ending): Result {
  const files = left.changes.length ? withChanges(state.files, left.changes) : state.files;
  const ended = {
    status: status || (error ? 1 : 0),
    state: { files, shellState: left.shellState ?? state.shellState },
  };
  if (!error) return { kind: status ? "script" : "ok", message: "", ended };
  // The guest only points at a call. Whether that was denied, and why, is the host's own knowledge.
  const reply = steps.flatMap((step) => step.calls ?? []).find((call) => call.request.id === error.call)?.reply;
  const denial = reply && "denied" in reply && reply.denied ? reply.message : undefined;
  const message = (error.line ? `line ${error.line}: ` : "") + (denial ?? error.message);
  return { kind: denial === undefined ? "script" : "denied", message, ended };
}

/** Whatever the script does comes back as the recording's result. */
export async function run<Call extends Judged>(guest: Guest, job: Job, host: Host<Call>): Promise<Recording<Call>> {
  const steps: Step<Call>[] = [];
  const output: Output[] = [];
  const start = performance.now();
  let instantiation = 0;

  const { promise: cut, reject: strike } = Promise.withResolvers<never>();
  const timeOut = () => {
    strike(new CutOff("timeout", `the script ran for more than ${LIMITS.seconds} seconds`));
  };
  let deadline = setTimeout(timeOut, LIMITS.seconds * 1000);
  let paused = 0;
  const elapsed = () => performance.now() - start - paused;
  async function offTheClock<T>(wait: Promise<T>): Promise<T> {
    const since = performance.now();
    clearTimeout(deadline);
    const outcome = await wait;
    paused += performance.now() - since;
    deadline = setTimeout(timeOut, LIMITS.seconds * 1000 - elapsed());
    return outcome;
  }
  host.signal.addEventListener("abort", () => {
    strike(new CutOff("cancelled", "the run was stopped"));
  });
  const unlessCut = <T>(work: Promise<T>) => Promise.race([cut, work]);

  async function drive(): Promise<Result> {
    const begun = guest.begin(job.state.files, job.catalog, (piece) => {
      output.push(piece);
      host.onOutput(piece);
    });
    instantiation = await unlessCut(begun);
    for (let frames = openingFrames(job), waited = 0; ;) {
      const step: Step<Call> = {
        message: writeMessage(Date.now() * 1000, waited, frames),
        printed: 0,
        calls: undefined,
      };
      steps.push(step);
      const answer = await unlessCut(guest.step(step.message)).finally(() => (step.printed = guest.printed));
      const returned = performance.now();
      step.calls = [];
      for (const request of answer.requests) step.calls.push(await host.gate(request, offTheClock));
      if (answer.ending) return conclude(job, steps, answer.ending);
      frames = step.calls.map(replyFrame);
      if (frames.length === 0) {
        if (answer.delay === undefined) throw new CutOff("crash", "the script waits for what can never happen");
        const milliseconds = Math.min(Math.ceil(answer.delay / 1000), LIMITS.seconds * 1000);
        await unlessCut(new Promise((resolve) => setTimeout(resolve, milliseconds)));
      }
      waited = (performance.now() - returned) * 1000 + 1;
    }
  }

  let result: Result;
  try {
    result = await drive();
  } catch (error) {
    guest.discard();
    if (!(error instanceof CutOff)) throw error;
    result = { kind: error.kind, message: error.message, ended: undefined };
  } finally {
    clearTimeout(deadline);
  }
  return { job, steps, output, result, instantiation, duration: elapsed() };
}
