/** Answers the tests of agreement: `node answer.ts vectors|policies|links FILE` prints one result for each entry. */

import { readFileSync } from "node:fs";

import { Chain, parsePolicy, Refusal, SigningKey } from "../src/caps/index.ts";
import { linksIn } from "../src/caps/links.ts";
import { play, type Vector } from "./play.ts";

/** A chain of two links that both grant this policy, or null if the policy is refused. */
function mint(policy: string): { root: string; token: string } | null {
  const [root, planner, worker] = [new SigningKey(), new SigningKey(), new SigningKey()];
  try {
    const grant = {
      policy: parsePolicy(policy, root.publicKey),
      ledger: "ledger",
      expiry: Math.floor(Date.now() / 1000) + 3600,
    };
    const chain = Chain.mint(root, { ...grant, holder: planner.publicKey });
    return { root: root.publicKey, token: chain.attenuate(planner, { ...grant, holder: worker.publicKey }).toText() };
  } catch (error) {
    if (error instanceof Refusal) return null;
    throw error;
  }
}

const [kind, file = ""] = process.argv.slice(2);
const entries = JSON.parse(readFileSync(file, "utf8")) as (Vector & string)[];
const answer = kind === "vectors" ? play : kind === "links" ? linksIn : mint;
console.log(JSON.stringify(entries.map((entry) => answer(entry))));
