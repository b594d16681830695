"""`amla runs`, the example, and the frozen sample."""

import json
import re
import shutil
import sys

import pytest

from amla_caps import MemoryLedger
from amla_runner import Sandbox
from amla_runner.cli import main
from tests.adapters.places import EXAMPLES, ROOT, output_of
from tests.journal.shop import MANAGER, TWO_REFUNDS, Shop, issued, policy, spent


@pytest.fixture
def runs(capsys):
    def run(*words, status=0):
        found = main(["runs", *map(str, words)])
        out, err = capsys.readouterr()
        assert found == status, err
        return out + err

    return run


@pytest.fixture
def key(tmp_path):
    MANAGER.save(tmp_path / "manager.pem")
    return tmp_path / "manager.pem"


def call_id(runs, journal, *run):
    return json.loads(runs("show", journal, *run, "--json"))["waiting"][0]["id"]


def test_list_show_approve_and_prune(tmp_path, journal, runs, key):
    shop = Shop(tmp_path, journal)
    shop.box().execute(TWO_REFUNDS, run_id="ticket-17")
    assert re.fullmatch(r"\S+ \S+ UTC  [0-9a-f]{12}  suspended  ticket-17\n", runs("list", journal))
    shown, call = runs("show", journal, "ticket-17", "--script"), call_id(runs, journal, "ticket-17")
    assert 'Call 1, ok: refund {"amount":20}\n\nCall 2 waits for an approval:\n  "amount": 750\n' in shown
    assert shown.endswith(f"Method: refund\nCall id: {call}\n") and f"  | {TWO_REFUNDS}\n" in shown

    assert "needs the key of" in runs("approve", journal, "ticket-17", call, status=2)
    assert "is waiting" in runs("approve", journal, "ticket-17", "0" * 16, "--key", key, status=1)
    assert "is not finished" in runs("prune", journal, "ticket-17", status=1)
    assert '"amount": 750' in runs("approve", journal, "ticket-17", call.upper(), "--key", key)
    assert "Call 2 is approved, and waits" in runs("show", journal, "ticket-17") and shop.paid == [20]

    assert shop.box().resume("ticket-17").ok and shop.paid == [20, 750]
    assert "is waiting" in runs("approve", journal, "ticket-17", call, "--key", key, status=1)
    assert json.loads(runs("list", journal, "--json", "--state", "finished"))["run"] == "ticket-17"
    assert runs("prune", journal, "--older-than", "1d") == "Removed 0 runs, and kept 1.\n"
    assert runs("prune", journal, "--older-than", "0s") == "Removed 1 run, and kept 0.\n"
    assert runs("list", journal) == "" and shop.box().execute(TWO_REFUNDS, run_id="ticket-17").calls
    assert shop.paid == [20, 750, 20]


def test_a_refusal_is_final_and_the_host_approves_without_a_key(tmp_path, file, runs):
    shop, rules = Shop(tmp_path, file), policy(approvers=())
    for name in "ab":
        shop.box(capabilities=rules).execute(TWO_REFUNDS, run_id=name)
    runs("refuse", file, "a", call_id(runs, file, "a"), "--reason", "ask the bank")
    assert "final" in runs("approve", file, "a", call_id(runs, file, "a"), status=1)
    assert "is waiting" in runs("approve", file, "b", call_id(runs, file, "a"), status=1)
    runs("approve", file, "b", call_id(runs, file, "b"), "--ttl", "2h")
    assert shop.box(capabilities=rules).resume("a").error.message.endswith(": ask the bank")
    assert shop.box(capabilities=rules).resume("b").ok and shop.paid == [20, 20, 750]


def test_what_an_approver_is_shown_cannot_move_the_cursor_or_hide_anything(tmp_path, file, runs):
    nasty = "\x1b[2K\r\nCall id: 0\u202e\u200b\u0430\x7f\x9b\U000e0041"
    text = json.dumps(nasty)
    script = f"await note({{text: {text}}}); await refund({{amount: 750, [{text}]: 1}}) /*{nasty}*/"
    box = Shop(tmp_path, file).box(tools={"refund": lambda **anything: None})
    assert box.execute(script, run_id="r\u0443n").pending
    for words in (["list"], ["show", "r\u0443n", "--script"], ["show", "r\u0443n", "--json", "--script"]):
        shown = runs(words[0], file, *words[1:])
        assert re.fullmatch(r"[ -~\n]+", shown) and "r\\u0443n" in shown and "\nCall id: 0\\" not in shown
    assert json.loads(shown)["waiting"][0]["params"] == {"amount": 750, nasty: 1}
    assert f"  {json.dumps(nasty)}: 1\n".replace("\x7f", "\\x7f") in runs("show", file, "r\u0443n")


def test_an_id_that_two_owners_use_must_be_told_apart(tmp_path, file, runs):
    shop = Shop(tmp_path, file)
    for pool in ("shop", "other"):
        shop.box(issued(shop.ledger, pool)).execute(TWO_REFUNDS, run_id="a")
    owners = re.findall(r"[0-9a-f]{12}", runs("show", file, "a", status=2))
    whose = {json.loads(runs("show", file, "a", "--owner", owner, "--json"))["whose"] for owner in owners}
    assert whose == {"shop", "other"}


def test_a_run_that_is_going_is_told_from_one_that_was_stopped_and_is_not_pruned(tmp_path, journal, runs):
    shop, seen = Shop(tmp_path, journal), []

    def note():
        seen.extend([runs("list", journal), runs("prune", journal, "--older-than", "0s", "--unfinished")])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        shop.box(tools={"note": note}).execute("await note({})", run_id="a")
    assert " running " in seen[0] and seen[1] == "Removed 0 runs, and kept 1.\n"
    assert " stopped " in runs("list", journal) and "Call 1, abandoned: note {}" in runs("show", journal, "a")
    assert runs("prune", journal, "a", "--unfinished") == "Removed 1 run, and kept 0.\n"


def test_a_command_makes_no_journal_and_prunes_nothing_unasked(tmp_path, file, runs):
    assert "does not exist" in runs("list", file, status=1) and not [*tmp_path.iterdir()]
    Sandbox(capabilities=[], journal=file)
    assert "say which runs" in runs("prune", file, status=2) and "has no run" in runs("show", file, "\udcff", status=1)


def test_the_example_is_killed_while_a_refund_waits_and_pays_each_amount_once():
    assert output_of(sys.executable, EXAMPLES / "waiting_refund.py").splitlines() == [
        "refunded 20",
        "waiting for the manager: refund {'amount': 750}",
        "the worker was killed, and the manager has approved",
        "refunded 750",
        "result: both refunds are made; 770 of the budget is spent",
    ]


def test_the_journal_of_version_1_opens_and_its_runs_go_on(tmp_path, runs):
    """tests/samples/journal-v1.sqlite has one run that is finished, one that waits, and one that was stopped."""
    shop = Shop(tmp_path, shutil.copy(ROOT / "tests/samples/journal-v1.sqlite", tmp_path / "runs.db"))
    states = {each["run"]: each["state"] for each in map(json.loads, runs("list", shop.journal, "--json").splitlines())}
    assert states == {"done": "finished", "waiting": "suspended", "stopped": "stopped"}

    box = shop.box(issued(MemoryLedger()))
    assert box.resume("done").value == {"refunded": 5}
    assert box.resume("stopped").value == "outcome_unknown"
    [request] = box.resume("waiting").pending
    assert len(request.chain.links) == 2
    assert box.resume("waiting", [request.approve(MANAGER)]).stdout == 'small\n{"refunded":750}\nfrom a file\n'
    assert (shop.paid, spent(box.authority)) == ([750], [775])
