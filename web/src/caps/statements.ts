/** Proofs, approvals and revocation lists (token.md). */

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, hexToBytes, randomBytes } from "@noble/hashes/utils.js";

import { decode, type Encodable, encode } from "./cbor.ts";
import type { Chain } from "./chain.ts";
import { Decimal } from "./decimal.ts";
import { Envelope } from "./envelope.ts";
import { malformed, Refusal, restating } from "./errors.ts";
import { array, bytes, count, decimalItem, label, optional, type Read, record, time } from "./fields.ts";
import type { Arguments, Value } from "./json.ts";
import { key, keyBytes, type PublicKey, type SigningKey } from "./keys.ts";
import { APPROVAL, fromText, hasForm, PROOF, REVOCATIONS, RUN_APPROVAL, toText } from "./text.ts";

const CLOCK_SKEW = 30;
const KINDS = {
  proof: { form: PROOF, longest: 300 },
  approval: { form: APPROVAL, longest: 3600 },
  "run-approval": { form: RUN_APPROVAL, longest: 7 * 86_400 },
};

const hash: Read<string> = (item, what) => bytesToHex(bytes(32)(item, what));
const statement = record({
  signer: key,
  nonce: bytes(16),
  issued: time,
  expiry: time,
  call: hash,
  audience: optional(label),
});
const revocations = record({ root: key, number: count, expiry: time, linkIds: array(hash, 0, 100_000) });

export type RevocationList = ReturnType<typeof revocations>;

export interface Statement {
  id: string;
  signer: PublicKey;
  expiry: number;
}

/** What a proof or an approval must be bound to. */
export interface Occasion {
  /** The id of the chain's last link, or for a run approval the run's owner. */
  boundTo: string;
  digest: string;
  audience: string | undefined;
  now: number;
}

/** A call's place in a journalled run. */
export interface Place {
  run: Uint8Array;
  number: number;
}

function encodable(value: Value): Encodable {
  if (value instanceof Decimal) return decimalItem(value);
  if (Array.isArray(value)) return value.map(encodable);
  return value instanceof Map ? new Map(Array.from(value, ([name, member]) => [name, encodable(member)])) : value;
}

export function callDigest(method: string, params: Arguments): string {
  return bytesToHex(sha256(encode([method, encodable(params)])));
}

/** An approval of one call, good for a minute, at a verifier that has no audience. */
export function approve(approver: SigningKey, chain: Chain, method: string, params: Arguments): string {
  const now = Math.floor(Date.now() / 1000);
  const fields = [keyBytes(approver.publicKey), randomBytes(16), now, now + 60, hexToBytes(callDigest(method, params))];
  const payload = encode(new Map(fields.map((each, at) => [at + 1, each])));
  return toText(APPROVAL, Envelope.sign({ type: "approval", after: chain.last.id }, payload, approver).toBytes());
}

/** A proof or an approval that is sound. */
export function readStatement(type: keyof typeof KINDS, text: string, occasion: Occasion): Statement {
  const { form, longest } = KINDS[type];
  const read = () => {
    const envelope = Envelope.fromBytes({ type, after: occasion.boundTo }, fromText(form, text));
    const { signer, issued, expiry, call, audience } = statement(decode(envelope.payload), "its payload");
    if (!envelope.isSignedBy(signer)) malformed("it was not signed for this chain");
    if (call !== occasion.digest) malformed("it is for another call");
    if (audience !== occasion.audience) malformed("it is for another audience");
    if (expiry - issued > longest) malformed(`it lasts longer than ${longest} seconds`);
    if (!(issued - CLOCK_SKEW <= occasion.now && occasion.now < expiry)) malformed("it is not good at this time");
    return { id: envelope.id, signer, expiry };
  };
  const noun = type === "proof" ? type : "approval";
  return restating(read, ({ message }) => new Refusal(`invalid_${noun}`, `the ${noun} is refused: ${message}`));
}

/** A sound approval of either kind. A run approval is sound only for a call that has a place. */
export function readApproval(text: string, occasion: Occasion, { first }: Chain, place: Place | undefined): Statement {
  if (!place || !hasForm(RUN_APPROVAL, text)) return readStatement("approval", text, occasion);
  const { pool, original, id, subject = null } = first;
  const tree = pool === undefined ? hexToBytes(original?.id ?? id) : sha256(encode(["pool", pool]));
  const owner = sha256(encode(["owner", tree, subject]));
  const call = sha256(encode(["amla/run-call/1", owner, place.run, place.number, hexToBytes(occasion.digest)]));
  return readStatement("run-approval", text, { ...occasion, boundTo: bytesToHex(owner), digest: bytesToHex(call) });
}

/** Steps L1 and L2. */
export function readRevocations(text: string): RevocationList {
  const envelope = Envelope.fromBytes({ type: "revocations" }, fromText(REVOCATIONS, text));
  const list = revocations(decode(envelope.payload), "a revocation list");
  if (list.linkIds.some((id, at) => id <= (list.linkIds[at - 1] ?? ""))) malformed("the link ids do not rise");
  if (!envelope.isSignedBy(list.root)) throw new Refusal("bad_signature", "the list was not signed by its root");
  return list;
}
