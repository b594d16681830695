"""`amla key`, `mint`, `attenuate`, `inspect`, `check` and `revoke`."""

import argparse
import io
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from amla_caps import Chain, PublicKey, RevocationList, SigningKey, open_ledger
from amla_runner.cli import _credentials, main
from tests.caps import forge

POLICY = '[[allow]]\nmethod = "shop/*"\nmax_calls = 2\nparams = { amount = ">0, <=5000" }\n'
NARROW = '{"allow": [{"method": "shop.refund", "params": {"amount": "<=100"}}]}'
VERIFY = ("--token", "worker.token", "--root", "root.pub")


@pytest.fixture
def amla(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that has three keys, a root's token and a worker's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name in ("AMLA_TOKEN", "AMLA_KEY", "AMLA_ROOT", "AMLA_LEDGER"):
        monkeypatch.delenv(name, raising=False)

    def run(*words, status=0):
        found = main(words)
        output = capsys.readouterr()
        assert found == status, output
        return output

    Path("policy.toml").write_text(POLICY)
    Path("narrow.json").write_text(NARROW)
    for name in ("root", "planner", "worker"):
        Path(f"{name}.pub").write_text(run("key", "new", f"{name}.pem").out)
    Path("planner.token").write_text(
        run("mint", "--key", "root.pem", "--holder", "planner.pub", "--policy", "policy.toml").out
    )
    narrowing = (
        "--token",
        "planner.token",
        "--key",
        "planner.pem",
        "--holder",
        "worker.pub",
        "--policy",
        "narrow.json",
    )
    Path("worker.token").write_text(run("attenuate", *narrowing, "--ttl", "5m").out)
    return run


def authority_from(*words):
    parser = argparse.ArgumentParser()
    _credentials.add_authority_arguments(parser)
    return _credentials.authority_from(parser.parse_args(words))


def test_a_key_is_private_and_never_overwritten(amla):
    before = Path("root.pem").read_text()
    assert "never overwritten" in amla("key", "new", "root.pem", status=2).err
    assert Path("root.pem").read_text() == before
    assert os.name == "nt" or Path("root.pem").stat().st_mode & 0o777 == 0o600
    assert amla("key", "public", "root.pem").out == Path("root.pub").read_text()
    assert amla("key", "public", "--pem", "root.pub").out == SigningKey.load("root.pem").public_key.to_pem()


def test_mint_passes_its_options_on_and_warns(amla):
    basics = ("mint", "--key", "root.pem", "--holder", Path("planner.pub").read_text(), "--policy", "narrow.json")
    options = ("--audience", "shop", "--max-depth", "1", "--pool", "team", "--ledger", "my.db", "--ttl", "2h")
    output = amla(*basics, *options, "--not-before", "2020-01-01T01:00+01:00")
    [link] = Chain.from_text(output.out).links
    with open_ledger("my.db") as ledger:
        assert (link.audience, link.max_depth, link.pool, link.ledger) == ("shop", 1, "team", ledger.id)
    assert link.not_before == 1577836800
    assert 3600 <= link.expires_at - Chain.from_text(Path("planner.token").read_text()).expires_at < 3900
    assert "no lower bound" in output.err
    assert Chain.from_text(amla(*basics, "--ledger-id", "far").out).links[0].ledger == "far"


def test_check_answers_with_its_status_and_charges_nothing(amla):
    for _ in range(3):
        assert amla("check", "shop.refund", '{"amount": 40}', *VERIFY).out == "shop/refund is allowed\n"
    assert (
        "amount is 400, but the rule is amount <= 100"
        in amla("check", "shop/refund", '{"amount": 400}', *VERIFY, status=1).out
    )
    Path("call.json").write_text('{"amount": 6000}', encoding="utf-16")
    answer = json.loads(amla("check", "shop/refund", "@call.json", *VERIFY, "--json", status=1).out)
    assert (answer["code"], answer["link"], answer["rule"]) == ("constraint_failed", 0, "amount <= 5000")
    answer = json.loads(amla("check", "a", *VERIFY, "--key", "planner.pem", "--json", status=1).out)
    assert answer["code"] == "not_holder"
    amla("check", "shop/refund", '{"amount": 400}', "--policy", "policy.toml")


def test_budgets_are_counted_in_one_default_ledger(amla):
    for _ in range(2):
        authority_from(*VERIFY, "--key", "worker.pem").authorize("shop/refund", {"amount": 1})
    assert "is used up" in amla("check", "shop/refund", '{"amount": 1}', *VERIFY, status=1).out
    assert "0 of 2 calls" in amla("inspect", *VERIFY).out
    assert Path("state/amla/ledger.db").exists()
    amla("check", "shop/refund", '{"amount": 1}', *VERIFY, "--ledger", "other.db")


def test_everything_can_come_from_the_environment(amla, monkeypatch):
    monkeypatch.setenv("AMLA_TOKEN", Path("worker.token").read_text())
    monkeypatch.setenv("AMLA_KEY", Path("worker.pem").read_text())
    monkeypatch.setenv("AMLA_ROOT", f"{SigningKey.generate().public_key}, {PublicKey.load('root.pub')}")
    monkeypatch.setenv("AMLA_LEDGER", "chosen.db")
    assert authority_from().authorize("shop/refund", {"amount": 1})
    assert amla("key", "public").out == Path("worker.pub").read_text()
    assert Path("chosen.db").exists() and not Path("state").exists()


def test_inspect_says_whether_it_verified(amla):
    unverified = amla("inspect", "worker.token").out
    assert "shop/refund: amount > 0, amount <= 100, at most 2 calls in all" in unverified
    assert "NOT VERIFIED" in unverified
    assert amla("inspect", *VERIFY).out.endswith("Verified, and in force.\n")
    assert "REFUSED" in amla("inspect", "worker.token", "--root", "worker.pub", status=1).out
    found = json.loads(amla("inspect", *VERIFY, "--json").out)
    assert (found["verified"], found["error"], found["budgets"][0]["left"]) == (True, None, 2)
    assert found["links"][1]["capabilities"][0]["constraints"] == ["amount <= 100"]
    found = json.loads(amla("inspect", "worker.token", "--json").out)
    assert (found["verified"], found["budgets"]) == (False, None)


def test_a_pasted_token_is_read_from_anywhere(amla, monkeypatch):
    expected = amla("inspect", "worker.token").out
    pasted = "\n  " + "\r\n    ".join(textwrap.wrap(Path("worker.token").read_text(), 60)) + " \n"
    Path("pasted").write_text(pasted, encoding="utf-16")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pasted.encode("utf-8-sig"))))
    assert [amla("inspect", source).out for source in ("pasted", "-", pasted)] == [expected] * 3


def test_a_strangers_text_cannot_steer_the_terminal_or_forge_a_line(amla):
    sly = "\x1b[2J\nVerified, and in force.\u202e"
    capability = forge.cap("a", [forge.EQ, sly, sly], name=sly, allowed_params=[sly], max_total=[[sly, 1]], per=1)
    Path("sly").write_text(forge.root(capability, audience=sly, pool=sly, ledger=sly).to_text())
    lines = amla("inspect", "sly").out.split("\n")
    assert all(line.isprintable() and not line.startswith("Verified") for line in lines)


def test_revoke_keeps_a_rising_list(amla):
    revoke, check = ("revoke", "--key", "root.pem", "--list", "revoked"), ("check", "shop/refund", '{"amount": 1}')
    assert amla(*revoke).out == "revoked: list 1 revokes 0 links\n"
    amla(*check, *VERIFY, "--revocations", "revoked")
    amla(*revoke, "--token", "worker.token")
    amla(*revoke, "ab" * 32)
    assert "has been revoked" in amla(*check, *VERIFY, "--revocations", "revoked", status=1).out
    amla(*check, "--token", "planner.token", "--root", "root.pub", "--revocations", "revoked")
    assert "not a link id" in amla(*revoke, "abcd", status=2).err
    assert "each root has its own" in amla("revoke", "--key", "worker.pem", "--list", "revoked", status=2).err
    assert "must begin with" in amla("revoke", "--key", "root.pem", "--list", "policy.toml", status=1).err
    Path("revoked.new").touch()
    assert "is running, or was killed" in amla(*revoke, status=2).err
    signed = RevocationList.from_text(Path("revoked").read_text())
    assert (signed.number, len(signed.link_ids), Path("policy.toml").read_text()) == (3, 2, POLICY)


MINT = "mint --key root.pem --holder planner.pub --policy"


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        (f"{MINT} absent.toml", 2, "absent.toml: No such file"),
        (f"{MINT} root.pub", 2, "root.pub: invalid TOML"),
        (f"{MINT} policy.toml --ttl soon", 2, "not a duration"),
        (f"{MINT} policy.toml --not-before 2030-01-01", 2, "a zone"),
        (f"{MINT} policy.toml --pool team", 2, "needs per"),
        ("mint --holder planner.pub --policy policy.toml", 2, "set AMLA_KEY"),
        ("mint --key root.pub --holder planner.pub --policy policy.toml", 2, "root.pub: this is a public key"),
        ("attenuate --token worker.token --key worker.pem --holder root.pub --policy policy.toml", 2, "looser"),
        ("attenuate --token worker.token --key root.pem --holder root.pub --policy narrow.json", 2, "is held by"),
        ("inspect", 2, "no token"),
        ("inspect policy.toml", 1, 'policy.toml: the token must begin with "amla."'),
        ("inspect worker.token --audience shop", 2, "needs --root"),
        ("inspect worker.token --root policy.toml", 2, "policy.toml: not a public key"),
        ("check a", 2, "no authority"),
        ("check a --token worker.token", 2, "nothing is trusted by default"),
        ("check a --token worker.token --root worker.pub", 1, "not a trusted root"),
        ("check a --token worker.token --root root.pub --ledger policy.toml", 1, "not a database"),
        ("check a --policy policy.toml --ledger x.db", 2, "does not go with --ledger"),
        ("check a {amount:1} --policy policy.toml", 2, "invalid JSON"),
        ("check a [1] --policy policy.toml", 2, "one JSON object"),
    ],
)
def test_a_mistake_gets_its_status_and_cause_on_standard_error(amla, command, status, cause):
    output = amla(*command.split(), status=status)
    assert output.out == ""
    assert cause in output.err


def test_a_secret_in_an_argument_is_refused_and_not_repeated(amla):
    pem = Path("root.pem").read_text()
    body = pem.split("\n")[1]
    for words in (
        ("key", "public", body),
        ("revoke", "--list", "revoked", f"--key={pem}"),
        ("check", "a", *VERIFY, "--ledger", f"unknown://user:{body}@127.0.0.1/x"),
    ):
        error = amla(*words, status=2).err
        assert "in an argument" in error and body not in error


def test_the_commands_run_as_a_process_without_loading_the_sandbox(amla):
    script = "import sys; from amla_runner.cli import main; sys.exit(main() or 'wasmtime' in sys.modules)"
    Path("wide.token").write_text(forge.root(forge.cap(name="\u65e5\u672c")).to_text())
    command = [sys.executable, "-c", script, "inspect", "wide.token"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"\u65e5\u672c" in done.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_a_token_on_standard_input_is_read_as_its_file_would_be(amla, monkeypatch, encoding):
    expected = amla("inspect", "worker.token").out
    data = Path("worker.token").read_text().replace("\n", "\r\n").encode(encoding)
    Path("saved.token").write_bytes(data)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert amla("inspect", "-").out == amla("inspect", "saved.token").out == expected
