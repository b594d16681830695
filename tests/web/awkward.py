"""Seeded tests of one value, and awkward paths, URLs, addresses, times and texts to put them to."""

from tests.caps import forge
from tests.web.generated import Generator

NAMES = ["d", "d", "d", "x", "x", ".env", ".env", "a.key", ".git", "é", "ß", "ς", "y z"]
ODD_NAMES = [
    "D", ".ENV", ".env.", ".env ", " .env", ".env::$DATA", ":d", "d:", "%64", "%2564", "%2e", "%2f", "%e9", "%",
]  # fmt: skip
ODD_NAMES += ["e\u0301", "É", "SS", "\u1e9e", "Σ", "\uff44", "d\u200b", "\u200b", "\xad", "\uff0f", "\u2025", "\u2100"]
ODD_NAMES += [
    "a.\u212aey", "İ", "\u0131", "\ufb01", "*", "**", "?", "\uff0a", ".", "..", ". ", "", "\\", "\0", "\x7f", "\x85",
]  # fmt: skip
ODD_NAMES += ["\xa0d", "\U0001f600" * 255, "x" * 256, "~", "C:", "\uff1a", "%20", "%0a", "\uff05\uff16\uff14"]
ANCHORS = ["/"] * 6 + [""] * 4 + ["~/", "~", "C:/", "c:", "\uff43:/", "//", " /", "%2F", "\u200b/", "\uff5e/"]
FOLDERS = ["/", "/d", "/d", "/d/x", "d", "~/d", "C:/d", "c:", "/é", "/ß", "/d.", "/%64", "/d:x", "/\u200b", "/\uff0f"]
GLOBS = [
    "**/.env*", "**/.env", "/d/*", "/d/**/x", "*.key", "**/*.key", "**", "*", "/*", "/**", "d", "C:/d", "*/x", "/é",
]  # fmt: skip
GLOBS += ["**/ß", "**/*ς", "/d/**", "**/.git/**", "/%2A", "**/d.", "*:/d", "**/**/x", "**/y*z", "\uff0a\uff0a/x"]

SCHEMES = ["https://"] * 8 + [
    "", "", "", "HTTPS://", "http://", "git://", "file://", "a+b://", "//", "https:/", "https:",
]  # fmt: skip
HOSTS = ["a.example"] * 8 + ["b.a.example", "evil.example", "evil.example", "xa.example", "A.Example", "a.example."]
HOSTS += [
    "a.example..", "a..example", ".a.example", "10.0.0.1", "10.0.0.01", "10.1", "0x0a000001", "10.0.0.256", "a.0x",
]  # fmt: skip
HOSTS += [
    "[::1]", "u@a.example", "a.example@evil.example", "a_b.example", "é.example", "a%2eexample", "", "b." * 127 + "a",
]  # fmt: skip
PORTS = [""] * 8 + [":443", ":", ":x"]
URL_ENDS = ["/v1"] * 6 + [
    "/x", "/x", "/", "/V1", "/v1.", "/v1;a", "/;a", "/%761", "/%3b", "/%20v1", "/v1:", "/..", "/.", "/...",
]  # fmt: skip
URL_ENDS += ["?q", "?a@b", "?u=https://b", "#", "\\", " ", "\ufeff", "é", "%2e", "%c3%a9", "%", "@"]
BASES = [
    "https://a.example", "https://a.example/v1", "https://a.example/v1/x", "https://a.example:443/V1",
    "https://[::1]/v1",
]  # fmt: skip
BASES += ["https://10.0.0.1", "file://a.example/v1;a", "https://10.1/v1"]
HOST_PATTERNS = ["a.example", "*.a.example", "*.example", "10.0.0.1", "a_b.example", "*.10.0.0.1"]

DAYS = ["2027-01-15"] * 6 + ["2027-01-14", "2027-01-16"] * 3 + ["2028-02-29", "2027-02-29", "0001-01-01", "0000-01-01"]
DAYS += ["9999-12-31", "2027-13-01", "2027-1-15", "20270115", "\uff12027-01-15", "1900-02-29", "0099-12-31"]
CLOCKS = [
    "00:00", "12:00", "11:59:59.999999999", "14:00:00", "13:59:59.9", "23:59:59.999999999", "23:59", "10:00:00.5",
] * 2  # fmt: skip
CLOCKS += ["24:00", "12:60", "23:59:60", "12", "12:00:00.", "12:00:00.0000000001", "12:00.5"]
ZONES = [
    "", "", "", "Z", "Z", "z", "+00:00", "-00:00", "+14:00", "-12:00", "+23:59", "+24:00", "+0100", "+01:60", "Z\n",
]  # fmt: skip
MOMENTS = [
    "2027-01-15", "2027-01-15", "2027-01-15T12:00Z", "2027-01-15 10:00:00.5z", "2027-01-16t00:00+14:00", "0001-01-01",
]  # fmt: skip

WORDS = [
    "a.example", "a.example", "evil.example", "https://a.example/v1", "see", "a", "com", "txt", "PDF", "1", "10.0.0.1",
]  # fmt: skip
WORDS += [
    " ", " ", " ", ".", ".", ".", "..", "/", "//", "\\", "\\.", "[.]", "(DoT)", "{.)", "@", "u@", ":", ":80", ":/", "?",
    "#",
]  # fmt: skip
WORDS += [
    "www.", "WwW.", "@a.example", "http:", "HTTPS:", "javascript:", "data:", "data:text/", "x" * 33, "+", "-", "_",
    "&#4", "&#X", "&sol;", "&SOL;", "&",
]  # fmt: skip
WORDS += [
    *"()[]<>\"'`|*~,;!\n", *"é\u3002\uff0e\uff61\uff0c\u2019\u2026\xbb\xa0\ufeff\u200b\u212a\u017f\u0661\U0001f600",
]  # fmt: skip

CHECKS = {
    "known": {'"a"': True, '"ab"': False, '"a.example"': True, '"evil.example"': False, '"1"': None, "true": True}
}
KINDS = ("file", "url", "to", "when", "text", "s")


class Awkward(Generator):
    def text_of(self, kind):
        match kind:
            case "file":
                names = [self.choice(ODD_NAMES if self.chance(0.25) else NAMES) for _ in range(self.randrange(4))]
                return (
                    self.choice(ANCHORS)
                    + "/".join(names)
                    + ("/x" * self.randint(2040, 2050) if self.chance(0.01) else "")
                )
            case "url":
                ends = self.choices(URL_ENDS, k=self.randrange(3))
                return "".join([self.choice(SCHEMES), self.choice(HOSTS), self.choice(PORTS), *ends])
            case "to":
                return self.choice(["a@"] * 8 + ["a.b+'@", ".a@", "@", "a%b@", "A <a@", "a" * 244 + "@"]) + self.choice(
                    HOSTS
                )
            case "when":
                clock = self.choice("TTTt _") + self.choice(CLOCKS) + self.choice(ZONES)
                return self.choice(DAYS) + (clock if self.chance(0.75) else "")
            case "text":
                return "".join(self.choices(WORDS, k=self.randrange(8)))
        return self.choice(["a", "a", "ab", "1", "é", "", "a.example"])

    def value_of(self, kind):
        return self.choice([None, True, 1, 2.5, [], ["a"], {}, [[]]]) if self.chance(0.08) else self.text_of(kind)

    def test_of(self, kind, sources=(), depth=0):
        """A test for values of this kind. `sources` are the names that it may ask."""
        if depth < 3 and self.chance(0.25):
            operator = self.choice([forge.NOT, forge.OPTIONAL, forge.ALL_OF, forge.ANY_OF])
            return [operator, *(self.test_of(kind, sources, depth + 1) for _ in range(1 + (operator >= forge.ALL_OF)))]
        if sources and self.chance(0.8 if kind == "s" else 0.1):
            return [forge.FROM, self.choice(sources)]
        match kind if self.chance(0.9) else "s":
            case "file":
                return self.choice([[forge.PATH_UNDER, self.choice(FOLDERS)], [forge.GLOB, self.choice(GLOBS)]])
            case "url":
                return self.choice([[forge.URL_UNDER, self.choice(BASES)], [forge.HOST, self.choice(HOST_PATTERNS)]])
            case "to":
                return [forge.EMAIL_DOMAIN, self.choice(["a.example", "10.1"])]
            case "when":
                return [self.randint(forge.EARLIER, forge.SINCE), self.choice(MOMENTS)]
            case "text":
                of_link = self.test_of(self.choice(["url", "s"]), sources, depth + 1)
                return self.choice([[forge.NO_LINKS], [forge.LINKS, of_link], [forge.LINKS, of_link]])
        return self.choice(
            [
                [self.choice([forge.EXISTS, forge.NOT_EXISTS])],
                [forge.CHECK, self.choice(["known", "known", "unknown"])],
                [self.choice([forge.EQ, forge.NE]), self.choice(["a", 1, True])],
                [self.choice([forge.IN, forge.NOT_IN]), self.sample(["a", "a.example", 1, True], 2)],
                [self.randint(forge.LT, forge.GTE), 2],
                [self.randint(forge.STARTS_WITH, forge.CONTAINS), self.choice(["a", "e"])],
                [forge.MAX_LENGTH, self.randrange(14)],
            ]
        )
