"""The TypeScript verifier against the specification's vectors, and against the Python one."""

import json
import re
from collections import Counter
from types import SimpleNamespace

import cbor2
import pytest

from amla_caps import (
    AmlaError,
    Authority,
    Chain,
    MemoryLedger,
    PolicyError,
    PublicKey,
    SigningKey,
    Verifier,
    load_policy,
    mint,
    parse_json,
)
from tests.caps import forge
from tests.caps.test_vectors import KEYS
from tests.caps.vectors_base import STEPS
from tests.web import node
from tests.web.generated import Generator

pytestmark = pytest.mark.full

VECTORS = 1500  # Of two chains each.
# The denials for which the specification names a link.
WITH_LINK = {"revoked", "expired", "not_yet_valid", "method_not_allowed", "constraint_failed"}
WITH_LINK |= {"budget_exhausted", "approval_required"}


def test_typescript_passes_every_vector():
    printed = node.output(node.start("--test", "--test-reporter=tap", "test/vectors.test.ts"))
    files = [path for path in (node.ROOT / "specs/vectors").glob("*.json") if path.name != "keys.json"]
    assert f"# pass {sum(len(json.loads(path.read_text())['vectors']) for path in files)}\n" in printed


def play(vector):
    """What amla_caps answers, in the shape of web/test/play.ts."""
    clock = SimpleNamespace(now=vector["now"])
    ledger = MemoryLedger(quota=vector["quota"])
    ledger._id = vector["ledger"]
    verifier = Verifier(
        map(PublicKey.from_text, vector["roots"]),
        ledger=vector["ledger"] and ledger,
        audience=vector["audience"],
        clock=lambda: clock.now,
        require_revocations=vector["require_revocations"],
    )

    def act(action):
        if action["do"] == "revocations":
            verifier.update_revocations(action["list"])
            return {}
        token = vector["tokens"][action["token"]]
        if action["do"] == "verify":
            return {"link_ids": list(verifier.verify(token, KEYS[action["holder"]]).chain.link_ids)}
        call = action["method"], parse_json(action["params"]), action["approvals"]
        if action["do"] == "remote":
            return {"paid_by": list(verifier.authorize(token, action["proof"], *call).paid_by)}
        # A `call` takes steps 1 to 9 alone, and a mutated token's holder may be a key that nobody has.
        authority = Authority(verifier._judge, verifier._judge.admit(token), key=None)
        return {"paid_by": list(authority.authorize(*call).paid_by)}

    for action in vector["actions"]:
        clock.now = action.get("now", clock.now)
        try:
            yield {"expect": "ok", **act(action)}
        except AmlaError as error:
            yield {"expect": error.code} | ({"link": error.link} if error.code in WITH_LINK else {})


def test_both_answer_alike_on_generated_chains_and_calls(tmp_path):
    generator = Generator(1)
    vectors = [generator.vector(str(number)) for number in range(VECTORS)]
    (tmp_path / "vectors.json").write_text(json.dumps(vectors))
    with node.start("test/answer.ts", "vectors", tmp_path / "vectors.json") as typescript:
        expected = [list(play(vector)) for vector in vectors]
        answers = json.loads(node.output(typescript))

    for vector, ours, theirs in zip(vectors, expected, answers, strict=True):
        for action, one, other in zip(vector["actions"], ours, theirs, strict=True):
            if other["expect"] not in WITH_LINK:
                other.pop("link", None)
            assert one == other, f"vector {vector['name']}: {action}, {vector['tokens']}"

    codes = Counter(outcome["expect"] for outcomes in expected for outcome in outcomes)
    print(f"{2 * VECTORS} chains, {codes.total()} actions: {codes}")
    assert set(codes) >= {"malformed", "too_large", *STEPS}, "a code was never reached"
    assert codes["ok"] > codes.total() / 8


RULES = ['">0, <=100"', '"< 0.1"', '">=9007199254740993"', '"==1e30"', '"!=root, !=admin"', '"EUR"', '"é"', "true"]
RULES += [
    "5",
    "0.1",
    "1_000.50",
    "9007199254740993",
    '["a", 1, false]',
    '["100"]',
    '"startswith:A-"',
    '"ends_with:.csv"',
]
RULES += ['"contains:1.00000000000000001"', '"max_length:80"', '"exists:true"', '"exists:false"', '"path_under:/data"']
RULES += ['"url_under:https://a.example/v1"', '"email_domain:example.com"']
BAD_RULES = ['"<=1,000"', '"=<5"', '"100"', '"true"', '"New York"', '"https://a.example"', '[">0"]', "[]", "[[1]]"]
BAD_RULES += ["{ a = 1 }", '"path_under:/a, endswith:b"', '"path_under:/a/.."', '"contains:"', '"contains: a"', '""']
BAD_RULES += ["0.10000000000000001", "nan", "inf", "2020-01-01", '"exists:yes"', '"max_length:-1"', '">a"', '"<1e999"']
LINES = ["max_calls = 0", "max_calls = 20.0", 'max_calls = 1\nper = "15m"', "max_total = { n = 0.3 }\nper = 60"]
LINES += ['name = "shop/*"', 'name = "other"', "allowed_params = []", 'params = [{ n = ">0" }, { n = "<9" }]']
LINES += [f'approvers = ["{forge.public_text("approver")}"]', "params = {}", 'params = { "list/*/n" = 1 }']
BAD_LINES = [
    "max_calls = -1",
    "max_calls = 1.5",
    'max_calls = "5"',
    "max_total = { n = -1 }",
    'per = "1d"',
    "calls = 1",
]
BAD_LINES += [
    'approvers = ["me"]',
    "approvers = []",
    'name = ""',
    'params = { "a*" = 1 }',
    'params = "n"',
    "max_calls =",
]


def policies(rules, lines, whole):
    lines = [*lines, *(f"params = {{ n = {rule} }}" for rule in rules)]
    return [*whole, *(f'[[allow]]\nmethod = "mcp:shop.*"\n{line}\n' for line in lines)]


def capabilities(chain):
    return [cbor2.loads(link[2])[4] for link in cbor2.loads(chain.to_bytes())[1]]


def test_a_policy_means_the_same_in_both_and_python_accepts_what_typescript_signs(tmp_path):
    documented = re.findall(
        r'```toml title="policy.toml"\n(.*?)```', (node.ROOT / "docs/policies.md").read_text(), re.S
    )
    good = policies(RULES, LINES, ["allow = []", "version = 1\nallow = []", *documented])
    bad = policies(BAD_RULES, BAD_LINES, ["", "version = 2\nallow = []", "[allow]", '[[allow]]\nmethod = "a b"'])
    (tmp_path / "policies.json").write_text(json.dumps(good + bad))
    answers = json.loads(node.output(node.start("test/answer.ts", "policies", tmp_path / "policies.json")))

    key, path = SigningKey.generate(), tmp_path / "policy.toml"
    for policy, answer in zip(good + bad, answers, strict=True):
        path.write_text(policy, "utf-8")
        assert (answer is None) == (policy in bad), policy
        if answer is None:
            with pytest.raises(PolicyError):
                load_policy(path)
        else:
            Verifier([PublicKey.from_text(answer["root"])]).authenticate(answer["token"])
            ours = mint(key, holder=key.public_key, capabilities=load_policy(path), ttl=60)
            assert capabilities(Chain.from_text(answer["token"])) == capabilities(ours) * 2, policy
