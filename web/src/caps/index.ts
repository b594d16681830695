/** A second implementation of specs/token.md and specs/authorization.md. */

export { type Budget, budgetRule, type Capability } from "./capability.ts";
export { Chain, type Link } from "./chain.ts";
export { Decimal } from "./decimal.ts";
export { Refusal } from "./errors.ts";
export { type Arguments, formatJson, parseJson, type Value } from "./json.ts";
export { Denial } from "./judge.ts";
export { parsePublicKey, type PublicKey, SigningKey } from "./keys.ts";
export { counterRow, Ledger } from "./ledger.ts";
export { canonicalMethod, matches } from "./patterns.ts";
export { parsePolicy } from "./policy.ts";
export { callDigest } from "./statements.ts";
export { type Authority, Verifier } from "./verifier.ts";
