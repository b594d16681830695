"""Why a chain or a revocation list was not accepted."""

from __future__ import annotations

from .._decide.facts import Refusal
from .._wire.keys import unchecked_key
from .._wire.link import Links
from .._wire.revocation import Revocations
from .._wire.showing import show
from .parts import title

PASS_A_LEDGER = "pass ledger=open_ledger(path or URL) to the Verifier, or ledger=MemoryLedger() within one process"


def chain_fault(refusal: Refusal, links: Links, audience: str | None, ledger: object) -> str:
    """The message for a refusal at steps 5 to 9. `audience` and `ledger` are the verifier's."""
    link = links[refusal.link or 0]
    match refusal.code:
        case "untrusted_root":
            return f"the chain's root, {unchecked_key(link.signer)}, is not a trusted root"
        case "bad_signature":
            return f"link {link.number} is not signed by {unchecked_key(link.signer)}"
        case "repeated_holder":
            return "one key holds two links of the chain"
        case "too_deep":
            return f"{title(link)} has max_depth {link.grant.max_depth}, and more links follow"
        case "wrong_audience":
            ours = "has none" if audience is None else f"is {show(audience)}"
            return f"{title(link)} is for the audience {show(link.grant.audience)}, and this verifier {ours}"
        case "ledger_required":
            return f"{title(link)} must be counted in a ledger: {PASS_A_LEDGER}"
    return f"{title(link)} is counted in the ledger {show(link.grant.ledger)}, not in {ledger!r}"


def revocations_fault(refusal: Refusal, offered: Revocations) -> str:
    """The message for a refusal at steps L3 and L4."""
    if refusal.code == "untrusted_root":
        return f"the revocation list is from {unchecked_key(offered.root)}, not a trusted root"
    return f"revocation list {offered.number} is not newer than list {refusal.detail.number}, which is in use"
