import logging
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from amla_caps import PolicyError, SigningKey
from amla_caps.issuer import _database, _folder, create_app, explain_folder, init_folder, rotate_key
from amla_caps.ledger._sql import DatabaseError
from tests.issuer.harness import InThread, eventually, refusal, write_settled

SAMPLE = Path(__file__).parents[1] / "samples" / "issuer-v1"
MISSING = object()


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("version", 3, "this release reads version 1"),
        ("issuer", MISSING, '"issuer" is missing'),
        ("role", {}, 'did you mean "roles"'),
        ("revocation_ttl", "soon", "revocation_ttl: .* not a duration"),
        ("limits.burst", True, "limits: burst: expected a whole number"),
        ("roles.support.max_ttl", MISSING, 'roles.support: "max_ttl" is missing'),
        ("roles.support.max_depth", 31, "from 0 to 30"),
        ("roles.support.audience", None, "audience: expected printable text"),
        ("roles.support.ledger", MISSING, "amla issuer ledger-id"),
        ("roles.support.ledger", "postgresql://u:hunter2@db/x", "not its path or URL"),
        ("roles.support.allow", [{"method": "a", "max_calls": 1}], "needs per"),
        ("roles.support.allow", [{"method": "a", "params": {"x": "<=1,000"}}], r"roles.support: allow\[0\]: params"),
        ("roles.support.allow", [{"method": f"tool{n}/{'x' * 90}"} for n in range(800)], "the limit is 65,536"),
        ("clients.alice.roles", ["suport"], 'did you mean "support"'),
        ("clients.alice.roles", "support", "expected a list"),
        ("clients.alice.disabled", True, 'unknown key "disabled"'),
        ("clients.alice.api_keys", ["amla_key_hunter2"], "entry 0 is not"),
        ("clients.a/b", {"roles": []}, "is not a name"),
        ("admins.admin.roles", ["support"], 'unknown key "roles"'),
    ],
)
def test_a_mistake_is_named(home, place, value, cause):
    *path, last = place.split(".")
    table = home.policy
    for key in path:
        table = table[key]
    if value is MISSING:
        del table[last]
    else:
        table[last] = value
    home.save()
    with pytest.raises(PolicyError, match=cause) as caught:
        create_app(home.path)
    assert "policy.toml" in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_one_key_is_never_both_a_clients_and_an_admins(home):
    home.save(admins={"admin": {"api_keys": [home.hashes["alice"]]}})
    with pytest.raises(PolicyError, match="a key of alice already"):
        explain_folder(home.path)


def test_a_change_applies_and_a_broken_one_is_reported(issuer, home, caplog):
    home.policy["roles"]["support"]["max_ttl"] = 60
    issuer.change_policy()
    assert issuer.chain()[0].expires_at <= issuer.now() + 60

    def reports():
        # The issuer of an earlier test may still be shutting down.
        return [text for _, level, text in caplog.record_tuples if level == logging.ERROR and str(home.path) in text]

    for damage in (lambda path: write_settled(path, "[roles"), Path.unlink):
        caplog.clear()
        damage(home.path / "policy.toml")
        eventually(reports)
        assert not issuer.call("GET", "/readyz").json()["current"]
        assert "amla_issuer_policy_current 0.0" in issuer.call("GET", "/metrics").text
        assert issuer.chain()[0].expires_at <= issuer.now() + 60
        [report] = reports()
        assert "the last good one stays" in report
        assert "policy.toml" in report
        home.save()
        eventually(lambda: issuer.call("GET", "/readyz").json()["current"])


def test_a_file_that_is_still_being_written_is_left_alone(home, monkeypatch):
    monkeypatch.setattr(_folder, "_LOOK_EVERY", 0)
    monkeypatch.setattr(_folder, "_SETTLE", 5)
    folder, path = _folder.Folder(home.path), home.path / "policy.toml"
    path.write_text('issuer = "half"')
    monkeypatch.setattr(_folder, "time", SimpleNamespace(monotonic=time.monotonic, time=lambda: path.stat().st_mtime))
    assert folder.policy.get().issuer == "test"
    write_settled(path, 'issuer = "whole"')
    monkeypatch.setattr(_folder, "time", time)
    assert folder.policy.get().issuer == "whole"


def test_the_first_policy_reads_the_same_as_windows_saves_it(tmp_path):
    init_folder(tmp_path, client="a.b")
    path, expected = tmp_path / "policy.toml", explain_folder(tmp_path)
    assert "client a.b: support" in expected
    text = path.read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert explain_folder(tmp_path) == expected


def test_key_files(home):
    keys = home.path / "keys"
    second = rotate_key(home.path)
    assert f"key {second} in root-2-" in explain_folder(home.path)
    for name in ("backup.pem", "root-3-20301399T000000Z.pem", "root-2.pem"):
        SigningKey.generate().save(keys / name)
        with pytest.raises(PolicyError, match=r"is named like|same number"):
            explain_folder(home.path)
        (keys / name).unlink()


def test_a_database_that_is_not_ours_is_never_used(home):
    with pytest.raises(PolicyError, match="some other database"):
        create_app(home.path, database=home.ledger)
    with closing(sqlite3.connect(home.path / "issuer.db")) as db, db:
        db.execute("UPDATE amla_issuer SET version = 99")
    with pytest.raises(PolicyError, match="version 99"):
        create_app(home.path)
    (home.path / "issuer.db").unlink()
    with pytest.raises(PolicyError, match="there is no database"):
        create_app(home.path)


def test_a_later_release_migrates_the_database_wholly_or_not_at_all(serve, database, monkeypatch):
    old = serve(database=database)
    old.revoke(*old.chain())
    log, revoked = old.log(), old.revoked()
    old.stop()

    step = ["ALTER TABLE amla_issuer_log ADD COLUMN note TEXT"]
    released = _database.MIGRATIONS
    monkeypatch.setattr(_database, "MIGRATIONS", [*released, [*step, "not SQL"]])
    with pytest.raises(DatabaseError), _database.open_database(database).transaction(write=False):
        pass
    monkeypatch.setattr(_database, "MIGRATIONS", [*released, step])
    for _ in range(2):
        new = serve(database=database)
        assert (new.log(), new.revoked()) == (log, revoked)
    with _database.open_database(database).transaction(write=False) as db:
        assert db.rows("SELECT note FROM amla_issuer_log") == [(None,)]


def test_the_frozen_folder_of_version_1_opens(tmp_path, started):
    """Its API keys and root key were made for this sample, and guard nothing."""
    path = shutil.copytree(SAMPLE, tmp_path / "issuer")
    keys = {name: f"amla_key_sample_{name}" for name in ("alice", "bob", "leaked", "admin")}
    issuer = started(InThread(SimpleNamespace(path=path, keys=keys, policy={"issuer": "sample"})))
    log = issuer.log()
    issuer.skew = log[-1]["issued_at"] - time.time() + 1

    assert [(each["client"], each["series"] is None, each["revoked_at"] is None) for each in log] == [
        ("alice", True, True),
        ("alice", False, True),
        ("alice", True, False),
        ("bob", True, False),
    ]
    assert issuer.revoked() == {log[2]["link_id"], log[3]["link_id"]}
    assert [each["state"] for each in issuer.wait_for_keys(2)] == ["previous", "signing"]
    seen = issuer.call("POST", "/v1/inspect", "alice", json={"token": log[0]["token"]}).json()
    assert (seen["code"], [each["limit"] for each in seen["budgets"]]) == ("in_force", [20, "300.5"])
    assert refusal(issuer.ask("bob")) == (403, "client_disabled")
    assert refusal(issuer.ask("leaked")) == (401, "unauthenticated")
    assert issuer.chain()[0].links[0].pool == "sample/alice"
    assert issuer.log()[-1]["entry"] == 5
