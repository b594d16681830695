/** Plays a vector (specs/vectors/README.md) on the TypeScript verifier. */

import * as caps from "../src/caps/index.ts";

export interface Outcome {
  expect: string;
  link?: number;
  link_ids?: string[];
  paid_by?: string[];
  digest?: string;
}

type Call = { token: number; method: string; params: string; approvals: string[]; defaults?: string; result?: string };
export type Action = Outcome & { now?: number } & (
    | { do: "verify"; token: number; holder: caps.PublicKey }
    | ({ do: "call" } & Call)
    | ({ do: "journalled"; run: string; number: number } & Call)
    | ({ do: "remote"; proof: string } & Call)
    | { do: "revocations"; list: string }
    | { do: "raise"; token: number; label: string }
    | { do: "roots"; roots: caps.PublicKey[] }
  );

export interface Vector {
  name: string;
  roots: caps.PublicKey[];
  now: number;
  audience: string | null;
  ledger: string | null;
  quota: number;
  require_revocations: boolean;
  checks?: Record<string, Record<string, boolean | null>>;
  tokens: string[];
  actions: Action[];
}

function checkOf(table: Record<string, boolean | null>) {
  return (value: caps.Value) => {
    const answer = table[JSON.stringify(JSON.parse(caps.formatJson(value)))];
    if (answer === undefined) throw new Error("the check fails");
    return answer ?? undefined;
  };
}

export function play(vector: Vector): Outcome[] {
  let { now } = vector;
  const verifier = new caps.Verifier({
    roots: vector.roots,
    audience: vector.audience ?? undefined,
    ledger: vector.ledger === null ? undefined : new caps.Ledger(vector.ledger, vector.quota),
    requireRevocations: vector.require_revocations,
    checks: new Map(Object.entries(vector.checks ?? {}).map(([name, table]) => [name, checkOf(table)])),
    clock: () => now,
  });
  // Steps 1 to 9 give the same answer until the roots change, and signatures are most of the time taken.
  const accepted = new Map<string, caps.Authority | caps.Refusal>();

  function accept(token: string): caps.Authority {
    try {
      if (!accepted.has(token)) accepted.set(token, verifier.accept(token));
    } catch (error) {
      if (!(error instanceof caps.Refusal)) throw error;
      accepted.set(token, error);
    }
    const answer = accepted.get(token);
    if (answer instanceof caps.Refusal) throw answer;
    return answer as caps.Authority;
  }

  function act(action: Action, outcome: Outcome): void {
    if (action.do === "roots") {
      verifier.roots = action.roots;
      accepted.clear();
      return;
    }
    if (action.do === "revocations") {
      verifier.updateRevocations(action.list);
      return;
    }
    const token = vector.tokens[action.token] ?? "";
    if (action.do === "verify") {
      outcome.link_ids = verifier.verify(token, { publicKey: action.holder }).chain.links.map((link) => link.knownAs);
      return;
    }
    if (action.do === "raise") {
      accept(token).raiseLabel(action.label);
      return;
    }
    const { method, approvals } = action;
    const defaults = action.defaults === undefined ? undefined : caps.parseJson(action.defaults);
    const params = caps.parseJson(action.params);
    if (action.digest !== undefined && params instanceof Map) {
      outcome.digest = caps.callDigest(caps.canonicalMethod(method), params);
    }
    const place =
      action.do === "journalled" ? { run: Buffer.from(action.run, "hex"), number: action.number } : undefined;
    const decision =
      action.do === "remote"
        ? verifier.authorizeRemote(token, action.proof, method, params, approvals, defaults)
        : accept(token).authorize(method, params, approvals, defaults, place);
    if (action.result !== undefined) decision.report(caps.parseJson(action.result));
    outcome.paid_by = decision.payers.map((capability) => capability.name);
  }

  return vector.actions.map((action) => {
    now = action.now ?? now;
    const outcome: Outcome = { expect: "ok" };
    try {
      act(action, outcome);
    } catch (error) {
      if (!(error instanceof caps.Refusal)) throw error;
      outcome.expect = error.code;
      if (error.link !== undefined) outcome.link = error.link;
    }
    return outcome;
  });
}
