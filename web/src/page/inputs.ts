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
      onRun();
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
  /** The entry of the history that is shown, and what had been typed before going there. */
  private recalled: { at: number; typed: string } | undefined;

  constructor(onRun: () => void, onStop: () => void) {
    this.area.addEventListener("input", () => {
      this.fit();
    });
    this.area.addEventListener("keydown", (event) => {
      const { value, selectionStart, selectionEnd } = this.area;
      if (event.isComposing) return;
      if (event.key === "Enter" && !event.shiftKey) onRun();
      else if (event.key === "c" && event.ctrlKey && selectionStart === selectionEnd) onStop();
      else if (event.key === "ArrowUp" && !value.slice(0, selectionStart).includes("\n")) this.recall(-1);
      else if (event.key === "ArrowDown" && !value.slice(selectionEnd).includes("\n")) this.recall(1);
      else return;
      event.preventDefault();
    });
  }

  /** Empties the prompt, and gives what it held. */
  take(): string {
    const command = this.area.value;
    this.area.value = "";
    this.recalled = undefined;
    this.fit();
    return command;
  }

  remember(command: string): void {
    if (command !== this.history.at(-1)) this.history.push(command);
  }

  private recall(direction: number): void {
    const { at, typed } = this.recalled ?? { at: this.history.length, typed: this.area.value };
    const wanted = Math.max(0, at + direction);
    this.recalled = wanted < this.history.length ? { at: wanted, typed } : undefined;
    this.area.value = this.history[wanted] ?? typed;
    this.fit();
  }

  private fit(): void {
    this.area.rows = Math.min(this.area.value.split("\n").length, 8);
  }
}
