"""Coverage-guided fuzzing with atheris: `python -m tests.caps.fuzz decoder|policy [-max_total_time=600]`.

Each target returns whether the input was accepted, and raises only if it has found a fault. The plain tests run the
targets on their seeds, without atheris.
"""

import json
import os
import sys
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(include=["amla_caps", "tomllib"]) if __name__ == "__main__" else nullcontext():
    import tomllib  # noqa: F401 - imported here to be instrumented

    from amla_caps import (
        AmlaError,
        Authority,
        Chain,
        InvalidToken,
        PolicyError,
        RevocationList,
        load_policy,
        parse_json,
    )
    from amla_caps._api.books import LedgerBooks
    from amla_caps._api.caches import Plans
    from amla_caps._api.chain import signed_links
    from amla_caps._api.judge import Judge, Verified
    from amla_caps._decide.facts import Admitted, Trust
    from amla_caps.ledger import MemoryLedger

import cbor2

from tests.caps import forge

REPOSITORY = Path(__file__).parents[2]
CALLS = [{}, {"n": 1, "x": 0.5, "amount": 5, "s": "x", "t": "\u00e9", "a": [{"b": True}], "p": "/data/a"}, {"x": [[]]}]
CALLS += [{"x": "see https://a.example/b", "to": ["a@b.example", 1], "path": "/repo/.ENV", "start": "2026-03-10T12:00"}]


def decoder(data):
    """`data` as a chain, as a revocation list, and as the payload of a root link and of a child."""
    with suppress(InvalidToken):
        RevocationList.from_bytes(data)
    envelope = [forge.PROTECTED, {}, data, bytes(64)]
    tokens = [data, cbor2.dumps([1, [envelope]]), cbor2.dumps([1, [_PARENT, envelope]])]
    return any([_read_chain(token) for token in tokens])  # noqa: C419 - every form must run


_PARENT = forge.root(forge.cap()).envelopes[0]


def _read_chain(data):
    try:
        chain = Chain.from_bytes(data)
    except InvalidToken as error:
        str(error).encode()
        return False
    assert chain.to_bytes() == data or data.lstrip().startswith(b"amla.")
    for link in signed_links(chain):
        # What the decoder accepts has no other encoding.
        assert cbor2.dumps(cbor2.loads(link.payload), canonical=True) == link.payload
    assert all(line.isprintable() for line in chain.explain().split("\n"))
    _judge(chain)
    return True


def _judge(chain):
    """Judges calls as if the chain were genuine and in force."""
    ledger, links = MemoryLedger(), signed_links(chain)
    admitted = Admitted(links, (), b"", 0, 1)
    judge = Judge(Trust(frozenset([b""]), None, ledger.id, ledger.quota, False, {}, frozenset()), ledger, lambda: 0)
    verified = Verified(chain, admitted, Plans(admitted), LedgerBooks(judge.ledger))
    grant = links[-1].grant
    for rule in [each for rules in (grant.capabilities, *grant.restrictions) for each in rules[:2]]:
        method = rule.patterns[0].replace("**", "a").replace("*", "a")
        for params in CALLS:
            decision = judge.decide(verified, method, params, None, (), charge=True)
            json.dumps(decision.to_dict())
            assert decision.reason.isprintable()
            if decision:
                decision.report([params, "x", 1])


def policy(data):
    """`data` as a policy file, and as a call's JSON."""
    with suppress(AmlaError):
        assert parse_json(data) == json.loads(data)
    path = Path(_scratch.name, str(os.getpid()))
    path.write_bytes(data)
    try:
        capabilities = load_policy(path, given={"named": ["a", 1]} if b"named" in data else None)
    except PolicyError as error:
        assert str(error).startswith(str(path))
        str(error).encode()
        return False
    # What an author can write, a verifier reads back.
    chain = Chain.from_bytes(Authority.for_capabilities(capabilities).chain.to_bytes())
    assert list(chain.links[0].capabilities) == capabilities
    chain.explain()
    _judge(chain)
    return True


_scratch = tempfile.TemporaryDirectory()
TARGETS = {"decoder": decoder, "policy": policy}


def seeds(target):
    if target == "policy":
        return [path.read_bytes() for path in (REPOSITORY / "tests" / "samples").glob("policy-*")]
    found = []
    for name in ("tokens", "calls", "budgets", "approvals", "fields", "tests", "rules", "conversations"):
        for vector in json.loads((REPOSITORY / "specs" / "vectors" / f"{name}.json").read_text())["vectors"]:
            with suppress(ValueError, InvalidToken):
                found.append(forge.untext(vector["tokens"][0]))
                found.append(signed_links(Chain.from_bytes(found[-1]))[-1].payload)
    return [each for each in dict.fromkeys(found) if len(each) < 1000]


if __name__ == "__main__":
    corpus = Path(_scratch.name, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(seeds(sys.argv[1])):
        (corpus / str(number)).write_bytes(seed)
    options = ["-max_len=2048", "-timeout=10", "-rss_limit_mb=1024", f"-artifact_prefix={tempfile.gettempdir()}/"]
    atheris.Setup([sys.argv[0], str(corpus), *options, *sys.argv[2:]], TARGETS[sys.argv[1]])
    atheris.Fuzz()
