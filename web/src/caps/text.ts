/** Text forms (token.md, "Text forms"). */

import { malformed, Refusal } from "./errors.ts";
import { characters } from "./fields.ts";

export interface Form {
  prefix: string;
  mostBytes: number;
}

export const CHAIN: Form = { prefix: "amla.", mostBytes: 65_536 };
export const PROOF: Form = { prefix: "amla-proof.", mostBytes: 2_048 };
export const APPROVAL: Form = { prefix: "amla-approval.", mostBytes: 2_048 };
export const RUN_APPROVAL: Form = { prefix: "amla-run-approval.", mostBytes: 2_048 };
export const REVOCATIONS: Form = { prefix: "amla-revocations.", mostBytes: 4_194_304 };

const WHITE_SPACE = /[\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]/g;

export function withoutSpace(text: string): string {
  return text.replace(WHITE_SPACE, "");
}

export function toBase64(bytes: Uint8Array): string {
  const binary = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
  return btoa(binary).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export function fromBase64(text: string): Uint8Array {
  if (/[^A-Za-z0-9_-]/.test(text) || text.length % 4 === 1) malformed("the text is not base64url, or is cut short");
  const bytes = Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (each) => each.charCodeAt(0));
  return toBase64(bytes) === text ? bytes : malformed("the last character has stray bits, or the text is cut short");
}

export function toText(form: Form, bytes: Uint8Array): string {
  return form.prefix + toBase64(bytes);
}

const bareOf = (text: string) => withoutSpace(text.replace(/^\ufeff/, ""));

export const hasForm = (form: Form, text: string) => bareOf(text).startsWith(form.prefix);

export function fromText(form: Form, text: string): Uint8Array {
  if (characters(text) > 4 * form.mostBytes) throw tooLarge(form);
  const bare = bareOf(text);
  if (!bare.startsWith(form.prefix)) malformed(`the text must start with "${form.prefix}"`);
  const bytes = fromBase64(bare.slice(form.prefix.length));
  if (bytes.length > form.mostBytes) throw tooLarge(form);
  return bytes;
}

export function tooLarge(form: Form): Refusal {
  return new Refusal("too_large", `there are more than ${form.mostBytes} bytes`);
}
