"""What the issuer tells an operator: usage by period, and the log by time. Also whom a chain is issued to."""

import asyncio
import hashlib
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import cbor2
import pytest

from amla_caps import Chain, PolicyError, SigningKey, open_ledger, read_text
from amla_caps._api.chain import signed_links
from amla_caps.client import AsyncIssuerClient, IssuerError
from amla_caps.issuer import explain_folder
from tests.issuer.counted import count_at_the_issuer, paying, post, spent
from tests.issuer.harness import REFUND, InThread, refusal, write_settled
from tests.issuer.test_cli import amla  # noqa: F401
from tests.issuer.test_oidc import ISSUER, RSA, jwk, token, write_keys
from tests.issuer.test_policy import SAMPLE

DAY = 86400


@pytest.fixture
def home(home):
    return count_at_the_issuer(home)


def figures(budgets, *more):
    return sorted(
        (each["client"], *(each[key] for key in more), each["budget"], each["param"] or "", each["spent"], each["left"])
        for each in budgets
    )


def test_usage_shows_what_is_spent_and_left_whoever_counts(home, serve, database, client_of):
    home.policy["clients"]["bob"]["roles"] = ["support"]
    home.save()
    issuer = serve(database=database)
    alice = client_of(issuer).authority()
    alice.authorize("pay", {"amount": 0.1})
    for customer in "ab":
        alice.authorize("credit", {"customer": customer, "amount": 8})
    assert not alice.check("pay", {"amount": 100}) and alice.check("pay", {"amount": 1})
    client_of(issuer, "bob", ledger=home.ledger).authority().authorize(REFUND, {"amount": 1})

    own = [
        ("alice", "goodwill", "amount", 16, None),
        ("alice", "pay", "", 1, 999),
        ("alice", "pay", "amount", "0.1", "99.9"),
    ]
    assert figures(client_of(issuer).usage()) == own
    assert figures(client_of(issuer, "admin").usage()) == [*own, ("bob", REFUND, "", 1, 2)]
    for who, whose, code in (("bob", "alice", "forbidden"), ("admin", "alcie", "not_found")):
        with pytest.raises(IssuerError) as caught:
            list(client_of(issuer, who).usage(whose))
        assert caught.value.code == code

    home.policy["roles"]["support"]["ledger"] = "0" * 24
    issuer.change_policy()
    assert figures(client_of(issuer, "bob").usage()) == [("bob", REFUND, "", None, None)]


def test_past_periods_are_kept_paged_and_dropped_with_the_log(home, serve, database, client_of):
    daily = [{"method": "pay", "max_total": {"amount": 100}, "per": "1d"}]
    home.policy["keep_log"] = "5d"
    count_at_the_issuer(home, allow=daily, budget=[])
    issuer, today = serve(database=database), int(time.time()) // DAY * DAY
    for day in range(3):
        issuer.skew = today + day * DAY + DAY // 2 - time.time()
        post(issuer, "charge", *issuer.chain(), **paying(str(10 + day)))
    admin = client_of(issuer, "admin")

    def seen(**span):
        return [((each["starts_at"] - today) // DAY, each["spent"]) for each in admin.usage("alice", **span)]

    assert seen() == [(2, 12)]
    assert seen(since=today) == [(0, 10), (1, 11), (2, 12)]
    assert seen(since=today + DAY, until=datetime.fromtimestamp(today + 2 * DAY, UTC)) == [(1, 11)]
    assert [each["entry"] for each in admin.log(since=today + DAY, until=today + 2 * DAY)] == [2]
    assert [each["entry"] for each in admin.log("alice", since=today + DAY)] == [2, 3]
    assert list(admin.log(until=today)) == []
    with pytest.raises(PolicyError, match="time zone"):
        admin.log(since=datetime(2030, 1, 1))

    pages, after = [], ""
    while after is not None:
        page = issuer.call("GET", "/v1/usage", "admin", params={"since": 0, "limit": 1, "after": after}).json()
        pages, after = pages + page["budgets"], page["next"]
    assert len(pages) == 4

    async def fetched():
        async with AsyncIssuerClient(issuer.url, home.keys["admin"]) as client:
            return [each async for each in client.usage(since=0)]

    assert asyncio.run(fetched()) == pages

    later = serve(database=database)
    later.skew = issuer.skew + 4 * DAY
    later.chain()
    assert seen(since=0) == [(1, 11), (2, 12)]


def test_the_commands_print_a_table_or_json(amla, issuer, home, client_of, monkeypatch):  # noqa: F811
    client_of(issuer).authority().authorize("pay", {"amount": 40.5})
    monkeypatch.setenv("AMLA_ISSUER", issuer.url)
    monkeypatch.setenv("AMLA_ADMIN_KEY", home.keys["admin"])
    assert amla("usage", "alice").splitlines() == [
        "CLIENT  BUDGET    OF      FROM (UTC)           UNTIL                SPENT  LIMIT           LEFT",
        "alice   goodwill  amount  1970-01-01 00:00:00  2069-08-29 00:00:00  0      10 by customer  -",
        "alice   pay       calls   1970-01-01 00:00:00  2069-08-29 00:00:00  1      1000            999",
        "alice   pay       amount  1970-01-01 00:00:00  2069-08-29 00:00:00  40.5   100             59.5",
    ]
    assert [json.loads(line)["client"] for line in amla("usage", "--json").splitlines()] == ["alice"] * 3 + ["bob"] * 3
    assert json.loads(amla("log", "--since", "2020-01-01", "--until", "2100-01-01T00:00+02:00", "--json"))["entry"] == 1
    assert amla("log", "--until", "2020-01-01") == ""
    assert "before --until" in amla("log", "--since", "2020-01-01", "--until", "2020-01-01", status=2)


@pytest.fixture
def workloads(home):
    write_keys(home, "one", jwk(RSA.public_key(), "RS256", kid="a"))
    count_at_the_issuer(home, identify=True, budgets_by="subject")
    home.policy["clients"]["alice"]["oidc"] = [{"provider": "one", "claims": {"team": "ops"}}]
    home.save(oidc={"one": {"issuer": ISSUER, "audience": "amla", "jwks_file": "one.json"}})
    return lambda subject: token(sub=subject, team="ops")


def test_each_subject_is_named_in_its_chain_and_has_budgets_of_its_own(workloads, serve, client_of, home):
    issuer = serve()
    ann, again, ben = (client_of(issuer, workloads(name)).authority() for name in ("ann", "ann", "ben"))
    assert (ann.chain.links[0].client, ann.chain.links[0].subject) == ("alice", "one:ann")
    ann.authorize("pay", {"amount": 60})
    assert [spent(each) for each in (again, ben)] == [[1, 60], [0, 0]]
    assert client_of(issuer).inspect(ann.chain)["subject"] == "one:ann"
    sums = [each for each in client_of(issuer).usage() if (each["budget"], each["param"]) == ("pay", "amount")]
    assert figures(sums, "subject") == [
        ("alice", "one:ann", "pay", "amount", 60, 40),
        ("alice", "one:ben", "pay", "amount", 0, 100),
    ]

    for who in ("alice", workloads("a\nb"), workloads("x" * 509)):
        assert refusal(issuer.ask(who)) == (403, "role_not_allowed")
    chain, key = issuer.chain(workloads("ann"))
    assert refusal(issuer.ask(workloads("ben"), key, renews=chain.link_ids[-1])) == (403, "not_renewable")
    assert issuer.ask(workloads("ann"), key, renews=chain.link_ids[-1]).status_code == 200
    assert "warning: the role counted has budgets by subject" in explain_folder(home.path).partition("client bob")[2]


def test_a_role_that_does_not_opt_in_names_nobody(issuer):
    link = issuer.chain()[0].links[0]
    assert (link.client, link.subject) == (None, None)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"identify": 1}, "true or false"),
        ({"budgets_by": "sub"}, '"client" or "subject"'),
        ({"renew_workers": "1h", "max_depth": 0}, "needs max_depth"),
        ({"ledger": "Issuer"}, '"issuer" or'),
    ],
)
def test_a_wrong_option_is_named(home, option, cause):
    with pytest.raises(PolicyError, match=cause):
        explain_folder(count_at_the_issuer(home, **option).path)


def test_the_frozen_database_of_version_1_gains_a_ledger_and_keeps_its_log(tmp_path, started):
    path = shutil.copytree(SAMPLE, tmp_path / "issuer")
    role = (
        '\n[roles.counted]\nmax_ttl = 60\nledger = "issuer"\nallow = [{method = "pay", max_calls = 1, per = "5200w"}]\n'
    )
    client = '[clients.carol]\nroles = ["counted"]\napi_keys = ["sha256:{}"]\n'
    digest = hashlib.sha256(b"amla_key_carol").hexdigest()
    write_settled(path / "policy.toml", read_text(path / "policy.toml") + role + client.format(digest))
    keys = {"carol": "amla_key_carol", "admin": "amla_key_sample_admin"}
    issuer = started(InThread(SimpleNamespace(path=path, keys=keys, policy={"issuer": "sample"})))
    held = issuer.chain("carol")
    assert [post(issuer, "charge", *held, **paying("1")).json()["paid"] for _ in range(2)] == [[0], None]
    assert [each["client"] for each in issuer.log()] == ["alice", "alice", "alice", "bob", "carol"]


def test_the_frozen_database_of_version_3_goes_on_counting(tmp_path, started):
    """The client wrote its hashes, and these are made from the specification. Its keys guard nothing."""
    path = shutil.copytree(SAMPLE.with_name("issuer-v3"), tmp_path / "issuer")
    for key in path.rglob("*.pem"):
        key.chmod(0o600)
    keys = {"admin": "amla_key_sample_admin"}
    issuer = started(InThread(SimpleNamespace(path=path, keys=keys, policy={"issuer": "test"})))
    [entry] = issuer.log()
    issuer.skew = entry["issued_at"] - time.time() + 10
    held = Chain.from_text(entry["token"]), SigningKey.load(path / "holder.pem")

    def hashed(salt):
        return hashlib.sha256(cbor2.dumps(["amla/value/1", salt, ["ann"]])).hexdigest()

    reading = post(issuer, "read", *held).json()
    assert (reading["spent"], reading["labels"]) == (["1", "40.5"], ["untrusted"])
    values = [hashed(signed_links(held[0])[0].grant.conversation.id), "0" * 64]
    sources = [{"link": 0, "source": "contacts", "values": values}]
    assert post(issuer, "look-up", *held, sources=sources).json()["held"] == [True, False]
    tree = hashlib.sha256(cbor2.dumps(["pool", "test/alice"])).digest()
    credit = paying("1", [0, 1], method="credit", by={"customer": hashed(tree)})
    assert post(issuer, "charge", *held, **credit).json()["paid"] is None
    usage = issuer.call("GET", "/v1/usage?client=alice", "admin").json()["budgets"]
    assert [spent for *_, spent, _ in figures(usage)] == [10, 1, "40.5"]


@pytest.mark.full
def test_a_postgres_database_of_version_1_migrates_beside_a_shared_ledger(home, serve, postgres_url):
    import psycopg

    with psycopg.connect(postgres_url) as connection:
        connection.execute(read_text(SAMPLE.parent / "issuer-v1.postgres.sql"))
        connection.execute(read_text(SAMPLE.parent / "ledger-v1.postgres.sql"))
        shared = connection.execute("SELECT * FROM amla_ledger_rows ORDER BY key").fetchall()
    issuer = serve(database=postgres_url)
    assert post(issuer, "charge", *issuer.chain(), **paying("1")).json()["paid"] == [0]
    assert [(each["client"], each["revoked_at"] is None) for each in issuer.log()] == [
        ("alice", True),
        ("bob", False),
        ("alice", True),
    ]
    assert refusal(issuer.ask("bob")) == (403, "client_disabled")
    with open_ledger(postgres_url), psycopg.connect(postgres_url) as connection:
        assert connection.execute("SELECT * FROM amla_ledger_rows ORDER BY key").fetchall() == shared


def test_roles_that_share_a_counter_show_its_latest_total_and_their_greatest_limit(home, serve, client_of):
    def role(most):
        return {"ledger": "issuer", "max_ttl": 900, "allow": [{"method": "pay", "max_calls": most, "per": "5200w"}]}

    clients = {"alice": {"roles": ["big", "small"], "api_keys": [home.hashes["alice"]]}}
    home.save(roles={"big": role(5000), "small": role(100)}, clients=clients)
    client = client_of(serve())
    authorities = [client.authority("big"), client.authority("small")] * 6
    with ThreadPoolExecutor(12) as pool:
        for total in range(12, 97, 12):
            list(pool.map(lambda each: each.authorize("pay"), authorities))
            assert [(each["spent"], each["limit"]) for each in client.usage()] == [(total, 5000)]


def test_a_subject_reads_nothing_of_another(workloads, serve, client_of):
    issuer = serve()
    ann, ben = (client_of(issuer, workloads(name)) for name in ("ann", "ben"))
    hers, his = ann.authority(), ben.authority()
    hers.authorize("pay", {"amount": 60})
    assert {each["subject"] for each in ben.usage()} == {"one:ben"} and ben.inspect(his.chain)["counted"]
    assert [each["link_id"] for each in ben.log()] == [his.chain.link_ids[-1]]
    assert len(list(client_of(issuer).log())) == 2
    with pytest.raises(IssuerError, match="another client or subject"):
        ben.inspect(hers.chain)
    body = {"token": hers.chain.to_text()}
    assert [
        issuer.call("POST", "/v1/ledger/read", workloads(name), json=body).status_code for name in ("ann", "ben")
    ] == [200, 403]
