"""Seeded vectors with no expected results: chains, mutations of them, and sequences of calls near their limits."""

import hashlib
import json
import random
import struct
from decimal import Decimal

import nacl.bindings as sodium

from tests.caps import forge
from tests.caps import vectors_base as shape

METHODS = ["pay", "shop/pay", "shop.pay", "mcp:shop/get_one", "shop/a/b/pay", "get_"]
BAD_METHODS = ["", "pay/", "p*y", "mcp:mcp:pay", "pay\n", "é", "a" * 257, "Pay"]
PATTERNS = ["**"] * 12 + ["**/pay", "shop/**", "*", "shop/*", "**/get_*", "pay", "*/**/*a*", "**/*_*e", "**/**/p*"]
# As JSON text, so that the spelling is part of the case.
NUMBERS = ["0", "1", "2", "3", "1.0", "0.1", "0.2", "0.3", "1e0", "-0.0", "-1", "2.50", "5e-324", "1e23", "1E+2"]
NUMBERS += [str(2**53 - 1), str(2**53), str(2**53 + 1), str(-(2**53)), "9" * 100, "1.7976931348623157e308"]
BAD_NUMBERS = ["0.10000000000000001", "1e999", "9007199254740993.0", "1" + "0" * 100, "01", "1.", "NaN", "4e-324"]
TEXTS = ["a", "ab", "é", "e\u0301", "\U0001f600", "\ufeffa", "1", "true", "\uffff", "\0"]
PIECES = {
    "file": (["/d", "/d", "/", "d", ""], ["/x", "/x", "/y.txt", "/", "/..", "/. ", "x", "\\", "\n", "/...", "\x7f"]),
    "url": (
        ["https://a.example/v1"] * 4 + ["HTTPS://A.example/v1", "https://a.example", "https://u@a.example", "//"],
        ["/x", "/x", "/", "/.", "/..", ";", "%2E", "%41", "%4", "%C0", "?q=/..", "#", ":443", "0", " ", "\\", "\n"],
    ),
    "to": (["a", "a.b", "a+'", ".a", "", "a" * 244], ["@a.example"] * 4 + ["@A.Example", ".", "\n", "@a.exampl\u212a"]),
}
PLACES = {
    "file": (forge.PATH_UNDER, ["/d", "/", "d"]),
    "url": (forge.URL_UNDER, ["https://a.example/v1", "https://a.example", "https://a.example:443"]),
    "to": (forge.EMAIL_DOMAIN, ["a.example"]),
}
PATHS = ["n", "n", "n", "s", "s", "list/*", "list/0", "list/01", "list/9", "deep/*/n", "deep/0/n", "n/x", "none", "*"]
ODD_ITEMS = [0, 1, -1, 2**53, 31, 32, True, None, 1.5, "", "a", "*", "a//b", b"", b"10e0", b"1e-1", b"1e401", [], {}]
ORDER = 2**252 + 27742317777372353535851937790883648493
TORSION = bytes.fromhex("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05")


class Generator(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def literal(self):
        if self.chance(0.06):
            # Any double, sometimes with more digits than it needs. Printing them is where runtimes differ.
            double = struct.unpack("d", self.randbytes(8))[0]
            return self.choice([repr(double), repr(double), f"{double:.17g}"])
        return self.choice(BAD_NUMBERS if self.chance(0.01) else NUMBERS[:7] if self.chance(0.7) else NUMBERS)

    def number(self):
        return forge.number(Decimal(self.choice(NUMBERS[:7] if self.chance(0.6) else NUMBERS)))

    def scalar(self):
        return self.choice([self.number(), self.number(), self.choice(TEXTS), self.chance(0.5)])

    def constraint(self, depth=0):
        path = self.choice(PATHS)
        match self.randrange(9 if depth < 2 else 7):
            case 0 | 1:
                return [self.randint(forge.LT, forge.GTE), self.choice(["n", "list/*", path]), self.number()]
            case 2:
                return [self.choice([forge.EQ, forge.NE, forge.NE]), path, self.scalar()]
            case 3:
                return [self.choice([forge.IN, forge.NOT_IN]), path, [self.scalar() for _ in range(self.randint(1, 5))]]
            case 4:
                return [self.randint(forge.STARTS_WITH, forge.CONTAINS), "s", self.choice(TEXTS)]
            case 5:
                length = [forge.MAX_LENGTH, self.choice(["s", "list", path]), self.randrange(4)]
                return self.choice([[forge.EXISTS, path], [forge.NOT_EXISTS, path], length])
            case 6:
                name = self.choice(list(PLACES))
                return [PLACES[name][0], name, self.choice(PLACES[name][1])]
        return [self.choice([forge.ALL, forge.ANY, forge.ANY]), *(self.constraint(depth + 1) for _ in range(2))]

    def capability(self, position, pooled):
        fields = {"name": f"number {position}"}
        if self.chance(0.3):
            fields["max_calls"] = self.randrange(5)
        if self.chance(0.3):
            limits = ["0.3", "1", "3.3", "6", str(2**53 + 1), "1e400"]
            paths = self.sample(["n", "list/*", "deep/*/n"], self.randint(1, 2))
            fields["max_total"] = [[path, forge.number(self.choice(limits))] for path in paths]
        if len(fields) > 1 and (pooled or self.chance(0.3)):
            fields["per"] = self.choice([1, 7, 100])
        if self.chance(0.05):
            fields["allowed_params"] = ["n", "s", "list", "deep", *self.sample(list(PIECES), self.randint(2, 3))]
        if self.chance(0.08):
            fields["approvers"] = [forge.public(self.choice(["approver", "second approver"]))]
        constraints = [self.constraint() for _ in range(self.choice([0, 0, 1, 1, 2]))]
        return forge.cap(self.choice(PATTERNS), *constraints, **fields)

    def spoiled(self, item):
        """The same structure with one part of it wrong, or merely different."""
        if not item or not isinstance(item, list | dict) or self.chance(0.15):
            return self.choice(ODD_ITEMS)
        if isinstance(item, list):
            at = self.randrange(len(item))
            return item[:at] + ([self.spoiled(item[at])] if self.chance(0.9) else []) + item[at + 1 :]
        key = 4 if 4 in item and self.chance(0.6) else self.randint(0, 11) if self.chance(0.4) else self.choice([*item])
        return dict(sorted((item | {key: self.spoiled(item.get(key))}).items()))

    def flipped(self, data):
        at = self.randrange(min(len(data), 12) if self.chance(0.2) else len(data))
        changed = bytes([data[at] ^ 1 << self.randrange(8)])
        return data[:at] + self.choice([changed + data[at + 1 :]] * 4 + [data[at + 1 :], changed + data[at:], b""])

    def link(self, parent, pool=None):
        rare = {
            "expires": forge.NOW + self.randrange(200),
            "not_before": forge.NOW + self.randrange(20),
            "audience": self.choice(["shop", "shop", "bank"]),
            "max_depth": self.randrange(3),
            "ledger": self.choice([forge.LEDGER_ID, "another"]),
            "holder": self.choice(["root", "holder 0", "sibling"]),
            "edit": self.spoiled,
            "raw": self.flipped,
        }
        options = {name: value for name, value in rare.items() if self.chance(0.025)} | ({"pool": pool} if pool else {})
        capabilities = [self.capability(position, pool) for position in range(self.choice([1, 2, 2, 3, 3]))]
        return parent.then(*capabilities, nonce=self.getrandbits(96), **options)

    def resigned(self, chain):
        """The last link under a signature on which Ed25519 libraries disagree."""
        *above, (protected, headers, payload, signature) = chain.envelopes
        if self.chance(0.3) or above:
            signature = signature[:32] + (int.from_bytes(signature[32:], "little") + ORDER).to_bytes(32, "little")
        else:
            # R has a torsion part: the equation holds only when it is multiplied by the cofactor.
            secret = sodium.crypto_sign_ed25519_sk_to_curve25519(forge.seed("root") + forge.public("root"))
            nonce = self.randrange(1, ORDER)
            r = sodium.crypto_scalarmult_ed25519_base_noclamp(nonce.to_bytes(32, "little"))
            r = sodium.crypto_core_ed25519_add(r, TORSION) if self.chance(0.8) else r
            hashed = hashlib.sha512(r + forge.public("root") + forge.to_be_signed(b"amla/link/1", payload)).digest()
            s = (nonce + int.from_bytes(hashed, "little") * int.from_bytes(secret, "little")) % ORDER
            signature = r + s.to_bytes(32, "little")
        return chain.with_envelopes([*above, [protected, headers, payload, signature]])

    def mutated(self, chain):
        text = chain.to_text()
        at = self.randrange(len(text) + 1)
        match self.randrange(6):
            case 0:
                return text[:at] + self.choice([" ", "\n", "\x1c", "\x85", "\u200b", "\ufeff", "=", "A"]) + text[at:]
            case 1:
                return chain.with_envelopes(self.choices(chain.envelopes, k=self.randrange(4))).to_text()
            case 2:
                return self.resigned(chain).to_text()
            case 3:
                head = bytes.fromhex(self.choice(["820281", "821881", "82019821", "82019801", "820180", "830181"]))
                return forge.text("amla.", head + chain.to_bytes()[3:])
        return forge.text("amla.", self.flipped(chain.to_bytes()))

    def params(self):
        def numbers(template):
            return "[" + ",".join(template % self.literal() for _ in range(self.choice([0, 1, 1, 1, 2, 3]))) + "]"

        members = {"n": self.literal(), "list": numbers("%s"), "deep": numbers('{"n":%s}')}
        texts = {"s": "".join(self.choices(TEXTS, k=self.randrange(4)))}
        for name, (starts, ends) in PIECES.items():
            texts[name] = self.choice(starts) + "".join(self.choices(ends, k=self.choice([0, 1, 1, 1, 2, 3])))
        members |= {name: json.dumps(text, ensure_ascii=self.chance(0.5)) for name, text in texts.items()}
        if self.chance(0.2):
            odd = ["null", "true", '"1"', "[null]", "[[1]]", '{"0":1}', "{}", "1", '"\\ud83d"', '1,"n":1']
            members[self.choice([*members, "__proto__", "é", "\uffff", "\U0001f600"])] = self.choice(odd)
        text = "{" + ", ".join(f'"{name}": {value}' for name, value in members.items()) + "}"
        if self.chance(0.02):
            at = self.randrange(len(text))
            return self.choice([f"[{text}]", text[:at] + self.choice(',"\\ \t\x0c{]-e') + text[at + 1 :]])
        return text

    def call(self, chain, token, now, audience):
        method, params = self.choice(BAD_METHODS if self.chance(0.02) else METHODS), self.params()
        action = {"do": "call", "token": token, "method": method, "params": params, "approvals": []}

        def signed(kind, signer):
            options = {"issued": int(now) + self.choice([0] * 12 + [30, 31, -60]), "nonce": self.getrandbits(64)}
            options |= {"life": self.choice([60] * 12 + [300, 301, 3601]), "audience": audience}
            text = chain.signed_call(kind, signer, method.removeprefix("mcp:").replace(".", "/"), params, **options)
            return text if self.chance(0.95) else forge.text(f"amla-{kind}.", self.flipped(forge.untext(text)))

        try:
            if self.chance(0.08):
                action["approvals"] = [signed("approval", signer) for signer in ("approver", "second approver")]
            if self.chance(0.04):
                action |= {"do": "remote", "proof": signed("proof", chain.holder if self.chance(0.9) else "stranger")}
        except (ValueError, OverflowError):
            pass  # These arguments have no digest, so the call goes unsigned.
        return action

    def vector(self, name):
        """A trunk and a branch of it, or two roots of one pool, so that budgets are shared."""
        pool = "pool" if self.chance(0.15) else None
        trunk = self.link(forge.Forged(), pool)
        if self.chance(0.25):
            trunk = self.link(trunk)
        chains = [trunk, self.link(forge.Forged(), pool) if pool else self.link(trunk)]
        tokens = [self.mutated(chain) if self.chance(0.15) else chain.to_text() for chain in chains]
        audience, now = self.choice([None, "shop"]), forge.NOW
        holder = self.choice([chains[1].holder] * 9 + ["stranger"])
        actions = [{"do": "verify", "token": 1, "holder": forge.public_text(holder)}] if self.chance(0.3) else []
        for _ in range(12):
            now += self.choice([0, 0, 0, 0, 0.5, 1, 7, 61])
            token = self.randrange(2)
            if self.chance(0.02):
                ids = self.sample(chains[1].ids, self.randrange(2))
                signer = self.choice(["root", "root", "root", "second root"])
                for number in self.choices(range(3), k=2):
                    listed = forge.revocations(ids, number, signer=signer, expires=forge.NOW + self.randrange(200))
                    actions.append({"do": "revocations", "list": listed})
            action = self.call(chains[token], token, now, audience) | {"now": now}
            actions += [action] * self.choice([1, 1, 2])
        return shape.vector(
            name,
            tokens,
            *actions,
            audience=audience,
            ledger=forge.LEDGER_ID if self.chance(0.96) else None,
            quota=self.choice([100_000] * 9 + [2]),
            required=self.chance(0.02),
        )
