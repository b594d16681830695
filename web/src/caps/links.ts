/** Finds the links in a text (authorization.md, "Links"). */

import { characters, trimEnd } from "./fields.ts";
import { SPACE } from "./places.ts";

const { raw } = String;
/** The flag `i` would reach the whole expression, and some letters are of one case only. */
const anyCase = (words: string) => words.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);

const PUNCTUATION = raw`\xab\xbb\u2010-\u2027\u3001\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f`;
const WIDE_DOTS = raw`\u3002\uff0e\uff61`;
const NAME = raw`(?:[\w-]|[^\x00-\x7f${SPACE}${PUNCTUATION}${WIDE_DOTS}])`;
const DOT = raw`(?:\\?\.|[[({](?:\.|${anyCase("dot")})[\])}]|[${WIDE_DOTS}](?=[A-Za-z]))`;
const TAIL = raw`(?:[/?#](?:(?!:/)[^${SPACE}${PUNCTUATION}\u3002|<>"'\x60()[\]{}])*)?`;
const OPENING = raw`(?:[A-Za-z][A-Za-z0-9+]{0,31}:)?[/\\]{2,}|${anyCase("https?:|javascript:")}|${anyCase("data:")}(?=[A-Za-z]+/)`;
const TRAILING = ".,;:!?'`*_~)]}|\xbb\u2019\u201d\u2026\u3002\uff09\uff0c";

const USER = raw`(?:[^${SPACE}/?#]{256,}|[^${SPACE}/?#]*@)?`;

const NEXT = new RegExp(
  raw`(?:${OPENING})(?<authority>${USER}[^${SPACE}<>"/?#]*)(?<tail>${TAIL})` +
    raw`|&(?:period;|colon;|sol;|bsol;|commat;|percnt;|Tab;|NewLine;|#[0-9xX])` +
    raw`|(?<run>(?:${NAME}|${DOT})+)(?=(?:@(?<domain>${NAME}+(?:\.${NAME}+)+))?)`,
  "g",
);
const AFTER_HOST = new RegExp(`(?::[0-9]+)?${TAIL}`, "y");
const DOTS = new RegExp(DOT);
const FILE_ENDING = /^(csv|docx?|gif|html?|jpe?g|js|json|log|mp[34]|pdf|png|pptx?|svg|toml|txt|xlsx?|xml|ya?ml)$/i;

function isHostLike(piece: string): boolean {
  const labels = piece.split(DOTS).filter((label) => label !== "");
  if (labels.length === 4 && labels.every((label) => /^[0-9]{1,3}$/.test(label))) return true;
  return labels.slice(1).some((label) => characters(label) >= 2 && !/^[0-9_-]/.test(label) && !FILE_ENDING.test(label));
}

export function linksIn(text: string): string[] {
  const links = [];
  NEXT.lastIndex = 0;
  for (let found; (found = NEXT.exec(text));) {
    const { authority, tail, run, domain = "" } = found.groups ?? {};
    if (authority !== undefined) {
      if (tail !== "" || trimEnd(authority, TRAILING) !== "") links.push(trimEnd(found[0], TRAILING));
    } else if (run === undefined) {
      links.push(found[0]);
    } else if (/www\./i.test(run) || !isHostLike(domain)) {
      const pieces = run.split(/\.{2,}/).map((piece) => piece.replace(/^\./, ""));
      const last = pieces.pop() ?? "";
      for (const piece of pieces) if (isHostLike(piece)) links.push(trimEnd(piece, "."));
      if (!isHostLike(last)) continue;
      AFTER_HOST.lastIndex = NEXT.lastIndex;
      const rest = AFTER_HOST.exec(text)?.[0] ?? "";
      NEXT.lastIndex += rest.length;
      links.push(trimEnd(last + rest, TRAILING));
    }
  }
  return links;
}
