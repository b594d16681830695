/** The verifier. The step numbers are those of token.md and authorization.md. Whatever is refused throws `Refusal`. */

import { Chain, type Link, rulesOf } from "./chain.ts";
import { labelRow, report } from "./conversations.ts";
import { Decimal } from "./decimal.ts";
import { Refusal } from "./errors.ts";
import type { Value } from "./json.ts";
import { type Bill, type Checks, judge, type Paid } from "./judge.ts";
import type { PublicKey } from "./keys.ts";
import { Ledger, spentRow } from "./ledger.ts";
import type { Call } from "./meeting.ts";
import { completed } from "./paths.ts";
import { canonicalMethod } from "./patterns.ts";
import {
  callDigest,
  type Place,
  readApproval,
  readRevocations,
  readStatement,
  type RevocationList,
} from "./statements.ts";
import { requireBoundedWork } from "./work.ts";

const MAX_APPROVALS = 32;

export interface Options {
  roots: PublicKey[];
  audience?: string | undefined;
  ledger?: Ledger | undefined;
  requireRevocations?: boolean;
  checks?: Checks;
  /** Unix seconds. */
  clock?: () => number;
}

/** An allowed call. */
export interface Decision extends Paid {
  /** Takes what the tool returned into the chain's sources. */
  report(result: Value): void;
}

/** A chain that has passed steps 1 to 9. */
export interface Authority {
  readonly chain: Chain;
  /**
   * Steps C1 to C5. Charges the call. `params` and `defaults` are from `parseJson`.
   * A `place` lets run approvals count. This verifier keeps no receipts, so it charges a repeated call again.
   */
  authorize(method: string, params: Value, approvals?: string[], defaults?: Value, place?: Place): Decision;
  /** A dry run: the same steps, without the paying. */
  check(method: string, params: Value, approvals: string[]): void;
  /** Raises the label of this name in each link that declares it. */
  raiseLabel(name: string): void;
}

function refuseAny(chain: Chain, code: string, message: string, isBad: (link: Link, index: number) => boolean): void {
  const index = chain.links.findIndex(isBad);
  if (index >= 0) throw new Refusal(code, message, index);
}

/** The first row of step C1. `parseJson` makes nothing but values, so only the outermost type is left to check. */
function readCall(name: string, params: Value, defaults: Value | undefined): Call {
  if (!(params instanceof Map)) throw new Refusal("invalid_call", "the arguments must be one object");
  return { method: canonicalMethod(name), params, completed: completed(params, defaults) };
}

export class Verifier {
  roots: PublicKey[];
  private readonly options: Options;
  private readonly ledger: Ledger;
  private readonly lists = new Map<PublicKey, RevocationList & { revoked: Set<string> }>();

  constructor(options: Options) {
    this.roots = options.roots;
    this.options = options;
    // After step 9, a chain that has no ledger has nothing to count, so one without room serves.
    this.ledger = options.ledger ?? new Ledger("none", 0);
  }

  private now(): number {
    return this.options.clock?.() ?? Date.now() / 1000;
  }

  /** Steps 1 to 7: who signed the chain, whoever it is meant for. */
  authenticate(token: string): Chain {
    // 1 to 4
    const chain = Chain.fromText(token);
    const { links } = chain;
    // 5
    this.requireRoot(chain);
    // 6
    refuseAny(chain, "bad_signature", "its signature is not good", (link) => !link.envelope.isSignedBy(link.signer));
    // 7
    refuseAny(chain, "repeated_holder", "its holder holds an earlier link", ({ holder }, index) =>
      links.slice(0, index).some((earlier) => earlier.holder === holder),
    );
    refuseAny(
      chain,
      "too_deep",
      "more links follow it than its max depth",
      ({ maxDepth = Infinity }, index) => links.length - 1 - index > maxDepth,
    );
    return chain;
  }

  /** Steps 1 to 9, for a caller that vouches for the holder itself. */
  accept(token: string): Authority {
    const chain = this.authenticate(token);
    const { audience, ledger } = this.options;
    for (const [index, link] of chain.links.entries()) {
      // 8
      if (link.audience !== undefined && link.audience !== audience) {
        throw new Refusal("wrong_audience", "it is meant for another verifier", index);
      }
      // 9
      const counts = rulesOf(link).some((each) => each.budgets.length > 0 || each.approvers.length > 0);
      if (!ledger && (counts || link.ledger !== undefined)) {
        throw new Refusal("ledger_required", "it needs a ledger, and the verifier has none", index);
      }
      if (link.ledger !== undefined && link.ledger !== ledger?.id) {
        throw new Refusal("wrong_ledger", "it names another ledger", index);
      }
    }
    return {
      chain,
      authorize: (method, params, approvals = [], defaults, place) =>
        this.decide(chain, readCall(method, params, defaults), approvals, this.now(), place),
      check: (method, params, approvals) => {
        this.examine(chain, readCall(method, params, undefined), approvals, this.now());
      },
      raiseLabel: (name) => {
        const declaring = chain.links.filter((link) => link.labels.some((label) => label.name === name));
        const additions = declaring.map((link) => ({ row: labelRow(link, name), amount: Decimal.ONE }));
        this.ledger.add(chain, additions, this.now());
      },
    };
  }

  /** Steps 1 to 11, for a caller that has the private half of `key`. */
  verify(token: string, key: { publicKey: PublicKey }): Authority {
    const authority = this.accept(token);
    // 10
    if (key.publicKey !== authority.chain.last.holder) throw new Refusal("not_holder", "another key holds the chain");
    // 11
    this.requireUnended(authority.chain, this.now());
    this.requireFreshList(authority.chain, this.now());
    return authority;
  }

  /** Steps R1 to R6. */
  authorizeRemote(
    token: string,
    proof: string,
    method: string,
    params: Value,
    approvals: string[] = [],
    defaults?: Value,
  ): Decision {
    const { audience, ledger } = this.options;
    const now = this.now();
    // R1 to R3
    const { chain } = this.accept(token);
    const call = readCall(method, params, defaults);
    this.requireUnended(chain, now);
    // R4
    const digest = callDigest(call.method, call.params);
    const sound = readStatement("proof", proof, { boundTo: chain.last.id, digest, audience, now });
    if (sound.signer !== chain.last.holder) throw new Refusal("invalid_proof", "the proof is not the holder's");
    // R5
    if (!ledger) throw new Refusal("ledger_required", "a proof needs a ledger, and the verifier has none");
    if (ledger.has(spentRow(sound))) throw new Refusal("proof_replayed", "the proof has been used");
    ledger.add(chain, [{ row: spentRow(sound), amount: Decimal.ONE }], now);
    // R6
    return this.decide(chain, call, approvals, now);
  }

  /** Steps L1 to L4. */
  updateRevocations(text: string): void {
    const list = readRevocations(text);
    // L3
    if (!this.roots.includes(list.root)) throw new Refusal("untrusted_root", "the list's root is not trusted");
    // L4
    const kept = this.lists.get(list.root);
    if (kept && list.number <= kept.number) {
      if (list.number < kept.number || list.linkIds.join() !== kept.linkIds.join()) {
        throw new Refusal("stale_revocations", "the list is older than the one that is kept, or contradicts it");
      }
      if (list.expiry <= kept.expiry) return;
    }
    this.lists.set(list.root, { ...list, revoked: new Set(list.linkIds) });
  }

  /** Step C2. */
  requireInForce(chain: Chain, now = this.now()): void {
    this.requireUnended(chain, now);
    this.requireFreshList(chain, now);
    refuseAny(chain, "not_yet_valid", "it is not good yet", ({ notBefore = -Infinity }) => !(now >= notBefore));
  }

  private requireRoot({ first }: Chain): void {
    if (!this.roots.includes(first.signer)) throw new Refusal("untrusted_root", "its root is not a trusted key", 0);
  }

  private requireUnended(chain: Chain, now: number): void {
    this.requireRoot(chain);
    const lists = [...this.lists.values()];
    refuseAny(chain, "revoked", "it is revoked", ({ id, knownAs, original }) =>
      lists.some(({ revoked }) => revoked.has(id) || revoked.has(original?.id ?? knownAs)),
    );
    refuseAny(chain, "expired", "it has expired", ({ expiry }) => !(now < expiry));
  }

  private requireFreshList({ first }: Chain, now: number): void {
    if (this.options.requireRevocations && !(now < (this.lists.get(first.signer)?.expiry ?? -Infinity))) {
      throw new Refusal("revocations_unavailable", "there is no fresh revocation list from the chain's root");
    }
  }

  private decide(chain: Chain, call: Call, approvals: string[], now: number, place?: Place): Decision {
    return {
      ...this.examine(chain, call, approvals, now, place).pay(),
      report: (result) => {
        report(chain, call.method, result, this.ledger, this.now());
      },
    };
  }

  private examine(chain: Chain, call: Call, approvals: string[], now: number, place?: Place): Bill {
    // C1
    requireBoundedWork(chain, call);
    // C2
    this.requireInForce(chain, now);
    // C3
    if (approvals.length > MAX_APPROVALS) throw new Refusal("invalid_approval", `over ${MAX_APPROVALS} approvals came`);
    const digest = approvals.length ? callDigest(call.method, call.params) : "";
    const occasion = { boundTo: chain.last.id, digest, audience: this.options.audience, now };
    const sound = approvals.map((text) => readApproval(text, occasion, chain, place));
    // C4 and C5
    return judge(chain, call, sound, this.options.checks ?? new Map(), this.ledger, now);
  }
}
