"""The commands, with the rules of version 2."""

import json
import os
import pty
import subprocess
import sys

import pytest

from amla_caps import SigningKey

from .helpers import ENV, amla

POLICY = """
version = 2
sources.named = "given"
labels.untrusted = ["read"]
allow = [{ method = ["read", "wipe", "pay"] }, { method = "send", params.to = "from:named" }]
deny = [{ method = "wipe" }]
ask = [{ method = "pay", after = ["untrusted"] }]
budget = [{ method = "send", max_calls = 2, by = "to" }]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.toml").write_text(POLICY)
    (tmp_path / "bank.py").write_text("def read(): return 1\ndef pay(to): return 'paid'\ntools = [read, pay]")
    (tmp_path / "pay.js").write_text(
        r"console.error('\x1b[8m'); await read(); return await pay({to: 'a\x1b[2K\r\n\u202e\u200b\x7fb'})"
    )


def test_given_values():
    def check(to, *given):
        words = [f"--given={each}" for each in given]
        return amla("check", "send", json.dumps({"to": to}), "--policy", "policy.toml", *words)

    assert [check(to, "named=a=b", "named=40").returncode for to in ("a=b", 40, "40", "eve")] == [0, 0, 0, 1]
    assert check("", "named=").returncode == 1
    assert "--given named=VALUE, or --given named= for none" in check("a").stderr
    assert "no such source" in check("a", "named=", "nmaed=a").stderr
    assert "goes with --policy" in amla("check", "send", "--given", "named=a").stderr


def test_a_token_keeps_and_shows_every_kind_of_entry(tmp_path):
    key = SigningKey.generate()
    key.save("key.pem")
    (tmp_path / "policy.toml").write_text(
        POLICY.replace('"pay", after', f'"pay", approvers = ["{key.public_key}"], after')
    )
    link = ["--key", "key.pem", "--policy", "policy.toml", "--given", "named=ann"]
    assert "pass --ledger" in amla("mint", *link, "--holder", "key.pem").stderr
    first = amla("mint", *link, "--holder", "key.pem", "--ledger", "ledger.db").stdout
    link += ["--holder", SigningKey.generate().public_key]
    (tmp_path / "token").write_text(amla("attenuate", "--token", "-", *link, stdin=first).stdout)
    for shown in json.loads(amla("inspect", "token", "--json").stdout)["links"]:
        counts = [len(shown[kind]) for kind in ("capabilities", "denies", "asks", "shared_budgets", "labels")]
        assert counts == [2, 1, 1, 1, 1]
        assert shown["sources"] == [{"name": "named", "given": ["ann"], "origins": []}]
    verified = ["--token", "token", "--root", "key.pem", "--ledger", "ledger.db", "--json"]
    assert json.loads(amla("check", "wipe", *verified).stdout)["code"] == "forbidden"
    assert amla("check", "send", '{"to": "ann"}', *verified).returncode == 0


RUN = ["run", "pay.js", "--policy", "policy.toml", "--given", "named=", "--tools", "bank.py:tools"]


def test_an_ask_is_denied_without_a_terminal():
    done = amla(*RUN, stdin="y\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no terminal" in done.stderr


@pytest.mark.parametrize(("answer", "printed"), [(b"y\n", b"paid\n"), (b"\n", b""), (b"yes, but\n", b"")])
def test_an_ask_is_put_to_the_person_at_a_terminal(answer, printed):
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")  # Typed before the question, so it is no answer.
    command = [sys.executable, "-m", "amla_runner.cli", *RUN]
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, env=ENV) as process:
        os.close(theirs)
        shown = b""
        while not shown.endswith(b"[y/N] "):
            shown += os.read(ours, 4096)
        os.write(ours, answer)
        assert process.stdout.read() == printed
    os.close(ours)
    assert rb'"to": "a\u001b[2K\r\n\u202e\u200b\u007fb"' in shown
    assert b"Raised labels: untrusted" in shown
    assert b"\x1b" not in shown
