"""Generated chains and calls. Links are forged, so a child may state anything at all."""

import itertools
from fractions import Fraction

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from amla_caps import (
    AmlaError,
    Chain,
    Denied,
    InvalidToken,
    MemoryLedger,
    PublicKey,
    SigningKey,
    Verifier,
    parse_policy,
)
from amla_caps._decide.constraints import call_test, unmet
from amla_caps._decide.verdicts import PASS
from amla_caps._wire.constraints import read_constraint
from amla_caps._wire.patterns import covers, overlaps
from tests.caps import forge as f
from tests.caps import fuzz, model, vectors_tokens
from tests.caps.world import fails


def quick(examples, **more):
    checks = list(HealthCheck)
    return settings(
        max_examples=examples, derandomize=True, deadline=None, database=None, suppress_health_check=checks, **more
    )


# Few values, so that generated rules and calls meet often.
NUMBERS = [0, 1, 2, 3, -1, 0.1, 0.2, 0.3, 1.0, 2**53, 2**53 + 1, 1e23, 10**23]
TEXTS = ["a", "ab", "b", "1", "/a", "/a/b", "/ab", "/a/../b", "/a//b"]
SCALARS = [*NUMBERS, *TEXTS, True, False]
VALUES = [*SCALARS, None, "", [], {}, [1], [1, 2.5], [1, "a"], [None], {"y": 1}, {"y": "a"}, {"0": 1}, [{"y": 1}, {}]]
PATHS = ["x", "y", "x/y", "x/0", "x/*", "x/*/y"]


def wire(value):
    return f.number(value) if type(value) in (int, float) else value


def leaves(path):
    yield from ([code, path, wire(n)] for code in (f.LT, f.LTE, f.GT, f.GTE) for n in NUMBERS)
    yield from ([code, path, wire(n)] for code in (f.EQ, f.NE) for n in SCALARS)
    sets = [[1, 2], ["a", "b"], [True], [1, "a"], [False, 0.1], [10**23, "1", True]]
    yield from ([code, path, list(map(wire, each))] for code in (f.IN, f.NOT_IN) for each in sets)
    yield from ([code, path, text] for code in (f.STARTS_WITH, f.ENDS_WITH, f.CONTAINS) for text in ("a", "b", "1"))
    yield from ([f.MAX_LENGTH, path, n] for n in range(3))
    yield from ([f.EXISTS, path], [f.NOT_EXISTS, path], [f.PATH_UNDER, path, "/a"])


LEAVES = [leaf for path in PATHS for leaf in leaves(path)]
EASY = [[f.LTE, "x", 2], [f.GT, "x", 0], [f.LTE, "x", 1], [f.NOT_EXISTS, "y"], [f.IN, "x", [1, 2, b"1e-1"]]]

leaf = st.sampled_from(EASY) | st.sampled_from(EASY) | st.integers(0, len(LEAVES) - 1).map(lambda index: LEAVES[index])
constraints = leaf | st.builds(lambda *parts: list(parts), st.sampled_from([f.ALL, f.ANY]), leaf, leaf)
limits = st.sampled_from(
    [{}] * 3
    + [{"max_calls": n} for n in (0, 1, 2, 4)]
    + [{"max_total": [["x", n]]} for n in (b"3e-1", 2, 5)]
    + [{"max_calls": 1, "per": 10}, {"max_calls": 3, "max_total": [["x", 3]], "per": 20}, {"allowed_params": ["x"]}]
)
capabilities = st.builds(
    lambda pattern, tests, more: f.cap(pattern, *tests, **more),
    st.sampled_from(["**", "**", "a/*", "a/**", "*/b", "a/b", "c"]),
    st.lists(constraints, max_size=1),
    limits,
)
links = st.lists(capabilities, min_size=1, max_size=3)
methods = st.sampled_from(["a/b", "a/b", "a/b", "a/c", "c"])
arguments = st.sampled_from([{"x": n} for n in (1, 2, 0.1, 0)]) | st.dictionaries(
    st.sampled_from("xy"), st.sampled_from(VALUES)
)
calls = st.lists(st.tuples(methods, arguments), min_size=4, max_size=8)

ROOT = PublicKey(f.public("root"))


def authority(verifier, chain):
    return verifier.verify(chain.to_bytes(), SigningKey(f.seed(chain.holder)))


def build(grants):
    chain = f.Forged()
    for each in grants:
        chain = chain.then(*each)
    return chain


def params_test(constraint):
    test = call_test(read_constraint(constraint), None, (), PASS)
    return lambda params: not unmet([test], params, params, {})


def test_every_operator_agrees_with_the_model_on_every_kind_of_value():
    outcomes = set()
    for constraint in LEAVES:
        test = params_test(constraint)
        for params in [{}, *({"x": value} for value in VALUES)]:
            assert test(params) is model.is_met(constraint, {}, model.Call("a", params)), (constraint, params)
            outcomes.add((constraint[0], test(params)))
    assert len(outcomes) == 2 * 15


def test_patterns_agree_with_the_model():
    names = ["/".join(each) for n in range(1, 5) for each in itertools.product(["a", "b", "ab", "ba", "aba"], repeat=n)]
    segments = ["a", "*", "**", "a*", "*b*", "a*a"]
    patterns = ["/".join(each) for n in range(1, 4) for each in itertools.product(segments, repeat=n)]
    patterns += ["**/a/**/b", "**/a/b/**", "a/**/a/**/a", "**/a/**/b/**"]
    matched = {}
    for pattern in patterns[:42] + patterns[42::7] + patterns[-4:]:
        matched[pattern] = {name for name in names if model.matches(pattern, name)}
        assert {name for name in names if covers(pattern, name)} == matched[pattern], pattern
    for left, right in itertools.product(patterns[:42], repeat=2):
        assert overlaps(left, right) == bool(matched[left] & matched[right]), (left, right)
        assert not covers(left, right) or matched[left] >= matched[right], (left, right)


@quick(120)
@given(st.lists(links, min_size=1, max_size=3), links, calls, st.booleans())
def test_appending_any_link_never_allows_a_call_that_was_denied(grants, appended, calls, warm):
    ledger = MemoryLedger()
    first, second = (Verifier([ROOT], ledger=ledger, clock=lambda: f.NOW) for _ in range(2))
    parent = authority(first, build(grants))
    child = authority(first if warm else second, build([*grants, appended]))
    for call in calls:
        before = parent.check(*call)
        try:
            child.authorize(*call)
        except Denied as error:
            assert str(error) and error.rule
        else:
            assert before.allowed
    assert child.explain()


class DelegationTree(RuleBasedStateMachine):
    """Holders delegate and call in any order while time passes. The model must agree at every step."""

    @initialize(capabilities=links)
    def mint(self, capabilities):
        self.now, self.ledger, self.model, self.holders = f.NOW, MemoryLedger(), model.Model(), []
        self.restart()
        self._add(f.Forged(), [], capabilities)

    def _add(self, parent, above, capabilities):
        chain = parent.then(*capabilities, nonce=len(self.holders))
        self.holders.append(
            [chain, [*above, model.Link(chain.ids[-1], chain.payloads()[-1])], authority(self.verifier, chain)]
        )

    @rule()
    def restart(self):
        """Cold caches, and the same ledger."""
        self.verifier = Verifier([ROOT], ledger=self.ledger, clock=lambda: self.now)
        for holder in self.holders:
            holder[2] = authority(self.verifier, holder[0])

    @rule(who=st.integers(0, 20), capabilities=links)
    def delegate(self, who, capabilities):
        self._add(*self.holders[who % len(self.holders)][:2], capabilities)

    @rule(seconds=st.sampled_from([1, 7, 100]))
    def wait(self, seconds):
        self.now += seconds

    @rule(who=st.integers(0, 20), calls=calls)
    def call(self, who, calls):
        chain, line, held = self.holders[-1 - who % len(self.holders)]
        for method, params in calls:
            code, link = self.model.decide(line, model.Call(method, params), self.now, pay=True)
            ancestors = [each[2].check(method, params) for each in self.holders if each[0].ids[-1] in chain.ids]
            try:
                decision = held.authorize(method, params)
            except Denied as error:
                decision = error.decision
            assert (decision.code, decision.link) == (code, link)
            assert all(ancestors) or not decision

    @invariant()
    def no_budget_is_overdrawn(self):
        _, line, held = self.holders[-1]
        expected = [
            (limit, self.model.spent(self.model.counter(line, placed, path, self.now)))
            for placed in model.rules(line, model.CAPABILITIES)
            for path, limit in model.limits(placed.rule)
        ]
        assert [(Fraction(each.limit), Fraction(each.spent)) for each in held.remaining()] == expected
        assert all(spent <= limit for limit, spent in expected)


TestDelegationTree = DelegationTree.TestCase
TestDelegationTree.settings = quick(30, stateful_step_count=15)

SAMPLE = f.root(f.cap("a/*", [f.LTE, "x", b"5e-1"], [f.IN, "y", ["a", True]], max_calls=2)).then(f.cap(), max_depth=1)


@pytest.mark.parametrize("warm", [False, True])
def test_any_changed_byte_is_refused(warm):
    data, key = SAMPLE.to_bytes(), SigningKey(f.seed(SAMPLE.holder))
    verifier = Verifier([ROOT], ledger=MemoryLedger(), clock=lambda: f.NOW)
    if warm:
        verifier.verify(data, key)
    for at in range(len(data)):
        flipped = [data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :] for bit in range(8)]
        for changed in [*flipped, data[:at], data[:at] + data[at + 1 :], data[:at] + b"\0" + data[at:]]:
            with fails(InvalidToken):
                verifier.verify(changed, key)
    verifier.verify(data, key)


@quick(60)
@given(st.lists(links, min_size=1, max_size=3))
def test_what_decodes_encodes_identically(grants):
    data = build(grants).to_bytes()
    assert Chain.from_bytes(data).to_bytes() == data
    fuzz.decoder(data)


@quick(300)
@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=2))
def test_a_changed_payload_is_refused_or_is_another_with_one_encoding(changes):
    payload = bytearray(SAMPLE.envelopes[0][2])
    for at, byte in changes:
        payload[at % len(payload)] = byte
    fuzz.decoder(bytes(payload))


def test_the_fuzzers_checks_hold_for_its_seeds():
    for name, target in fuzz.TARGETS.items():
        seeds = fuzz.seeds(name)
        assert any([target(seed) for seed in seeds])  # noqa: C419 - every seed must run


def test_no_length_or_nesting_exhausts_the_stack():
    for opening in (b"\x81", b"\xa1\x01", b"\xc1", b"\x9f"):
        with fails(InvalidToken, "malformed"):
            Chain.from_bytes(f.root(raw=lambda _, opening=opening: opening * 30_000).to_bytes())
    with fails(InvalidToken, "malformed", "limit of 16"):
        Chain.from_bytes(f.root(f.cap("a", vectors_tokens.nested(17))).to_bytes())


WORDS = [
    "allow",
    "method",
    "params",
    "max_calls",
    "max_total",
    "per",
    "name",
    "approvers",
    "allowed_params",
    "a",
    "<=1",
]
junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.binary(max_size=3)
    | st.sampled_from([*WORDS, "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from([*WORDS, 1]), inner, max_size=2),
    max_leaves=4,
)


@quick(250)
@given(junk, junk, st.sampled_from(WORDS))
def test_only_our_errors_escape(one, other, key):
    verifier = Verifier([ROOT], ledger=MemoryLedger(), clock=lambda: f.NOW)
    held = authority(verifier, SAMPLE)
    for attempt in (
        lambda: parse_policy(one),
        lambda: parse_policy({"allow": [{"method": "a", key: one}]}),
        lambda: parse_policy({"allow": [{"method": "a", "params": {"x": one}}]}),
        lambda: verifier.verify(one, other),
        lambda: verifier.authenticate(one),
        lambda: verifier.update_revocations(one),
        lambda: verifier.authorize(held.chain, one, "a/b", other),
        lambda: held.authorize(one, other),
        lambda: held.authorize("a/b", {"x": one, "y": other}),
        lambda: held.authorize("a/b", {"x": 0, "y": "a"}, [one]),
        lambda: held.delegate(one, other),
    ):
        try:
            attempt()
        except AmlaError as error:
            str(error).encode()
