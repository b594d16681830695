/** The JavaScript editor and the shell's prompt. Both are plain text areas, so neither traps the Tab key. */

import { byId, element } from "./dom.ts";

const MOST_COLOURED = 20_000;
const KEYWORDS =
  "async await break catch class const else false for function if let new null of return throw true try while";
const TOKEN = new RegExp(
  String.raw`(?<comment>//.*)|(?<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\x60[^\x60]*\x60)` +
    String.raw`|(?<number>\b\d[\w.]*)|(?<keyword>\b(?:${KEYWORDS.replaceAll(" ", "|")})\b)|\w+|[^]`,
  "g",
);

function coloured(line: string): (HTMLElement | string)[] {
  return Array.from(line.matchAll(TOKEN), ({ 0: text, groups = {} }) => {
    const kind = Object.keys(groups).find((name) => groups[name] !== undefined);
    return kind ? element(`span.${kind}`, text) : text;
  });
}

/** The text area is transparent, and lies on a coloured copy of its text that also gives it its height. */
export class Editor {
  private readonly area = byId("script", HTMLTextAreaElement);

  constructor(onEdit: () => void, onRun: () => void) {
    this.area.addEventListener("input", () => {
      this.paint();
      onEdit();
    });
    this.area.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      if (!event.repeat) onRun();
    });
  }

  get text(): string {
    return this.area.value;
  }

  set text(text: string) {
    this.area.value = text;
    this.paint();
  }

  private paint(): void {
    const { text } = this;
    const lines = text.length > MOST_COLOURED ? [[`${text}\n`]] : text.split("\n").map(coloured);
    byId("coloured").replaceChildren(...lines.map((parts) => element("div", ...parts)));
  }
}

export class Prompt {
  private readonly area = byId("command", HTMLTextAreaElement);
  private readonly history: string[] = [];
  /** The entry of the history that is shown. Infinity is the new command, which comes after them all. */
  private at = Infinity;
  /** What was typed at an entry before the arrows left it. */
  private readonly drafts = new Map<number, string>();

  constructor(onRun: () => void, onStop: () => void) {
    this.area.addEventListener("keydown", (event) => {
      const { value, selectionStart, selectionEnd } = this.area;
      if (event.isComposing) return;
      if (event.key === "Enter" && !event.shiftKey) onRun();
      else if (event.key === "c" && event.ctrlKey && selectionStart === selectionEnd) onStop();
      else if (event.key === "ArrowUp" && this.isAtEdge(value.slice(0, selectionStart))) this.recall(-1);
      else if (event.key === "ArrowDown" && this.isAtEdge(value.slice(selectionEnd))) this.recall(1);
      else return;
      event.preventDefault();
    });
  }

  /** Empties the prompt, and gives what it held. What was typed and not run goes into the history. */
  take(): string {
    const command = this.area.value;
    for (const draft of this.drafts.values()) this.remember(draft);
    this.drafts.clear();
    this.area.value = "";
    this.at = Infinity;
    return command;
  }

  remember(command: string): void {
    if (command !== this.history.at(-1)) this.history.push(command);
  }

  /** Whether an arrow should recall, given the text that lies its way. In a command that wraps, it moves the caret. */
  private isAtEdge(beyond: string): boolean {
    const wraps = this.area.clientHeight > 1.5 * parseFloat(getComputedStyle(this.area).lineHeight);
    const isTyped = this.area.value !== this.history[this.at];
    return beyond === "" || !(beyond.includes("\n") || (wraps && isTyped));
  }

  private recall(direction: number): void {
    const { area, drafts, history } = this;
    if (area.value !== "" && area.value !== history[this.at]) drafts.set(this.at, area.value);
    const wanted = Math.max(0, Math.min(this.at, history.length) + direction);
    this.at = wanted < history.length ? wanted : Infinity;
    area.value = drafts.get(this.at) ?? history[this.at] ?? "";
    drafts.delete(this.at);
  }
}
