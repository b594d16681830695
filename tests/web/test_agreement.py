"""The TypeScript verifier against the specification's vectors, and against the Python one."""

import json
import logging
from collections import Counter
from types import SimpleNamespace

import pytest

from amla_caps import AmlaError, Authority, MemoryLedger, PublicKey, Verifier, parse_json
from amla_caps._decide.links import links_in
from tests.caps import forge
from tests.caps.test_vectors import KEYS, answering, defaults_of
from tests.caps.vectors_base import STEPS
from tests.web import node
from tests.web.generated import Generator
from tests.web.generated_rules import PROBES, RulesGenerator, crowded, under

pytestmark = pytest.mark.full

# The denials for which the specification names a link.
WITH_LINK = {"revoked", "expired", "not_yet_valid", "method_not_allowed", "constraint_failed"}
WITH_LINK |= {"budget_exhausted", "approval_required", "forbidden", "ledger_full"}


@pytest.fixture(autouse=True)
def without_the_traceback_of_each_failing_check(caplog):
    caplog.set_level(logging.CRITICAL)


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
        checks={name: answering(table) for name, table in vector.get("checks", {}).items()},
    )

    def act(action):
        if action["do"] == "revocations":
            verifier.update_revocations(action["list"])
            return {}
        token = vector["tokens"][action["token"]]
        if action["do"] == "verify":
            return {"link_ids": list(verifier.verify(token, KEYS[action["holder"]]).chain.link_ids)}
        if action["do"] == "raise":
            authority(token).raise_label(action["label"])
            return {}
        call, defaults = (action["method"], parse_json(action["params"]), action["approvals"]), defaults_of(action)
        if action["do"] == "remote":
            decision = verifier.authorize(token, action["proof"], *call, defaults=defaults)
        else:
            decision = authority(token).authorize(*call, defaults=defaults)
        if "result" in action:
            decision.report(parse_json(action["result"]))
        return {"paid_by": list(decision.paid_by)}

    def authority(token):
        # A `call` takes steps 1 to 9 alone, and a mutated token's holder may be a key that nobody has.
        return Authority(verifier._judge, verifier._judge.admit(token), key=None)

    for action in vector["actions"]:
        clock.now = action.get("now", clock.now)
        try:
            yield {"expect": "ok", **act(action)}
        except AmlaError as error:
            link = getattr(error, "link", None) if error.code in WITH_LINK else None
            yield {"expect": error.code} | ({} if link is None else {"link": link})


def agreed(vectors, folder):
    """The code of each action, which must be the same in both, as must the denying link and the payers."""
    codes = []
    for vector, theirs in zip(vectors, node.answers("vectors", vectors, folder), strict=True):
        for action, one, other in zip(vector["actions"], play(vector), theirs, strict=True):
            if other["expect"] not in WITH_LINK:
                other.pop("link", None)
            assert one == other, f"vector {vector['name']}: {action}, {vector['tokens']}"
            codes.append(one["expect"])
    return codes


def test_both_answer_alike_on_generated_chains_and_calls(tmp_path):
    generator = Generator(1)
    codes = Counter(agreed([generator.vector(str(number)) for number in range(1500)], tmp_path))
    of_later_tests = {"too_costly", "forbidden", "ledger_unavailable"}
    assert set(codes) >= {"malformed", "too_large", *STEPS} - of_later_tests, "a code was never reached"
    assert codes["ok"] > codes.total() / 8


def test_both_answer_alike_under_restrictions_sources_and_labels(tmp_path):
    generator = RulesGenerator(1)
    codes = Counter(agreed([generator.conversation(str(number)) for number in range(250)], tmp_path))
    assert set(codes) >= {"malformed", "revoked", *WITH_LINK} - {"expired", "not_yet_valid"}
    assert codes["ok"] > codes.total() / 8


def test_both_give_the_same_verdicts_and_no_value_passes_a_test_and_its_negation(tmp_path):
    generator = RulesGenerator(1)
    codes = agreed([generator.verdicts(str(number)) for number in range(125)], tmp_path)
    allowed = Counter(
        " ".join(probe for probe, code in zip(PROBES, codes[at : at + 3], strict=True) if code == "ok")
        for at in range(0, len(codes), 3)
    )
    # These are a pass, a fail, a doubt, and the fail of a value that is absent.
    assert set(allowed) == {"passes", "negation fails", "", "fails"}
    assert min(allowed["passes"], allowed["negation fails"], allowed[""]) > allowed.total() / 10


def test_both_judge_defaults_alike(tmp_path):
    generator = RulesGenerator(1)
    codes = agreed([generator.presence(str(number)) for number in range(60)], tmp_path)
    assert set(codes) == {"ok", "constraint_failed", "forbidden"}


def test_both_store_nothing_of_a_result_for_which_the_annex_has_no_room(tmp_path):
    codes = agreed([crowded(labels) for labels in range(1, 4)], tmp_path)
    assert codes.count("ledger_full") >= 6 and codes[:4] == ["ok", "ok", "ok", "constraint_failed"]


def test_both_find_the_same_links(tmp_path):
    generator = RulesGenerator(1)
    texts = [generator.text_of("text") + generator.text_of("text") for _ in range(20_000)]
    for text, theirs in zip(texts, node.answers("links", texts, tmp_path), strict=True):
        assert links_in(text) == theirs, ascii(text)


def test_both_refuse_the_same_calls_as_too_costly(tmp_path):
    generator = RulesGenerator(1)
    assert set(agreed([generator.costly(str(number)) for number in range(20)], tmp_path)) == {
        "constraint_failed",
        "too_costly",
    }


def stories(count):
    """Chains as their grants, each with some calls."""
    generator = RulesGenerator(2)
    for _ in range(count):
        grants = [generator.grant() for _ in range(generator.randint(1, 2))]
        yield generator, grants, [generator.intent(forge.NOW + 3 * step) for step in range(12)]


def test_in_typescript_a_further_link_deny_ask_or_budget_never_allows_more(tmp_path):
    cases = [(grants, generator.narrowed(grants), intents) for generator, grants, intents in stories(150)]
    narrow = node.answers("vectors", [under(grants, intents) for _, grants, intents in cases], tmp_path)
    # The wider chain is given only the allowed calls. Any other could spend a budget, or raise a label, for it alone.
    wide = [
        under(grants, [intent for intent, outcome in zip(intents, outcomes, strict=True) if outcome["expect"] == "ok"])
        for (grants, _, intents), outcomes in zip(cases, narrow, strict=True)
    ]
    codes = [outcome["expect"] for outcomes in node.answers("vectors", wide, tmp_path) for outcome in outcomes]
    assert set(codes) == {"ok"} and len(codes) > 300


def test_in_typescript_the_order_of_denies_asks_and_budgets_never_matters(tmp_path):
    pairs = [
        (under(grants, intents), under(generator.shuffled(grants), intents))
        for generator, grants, intents in stories(150)
    ]
    pairs = [pair for pair in pairs if pair[0]["tokens"] != pair[1]["tokens"]]
    one, other = (node.answers("vectors", vectors, tmp_path) for vectors in zip(*pairs, strict=True))
    assert one == other and len(pairs) > 50
