/** A second implementation of specs/token.md and specs/authorization.md. */

export { Chain, type Link, rulesOf } from "./chain.ts";
export { labelRow } from "./conversations.ts";
export { Decimal } from "./decimal.ts";
export type { Label, Source } from "./declarations.ts";
export { Refusal } from "./errors.ts";
export { type Arguments, formatJson, parseJson, type Value } from "./json.ts";
export { type Checks, Denial } from "./judge.ts";
export { parsePublicKey, type PublicKey, SigningKey } from "./keys.ts";
export { counterRow, Ledger } from "./ledger.ts";
export { canonicalMethod, matches } from "./patterns.ts";
export { parsePolicy } from "./policy.ts";
export type { Budget, Rule } from "./rules.ts";
export { approve, callDigest } from "./statements.ts";
export { type Authority, type Decision, Verifier } from "./verifier.ts";
export { afterWords, budgetWords, paramsWords, sourceWords } from "./words.ts";
