"""Seeded generators of values, formats, dates and paths print the same in the guest as in Node."""

import pytest

from amla_runner import Limits, Sandbox
from tests import table

RANDOM = """
let seed = 7;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const pick = (list) => list[Math.floor(random() * list.length)];
const some = (length, make) => Array.from({ length }, make);
const options = (choices, chance) =>
  Object.fromEntries(Object.entries(choices).filter(() => random() < chance).map(([key, list]) => [key, pick(list)]));
function show(input, act) {
  try { console.log(JSON.stringify([input, act()])); } catch (error) { console.log(JSON.stringify(input), error.name); }
}
"""

GENERATORS = {
    "values": r"""
        Error.stackTraceLimit = 0;
        class Thing {}
        const leaves = [() => Math.floor(random() * 10 ** (random() * 8)), () => "word ".repeat(random() * 9), random,
          () => null, () => new Date(0), () => "a\nb".repeat(random() * 20), () => new Error("e"), () => Thing];
        function make(depth) {
          if (depth === 0 || random() < 0.35) return pick(leaves)();
          const many = () => some(random() ** 3 * 12, () => make(depth - 1));
          const keyed = () => Object.fromEntries(many().map((item, i) => ["k".repeat(1 + random() * 9) + i, item]));
          const onto = (base) => () => Object.assign(base(), keyed());
          return pick([many, keyed, () => some(random() * 120, leaves[0]), () => new Set(many()),
            () => new Map(Object.entries(keyed())), onto(() => new Thing()), onto(() => new Error("x")),
            onto(() => Object.create(null))])();
        }
        for (let i = 0; i < 300; i++) console.dir(make(4), options({ depth: [0, null], breakLength: [40, 120] }, 0.3));
    """,
    "numbers": """
        const choices = { style: ["currency", "percent", "unit"], currencyDisplay: ["code", "narrowSymbol"],
          currencySign: ["accounting"], unitDisplay: ["long"], notation: ["compact", "scientific", "engineering"],
          compactDisplay: ["long"], useGrouping: [true, false], signDisplay: ["always", "exceptZero", "never"],
          minimumIntegerDigits: [2, 5], minimumFractionDigits: [0, 2], maximumFractionDigits: [0, 1, 4],
          minimumSignificantDigits: [3], maximumSignificantDigits: [2, 5], roundingMode: ["floor", "halfEven"] };
        for (let i = 0; i < 3000; i++) {
          const given = { currency: pick(["USD", "CHF", "JPY"]), unit: "day", ...options(choices, 0.2) };
          const drawn = (random() - 0.3) * Number(`1e${Math.floor(random() * 16 - 3)}`);
          const number = random() < 0.6 ? drawn : pick([0, -0, 1, NaN, Infinity, 999999, 1.005, 2.5, 1e21]);
          show([number, given], () => number.toLocaleString("en-US", given));
        }
    """,
    "date formats": """
        const digits = ["numeric", "2-digit"];
        const anyOf = { weekday: ["long", "short"], year: digits, second: digits, hour12: [true, false],
          timeZone: ["Asia/Tokyo", "America/Denver"], timeZoneName: ["short", "long", "longOffset"] };
        for (let i = 0; i < 2000; i++) {
          const given = { month: pick([...digits, "long", "short"]), day: pick(digits), hour: pick(digits),
            minute: pick(digits), ...options(anyOf, 0.4) };
          const date = new Date(1e12 + random() * 1e12);
          show([date, given], () => date.toLocaleString("en-US", given));
        }
    """,
    "date parsing": """
        const days = ["2024-01-15", "2024-1-5", "2024/01/15", "1/15/2024", "15/01/2024", "1.2.2024", "Jan 15, 2024",
          "15-Jan-24", "Mon, 15 Jan 2024", "March 2024", "2024-03", "2024", "2024-02-30", "2024-13-01", "2024-01-00",
          "20240115", "Jan 15th", "Item 12", "45", "12/31/69", "0001-01-01", "+012345-01-01", "", "N/A", "Q1 2024"];
        const times = ["", "T10:30", "T10:30:00", "T10:30:00.5", "T10", "T24:00:00", "T25:00:00", " 10:30", " 24:00:01",
          " 10:30:15.123", " 1:05 PM", ", 12:00:00 AM", " 13:00 PM", " 3pm", " at 10:30", " 10:61"];
        const zones = ["", "Z", " UTC", "+02:00", "+0530", " -05:00", "-08", " EST", " CET", " GMT+0100 (CET)"];
        for (const day of days) for (const time of times) for (const zone of zones) {
          show(day + time + zone, () => Date.parse(day + time + zone));
        }
    """,
    "sorting": """
        const letters = [..."aAbBeEéÉèzZsoO019 -_.,'/&$+@#äöüñçßøæłα中я€"];
        const word = () => some(1 + random() * 3, () => pick(random() < 0.5 ? letters : letters.slice(0, 7))).join("");
        const choices = { numeric: [true], sensitivity: ["base", "accent", "case"], caseFirst: ["upper"],
          ignorePunctuation: [true] };
        for (let i = 0; i < 3000; i++) {
          const [first, given] = [word(), options(choices, 0.2)];
          const second = random() < 0.3 ? first.toUpperCase() : word();
          show([first, second, given], () => first.localeCompare(second, "en", given));
        }
    """,
    "paths": """
        const path = require("path");
        const make = () => some(random() * 5, () => pick(["/", "/", "a", ".", "..", "b.c"])).join("");
        for (let i = 0; i < 1000; i++) {
          const [a, b] = [make(), make()];
          show([a, b], () => [path.join(a, b), path.normalize(a), path.dirname(a), path.basename(a), path.extname(a),
            path.relative(`/${a}`, `/${b}`)]);
        }
    """,
}


@pytest.mark.full
@pytest.mark.parametrize("name", GENERATORS)
def test_generated(name):
    script = RANDOM + GENERATORS[name]
    status, wanted = table.run_real("node", script, {})
    assert status == 0
    with Sandbox(capabilities=[], limits=Limits(timeout=300, output=20 << 20)) as box:
        result = box.execute(script)
    assert result.ok, result.error
    assert wanted.count(b"\n") >= 1000
    for found, line in zip(result.stdout.splitlines(), wanted.decode().splitlines(), strict=True):
        assert found == line
