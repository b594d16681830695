/** A script's output. It is added once a frame, so that a script that prints without pause cannot hold up the page. */

import type { Output } from "../sandbox/guest.ts";
import type { Result } from "../sandbox/run.ts";
import { element, inline } from "./dom.ts";

/** Characters. Laying out more makes a frame slow. */
const MOST_SHOWN = 40_000;
const MOST_BLOCKS = 400;

export class OutputView {
  private waiting: Output[] = [];
  private shown = 0;
  private readonly container: HTMLElement;

  constructor(container: HTMLElement) {
    this.container = container;
  }

  clear(): void {
    this.waiting = [];
    this.container.replaceChildren();
  }

  /** Gives a function that puts back what is shown now. */
  saved(): () => void {
    const blocks = [...this.container.children];
    return () => {
      this.waiting = [];
      this.container.replaceChildren(...blocks);
      this.container.scrollTop = this.container.scrollHeight;
    };
  }

  /** Starts a run's output, after the command that a shell echoes. */
  begin(command?: string): void {
    this.shown = 0;
    if (command !== undefined) this.append(element("div.command", command));
    this.append(element("div.printed"));
  }

  readonly write = ({ isError, text }: Output): void => {
    const kept = text.slice(0, Math.max(0, MOST_SHOWN - this.shown));
    this.shown += text.length;
    if (kept === "") return;
    const last = this.waiting.at(-1);
    if (last?.isError === isError) last.text += kept;
    else this.waiting.push({ isError, text: kept });
    if (!last) requestAnimationFrame(this.flush);
  };

  end({ kind, message, ended }: Result): void {
    this.flush();
    const hidden = this.shown - MOST_SHOWN;
    if (hidden > 0) this.append(element("div.muted", `… and ${hidden} more characters. Write long output to a file.`));
    if (kind === "ok") return;
    const text = ended ? message || `exit status ${ended.status}` : `${message}. Its changes to files were undone.`;
    const lines = text.split("\n", 12).map((line) => inline(line, 1000));
    this.append(element("div.failure", element("strong", kind === "script" ? "error" : kind), " ", lines.join("\n")));
  }

  private readonly flush = (): void => {
    const spans = this.waiting.splice(0).map(({ isError, text }) => element(isError ? "span.stderr" : "span", text));
    if (spans.length === 0) return;
    this.container.lastElementChild?.append(...spans);
    this.container.scrollTop = this.container.scrollHeight;
  };

  private append(block: HTMLElement): void {
    this.container.append(block);
    if (this.container.childElementCount > MOST_BLOCKS) this.container.firstElementChild?.remove();
    this.container.scrollTop = this.container.scrollHeight;
  }
}
