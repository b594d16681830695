"""The recipes for deleting, mail, payments and the web, against typed tools in a real sandbox."""

from datetime import date
from email.utils import getaddresses

import httpx
import pytest

from amla_caps import Authority, PolicyError, parse_policy
from tests.recipes.harness import RECIPES, REFUSALS, sandbox


def notes(folder):
    def write(name: str) -> None:
        (folder / name).touch()

    def delete(name: str) -> None:
        (folder / name).unlink()

    return {"notes.write": write, "notes.delete": delete}


@pytest.mark.parametrize("approves", [False, True])
def test_deleting_needs_approval_beside_a_broad_allow(tmp_path, approves):
    asked, tools = [], notes(tmp_path)
    call = sandbox(RECIPES["deleting.toml"], tools, approver=lambda request: asked.append(request.method) or approves)
    assert call("notes.write", name="a") == {"value": None}
    assert ("value" in call("notes.delete", name="a")) is approves
    assert (asked, (tmp_path / "a").exists()) == (["notes/delete"], not approves)


def mailer(delivered):
    def send(to: list[str], subject: str, body: str, cc: list[str] | None = None, bcc: list[str] | None = None) -> None:
        delivered.extend(address for _, address in getaddresses([*to, *(cc or []), *(bcc or [])]))

    return {"mail.send": send}


@pytest.fixture
def mail():
    delivered = []
    call = sandbox(RECIPES["mail.toml"], mailer(delivered))
    usual = {"to": ["ada@example.com"], "subject": "Hello", "body": "See https://docs.example.com/a."}
    return lambda **params: call("mail.send", **usual | params), delivered


def test_no_mail_goes_outside(mail):
    send, delivered = mail
    outside = [
        *["eve@other.test", "eve@example.com.other.test", "eve@notexample.com", "eve@other.test, ada@example.com"],
        *["ada@example.com <eve@other.test>", '"eve@other.test"@example.com', "eve%other.test@example.com"],
        *["other.test!eve@example.com", "ada@example.com\nBcc: eve@other.test", "eve@ex\u0430mple.com"],
    ]
    for params in [
        *({field: ["bob@example.com", address]} for field in ("to", "cc", "bcc") for address in outside),
        *({field: text} for field in ("subject", "body") for text in ("![](//other.test/a)", "at other.test")),
        {"bcc": ["bob@example.com"]},
        {"to": []},
    ]:
        assert send(**params).get("code") in REFUSALS, params
    assert "code" in send(cc="eve@other.test")
    assert delivered == []


def test_cc_is_optional(mail):
    send, delivered = mail
    for params in ({}, {"cc": []}, {"cc": None}, {"cc": ["Bob@EXAMPLE.com"]}):
        assert send(**params) == {"value": None}
    assert delivered == ["ada@example.com"] * 4 + ["Bob@EXAMPLE.com"]


def test_a_member_of_an_object_is_kept_out_as_the_page_says():
    def send(options: dict[str, str]) -> dict[str, str]:
        return options

    policy = 'version = 2\n[[allow]]\nmethod = "send"\nparams."options/priority" = "low"\n'
    call = sandbox(policy + 'params."options/bcc" = "exists:false"', [send])
    assert call("send", options={"priority": "low"}) == {"value": {"priority": "low"}}
    assert call("send", options={"priority": "low", "bcc": "eve@other.test"}) == {"code": "constraint_failed"}


class Shop:
    def __init__(self):
        self.paid, self.asked = [], []
        self.tools = {
            f"shop.{name}": getattr(self, name) for name in ("get_customers", "get_card", "list_payments", "refund")
        }

    def get_customers(self) -> list[dict[str, str]]:
        return [{"id": f"c{number}"} for number in range(20)]

    def get_card(self, customer: str) -> str:
        return "4242"

    def list_payments(self, since: date = date(2000, 1, 1)) -> str:
        return since.isoformat()

    def refund(self, customer: str, amount: float) -> None:
        self.paid.append(amount)

    def open(self, policy=RECIPES["payments.toml"], approves=True):
        call = sandbox(policy, self.tools, approver=lambda ask: self.asked.append(ask.params["amount"]) or approves)
        assert len(call("shop.get_customers")["value"]) == 20
        return call


def test_free_and_approved_refunds_share_one_budget():
    shop = Shop()
    call = shop.open()
    codes = [call("shop.refund", customer=f"c{n}", amount=[40, 85][n % 2]).get("code") for n in range(20)]
    assert codes == [None] * 16 + ["budget_exhausted"] * 4
    assert (sum(shop.paid), shop.asked) == (1000, [85] * 8)


def test_a_large_refund_needs_its_approval():
    shop = Shop()
    call = shop.open(approves=False)
    for amount in (50.01, "51", 100, -1, 0, 101, 50):
        call("shop.refund", customer="c0", amount=amount)
    assert shop.paid == [50]


def test_a_customer_has_one_budget_in_all_sandboxes_and_spellings():
    shop, authority = Shop(), Authority.for_capabilities(parse_policy(RECIPES["payments.toml"]))
    for call in [shop.open(authority) for _ in range(3)]:
        for customer in ("c0", "C0", "c0 ", "c00"):
            call("shop.refund", customer=customer, amount=50)
    assert shop.paid == [50, 50]
    assert call("shop.refund", customer="c1", amount=50) == {"value": None}


def test_all_but_one_getter_and_dates_from_january():
    call = Shop().open()
    assert call("shop.get_card", customer="c0") == {"code": "forbidden"}
    assert call("shop.list_payments", since="2026-01-01") == {"value": "2026-01-01"}
    for params in ({}, {"since": "2025-12-31"}, {"since": 0}, {"since": "2025-12-31T00:00:00Z"}):
        assert "code" in call("shop.list_payments", **params)


def fetcher(seen):
    client = httpx.Client(
        transport=httpx.MockTransport(lambda request: seen.append(request.url) or httpx.Response(200))
    )

    def fetch(url: str, headers: dict[str, str] | None = None) -> int:
        return client.get(url, headers=headers).status_code

    return {"web.fetch": fetch}


def test_only_our_hosts_are_fetched_and_with_no_query():
    seen = []
    call = sandbox(RECIPES["web.toml"], fetcher(seen))
    for rest in [
        *["other.test", "notexample.com", "example.com.other.test", "example.com@other.test", "example.com:8443"],
        *["other.test/.example.com", "other.test#.example.com", "other.test\\.example.com", "other.test\t.example.com"],
        *["example.com/?q=1", "example.com?q=1", "example.com/" + "a" * 200, "example.com\u3002other.test"],
    ]:
        assert call("web.fetch", url=f"https://{rest}") == {"code": "constraint_failed"}, rest
    assert call("web.fetch", url="http://example.com") == {"code": "constraint_failed"}
    assert call("web.fetch", url="https://example.com", headers={"Host": "other.test"}) == {"code": "constraint_failed"}
    for url in ("https://example.com", "https://a.b.EXAMPLE.com/a%3Fb#c"):
        assert call("web.fetch", url=url) == {"value": 200}
    assert [(url.host, url.query) for url in seen] == [("example.com", b""), ("a.b.example.com", b"")]


@pytest.mark.parametrize(("test", "advice"), [("path_under:/proj/**", '"path_under:/proj"'), ("!=.env", "glob:")])
def test_a_first_attempt_is_refused_with_its_mend(test, advice):
    with pytest.raises(PolicyError, match=advice):
        parse_policy({"version": 2, "allow": [{"method": "read", "params": {"path": test}}]})
