/** Computes a recorded run again, one step at a time, in a guest of its own. No tool runs and nothing is charged. */

import { equalBytes } from "@noble/curves/utils.js";

import { type Entry, type Files, NOTHING } from "./files.ts";
import { type Answer, Guest, type Output } from "./guest.ts";
import type { Program } from "./module.ts";
import { CutOff } from "./protocol.ts";
import { conclude, type Judged, type Recording, type Result, type Step } from "./run.ts";

function sameFiles(one: Files, other: Files): boolean {
  const isSame = ([path, { kind, content }]: [string, Entry]) =>
    other.get(path)?.kind === kind && equalBytes(other.get(path)?.content ?? NOTHING, content);
  return one.size === other.size && [...one].every(isSame);
}

function sameEnd(one: Result, other: Result): boolean {
  if (!one.ended || !other.ended || one.ended.status !== other.ended.status) return false;
  return one.message === other.message && sameFiles(one.ended.state.files, other.ended.state.files);
}

export class Replay<Call extends Judged> {
  readonly recording: Recording<Call>;
  /** How many steps have been played. */
  position = 0;
  /** The first thing that came out differently. */
  divergence: string | undefined;
  private pieces = 0;
  private readonly guest: Guest;
  private readonly onOutput: (output: Output) => void;

  constructor(program: Program, recording: Recording<Call>, onOutput: (output: Output) => void) {
    this.guest = new Guest(program);
    this.recording = recording;
    this.onOutput = onOutput;
  }

  get isOver(): boolean {
    return this.divergence !== undefined || this.position === this.recording.steps.length;
  }

  /** Plays one step, and gives the calls that the guest made in it. */
  async next(): Promise<Call[]> {
    const { job, steps } = this.recording;
    const step = steps[this.position];
    if (!step || this.isOver) return [];
    try {
      if (this.position++ === 0) await this.guest.begin(job.state.files, job.catalog, this.hear);
      // A step that was cut off might never return, so it is played only as far as it had printed.
      if (step.calls || this.guest.printed < step.printed) this.compare(step, await this.guest.step(step.message));
    } catch (error) {
      if (!(error instanceof CutOff)) throw error;
      if (step.calls ? this.recording.result.message !== error.message : this.guest.printed !== step.printed) {
        this.divergence ??= error.message;
      }
    }
    if (this.position === steps.length) this.close();
    return this.divergence === undefined ? (step.calls ?? []) : [];
  }

  close(): void {
    this.guest.discard();
  }

  private readonly hear = (piece: Output): void => {
    const recorded = this.recording.output[this.pieces++];
    if (recorded?.text !== piece.text || recorded.isError !== piece.isError) this.divergence ??= "the output differs";
    this.onOutput(piece);
    const step = this.recording.steps[this.position - 1];
    if (step && !step.calls && this.guest.printed >= step.printed) this.close();
  };

  private compare(step: Step<Call>, { requests, ending }: Answer): void {
    const { job, steps, result } = this.recording;
    if (JSON.stringify(requests) !== JSON.stringify(step.calls?.map((call) => call.request))) {
      this.divergence ??= "the calls differ";
    }
    if (this.guest.printed !== step.printed) this.divergence ??= "the output differs";
    if (ending ? !sameEnd(conclude(job, steps, ending), result) : step === steps.at(-1) && result.ended) {
      this.divergence ??= "the run ends differently";
    }
  }
}
