/** Answers what the guest asks in the middle of a step. It runs in the worker, since the guest cannot wait. */

import { type Change, type Entry, type Files, nameOf, NOTHING, parentOf } from "./files.ts";
import * as wire from "./protocol.ts";

const MAX_READ = wire.MIB;

export interface CatalogEntry {
  name: string;
  summary: string;
  help: string;
  schema: object;
}

function describe([path, { kind, mode, mtime, content }]: [string, Entry]) {
  const [size, target] = kind === "link" ? [0, wire.textOf(content)] : [content.length, ""];
  return { name: nameOf(path), kind, mode, mtime, size, target, stored: true, locked: false };
}

export class Exchange {
  readonly changes: Change[] = [];
  private printed = 0;
  private writes = 0;
  private staged = 0;
  private readonly files: Files;
  private readonly folders: Map<string, [string, Entry][]>;
  private readonly catalog: CatalogEntry[];
  private readonly onOutput: (stream: number, bytes: Uint8Array) => void;

  constructor(files: Files, catalog: CatalogEntry[], onOutput: Exchange["onOutput"]) {
    this.files = files;
    this.folders = Map.groupBy(files, ([path]) => parentOf(path));
    this.catalog = catalog;
    this.onOutput = onOutput;
  }

  /** `bytes` is a view of the guest's memory: what is kept is copied. */
  serve(request: number, bytes: Uint8Array): Uint8Array | undefined {
    switch (request) {
      case wire.REQUEST.stat:
        return wire.jsonBytes(this.stat(wire.textOf(bytes)));
      case wire.REQUEST.list:
        return wire.jsonBytes(this.list(wire.textOf(bytes)));
      case wire.REQUEST.read:
        return this.read(bytes);
      case wire.REQUEST.catalog:
        return wire.jsonBytes(this.tools(wire.textOf(bytes)));
      case wire.REQUEST.stdout:
      case wire.REQUEST.stderr:
        this.print(request, bytes);
        return undefined;
      case wire.REQUEST.change:
        this.change(bytes);
        return undefined;
      case wire.REQUEST.content:
        this.content(bytes);
        return undefined;
      case wire.REQUEST.stop: {
        const [kind, message = ""] = wire.textOf(bytes.subarray(0, 512)).split("\0");
        if (kind === "memory" || kind === "files" || kind === "entries") throw wire.over(kind);
        throw new wire.CutOff("crash", `the guest failed: ${message}`);
      }
      case wire.REQUEST.resume:
        // No Python module is here to ask anything, and the guest then says so.
        return new Uint8Array();
      default:
        return wire.broken(`unknown request ${request}`);
    }
  }

  private print(stream: number, bytes: Uint8Array): void {
    if (++this.writes > wire.LIMITS.writes) {
      throw new wire.CutOff("limit", `the output reached its limit of ${wire.LIMITS.writes} writes`);
    }
    const kept = bytes.slice(0, wire.LIMITS.output - this.printed);
    this.printed += kept.length;
    if (kept.length > 0) this.onOutput(stream, kept);
    if (kept.length < bytes.length) {
      throw new wire.CutOff("limit", `the output reached its limit of ${wire.LIMITS.output / 1024} KiB`);
    }
  }

  private stat(path: string) {
    const entry = this.files.get(path);
    return entry ? describe([path, entry]) : null;
  }

  private list(path: string) {
    if (path !== "" && this.files.get(path)?.kind !== "dir") return null;
    return (this.folders.get(path) ?? []).map(describe);
  }

  private file(path: string): Entry {
    const entry = this.files.get(path);
    return entry?.kind === "file" ? entry : wire.broken("it named a file that it was never shown");
  }

  private read(bytes: Uint8Array): Uint8Array {
    if (bytes.length < 12) wire.broken("a read has no range");
    const offset = Number(wire.viewOf(bytes).getBigUint64(0, true));
    const count = Math.min(wire.viewOf(bytes).getUint32(8, true), MAX_READ);
    return this.file(wire.textOf(bytes.subarray(12))).content.subarray(offset, offset + count);
  }

  private tools(spelt: string) {
    if (spelt === "") return this.catalog.map(({ name, summary }) => ({ name, summary }));
    return this.catalog.filter(({ name }) => name === spelt.replace(/^mcp:/, "").replaceAll("/", "."));
  }

  private stage(size: number): void {
    // The exact limits are checked when the changes are applied. These only bound what is held until then.
    if ((this.staged += size) > 2 * wire.LIMITS.files) throw wire.over("files");
    if (this.changes.length > 3 * wire.LIMITS.entries) throw wire.over("entries");
  }

  private change(bytes: Uint8Array): void {
    this.stage(bytes.length);
    const { path, kind, mode, mtime, source } = wire.membersOf(bytes);
    if (typeof path !== "string" || typeof mode !== "number" || typeof mtime !== "number") {
      wire.broken("a change lacks a field");
    }
    // A time that a double has rounded up must still fit the guest's 64 bits.
    const facts = { mode: mode & 0o7777, mtime: Math.max(-9e18, Math.min(mtime, 9e18)), content: NOTHING };
    let entry: Entry | undefined;
    if (kind === "file" || kind === "dir") entry = { ...facts, kind };
    else if (kind === "attributes") entry = { ...facts, kind: "dir" };
    else if (kind === "copy" && typeof source === "string") {
      entry = { ...facts, kind: "file", content: this.file(source).content };
    } else if (kind === "link" && typeof source === "string") {
      entry = { ...facts, kind, mode: 0o777, content: wire.utf8(source) };
    } else if (kind !== "remove") wire.broken("an unknown kind of change");
    this.changes.push({ path, entry, merge: kind === "attributes" });
  }

  private content(bytes: Uint8Array): void {
    const entry = this.changes.at(-1)?.entry;
    if (entry?.kind !== "file") wire.broken("content for no file");
    this.stage(bytes.length);
    entry.content = bytes.slice();
  }
}
