/** Reading and extending chains. A chain is unverified data: steps 1 to 4 of token.md are all that it has passed. */

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, randomBytes } from "@noble/hashes/utils.js";

import { decode, Decoder, type Encodable, encode } from "./cbor.ts";
import { identity, readLabel, readSource } from "./declarations.ts";
import { Envelope } from "./envelope.ts";
import { malformed, Refusal, restating } from "./errors.ts";
import { array, bytes, characters, integer, label, listed, optional, record, text, time } from "./fields.ts";
import { key, keyBytes, type PublicKey, type SigningKey } from "./keys.ts";
import { readRule, type Rule, type RuleKind } from "./rules.ts";
import { CHAIN, fromText, tooLarge, toText } from "./text.ts";

const MAX_LINKS = 32;

const restrictions = (kind: RuleKind) => listed(readRule(kind));
const fields = record({
  holder: key,
  nonce: bytes(12),
  expiry: time,
  capabilities: array(readRule("allow")),
  notBefore: optional(time),
  audience: optional(label),
  maxDepth: optional(integer(0, 31)),
  ledger: optional(label),
  root: optional(key),
  pool: optional(label),
  denies: restrictions("deny"),
  asks: restrictions("ask"),
  sharedBudgets: restrictions("budget"),
  sources: listed(readSource, 32),
  labels: listed(readLabel, 32),
  conversation: optional(identity(16)),
  original: optional(identity(32)),
  client: optional(label),
  subject: optional(text("text of 1 to 512 characters", (each) => each !== "" && characters(each) <= 512)),
  renewal: optional(integer(1, 366 * 86_400)),
});

type Fields = ReturnType<typeof fields>;
export type Link = Fields & {
  id: string;
  /** The lasting id of a renewable link, and the id of any other. Ledgers and revocation lists name it by this. */
  knownAs: string;
  envelope: Envelope;
  signer: PublicKey;
};

/** The fields of a link that its policy decides, by their keys and in their encoding. */
export type Policy = Map<number, Encodable | undefined>;

/** What a new link says. */
export interface Grant {
  holder: PublicKey;
  expiry: number;
  policy: Policy;
  /** The id of the ledger that will keep the policy's sources and labels. */
  ledger: string;
}

export function rulesOf(link: Fields): Rule[] {
  return [...link.capabilities, ...link.denies, ...link.asks, ...link.sharedBudgets];
}

function checkPool(rules: Rule[]): void {
  const budgeted = rules.filter((each) => each.budgets.length > 0);
  if (budgeted.some((each) => each.per === undefined)) malformed("a pool's budgets need per");
  if (new Set(budgeted.map((each) => each.name)).size < budgeted.length) malformed("a pool's budgets repeat a name");
}

function checkDeclarations(link: Fields): void {
  const { sources, labels, conversation, original, expiry } = link;
  if (sources.length + labels.length > 0 !== (conversation !== undefined)) {
    malformed("a link has a conversation exactly if it has sources or labels");
  }
  if (conversation && link.ledger === undefined) malformed("a link with a conversation must name its ledger");
  if ([conversation, original].some((each) => each && expiry > each.end)) {
    malformed("a link outlasts its conversation or its original");
  }
  const rules = rulesOf(link);
  for (const [noun, declarations, used] of [
    ["source", sources, rules.flatMap((rule) => rule.sources)],
    ["label", labels, rules.flatMap((rule) => rule.after)],
  ] as const) {
    const names = new Set(declarations.map((each) => each.name));
    if (names.size < declarations.length) malformed(`two ${noun}s have the same name`);
    const unknown = used.find((name) => !names.has(name));
    if (unknown !== undefined)
      malformed(`a rule names the ${noun} "${unknown}", which is not among its own [${noun}s]`);
  }
}

function readLink(envelope: Envelope, above: readonly Link[]): Link {
  const [first, parent] = [above[0], above.at(-1)];
  const link = fields(decode(envelope.payload), "a link");
  if (parent && (link.root ?? link.pool ?? link.original ?? link.client ?? link.renewal) !== undefined) {
    malformed("only the first link may state a root, a pool, an original, a client or a renewal");
  }
  if (link.subject !== undefined && link.client === undefined) malformed("a link with a subject must name its client");
  if (link.renewal !== undefined && link.pool === undefined) malformed("a link with a renewal must have a pool");
  if (link.pool !== undefined) [link.capabilities, link.sharedBudgets].forEach(checkPool);
  checkDeclarations(link);
  const signer = parent?.holder ?? link.root ?? malformed("the first link must state its root");
  const { id, payload } = envelope;
  if (first?.renewal === undefined) return { ...link, id, knownAs: id, envelope, signer };
  if (link.expiry > first.expiry + first.renewal) malformed("its expiry is later than the first link's renewal allows");
  const lasting = encode(["amla/lasting-link/1", first.pool ?? null, keyBytes(signer), payload]);
  return { ...link, id, knownAs: bytesToHex(sha256(lasting)), envelope, signer };
}

/** Step 2. */
function readHead(decoder: Decoder, [first, version = 0, head = 0, wide]: Uint8Array): number {
  if (first !== 0x82 || version > 0x17 || wide === undefined) malformed("this is not a chain");
  if (version !== 1) throw new Refusal("unsupported_version", `this is a chain of version ${version}, not 1`);
  const isWide = head === 0x98 && wide >= 0x18;
  if (!isWide && (head < 0x81 || head > 0x97)) malformed("a chain must have a list of links");
  const length = isWide ? wide : head - 0x80;
  if (length > MAX_LINKS) throw new Refusal("too_large", `a chain may have ${MAX_LINKS} links`);
  decoder.take(isWide ? 4 : 3);
  return length;
}

export function chainBytes(envelopes: Envelope[]): Uint8Array {
  const head = envelopes.length < 24 ? [0x80 + envelopes.length] : [0x98, envelopes.length];
  return concatBytes(Uint8Array.of(0x82, 1, ...head), ...envelopes.map((envelope) => envelope.toBytes()));
}

function signLink(signer: SigningKey, grant: Grant, parent?: Link): Envelope {
  const declares = (grant.policy.get(14) ?? grant.policy.get(15)) !== undefined;
  const conversation = new Map<number, Encodable>().set(1, randomBytes(16)).set(2, grant.expiry);
  const payload = new Map<number, Encodable | undefined>([
    ...grant.policy,
    [1, keyBytes(grant.holder)],
    [2, randomBytes(12)],
    [3, grant.expiry],
    [8, declares ? grant.ledger : undefined],
    [9, parent ? undefined : keyBytes(signer.publicKey)],
    [16, declares ? conversation : undefined],
  ]);
  return Envelope.sign({ type: "link", after: parent?.id }, encode(payload), signer);
}

export class Chain {
  readonly links: readonly Link[];
  readonly first: Link;
  readonly last: Link;

  constructor(data: Uint8Array) {
    if (data.length > CHAIN.mostBytes) throw tooLarge(CHAIN);
    const decoder = new Decoder(data);
    const length = readHead(decoder, data);
    const links: Link[] = [];
    const next = (parent?: Link) => {
      const link = restating(
        () => readLink(Envelope.read({ type: "link", after: parent?.id }, decoder), links),
        ({ code, message }) => new Refusal(code, message, links.length),
      );
      links.push(link);
      return link;
    };
    this.first = this.last = next();
    while (links.length < length) this.last = next(this.last);
    decoder.end();
    this.links = links;
  }

  static fromText(text: string): Chain {
    return new Chain(fromText(CHAIN, text));
  }

  static mint(root: SigningKey, grant: Grant): Chain {
    return new Chain(chainBytes([signLink(root, grant)]));
  }

  /** This chain and one more link, signed by the present holder. */
  attenuate(holder: SigningKey, grant: Grant): Chain {
    if (holder.publicKey !== this.last.holder) throw new Refusal("not_holder", "only the holder can add a link");
    const link = signLink(holder, { ...grant, expiry: Math.min(grant.expiry, this.expiry()) }, this.last);
    return new Chain(chainBytes([...this.links.map((each) => each.envelope), link]));
  }

  /** The earliest expiry of the links up to this one. */
  expiry(through = this.links.length - 1): number {
    return Math.min(...this.links.slice(0, through + 1).map((link) => link.expiry));
  }

  /** Until when a link that is known as the one at `index` can be in force. */
  lasts(index: number): number {
    return this.first.renewal === undefined ? this.expiry(index) : (this.links[index] ?? this.last).expiry;
  }

  toText(): string {
    return toText(CHAIN, chainBytes(this.links.map((link) => link.envelope)));
  }
}
