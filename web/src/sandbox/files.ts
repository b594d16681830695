/** The sandbox's files. A `Files` never changes, so undoing a run is keeping the one from before it. */

import { broken, LIMITS, over, utf8 } from "./protocol.ts";

export interface Entry {
  kind: "file" | "dir" | "link";
  mode: number;
  /** Microseconds. */
  mtime: number;
  /** A file's bytes, or a link's target. */
  content: Uint8Array;
}

/** By absolute path. The root is not listed, and nothing can be added to it or taken from it. */
export type Files = ReadonlyMap<string, Entry>;

export interface Change {
  path: string;
  /** Undefined removes what is there. */
  entry: Entry | undefined;
  /** A folder that is there keeps its entries. */
  merge?: boolean;
}

export const NOTHING: Uint8Array = new Uint8Array();
const FOLDER: Entry = { kind: "dir", mode: 0o755, mtime: 0, content: NOTHING };
export const NO_FILES: Files = new Map([
  ["/workspace", FOLDER],
  ["/tmp", FOLDER],
]);

export const parentOf = (path: string) => path.slice(0, path.lastIndexOf("/"));
export const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export function isName(name: string): boolean {
  return !/^\.{0,2}$|[/\0]/.test(name) && utf8(name).length <= 255;
}

export function newFile(content: Uint8Array): Entry {
  return { kind: "file", mode: 0o644, mtime: Date.now() * 1000, content };
}

export function sizeOf(files: Files): number {
  return [...files.values()].reduce((size, entry) => size + entry.content.length, 0);
}

/** Throws `CutOff` unless all of the changes are allowed. */
export function withChanges(before: Files, changes: Change[]): Files {
  const files = new Map(before);
  for (const { path, entry, merge } of changes) {
    const wasFolder = files.get(path)?.kind === "dir";
    if (entry && merge && wasFolder) {
      files.set(path, entry);
      continue;
    }
    if (!isName(nameOf(path)) || files.get(parentOf(path))?.kind !== "dir") broken("a change is in no writable folder");
    if (wasFolder) for (const other of files.keys()) if (other.startsWith(`${path}/`)) files.delete(other);
    if (entry) files.set(path, entry);
    else files.delete(path);
  }
  if (sizeOf(files) > LIMITS.files) throw over("files");
  if (files.size > LIMITS.entries) throw over("entries");
  return files;
}
