"""The library's decisions against the naive model's, on seeded chains with every kind of rule."""

import random
from collections import Counter

import cbor2

from amla_caps import Authority, Denied, MemoryLedger, PublicKey, SigningKey, Verifier, parse_policy
from amla_runner import Sandbox
from tests.caps import forge as f
from tests.caps import model

METHODS = ["a/find", "a/read", "b/post"]
PATTERNS = ["**", "a/*", "b/post", "*/read", ["a/find", "b/*"]]
APPROVERS = ["approver", "second approver"]
SCALARS = ["ann", "bob", "1", 0, 1, 1.0, 2, 0.5, -1, True, "/a/b", "/A", "see a.example"]
VALUES = [*SCALARS, None, [], {}, [1], ["ann", "bob"], [1, None], {"y": 1}, {"y": "ann"}, [{"y": 2}, {}], [[]]]
PATHS = ["x", "x", "x", "n", "x/y", "x/0", "x/*", "x/*/y"]
PLAIN = [[f.LTE, 1], [f.GT, 0], [f.EQ, "ann"], [f.NE, 1], [f.IN, ["bob", 1]], [f.NOT_IN, [True]], [f.MAX_LENGTH, 1]]
PLAIN += [
    [f.EXISTS],
    [f.NOT_EXISTS],
    [f.NOT_EXISTS],
    [f.GLOB, "/a"],
    [f.CHECK, "odd"],
    [f.CHECK, "unknown"],
    [f.NO_LINKS],
]
CHECKS = {"odd": lambda value: len(value) % 2 == 1 if isinstance(value, str | list) else None}
END = f.NOW + 86400


class Maker(random.Random):
    """Makes few different things, so that rules and calls meet often."""

    def maybe(self, chance, **fields):
        return fields if self.random() < chance else {}

    def some(self, make, counts):
        return [make() for _ in range(self.choice(counts))]

    def test(self, declares, depth=1):
        code = self.choice([None] * 5 + [f.NOT, f.OPTIONAL, f.ALL_OF, f.ANY_OF])
        if code and depth < 4:
            return [code, *self.some(lambda: self.test(declares, depth + 1), [1 if code in (f.NOT, f.OPTIONAL) else 2])]
        sourced = [[f.FROM, "s"]] * 6 + [[f.FROM, "t"], [f.LINKS, [f.FROM, "s"]]]
        return self.choice(PLAIN + sourced * declares)

    def constraint(self, declares):
        if self.random() < 0.25:
            return [self.choice([f.ALL, f.ANY, f.ANY]), self.constraint(declares), self.constraint(declares)]
        return f.at(self.choice(PATHS), self.test(declares))

    def rule(self, kind, declares):
        fields = {}
        if kind == "budgets" or (kind == "capabilities" and self.random() < 0.3):
            fields |= self.choice(
                [
                    {"max_calls": 1},
                    {"max_calls": 4},
                    {"max_total": [["n", 3]]},
                    {"max_calls": 3, "max_total": [["n", 9]]},
                ]
            )
            fields |= self.maybe(0.4, per=self.choice([10, 1000]))
        if kind == "asks" or (kind == "capabilities" and self.random() < 0.1):
            fields["approvers"] = [f.public(each) for each in self.sample(APPROVERS, self.randint(1, 2))]
        if kind == "capabilities":
            fields |= self.maybe(0.1, allowed_params=["x"])
        elif declares:
            fields |= self.maybe(0.6, after=self.sample(["p", "q"], self.choice([1, 1, 2])))
        if kind == "budgets":
            fields |= self.maybe(0.4, by=self.choice(["x", "n"]))
        return f.cap(self.choice(PATTERNS), *self.some(lambda: self.constraint(declares), [0, 1, 1, 1, 2]), **fields)

    def grant(self):
        """The arguments of `Forged.then`."""
        declares = self.random() < 0.6
        grant = {"capabilities": self.some(lambda: self.rule("capabilities", declares), [1, 2, 3])}
        grant["capabilities"] += [f.cap()] * (self.random() < 0.7)
        for kind in ("denies", "asks", "budgets"):
            if rules := self.some(lambda kind=kind: self.rule(kind, declares), [0, 0, 1, 1, 2]):
                grant[kind] = rules
        if declares:
            grant["sources"] = [f.source("s", (self.choice(PATTERNS), "*"), "a/read"), f.source("t", given=["ann", 1])]
            grant["labels"] = [f.label("p", self.choice(PATTERNS)), f.label("q", self.choice([None, "a/read"]))]
            # There are only two ids, so holders often copy one another's.
            grant |= f.talk(self.randrange(2), END)
        return grant

    def arguments(self):
        return self.maybe(0.8, x=self.choice(self.choice([VALUES, SCALARS[:5]]))) | self.maybe(
            0.8, n=self.choice([0, 1, 1, 2, 0.5, -1, "1"])
        )

    def call(self):
        approvals = tuple(
            (self.randrange(3), f.public(each)) for each in self.choices(APPROVERS, k=self.choice([0, 0, 2, 3]))
        )
        return model.Call(self.choice(METHODS), self.arguments(), self.choice([None, self.arguments()]), approvals)

    def result(self):
        return self.choice([self.sample(VALUES, 3), self.sample(SCALARS[:5], 1), "a.example", "bob"])


def extended(parent, grant, **more):
    return parent.then(*grant["capabilities"], **{key: grant[key] for key in grant if key != "capabilities"}, **more)


def built(grants):
    chain = f.Forged()
    for grant in grants:
        chain = extended(chain, grant)
    return chain


def links_of(chain):
    return list(map(model.Link, chain.ids, chain.payloads()))


class Verifying:
    """A ledger, and verifiers that come and go before it."""

    def __init__(self):
        self.now, self.ledger = f.NOW, MemoryLedger()
        self.ledger._id = f.LEDGER_ID
        self.restart()

    def restart(self):
        roots = [PublicKey(f.public(each)) for each in ("root", "second root")]
        self.verifier = Verifier(roots, ledger=self.ledger, clock=lambda: self.now, checks=CHECKS)
        self.authorities = {}

    def authority(self, chain):
        if chain not in self.authorities:
            self.authorities[chain] = self.verifier.verify(chain.to_bytes(), SigningKey(f.seed(chain.holder)))
        return self.authorities[chain]

    def decide(self, chain, call, pay=False):
        signers = {f.public(each): each for each in APPROVERS}
        approvals = [
            chain.approval(call.method, call.sent, signers[key], nonce=n, issued=self.now) for n, key in call.approvals
        ]
        authority = self.authority(chain)
        try:
            return (authority.authorize if pay else authority.check)(
                call.method, call.sent, approvals, defaults=call.defaults
            )
        except Denied as error:
            return error.decision


class Forest(Verifying):
    """Holders delegate, renew, call and report in any order while time passes. The model must agree at every step."""

    def __init__(self, seed):
        super().__init__()
        self.make, self.model, self.seen = Maker(seed), model.Model(CHECKS), Counter()
        self.holders = []  # Each is a chain, its parent and its last link's grant.
        self.mint()

    def add(self, parent, grant, **more):
        self.holders.append((extended(parent, grant, nonce=len(self.holders), **more), parent, grant))

    def mint(self):
        grant = self.make.grant()
        counted = [rule for rule in grant["capabilities"] + grant.get("budgets", []) if model.limits(rule)]
        if self.make.random() < 0.3:
            for number, rule in enumerate(counted):
                ordered = sorted((rule | {model.PER: 1000, model.NAME: f"n{number}"}).items())
                rule.clear()
                rule.update(ordered)
            grant["pool"] = "team"
        self.add(f.Forged(), grant)

    def delegate(self):
        self.add(self.make.choice(self.holders)[0], self.make.grant())

    def renew(self):
        """The same signer signs the same grant again. Either root may renew a first link, and may name its original."""
        chain, parent, grant = self.make.choice(self.holders)
        if parent.ids:
            self.add(parent, grant)
        else:
            original = self.make.maybe(0.6, original={1: chain.ids[0], 2: END})
            self.add(parent, original | grant, signer=self.make.choice(["root", "second root"]))

    def wait(self):
        self.now += self.make.choice([1, 7, 500])

    def raise_label(self):
        chain, name = self.make.choice(self.holders)[0], self.make.choice("pq")
        if self.model.labels(links_of(chain)):
            self.authority(chain).raise_label(name)
            self.model.raise_labels(links_of(chain), lambda label: label[1] == name)

    def call(self):
        chain, call = self.make.choice(self.holders[-6:])[0], self.make.call()
        links = links_of(chain)
        # An approval's id covers its chain, its call and its time as well as its nonce.
        signed = chain.ids[-1], f.call_digest(call.method, call.sent), self.now
        named = call._replace(approvals=tuple(((n, *signed), key) for n, key in call.approvals))
        for pay in (False, True, True):
            decision = self.decide(chain, call, pay)
            assert (decision.code, decision.link) == self.model.decide(links, named, self.now, pay), (links, call)
            assert decision.reason.isprintable()
        self.seen[decision.code] += 1
        if decision:
            result = self.make.result()
            decision.report(result)
            self.model.report(links, call.method, result)
        assert self.authority(chain).labels() == self.model.labels(links)

    def run(self, steps):
        moves = {
            self.call: 24,
            self.delegate: 3,
            self.renew: 3,
            self.mint: 1,
            self.wait: 1,
            self.raise_label: 0.5,
            self.restart: 0.5,
        }
        for move in self.make.choices(list(moves), moves.values(), k=steps):
            move()
        return self.seen


class RenewableForest(Forest):
    """Whole chains are signed again, and holders copy one another's links to the byte."""

    def mint(self):
        self.add(f.Forged(), {"capabilities": [f.cap()], "renewal": 86400, "pool": self.make.choice(["team", "other"])})
        self.delegate()

    def renew(self):
        chain = self.make.choice(self.holders[-6:])[0]
        first, *rest = chain.payloads()
        pool = self.make.choice([first[model.POOL]] * 3 + ["third"])
        again = f.root(f.cap(), renewal=86400, pool=pool, nonce=len(self.holders))
        if self.make.random() < 0.4:
            again = again.then(f.cap(), holder=f"copier {len(self.holders)}")
            self.holders.append((again, None, None))
        names = {f.public(each.holder): each.holder for each, *_ in self.holders}
        for payload in rest:
            again = again.then(holder=names[payload[1]], edit=lambda _, payload=payload: payload)
        self.holders.append((again, None, None))

    def delegate(self):
        parent = self.make.choice(self.holders)[0]
        # One step uses this budget up, so it soon shows whether a copy shares it.
        grant = self.make.choice([self.make.grant(), *[{"capabilities": [f.cap(max_calls=2), f.cap("a/*")]}] * 2])
        self.add(parent, grant, holder=f"worker {len(self.holders)}")


def test_links_that_are_signed_again_or_copied_agree_with_the_model(seeds=range(6)):
    seen = sum((RenewableForest(seed).run(70) for seed in seeds), Counter())
    assert seen["allowed"] >= 50 and seen["budget_exhausted"] >= 5, seen


def test_delegations_renewals_reports_and_labels_agree_with_the_model(seeds=range(12)):
    seen = sum((Forest(seed).run(60) for seed in seeds), Counter())
    assert all(
        seen[code] >= 5
        for code in (
            "allowed",
            "method_not_allowed",
            "constraint_failed",
            "forbidden",
            "budget_exhausted",
            "approval_required",
        )
    ), seen


def test_a_further_link_or_restriction_never_allows_more_and_their_order_never_matters(seeds=range(30)):
    narrowed = 0
    for make in map(Maker, seeds):
        grants = make.some(make.grant, [1, 2])
        kind, declares = make.choice(["denies", "asks", "budgets"]), "labels" in grants[-1]
        stricter = [*grants[:-1], grants[-1] | {kind: [*grants[-1].get(kind, []), make.rule(kind, declares)]}]
        backwards = [
            each | {key: each[key][::-1] for key in ("denies", "asks", "budgets") if key in each} for each in stricter
        ]
        worlds = [(Verifying(), built(each)) for each in (grants, [*grants, make.grant()], stricter, backwards)]
        if declares:
            for world, chain in worlds:
                world.authority(chain).raise_label("p")
        calls = make.some(make.call, [6])
        for call in calls:
            base, longer, strict, _ = (world.decide(chain, call).allowed for world, chain in worlds)
            assert base or not (longer or strict), (grants, call)
            narrowed += base and not strict
        for call in calls * 2:
            one, other = (world.decide(chain, call, pay=True) for world, chain in worlds[2:])
            assert (one.code, one.link) == (other.code, other.link), (stricter, call)
    assert narrowed >= 3


STANDING = """
version = 2
sources.known = { method = "find", result = "*" }
labels = { seen = "read", marked = [] }
allow = [{ method = ["find", "read", "post", "wipe"] }, { method = "mail", params.x = "from:known", max_calls = 6 }]
deny = [{ method = "post", after = "seen" }, { method = "wipe", after = ["seen", "marked"] }]
budget = [{ method = "find", max_calls = 3, by = "x" }]
"""
OWN_SOURCE = """
version = 2
sources.known = { method = "read", result = "*" }
allow = [{ method = ["find", "read", "post", "wipe"] }, { method = "mail", params.x = "from:known" }]
"""
ANYTHING = 'version = 2\nallow = [{ method = "**" }]'


def model_link(policy, make):
    """The link that a policy comes to, with an id and a conversation of the model's own."""
    [envelope] = cbor2.loads(Authority.for_capabilities(parse_policy(policy)).chain.to_bytes())[1]
    return model.Link(
        make.randbytes(32), cbor2.loads(envelope[2]) | {model.CONVERSATION: {1: make.randbytes(16), 2: END}}
    )


def test_sandboxes_their_forks_and_new_conversations_agree_with_the_model(seeds=range(3)):
    seen = Counter()
    for make in map(Maker, seeds):
        oracle, first = model.Model(), model_link(STANDING, make)
        base = Authority.for_capabilities(parse_policy(STANDING))

        def begin(authority, make=make, first=first):
            link = first._replace(fields=first.fields | {model.CONVERSATION: {1: make.randbytes(16), 2: END}})
            return Sandbox(authority=authority, tool_handler=lambda _, params: [params["x"]]), authority, [link]

        boxes = [begin(base)]  # Each is a sandbox, the authority of its conversation and the model's chain.
        for move in make.choices(["call", "fork", "delegate", "begin", "mark"], [30, 2, 2, 2, 1], k=90):
            box, top, links = make.choice(boxes[-4:])
            if move == "fork":
                boxes.append((box.fork(), top, links))
            elif move == "delegate":
                policy = make.choice([OWN_SOURCE, ANYTHING])
                boxes.append((box.delegate(parse_policy(policy)), top, [*links, model_link(policy, make)]))
            elif move == "begin":
                boxes.append(begin(top.new_conversation()))
            elif move == "mark":
                top.raise_label("marked")
                oracle.raise_labels(links, lambda label: label[1] == "marked")
            else:
                method, x = (
                    make.choice(["find", "find", "mail", "mail", "read", "post", "wipe"]),
                    make.choice(["ann", "bob"]),
                )
                ending = make.choice(["", "throw 1"])  # A script that fails afterwards takes nothing back.
                script = (
                    f"console.log(await {method}({{x: '{x}'}}).then(() => 'allowed', error => error.code)); {ending}"
                )
                code, _ = oracle.decide(links, model.Call(method, {"x": x}), 0, pay=True)
                assert box.execute(script).stdout == code + "\n"
                if code == "allowed":
                    oracle.report(links, method, [x])
                seen[method, code] += 1
        for box, *_ in boxes:
            box.close()
    assert {
        ("mail", "allowed"),
        ("mail", "constraint_failed"),
        ("post", "forbidden"),
        ("find", "budget_exhausted"),
    } <= set(seen)
