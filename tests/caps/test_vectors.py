"""The library against specs/vectors."""

import json
import re

import pytest

from amla_caps import (
    AmlaError,
    Chain,
    Denied,
    InvalidToken,
    MemoryLedger,
    PublicKey,
    SigningKey,
    Verifier,
    canonical_method,
    parse_json,
)
from amla_caps._decide.rows import owner_of
from amla_caps._wire.statements import Ticket
from amla_caps._wire.values import call_digest
from tests.caps import forge, make_vectors

KEYS = {
    key["public"]: SigningKey(bytes.fromhex(key["seed"]))
    for key in json.loads((make_vectors.FOLDER / "keys.json").read_text()).values()
}


def load(*names):
    paths = [make_vectors.FOLDER / f"{name}.json" for name in names]
    return [vector for path in paths for vector in json.loads(path.read_text())["vectors"]]


STATEFUL = load("budgets", "approvals", "proofs", "rules", "conversations", "renewals", "run-approvals")
VECTORS = load("tokens", "calls", "revocations", "fields", "tests") + STATEFUL


RULES = {
    "untrusted_root": "root",
    "revoked": "revocation",
    "expired": "expiry",
    "not_yet_valid": "not_before",
    "method_not_allowed": "method_pattern",
    "approval_required": "approvers",
}


def assert_well_worded(error, action):
    assert len(str(error)) > 20 and "None" not in str(error) and str(error).isprintable()
    if isinstance(error, Denied):
        assert error.decision.method in ("", action.get("method"))
        assert error.decision.method or error.code == "invalid_call" or "every call" in str(error)
        by_an_ask = error.code == "approval_required" and error.rule.startswith("ask ")
        assert by_an_ask or error.rule == RULES.get(error.code, error.rule)
        assert (error.link is None) == (error.rule is None)


def answering(table):
    return lambda value: table[json.dumps(value, separators=(",", ":"))]


def defaults_of(action):
    return parse_json(action["defaults"]) if "defaults" in action else None


class Replay:
    def __init__(self, vector, ledger):
        self.vector, self.now, self.authorities = vector, vector["now"], {}
        self.verifier = Verifier(
            map(PublicKey.from_text, vector["roots"]),
            ledger=vector["ledger"] and ledger,
            audience=vector["audience"],
            clock=lambda: self.now,
            require_revocations=vector["require_revocations"],
            checks={name: answering(table) for name, table in vector.get("checks", {}).items()},
        )

    def run(self):
        for number, action in enumerate(self.vector["actions"]):
            self.now = action.get("now", self.now)
            try:
                found = {"expect": "ok", **(getattr(self, "do_" + action["do"])(action) or {})}
            except AmlaError as error:
                assert_well_worded(error, action)
                found = {"expect": error.code, "link": getattr(error, "link", None)}
                if re.fullmatch(r"11|[CR]\d", action.get("step", "")):
                    assert isinstance(error, Denied)
                elif action["do"] in ("verify", "revocations"):
                    assert isinstance(error, InvalidToken)
            if "digest" in action:
                found["digest"] = call_digest("pay", parse_json(action["params"])).hex()
            wanted = {key: action[key] for key in ("expect", "link", "link_ids", "paid_by", "digest") if key in action}
            assert {key: found.get(key) for key in wanted} == wanted, f"action {number} of {self.vector['name']!r}"

    def do_verify(self, action):
        authority = self.verifier.verify(self.vector["tokens"][action["token"]], KEYS[action["holder"]])
        return {"link_ids": list(authority.chain.link_ids)}

    def authority(self, action):
        token = self.vector["tokens"][action["token"]]
        if token not in self.authorities:
            self.authorities[token] = self.verifier.verify(token, KEYS[str(Chain.from_text(token).holder)])
        return self.authorities[token]

    def do_call(self, action):
        token, params = self.vector["tokens"][action["token"]], parse_json(action["params"])
        authority, arguments = self.authority(action), (action["method"], params, action["approvals"])
        # A dry run says the same and changes nothing, but it cannot know that a new row will be refused.
        for_a_row = action["expect"] in ("ledger_full", "ledger_unavailable") and "link" not in action
        expected = "allowed" if action["expect"] == "ok" or for_a_row else action["expect"]
        dry_runs = [authority.check(*arguments, defaults=defaults_of(action))]
        if expected != "untrusted_root":  # A chain that is shown anew fails that at step 5.
            dry_runs.append(self.verifier.check(token, *arguments, defaults=defaults_of(action)))
        for dry_run in dry_runs:
            assert dry_run.code == expected, action
            assert dry_run.to_dict()["paid_by"] == action.get("paid_by", list(dry_run.paid_by))
            assert not dry_run or dry_run.method == canonical_method(action["method"])
        return self.allowed(action, authority.authorize(*arguments, defaults=defaults_of(action)))

    def do_remote(self, action):
        token, params = self.vector["tokens"][action["token"]], parse_json(action["params"])
        arguments = token, action["proof"], action["method"], params, action["approvals"]
        return self.allowed(action, self.verifier.authorize(*arguments, defaults=defaults_of(action)))

    def do_journalled(self, action):
        judge = self.verifier._judge
        verified = judge.admit(self.vector["tokens"][action["token"]])
        ticket = Ticket(owner_of(verified.admitted.links[0]), bytes.fromhex(action["run"]), action["number"])
        params = parse_json(action["params"])
        decision = judge.decide(verified, action["method"], params, None, action["approvals"], True, ticket=ticket)
        if not decision.allowed:
            raise Denied(decision)
        return self.allowed(action, decision)

    def allowed(self, action, decision):
        if "result" in action:
            decision.report(parse_json(action["result"]))
        return {"paid_by": list(decision.paid_by)}

    def do_raise(self, action):
        self.authority(action).raise_label(action["label"])

    def do_revocations(self, action):
        self.verifier.update_revocations(action["list"])

    def do_roots(self, action):
        self.verifier.update_roots(map(PublicKey.from_text, action["roots"]))


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_vector(vector):
    for _ in ("cold", "warm"):
        ledger = MemoryLedger(quota=vector["quota"])
        ledger._id = vector["ledger"]
        Replay(vector, ledger).run()


def test_there_are_enough_vectors_and_most_are_negative():
    negative = [each for each in VECTORS if any(action["expect"] != "ok" for action in each["actions"])]
    assert len(VECTORS) >= 100
    assert len(negative) > len(VECTORS) / 2
    assert len({each["name"] for each in VECTORS}) == len(VECTORS)


def test_the_files_are_what_the_generator_writes():
    assert {path.name: path.read_text() for path in make_vectors.FOLDER.glob("*.json")} == make_vectors.files()


def test_every_accepted_token_encodes_to_the_bytes_it_came_from():
    accepted = [each["tokens"][0] for each in VECTORS if "link_ids" in each["actions"][0]]
    assert accepted
    for token in accepted:
        assert Chain.from_text(token).to_bytes() == forge.untext("".join(token.split()))
