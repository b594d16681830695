/** Paths, hosts, URLs and mail domains (authorization.md, "Places"). A place passes only as it is written. */

import { characters, trimEnd } from "./fields.ts";
import { segmentsMatch } from "./patterns.ts";
import { DOUBT, FAIL, PASS, type Verdict } from "./verdicts.ts";

/** The inside of a character class. With U+FEFF it is the specification's "blank". */
export const SPACE = String.raw`\x00-\x20\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000`;

const MAX_PATH = 4096;
const INVISIBLE = /[\xad\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff]/g;
const AT_HOST = new RegExp(
  String.raw`^(?:([A-Za-z][A-Za-z0-9+.-]*)://)?([\w.-]+)(:[0-9]*)?(?:[?#][^${SPACE}\ufeff\\/@]*)?(?:/[^${SPACE}\ufeff\\]*)?$`,
);
const KNOWN_SCHEME = /^(https?|wss?|ftps?|sftp|ssh|git)$/i;
const URL_PARTS = /^([^/?#]*\/\/[^/?#]*)([^?#]*)/;
const BASE_URL = /^[a-z][a-z0-9+.-]*:\/\/([a-z0-9-]+(\.[a-z0-9-]+)*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?(\/[^/?#]+)*$/;
const BAD_ESCAPE = /%(?![0-9a-f]{2})|%([01][0-9a-f]|25|2e|2f|5c|7f|c0|c1)/i;
const ADDRESS = /^[\w+'-]+(?:\.[\w+'-]+)*@([A-Za-z0-9.-]+)$/;

function isPlainPath(path: string): boolean {
  return !/[\x00-\x1f\x7f\\]|\/\//.test(path) && !path.split("/").some((segment) => /^[. ]+$/.test(segment));
}

const names = (path: string) => path.split("/").filter((segment) => segment !== "");
const anchor = (path: string) => /^([/~]|[A-Za-z]:)/.exec(path)?.[0];
const bareNames = (path: string) =>
  names(path).map((name) => trimEnd(name.replace(/:.*/s, "").replace(/^ +/, ""), ". "));
const hasLongName = (path: string) => path.split("/").some((segment) => characters(segment) > 255);
const startsWith = (list: string[], start: string[]) => start.every((name, at) => list[at] === name);
const namesMatch = (list: string[], pattern: string[]) => list.length > 0 && segmentsMatch([...pattern, "**"], list);

function fold(text: string): string {
  const decoded = text.replace(/%([0-7][0-9a-f])/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  return decoded.normalize("NFKD").replace(INVISIBLE, "").toLowerCase().toUpperCase();
}

/** The folded form of a path that is knowable. */
function knowable(path: string): string | undefined {
  if (characters(path) > MAX_PATH || hasLongName(path)) return undefined;
  const folded = fold(path);
  if (folded.split("/").length !== path.split("/").length) return undefined;
  return isPlainPath(folded) && !/^$|^[: ]|[*?]|%[0-9A-F]{2}/.test(folded) ? folded : undefined;
}

export function isFolder(text: string): boolean {
  return text === "/" || (text !== "" && !text.endsWith("/") && isPlainPath(text));
}

export function pathUnder(path: string, folder: string): Verdict {
  if (isPlainPath(path) && (path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`))) return PASS;
  if (hasLongName(folder)) return DOUBT;
  const [folded, base] = [knowable(path), fold(folder)];
  if (folded === undefined || anchor(folded) !== anchor(base)) return DOUBT;
  return startsWith(bareNames(folded), bareNames(base)) ? DOUBT : FAIL;
}

export function isPathPattern(text: string): boolean {
  const hasStrayStars = text.split("/").some((segment) => segment !== "**" && segment.includes("**"));
  return characters(text) <= 256 && isPlainPath(text) && !/^$|^[!~]|\/$|[?[\]{}]/.test(text) && !hasStrayStars;
}

export function glob(path: string, pattern: string): Verdict {
  const anchored = (one: string, other: string) => pattern.startsWith("**") || anchor(one) === anchor(other);
  const isComparable = isPlainPath(path) && characters(path) <= MAX_PATH && anchored(path, pattern);
  if (isComparable && namesMatch(names(path), names(pattern))) return PASS;
  const [folded, wanted] = [knowable(path), fold(pattern)];
  if (folded === undefined || !anchored(folded, wanted)) return DOUBT;
  return [names, bareNames].some((read) => namesMatch(read(folded), read(wanted))) ? DOUBT : FAIL;
}

function isPlainHost(text: string): boolean {
  if (text.length > 253 || !/^[a-z0-9_-]+(\.[a-z0-9_-]+)*$/.test(text)) return false;
  const labels = text.split(".");
  if (!/^([0-9]+|0x[0-9a-f]*)$/.test(labels.at(-1) ?? "")) return true;
  return labels.length === 4 && labels.every((label) => /^(0|[1-9][0-9]*)$/.test(label) && Number(label) <= 255);
}

export function isHostPattern(text: string): boolean {
  return isPlainHost(text.replace(/^\*\./, ""));
}

export function host(text: string, pattern: string): Verdict {
  const [, scheme, written, port] = AT_HOST.exec(text) ?? [];
  if (written === undefined || (scheme === undefined && text.includes("://"))) return DOUBT;
  const name = trimEnd(written.toLowerCase(), ".");
  if (!isPlainHost(name)) return DOUBT;
  if (pattern.startsWith("*.") ? !`.${name}`.endsWith(pattern.slice(1)) : name !== pattern) return FAIL;
  return written.endsWith(".") || port !== undefined || !KNOWN_SCHEME.test(scheme ?? "https") ? DOUBT : PASS;
}

function plainUrl(text: string): { origin: string; path: string } | undefined {
  if (/[^\w.~:/?#[\]@!$&'()*+,;=%-]/.test(text)) return undefined;
  const [, origin, path = ""] = URL_PARTS.exec(text) ?? [];
  if (origin === undefined || /\/\.([/;.]|$)/.test(path) || BAD_ESCAPE.test(path)) return undefined;
  return { origin: origin.toLowerCase(), path };
}

export function isBaseUrl(text: string): boolean {
  return plainUrl(text) !== undefined && BASE_URL.test(text);
}

export function urlUnder(text: string, baseUrl: string): Verdict {
  const [url, base] = [plainUrl(text), plainUrl(baseUrl)];
  if (!url || !base) return DOUBT;
  if (url.origin === base.origin && `${url.path}/`.startsWith(`${base.path}/`)) return PASS;
  if (host(url.origin, /\/\/([^:]*)/.exec(base.origin)?.[1] ?? "") === FAIL) return FAIL;
  const bare = (path: string) => bareNames(fold(path).replaceAll(";", ":"));
  return startsWith(bare(url.path), bare(base.path)) ? DOUBT : FAIL;
}

export function isDomain(text: string): boolean {
  return /^[a-z0-9-]+(\.[a-z0-9-]+)*$/.test(text);
}

export function emailDomain(text: string, domain: string): Verdict {
  const written = text.length <= 254 ? ADDRESS.exec(text)?.[1]?.toLowerCase() : undefined;
  if (written === domain) return PASS;
  return written !== undefined && isPlainHost(written) ? FAIL : DOUBT;
}
