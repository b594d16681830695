/** The file browser, and files dropped in from disk. */

import { type Change, type Entry, type Files, isName, nameOf, newFile } from "../sandbox/files.ts";
import { CutOff, LIMITS, over, textOf } from "../sandbox/protocol.ts";
import { button, byId, byteSize, element, inline, onClick } from "./dom.ts";
import { askBeforeLeaving } from "./work.ts";

const MOST_LISTED = 500;
const MOST_PREVIEWED = 20_000;

function preview({ kind, content }: Entry): string {
  if (kind === "link") return `A link to ${textOf(content)}`;
  const start = content.subarray(0, MOST_PREVIEWED);
  if (start.includes(0)) return "This is not text. In the shell, od -c shows its bytes.";
  return (
    textOf(start) + (start.length < content.length ? `\n… and ${byteSize(content.length - start.length)} more` : "")
  );
}

/** Sorts a folder's entries right after it. */
const sortKey = (path: string) => path.replace(/^\/workspace/, "/\x01").replaceAll("/", "\0");

export class FilesView {
  private files: Files = new Map();
  private chosen = "/workspace/README.txt";

  /** `keep` adds files, or throws `CutOff`. `reveal` brings the browser into view. */
  constructor(keep: (changes: (files: Files) => Change[]) => Promise<void>, reveal: () => void) {
    const picker = byId("file-picker", HTMLInputElement);
    const receive = async (list: FileList | null | undefined) => {
      const dropped = [...(list ?? [])];
      if (dropped.length === 0) return;
      reveal();
      try {
        if (dropped.reduce((size, file) => size + file.size, 0) > LIMITS.files) throw over("files");
        const contents = await Promise.all(dropped.map(async (file) => [file.name, await file.arrayBuffer()] as const));
        await keep((files) => this.placed(files, contents));
        askBeforeLeaving();
        const others = dropped.length > 1 ? ` and ${dropped.length - 1} more. They stay` : ". It stays";
        byId("file-note").textContent = `Added ${inline(this.chosen)}${others} in this browser.`;
      } catch (error) {
        if (!(error instanceof CutOff || error instanceof DOMException)) throw error;
        const cause = error instanceof CutOff ? error.message : "it could not be read; a folder cannot be dropped";
        byId("file-note").textContent = `Nothing was added: ${cause}.`;
      }
      picker.value = "";
    };
    onClick("add-file", () => {
      picker.click();
    });
    picker.addEventListener("change", () => void receive(picker.files));
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      document.addEventListener(type, (event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        document.body.classList.toggle("dropping", type === "dragover");
        if (type === "drop") void receive(event.dataTransfer.files);
      });
    }
  }

  show(files: Files): void {
    if (files === this.files) return;
    this.files = files;
    const sorted = [...files].sort(([a], [b]) => (sortKey(a) < sortKey(b) ? -1 : 1));
    const rows = sorted.slice(0, MOST_LISTED).map(([path, entry]) => this.row(path, entry));
    const rest = sorted.length - rows.length;
    byId("file-list").replaceChildren(...rows, ...(rest ? [element("li.muted", `… and ${rest} more`)] : []));
    this.choose(this.chosen);
  }

  /** Puts each file in /workspace under its own name, since that is the name that commands will use. */
  private placed(files: Files, contents: (readonly [string, ArrayBuffer])[]): Change[] {
    const changes = new Map<string, Change>();
    for (const [name, content] of contents) {
      const path = `/workspace/${name}`;
      if (!isName(name)) throw new CutOff("limit", "a name may have 255 bytes");
      if (changes.has(path)) throw new CutOff("limit", `two of the files are named ${inline(name)}`);
      if (files.get(path)?.kind === "dir") throw new CutOff("limit", `a folder is already named ${inline(name)}`);
      changes.set(path, { path, entry: newFile(new Uint8Array(content)) });
    }
    const paths = [...changes.keys()];
    const taken = inline(paths.filter((path) => files.has(path)).join(", "));
    if (taken && !confirm(`Replace ${taken}?`)) throw new CutOff("cancelled", `you chose to keep ${taken}`);
    this.chosen = paths.at(-1) ?? this.chosen;
    return [...changes.values()];
  }

  private row(path: string, entry: Entry): HTMLElement {
    const name = inline(nameOf(path));
    const choose = () => {
      this.choose(path);
    };
    const size = element("span.muted", entry.kind === "link" ? "link" : byteSize(entry.content.length));
    const label =
      entry.kind === "dir" ? element("span.folder", `${name}/`) : button("button", choose, element("span", name), size);
    label.dataset.path = path;
    label.style.setProperty("--depth", String(Math.min(path.split("/").length - 2, 6)));
    return element("li", label);
  }

  private choose(path: string): void {
    this.chosen = path;
    for (const row of byId("file-list").querySelectorAll("button")) row.ariaCurrent = String(row.dataset.path === path);
    const entry = this.files.get(path);
    byId("file-preview").textContent = entry ? preview(entry) : "";
  }
}
