/** Downloads the guest and its worker, after which the page needs no server. */

import { joined, LIMITS } from "./protocol.ts";

declare const trustedTypes: { createPolicy<Rules>(name: string, rules: Rules): Rules } | undefined;

/** All that it takes to start a guest. */
export interface Program {
  module: WebAssembly.Module;
  workerUrl: string;
}

const PAGE_SIZE = 65_536;
const PREAMBLE_SIZE = 8;
const MEMORY_SECTION = 5;

function readLeb128(bytes: Uint8Array, start: number): { value: number; end: number } {
  for (let [at, value] = [start, 0]; ; at++) {
    const byte = bytes[at];
    if (byte === undefined) throw new Error("guest.wasm is cut short, or is not the guest");
    value += (byte & 0x7f) * 128 ** (at - start);
    if (byte < 0x80) return { value, end: at + 1 };
  }
}

function leb128(value: number): number[] {
  return value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...leb128(value >> 7)];
}

/** A browser lets a module's own memory grow to the maximum that it declares, so that is the only place for a limit. */
function withMemoryLimit(wasm: Uint8Array): Uint8Array<ArrayBuffer> {
  for (let at = PREAMBLE_SIZE; ;) {
    const size = readLeb128(wasm, at + 1);
    const next = size.end + size.value;
    if (wasm[at] === MEMORY_SECTION) {
      // The section holds a count of 1, a flag for whether there is a maximum, and the sizes in pages.
      const least = readLeb128(wasm, size.end + 2).value;
      const body = [1, 1, ...leb128(least), ...leb128(LIMITS.memory / PAGE_SIZE)];
      return joined([wasm.subarray(0, at), Uint8Array.of(MEMORY_SECTION, body.length, ...body), wasm.subarray(next)]);
    }
    at = next;
  }
}

async function download(name: string, onProgress?: (bytes: number) => void): Promise<Uint8Array<ArrayBuffer>> {
  const lost = () => {
    throw new Error(`the connection failed while fetching ${name}`);
  };
  const response = await fetch(name).catch(lost);
  if (!response.ok || !response.body) throw new Error(`the server did not give ${name} (status ${response.status})`);
  const reader = response.body.getReader();
  const parts: Uint8Array[] = [];
  let size = 0;
  for (let part = await reader.read().catch(lost); !part.done; part = await reader.read().catch(lost)) {
    parts.push(part.value);
    size += part.value.length;
    onProgress?.(size);
  }
  return joined(parts);
}

/** Each replay, and each run after a cut-off, starts a new worker. This keeps its code at an address in memory. */
async function loadWorker(): Promise<string> {
  const url = URL.createObjectURL(new Blob([await download("worker.js")], { type: "text/javascript" }));
  // The page's policy forbids turning text into markup or code. This is the one exception, and it takes no input.
  const rules = { createScriptURL: (_ignored: string) => url };
  return (typeof trustedTypes === "undefined" ? rules : trustedTypes.createPolicy("worker", rules)).createScriptURL("");
}

export async function loadGuest(onProgress: (bytes: number) => void): Promise<Program> {
  const workerUrl = await loadWorker();
  const wasm = await download("guest.wasm", onProgress);
  const compiling = performance.now();
  const module = await WebAssembly.compile(withMemoryLimit(wasm));
  performance.measure("compile", { start: compiling });
  return { module, workerUrl };
}
