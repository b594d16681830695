/** The COSE_Sign1 around every signed message (token.md, "The envelope"). */

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, hexToBytes, utf8ToBytes } from "@noble/hashes/utils.js";

import { compareBytes, Decoder, encode } from "./cbor.ts";
import { malformed } from "./errors.ts";
import { isSignedBy, type PublicKey, type SigningKey } from "./keys.ts";

const PROTECTED = hexToBytes("a10132");
const OPENING = hexToBytes("8443a10132a0");

export interface Context {
  type: "link" | "proof" | "approval" | "run-approval" | "revocations";
  /** The id of the link that the message is bound to, or the owner of its run. */
  after?: string | undefined;
}

function sigStructure({ type, after = "" }: Context, payload: Uint8Array): Uint8Array {
  return encode(["Signature1", PROTECTED, concatBytes(utf8ToBytes(`amla/${type}/1`), hexToBytes(after)), payload]);
}

export class Envelope {
  readonly id: string;
  readonly payload: Uint8Array;
  readonly signature: Uint8Array;
  private readonly signed: Uint8Array;

  constructor(context: Context, payload: Uint8Array, signature: Uint8Array) {
    this.payload = payload;
    this.signature = signature;
    this.signed = sigStructure(context, payload);
    this.id = bytesToHex(sha256(this.signed));
  }

  static sign(context: Context, payload: Uint8Array, signer: SigningKey): Envelope {
    return new Envelope(context, payload, signer.sign(sigStructure(context, payload)));
  }

  static read(context: Context, decoder: Decoder): Envelope {
    if (compareBytes(decoder.take(OPENING.length), OPENING) !== 0) malformed("expected a COSE_Sign1 for Ed25519");
    const [payload, signature] = [decoder.byteString(), decoder.byteString()];
    if (signature.length !== 64) malformed("a signature must be 64 bytes");
    return new Envelope(context, payload, signature);
  }

  static fromBytes(context: Context, bytes: Uint8Array): Envelope {
    const decoder = new Decoder(bytes);
    const envelope = Envelope.read(context, decoder);
    decoder.end();
    return envelope;
  }

  toBytes(): Uint8Array {
    return concatBytes(OPENING, encode(this.payload), encode(this.signature));
  }

  isSignedBy(signer: PublicKey): boolean {
    return isSignedBy(signer, this.signed, this.signature);
  }
}
