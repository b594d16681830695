"""What the logs of many runners say about one client, across renewals and resumptions."""

import json
import shutil

import pytest

from amla_caps import SigningKey
from amla_runner import MethodCapability, Sandbox
from amla_runner._history.audit.log import LogFile
from amla_runner.cli import main
from tests.caps.test_renewal import Issuer
from tests.runner.helpers import output, sandbox

KEY = SigningKey.generate()
PAY = MethodCapability("**", max_total={"amount": 500}, per=86400)


@pytest.fixture
def audit(capsys):
    def run(*words, status=0):
        assert main(["audit", *map(str, words)]) == status
        return capsys.readouterr()

    return run


def lines(printed):
    return [json.loads(line) for line in printed.out.splitlines()]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Ann's worker pays 1 and 2 around a renewal, and 5. Between those, Bob pays 3, and a nameless chain 4."""
    one, two = (tmp_path_factory.mktemp("logs") / name for name in ("one", "two"))
    ann, bob = Issuer(PAY, client="bot", subject="k8s:ann"), Issuer(PAY, client="bot", subject="bob\x1b[2J\n")
    tools = {"pay": lambda amount: None}
    worker = Sandbox(authority=ann.parent, tools=tools, audit=one, audit_key=KEY).delegate([MethodCapability("**")])
    output(worker, "await pay({amount: 1})")
    ann.later(1)
    output(worker, "await pay({amount: 2})")
    output(Sandbox(authority=bob.parent, tools=tools, audit=two, audit_key=KEY), "await pay({amount: 3})")
    output(sandbox(tools, audit=two, audit_key=KEY), "await pay({amount: 4})")
    output(worker, "await pay({amount: 5})")
    return one, two


def test_logs_are_merged_by_time_and_filtered_by_client(logs, audit):
    def amounts(*filters):
        return [call["params"]["amount"] for call in lines(audit(*logs[::-1], "--calls", "--json", *filters))]

    assert amounts() == [1, 2, 3, 4, 5]
    assert amounts("--client", "bot") == [1, 2, 3, 5]
    assert amounts("--client", "bot", "--subject", "k8s:ann") == amounts("--subject", "k8s:ann") == [1, 2, 5]
    assert amounts("--client", "bo") == amounts("--client", "") == []
    assert "left out 1 call under chains that name no client" in audit(*logs, "--client", "bot").err
    assert audit(logs[0], "--client", "bot").err == audit(*logs).err == ""


def test_the_tree_has_one_root_for_a_subject_however_often_it_was_renewed(logs, audit):
    ann, bob, nameless = json.loads(audit(*logs, "--json").out)
    [worker] = ann["children"]
    assert (ann["client"], ann["subject"], len(ann["links"])) == ("bot", "k8s:ann", 2)
    assert (worker["runs"], worker["spent"], bob["spent"]) == (3, {"amount": "8"}, {"amount": "3"})
    assert not {"client", "subject", "links"} & {*nameless, *worker}
    assert f'link {ann["link"][:8]} and 1 more client "bot" subject "k8s:ann": only delegated' in audit(*logs).out
    for options, count in (((), 7), (("--calls",), 5)):
        shown = audit(*logs, *options).out
        assert len(shown.splitlines()) == count and shown.replace("\n", "").isprintable() and "bob" in shown


def test_a_call_is_logged_under_the_chain_that_judged_it():
    issuer, written = Issuer(client="bot"), []
    before = issuer.parent.chain.link_ids
    box = Sandbox(
        authority=issuer.parent, tools={"renew": lambda: issuer.later(1), "f": lambda: 1}, audit=written.append
    )
    output(box, "await renew(); await f()")
    calls = [entry for entry in written if entry["event"] == "call"]
    assert [tuple(call["chain"]) for call in calls] == [before, issuer.parent.chain.link_ids] != [before] * 2
    assert all(call["client"] == "bot" and "subject" not in call for call in calls)


def test_each_log_is_verified_and_a_bad_one_is_named(logs, audit, tmp_path):
    assert [each["authenticated"] for each in lines(audit(*logs, "--json", "--key", KEY.public_key))] == [True, True]
    (bad := tmp_path / "bad").write_bytes(logs[1].read_bytes().replace(b'"amount":3', b'"amount":0'))
    printed = audit(bad, logs[0], "--verify", "--json", status=1)
    assert [(each["file"], each["ok"]) for each in lines(printed)] == [(str(bad), False), (str(logs[0]), True)]
    assert f"{bad}:\nFAILED" in audit(logs[0], bad, "--verify", status=1).out and "1 of the 2 logs" in printed.err
    assert "does not go with" in audit(*logs, "--verify", "--client", "", status=2).err


def test_a_file_that_would_spoil_the_sums_is_named(logs, audit, tmp_path):
    copy = shutil.copy(logs[0], tmp_path / "copy")
    assert f"{copy}: it begins as {logs[0]} does" in audit(*logs, copy, status=1).err
    (notes := tmp_path / "notes").write_text("notes\n")
    assert f"{notes}: this is not an audit log" in audit(logs[0], notes, status=1).err
    assert "missing: No such file" in audit(logs[0], tmp_path / "missing", status=2).err
    lacking = written(tmp_path / "lacking", {"event": "call", "chain": []})
    assert f"{lacking}: an entry lacks" in audit(lacking, *logs, status=1).err


def written(path, *entries):
    file = LogFile(str(path))
    stamped = ({"time": f"2030-01-01T00:00:{at:02}.000000Z", "run": "r"} | entry for at, entry in enumerate(entries))
    file.append((json.dumps(entry)[1:-1] for entry in stamped), len)
    file.close()
    return path


def test_a_call_that_a_resumed_run_judges_again_counts_once(audit, tmp_path):
    def call(number, link, code="allowed"):
        decision = {"allowed": code == "allowed", "code": code, "charges": [{"param": "n", "amount": 10**number}]}
        return {"event": "call", "call": number, "chain": [link], "method": "pay", "params": {}, "decision": decision}

    def outcome(number, how, code=None):
        return {"event": "outcome", "call": number, "outcome": how, "code": code, "seconds": 0}

    first = [
        call(0, "old"),
        call(1, "old"),
        outcome(1, "unstarted"),
        call(2, "old", "approval_required"),
        call(3, "old"),
    ]
    again = [each for number in range(3) for each in (call(number, "new"), outcome(number, "ok"))]
    began, resumed = ({"event": event, "chain": [link]} for event, link in (("run", "old"), ("resume", "new")))
    log = written(tmp_path / "log", began, *first, resumed, *again, outcome(3, "failed", "outcome_unknown"))
    assert [
        (each["runs"], each["allowed"], each["spent"], each["denied"], each["unstarted"])
        for each in json.loads(audit(log, "--json").out)
    ] == [
        (1, {"pay": 3}, {"n": "1011"}, {}, {}),
        (0, {"pay": 1}, {"n": "100"}, {}, {}),
    ]
    shown = [(each["call"], each["outcome"]) for each in lines(audit(log, "--calls", "--json"))]
    assert shown == [(1, "unstarted"), (2, None), (0, None), (0, "ok"), (1, "ok"), (2, "ok"), (3, None)]
