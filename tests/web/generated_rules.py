"""Seeded vectors for what restricts a link: denies, asks, shared budgets, sources, labels, defaults and renewals."""

import json

from tests.caps import forge
from tests.caps import vectors_base as shape
from tests.web.awkward import CHECKS, KINDS, Awkward

METHODS = ["mail/send", "mail/send", "mail/read", "pay"]
PATTERNS = ["**", "**", "mail/*", "mail/send", "pay", ["pay", "mail/send"], ["mail/read", "none"]]
RESTRICTIONS = ("denies", "asks", "budgets")
APPROVERS = ("approver", "second approver")
# What each call of `verdicts` needs of its test.
PROBES = ("passes", "negation", "fails")


def call(method, params, token=0, **more):
    return {"do": "call", "token": token, "method": method, "params": json.dumps(params), "approvals": [], **more}


def vector(name, tokens, actions, **options):
    return shape.vector(name, tokens, *actions, **options) | {"checks": CHECKS}


class RulesGenerator(Awkward):
    def verdicts(self, name):
        """Puts each of some tests to some values, three times: in a capability, negated, and in a deny."""
        capabilities, denies, actions = [forge.cap("*/fails")], [], []
        for number in range(6):
            kind = self.choice(KINDS)
            test = self.test_of(kind)
            capabilities.append(forge.cap(f"{number}/passes", forge.at("v", test)))
            capabilities.append(forge.cap(f"{number}/negation", [forge.NOT, "v", test]))
            denies.append(forge.cap(f"{number}/fails", forge.at("v", test)))
            for value in [self.value_of(kind) for _ in range(8)]:
                actions += [call(f"{number}/{probe}", {"v": value}) for probe in PROBES]
        return vector(name, forge.root(*capabilities, denies=denies), actions)

    def costly(self, name):
        """Calls whose work rises in small steps, for some tests to past the limit."""
        paths = ["v", "v/*", "v/*/s"]
        tests = [
            [forge.CHECK, "known"],
            [forge.GLOB, "/a" * 9],
            [forge.LINKS, [forge.CHECK, "known"]],
            [forge.CONTAINS, "a"],
        ]
        heavy = [forge.at(self.choice(paths), self.choice([*tests, self.test_of("text")])) for _ in range(12)]
        # Work is counted before any test is made, and this first one keeps the others from being made.
        chain = forge.root(forge.cap("**", [forge.EXISTS, "none"], *heavy * 10))
        element = self.choice(["a\U0001f600", {"s": "abc", "é": [1]}, 1])
        return vector(name, chain, [call("pay", {"v": [element] * int(40 * 1.15**step)}) for step in range(20)])

    def presence(self, name):
        """Tests that an argument is there or not, beside tests of its value, where a default may fill it in."""
        paths = ["a", "a/*", "a/*/n", "a/n", "a/0", "ab"]
        shapes = [None, 1, [], [1], [{}], [{"n": 1}], [{"n": []}], [[]], {}, {"n": 1}, {"n": []}]
        capabilities, denies, actions = [forge.cap("denied/*")], [], []
        for number in range(8):
            there = [self.choice([forge.EXISTS, forge.NOT_EXISTS, forge.NOT_EXISTS]), self.choice(paths)]
            value = forge.at(
                self.choice(paths), self.choice([[forge.GT, 5], [forge.OPTIONAL, [forge.GT, 0]], [forge.EXISTS]])
            )
            constraints = self.choice(
                [[there], [there, value], [[forge.ANY, there, value]], [[forge.ANY, there, value]]]
            )
            sums = {"max_total": [[self.choice(paths), 99]]} if self.chance(0.2) else {}
            capabilities.append(forge.cap(f"allowed/{number}", *constraints, **sums))
            denies.append(forge.cap(f"denied/{number}", *constraints))
            for _ in range(6):
                sent = {"a": self.choice(shapes)} if self.chance(0.5) else {}
                defaults = json.dumps({"a": self.choice(shapes), "ab": self.choice(shapes)})
                actions += [call(f"{kind}/{number}", sent, defaults=defaults) for kind in ("allowed", "denied")]
        return vector(name, forge.root(*capabilities, denies=denies), actions)

    def new_constraint(self, sources):
        kind = self.choice([*KINDS, "s", "s"])
        match self.randrange(8):
            case 0:
                return [self.choice([forge.ALL, forge.ANY]), self.new_constraint(sources), self.new_constraint(sources)]
            case 1:
                return [
                    self.choice([forge.EXISTS, forge.NOT_EXISTS]),
                    self.choice(["n", "s", "list", "list/*", "list/*/s"]),
                ]
            case 2:
                return [forge.ANY, [forge.NOT_EXISTS, path := self.choice(["n", "list", "list/*/n"])], self.bound(path)]
            case 3:
                return self.bound(self.choice(["n", "list/*/n"]))
        return forge.at("list/*/s" if self.chance(0.2) else kind, self.test_of(kind, sources))

    def bound(self, path):
        return [self.randint(forge.LT, forge.GTE), "list/*/n" if path == "list" else path, self.randrange(4)]

    def rule(self, kind, link):
        sources, labels = ([each[1] for each in link.get(field, ())] for field in ("sources", "labels"))
        fields = {"name": f"rule {self.getrandbits(24)}"} if "pool" not in link else {"name": f"rule {len(link[kind])}"}
        if kind == "budgets" or (kind == "capabilities" and self.chance(0.2)):
            limits = {
                "max_calls": self.randrange(6),
                "max_total": [[self.choice(["n", "n", "list/*/n"]), self.randrange(9)]],
            }
            fields |= self.sample(list(limits.items()), self.choice([1, 1, 2]))
            fields |= {"per": self.choice([7, 100])} if "pool" in link or self.chance(0.3) else {}
        if kind == "budgets" and self.chance(0.5):
            fields["by"] = self.choice(["s", "n", "url", "list/0/s"])
        if kind == "asks" or (kind == "capabilities" and self.chance(0.05)):
            fields["approvers"] = [forge.public(each) for each in self.sample(APPROVERS, self.choice([1, 1, 2]))]
        if kind != "capabilities" and labels and self.chance(0.6):
            fields["after"] = self.sample(labels, self.randint(1, len(labels)))
        constraints = [
            self.new_constraint(sources) for _ in range(self.choice([1, 2] if kind == "denies" else [0, 0, 1]))
        ]
        return forge.cap(self.choice(PATTERNS), *constraints, **fields)

    def grant(self, **link):
        """The options of `Forged.then`, with the capabilities among them."""
        if self.chance(0.6):
            origins = [("mail/*", "*/s"), ("**", "*"), "pay", (["pay", "mail/read"], "0/n")]
            given = self.choice([None, ["ab"], [1, "a.example"]])
            link["sources"] = [
                forge.source(name, *self.sample(origins, self.randrange(3)), given=given) for name in "pq"
            ]
        if self.chance(0.6):
            link["labels"] = [
                forge.label(name, self.choice([None, "mail/read", *PATTERNS])) for name in ("seen", "private")
            ]
        if "sources" in link or "labels" in link:
            link |= forge.talk(self.randrange(2), forge.NOW + 86400 + self.chance(0.1))
        for kind in ("capabilities", *RESTRICTIONS):
            link[kind] = []
            for _ in range(self.randint(1, 2) if kind == "capabilities" else self.choice([0, 0, 1, 1, 2])):
                link[kind].append(self.rule(kind, link))
        if self.chance(0.7):
            link["capabilities"].append(forge.cap("**"))
        return link | {"nonce": self.getrandbits(96)}

    def spoiled_anywhere(self, fields):
        key = self.choice([*(key for key in fields if key == 4 or key > 7), self.randint(10, 18)])
        without = {other: value for other, value in fields.items() if other != key}
        return without if self.chance(0.2) else dict(sorted((fields | {key: self.spoiled(fields.get(key))}).items()))

    def arguments(self):
        def element():
            return {
                name: value
                for name, value in (("s", self.value_of("s")), ("n", self.randrange(4)))
                if self.chance(0.85)
            }

        members = {kind: self.value_of(kind) for kind in KINDS}
        members["n"] = self.choice([0, 1, 1, 1.0, 2, 3, 0.5] * 3 + [-1, "1", None, True, []])
        members["list"] = [element() for _ in range(self.choice([0, 1, 1, 1, 2, 3]))]
        return {name: value for name, value in members.items() if self.chance(0.85)}

    def intent(self, now):
        """A call that is not yet bound to a chain. `approvals` has the signer and nonce of each."""
        results = [self.value_of("s"), [self.value_of("s") for _ in range(4)], self.arguments().get("list")]
        action = call(self.choice(METHODS), self.arguments(), now=now, result=json.dumps(self.choice(results)))
        signers = self.choices(APPROVERS, k=self.choice([0, 0, 1, 2, 3]))
        action["approvals"] = [(signer, self.getrandbits(64)) for signer in signers]
        return action | ({"defaults": json.dumps(self.arguments())} if self.chance(0.4) else {})

    def conversation(self, name):
        """A trunk, its branches, and a second root that shares its pool, its original or only its conversation."""
        first = self.grant(**({"pool": "pool"} if self.chance(0.15) else {}))
        first |= {"renewal": 60} if "pool" in first else {}
        trunk = signed(forge.Forged(), first)
        renewal = {"original": {1: trunk.ids[0], 2: forge.NOW + 86400}} if self.chance(0.7) else {}
        spoil = {"edit": self.spoiled_anywhere} if self.chance(0.3) else {}
        branch = signed(trunk, self.grant())
        chains = [trunk, branch, signed(self.choice([trunk, branch]), self.grant() | spoil)]
        chains.append(signed(forge.Forged(), first | renewal | {"nonce": 1}))
        if "renewal" in first:
            chains.append(chains[-1].then(edit=lambda _: branch.payloads()[-1]))
        actions, now = [], forge.NOW
        for _ in range(16):
            now += self.choice([0, 0, 0, 0.5, 7, 61])
            token = self.randrange(len(chains))
            if "labels" in first and self.chance(0.05):
                actions.append({"do": "raise", "token": self.choice([0, 1, 3]), "label": "private"})
            if self.chance(0.004):
                actions.append({"do": "revocations", "list": forge.revocations(trunk.ids)})
            actions += [bound(self.intent(now), chains[token], token)] * self.choice([1, 1, 2])
        return vector(name, chains, actions, quota=self.choice([100_000, 100_000, 2, 4]))

    def narrowed(self, grants):
        """The same grants with a further link, or with a further restriction in one of them."""
        if self.chance(0.25):
            return [*grants, self.grant()]
        at, kind = self.randrange(len(grants)), self.choice(RESTRICTIONS)
        rules = [*grants[at][kind], self.rule(kind, grants[at])]
        return [*grants[:at], grants[at] | {kind: self.sample(rules, len(rules))}, *grants[at + 1 :]]

    def shuffled(self, grants):
        return [grant | {kind: self.sample(grant[kind], len(grant[kind])) for kind in RESTRICTIONS} for grant in grants]


def signed(parent, grant):
    options = {name: value for name, value in grant.items() if name != "capabilities" and value != []}
    return parent.then(*grant["capabilities"], **options)


def bound(intent, chain, token=0):
    """The call as this chain's holder makes it."""
    about = intent["method"], intent["params"]
    approvals = [
        chain.approval(*about, by, nonce=nonce, issued=int(intent["now"])) for by, nonce in intent["approvals"]
    ]
    return intent | {"token": token, "approvals": approvals}


def under(grants, intents):
    """A vector that makes these calls under one chain of these grants."""
    chain = forge.Forged()
    for grant in grants:
        chain = signed(chain, grant)
    return vector("", chain, [bound(intent, chain) for intent in intents])


def crowded(labels):
    """More conversations in one tree than its annex has room for. So many of them also raise a label."""
    trunk, chains, actions = forge.root(forge.cap("**")), [], []
    for number in range(17):
        declared = {
            "sources": [forge.source("p", ("get", "*"))],
            "labels": [forge.label("l", "get" if number < labels else None)],
        }
        chains.append(
            trunk.then(forge.cap("get"), forge.cap("use", [forge.FROM, "v", "p"]), **declared, **forge.talk(number))
        )
        actions += [
            call("get", {}, number, result='["a", "b", "c", "d"]'),
            *(call("use", {"v": v}, number) for v in "acd"),
        ]
    return vector(f"crowded {labels}", chains, actions, quota=3)
