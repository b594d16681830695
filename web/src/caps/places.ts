/** Folders, URLs and mail domains (authorization.md, "Places"). Nothing is repaired or decoded. */

const URL_PARTS = /^([^/?#]*\/\/[^/?#]*)([^?#]*)/;
const BASE_URL = /^[a-z][a-z0-9+.-]*:\/\/([a-z0-9-]+(\.[a-z0-9-]+)*|\[[0-9a-f:.]+\])(:[0-9]{1,5})?(\/[^/?#]+)*$/;
const BAD_ESCAPE = /%(?![0-9a-f]{2})|%([01][0-9a-f]|25|2e|2f|5c|7f|c0|c1)/i;
const ADDRESS = /^[\w+'-]+(?:\.[\w+'-]+)*@([A-Za-z0-9.-]+)$/;

function isPlainPath(path: string): boolean {
  return !/[\x00-\x1f\x7f\\]|\/\//.test(path) && !path.split("/").some((segment) => /^[. ]+$/.test(segment));
}

export function isFolder(text: string): boolean {
  return text === "/" || (text !== "" && !text.endsWith("/") && isPlainPath(text));
}

export function isPathUnder(path: string, folder: string): boolean {
  return isPlainPath(path) && (path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`));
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

export function isUrlUnder(text: string, baseUrl: string): boolean {
  const [url, base] = [plainUrl(text), plainUrl(baseUrl)];
  return url !== undefined && url.origin === base?.origin && `${url.path}/`.startsWith(`${base.path}/`);
}

export function isDomain(text: string): boolean {
  return /^[a-z0-9-]+(\.[a-z0-9-]+)*$/.test(text);
}

export function isAddressAt(text: string, domain: string): boolean {
  return text.length <= 254 && ADDRESS.exec(text)?.[1]?.toLowerCase() === domain;
}
