"""The shapes of specs/vectors/README.md."""

import json

from tests.caps.forge import LEDGER_ID, NOW, Forged, public_text, text

STEPS = {
    "unsupported_version": "2",
    "untrusted_root": "5",
    "bad_signature": "6",
    "repeated_holder": "7",
    "too_deep": "7",
    "wrong_audience": "8",
    "ledger_required": "9",
    "wrong_ledger": "9",
    "not_holder": "10",
    "invalid_json": "Reading JSON",
    "invalid_call": "C1",
    "too_costly": "C1",
    "revoked": "C2",
    "expired": "C2",
    "revocations_unavailable": "C2",
    "not_yet_valid": "C2",
    "invalid_approval": "C3",
    "method_not_allowed": "C4",
    "constraint_failed": "C4",
    "forbidden": "C4",
    "budget_exhausted": "C5",
    "approval_required": "C5",
    "ledger_full": "C5",
    "ledger_unavailable": "The ledger",
    "invalid_proof": "R4",
    "proof_replayed": "R5",
    "stale_revocations": "L4",
}


def vector(name, tokens, *actions, roots=("root",), audience=None, ledger=LEDGER_ID, quota=100_000, required=False):
    return {
        "name": name,
        "roots": [public_text(each) for each in roots],
        "now": NOW,
        "audience": audience,
        "ledger": ledger,
        "quota": quota,
        "require_revocations": required,
        "tokens": [_as_text(token) for token in (tokens if isinstance(tokens, list) else [tokens])],
        "actions": list(actions),
    }


def _as_text(token):
    return token.to_text() if isinstance(token, Forged) else text("amla.", token) if isinstance(token, bytes) else token


def action(do, expect, step=None, **fields):
    return {"do": do, **fields, "expect": expect, **({} if expect == "ok" else {"step": step or STEPS[expect]})}


def verify(holder, expect="ok", token=0, **more):
    return action("verify", expect, token=token, holder=public_text(holder), **more)


def call(params="{}", expect="ok", method="pay", token=0, approvals=(), do="call", **more):
    params = params if isinstance(params, str) else json.dumps(params)
    more |= {key: json.dumps(more[key]) for key in ("defaults", "result") if key in more}
    return action(do, expect, token=token, method=method, params=params, approvals=list(approvals), **more)


def remote(proof, params="{}", expect="ok", **more):
    return call(params, expect, do="remote", proof=proof, **more)


def raise_label(name, token=0):
    return action("raise", "ok", token=token, label=name)


def offer(signed_list, expect="ok", **more):
    return action("revocations", expect, list=signed_list, **more)


def trust(*names):
    return action("roots", "ok", roots=[public_text(name) for name in names])
