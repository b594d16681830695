/** Why the inspector refuses a token, in words for someone who has not read the specification. */

import type { Refusal } from "../caps/index.ts";
import { CHAIN, withoutSpace } from "../caps/text.ts";

const COPY_AGAIN = "Copy all of it again.";

const sentence = (text: string) => `${text.replace(/^./, (first) => first.toUpperCase())}.`;

function unreadable(token: string, { message }: Refusal): string {
  const bare = withoutSpace(token).replace(/^\ufeff/, "");
  if (bare.includes("PRIVATEKEY")) return "This is a private key, not a token. Keep it to yourself.";
  if (/^(ed25519:|-----BEGIN)/.test(bare)) return "This is a key, not a token. It belongs in the box for the root key.";
  const start = bare.indexOf(CHAIN.prefix);
  if (start < 0) return `A token starts with “${CHAIN.prefix}”, and this does not.`;
  if (start > 0) return `A token starts with “${CHAIN.prefix}”. Remove what stands before that, and any quotes.`;
  if (bare.includes(CHAIN.prefix, 1)) return "There is more than one token here. Paste only one.";
  const stray = /[^\w-]/u.exec(bare.slice(CHAIN.prefix.length))?.[0];
  if (stray !== undefined) return `The token holds “${stray}”, which is no part of any token. ${COPY_AGAIN}`;
  if (message.includes("cut short")) return `The token is cut short, or a part of it is damaged. ${COPY_AGAIN}`;
  return `The token is damaged, or a later release of amla made it. ${COPY_AGAIN}`;
}

export function explain(token: string, refusal: Refusal): string {
  const { code, link, message } = refusal;
  switch (code) {
    case "malformed":
    case "unsupported_version":
      return unreadable(token, refusal);
    case "too_large":
      return `This is too large to be a token, or it is damaged: ${message}.`;
    case "untrusted_root":
      return "The token names another root key than this one. Another key issued it, or one of the two is damaged.";
    case "bad_signature":
      return `Link ${String(link)} does not match its signature. It was changed after signing, or damaged in copying.`;
    case "too_deep":
      return `Link ${String(link)} limits how many links may follow it, and more do.`;
    case "not_yet_valid":
      return `Link ${String(link)} starts at a later time.`;
    default:
      return link === undefined ? sentence(message) : `Link ${link}: ${message}.`;
  }
}
