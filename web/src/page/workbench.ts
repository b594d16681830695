/** Runs and replays scripts, one at a time, and keeps what lasts between them. */

import { type Change, type Files, withChanges } from "../sandbox/files.ts";
import { Guest } from "../sandbox/guest.ts";
import { loadGuest, type Program } from "../sandbox/module.ts";
import { Replay } from "../sandbox/replay.ts";
import { type Job, type Language, type Recording, run, type State } from "../sandbox/run.ts";
import { askVisitor } from "./ask-view.ts";
import { CallsView } from "./calls-view.ts";
import type { ChainPanel } from "./chain-panel.ts";
import type { Balances } from "./delegation.ts";
import { byId, byteSize, counted, everySecond, onClick } from "./dom.ts";
import { FilesView } from "./files-view.ts";
import { admit, type Ask, type Call, catalog, TOOL_NAMES } from "./gate.ts";
import type { Editor } from "./inputs.ts";
import { OutputView } from "./output-view.ts";
import { sampleFiles } from "./shop.ts";

const milliseconds = (time: number) => `${time.toFixed(time < 10 ? 1 : 0)} ms`;

export class Workbench {
  private state: State = { files: sampleFiles(), shellState: undefined };
  private last: { recording: Recording<Call>; before: Balances } | undefined;
  private replay: Replay<Call> | undefined;
  /** Shows the run's own output again, in place of what the open replay has printed. */
  private restoreOutput: (() => void) | undefined;
  private running: AbortController | undefined;
  /** Runs, replayed steps and added files take turns here. */
  private queue: Promise<unknown> = Promise.resolve();
  private readonly loaded: Promise<{ program: Program; guest: Guest } | undefined>;
  private readonly outputs = { javascript: new OutputView(byId("output")), shell: new OutputView(byId("transcript")) };
  private readonly panel: ChainPanel;
  private readonly editor: Editor;
  private readonly calls: CallsView;
  private readonly files: FilesView;
  private readonly reveal: (panelId: string) => void;

  constructor(panel: ChainPanel, editor: Editor, reveal: (panelId: string) => void) {
    this.panel = panel;
    this.editor = editor;
    this.reveal = reveal;
    this.calls = new CallsView(panel.view);
    this.files = new FilesView(
      (changes) => this.addFiles(changes),
      () => {
        reveal("files");
      },
    );
    this.files.show(this.state.files);
    this.loaded = this.load();
    onClick("replay", () => this.startReplay());
    onClick("replay-next", () => this.playOn(1));
    onClick("replay-rest", () => this.playOn(Infinity));
    onClick("replay-close", () => {
      this.closeReplay();
      byId("replay").focus();
    });
    // A budget with a period fills up again by itself.
    everySecond(() => {
      if (!this.replay) panel.view.showBalances(panel.delegation.balances());
    });
  }

  get isRunning(): boolean {
    return this.running !== undefined;
  }

  /** Stops the run in progress, and waits until it is over. */
  async stop(): Promise<void> {
    this.running?.abort();
    this.closeReplay();
    await this.queue;
  }

  /** The calls and the recording of the last run speak of links that are gone. */
  chainChanged(): void {
    void this.stop();
    this.last = undefined;
    this.calls.clear();
    this.showActivity();
  }

  /** Empties the output below the editor, once the run in progress has said its last. */
  clearOutput(): void {
    void this.inTurn(() => {
      this.outputs.javascript.clear();
    });
  }

  /** A script `inNewShell` neither sees nor changes the folder, variables and functions of the visitor's shell. */
  async execute(language: Language, script: string, { inNewShell = false } = {}): Promise<void> {
    void this.stop();
    const running = (this.running = new AbortController());
    this.showActivity();
    await this.inTurn(async () => {
      const loaded = await this.loaded;
      if (!loaded || running.signal.aborted) return;
      const { files, shellState } = this.state;
      const state = inNewShell ? { files, shellState: undefined } : this.state;
      const left = await this.runOn(loaded.guest, { language, script, state }, running.signal);
      this.state = inNewShell ? { files: left.files, shellState } : left;
      this.files.show(left.files);
    });
    if (this.running === running) this.running = undefined;
    this.showActivity();
  }

  private inTurn(work: () => Promise<void> | void): Promise<void> {
    const turn = this.queue.then(work);
    // Whoever asked for the work hears of its failure. The next in line need not.
    this.queue = turn.catch(() => undefined);
    return turn;
  }

  private async load() {
    const status = byId("status");
    try {
      const program = await loadGuest((size) => (status.textContent = `Loading the sandbox… ${byteSize(size)}`));
      status.textContent = "Ready";
      return { program, guest: new Guest(program) };
    } catch (error) {
      const cause = error instanceof Error ? error.message : String(error);
      status.textContent = `The sandbox could not be loaded: ${cause}. Reload the page to try again.`;
      return undefined;
    }
  }

  private showActivity(): void {
    byId("run").textContent = this.isRunning ? "Stop" : "Run";
    byId("run").classList.toggle("stop", this.isRunning);
    byId("replay", HTMLButtonElement).disabled = this.isRunning || !this.last;
  }

  private freshOutput({ language, script }: { language: Language; script: string }): OutputView {
    const output = this.outputs[language];
    if (language === "javascript") output.clear();
    output.begin(language === "shell" ? script : undefined);
    this.calls.clear();
    return output;
  }

  /** Gives the state that the run leaves. */
  private async runOn(
    guest: Guest,
    start: Pick<Job, "language" | "script" | "state">,
    signal: AbortSignal,
  ): Promise<State> {
    const { delegation, acting } = this.panel;
    const before = delegation.balances();
    const { chain } = delegation.holder(acting).authority;
    const job = { ...start, names: TOOL_NAMES, catalog: catalog(chain) };
    const output = this.freshOutput(job);
    byId("status").textContent = "Running…";
    const recording = await run(guest, job, {
      signal,
      onOutput: output.write,
      gate: async (request, offTheClock) => {
        const ask: Ask = async (question) => {
          byId("status").textContent = "Waiting for your answer…";
          const answer = await offTheClock(askVisitor(question, signal));
          byId("status").textContent = "Running…";
          return answer;
        };
        const call = await admit(delegation, acting, request, ask, signal);
        // An edit of the chain stops a run that waits for an answer, and its calls speak of links that are gone.
        if (delegation === this.panel.delegation) this.calls.add(call);
        return call;
      },
    });
    const { result, duration, instantiation } = recording;
    output.end(result);
    this.last = delegation === this.panel.delegation && recording.steps.length ? { recording, before } : undefined;
    // tests/web/measure.py reads these.
    performance.measure("instantiate", { start: 0, duration: instantiation });
    performance.measure("run", { start: 0, duration });
    const outcome = !result.ended ? "Cut off after" : result.kind === "ok" ? "Finished in" : "Ended in";
    byId("status").textContent = `${outcome} ${milliseconds(duration)} · new guest in ${milliseconds(instantiation)}`;
    return result.ended?.state ?? start.state;
  }

  private addFiles(changes: (files: Files) => Change[]): Promise<void> {
    return this.inTurn(() => {
      this.state = { ...this.state, files: withChanges(this.state.files, changes(this.state.files)) };
      this.files.show(this.state.files);
    });
  }

  private async startReplay(): Promise<void> {
    await this.stop();
    const loaded = await this.loaded;
    if (!loaded || !this.last || this.replay || this.isRunning) return;
    const { recording, before } = this.last;
    this.reveal(recording.job.language);
    this.restoreOutput = this.outputs[recording.job.language].saved();
    this.replay = new Replay(loaded.program, recording, this.freshOutput(recording.job).write);
    this.panel.view.showBalances(before);
    byId("replay-bar").hidden = false;
    this.showReplay(this.replay, "No tool runs and nothing is charged: the answers come from the recording.");
    byId("replay-next").focus();
  }

  private playOn(count: number): Promise<void> {
    const { replay } = this;
    return this.inTurn(async () => {
      // The replay may have been closed while this waited for its turn.
      if (!replay || replay !== this.replay) return;
      for (let played = 0; played < count && !replay.isOver; played++) {
        const calls = await replay.next();
        if (replay !== this.replay) return;
        for (const call of calls) this.calls.add(call);
        this.showReplay(
          replay,
          calls.length ? `The script makes ${counted(calls.length, "call")}.` : "The script waits for a timer.",
        );
      }
    });
  }

  private showReplay({ recording, position, divergence, isOver }: Replay<Call>, event: string): void {
    const { job, steps, result } = recording;
    const ending = result.ended
      ? "Identical: the same calls, output and files as the recorded run."
      : "Identical up to the point where the recorded run was cut off.";
    byId("replay-step").textContent = `Step ${position} of ${steps.length}`;
    const note = divergence ? `The replay diverged: ${divergence}.` : isOver ? ending : event;
    const isEdited = job.language === "javascript" && job.script !== this.editor.text;
    byId("replay-note").textContent = isEdited ? `${note} This is the script as it ran, before you edited it.` : note;
    if (isOver && !divergence) this.outputs[job.language].end(result);
    if (isOver) byId("replay-close").focus();
    for (const id of ["replay-next", "replay-rest"]) byId(id).hidden = isOver;
  }

  private closeReplay(): void {
    const { replay } = this;
    if (!replay) return;
    replay.close();
    this.replay = undefined;
    byId("replay-bar").hidden = true;
    this.restoreOutput?.();
    this.calls.clear();
    for (const call of replay.recording.steps.flatMap((step) => step.calls ?? [])) this.calls.add(call);
    this.panel.view.showBalances(this.panel.delegation.balances());
  }
}
