"""What a table cannot show of jq, bc, date, diff and seq: their limits, their refusals and generated inputs."""

import random
from itertools import product

import pytest

from amla_runner import Limits, Sandbox
from tests.table import run_real


def run(script, files=None, **limits):
    with Sandbox(capabilities=[], limits=Limits(**limits)) as box:
        for name, content in (files or {}).items():
            box.files.write(name, content)
        return box.execute(script, "shell")


@pytest.mark.parametrize(
    ("script", "limits", "kind"),
    [
        ("jq -n 'def f: f; f'", {"timeout": 0.3}, "timeout"),
        ("jq -n 'def f: 1 + f; f'", {"memory": 64 << 20}, "memory"),
        ("jq -n '[range(1e9)] | length'", {"memory": 64 << 20}, "memory"),
        ("echo 'while (1) x += 1; x' | bc", {"timeout": 0.3}, "timeout"),
        ("echo 'define f(n) { return f(n + 1) }; f(0)' | bc", {"memory": 64 << 20}, "memory"),
    ],
)
def test_endless_work_ends_at_a_limit_with_no_answer(script, limits, kind):
    result = run(script, **limits)
    assert (result.error.kind, result.stdout) == (kind, "")


def test_a_jq_loop_needs_no_memory_for_its_turns():
    result = run("jq -n '0 | until(. == 500000; . + 1)'", memory=32 << 20)
    assert result.stdout == "500000\n", result.error


def test_json_nests_as_deep_as_in_jq():
    files = {"deepest": b"[" * 10_000 + b"]" * 10_000, "deeper": b"[" * 10_001 + b"]" * 10_001}
    assert run("jq -c . deepest", files).stdout == files["deepest"].decode() + "\n"
    result = run("jq -c . deeper", files)
    assert (result.exit_code, result.stdout) == (5, "")
    assert "Exceeds depth limit for parsing" in result.stderr


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("jq -n '" + "[" * 5000 + "'", 3, "nested more than 500 deep"),
        ("jq -n -- '" + "-" * 5000 + "1'", 3, "nested more than 500 deep"),
        ("""jq -n '"a" | test("a"; "l")'""", 5, "flag l"),
        ("jq --run-tests", 2, "unsupported option '--run-tests'"),
        ("echo '" + "(" * 5000 + "' | bc", 0, "nested more than 1000 deep"),
        ("echo 1/0 | bc", 0, "Divide by zero"),
        ("bc -s", 1, "unsupported option '-s'"),
        ("TZ=Mars/Olympus date", 1, "unknown time zone 'Mars/Olympus'"),
        ("date -s 2020-01-01", 1, "unsupported option '-s'"),
        ("date -d '99999999999999 years'", 1, "invalid date"),
        ("diff --color=always a b", 2, "--color=always is not supported"),
        ("diff --line-format=%5dn a b", 2, "unsupported directive"),
        ("seq 1e999999999", 1, "invalid floating point argument"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_their_cause(script, status, message):
    result = run(script)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


def edited_files(rng):
    lines, files = [], {}
    for number in range(150):
        pool = rng.choice(
            [["a", "b", "c"], ["a", "A", "a ", "", " ", "b\tc", "b  c", "é"], [*map(str, range(99)), *[""] * 30]]
        )
        old = rng.choices(pool, k=rng.choice([0, 3, 20, 150]))
        new = old.copy()
        for _ in range(rng.randrange(8)):
            at = rng.randint(0, len(new))
            new[at : at + rng.choice([0, 1, 9])] = rng.choices([*pool, *"uvwxyz" * 9], k=rng.choice([0, 1, 20]))
        for name, text in [(f"old{number}", old), (f"new{number}", new)]:
            files[name] = ("\n".join(text) + rng.choice(["\n", "\n", ""])).encode()
        options = rng.choice(["", "-u", "-U0", "-c", "-y -W30", "-n"]), rng.choice(["", "", "-w", "-b", "-i", "-Z"])
        lines.append(f"diff -L old -L new {' '.join(options)} old{number} new{number}; echo $?")
    return "\n".join(lines), files


def arithmetic(rng):
    def expression(depth):
        if depth == 0:
            return rng.choice(["1", "2", "7", ".5", "0.001", "19.99", "1.50", "(-3)", "12345678901234567890.123"])
        left, right = expression(depth - 1), expression(depth - 1)
        return rng.choice([f"{left} {rng.choice('+-*/%<')} {right}", f"({left})^2", f"sqrt({left})", f"({left})"])

    lines = (
        f"scale={rng.choice([0, 2, 20])}; obase={rng.choice([10, 10, 2, 16, 100])}; {expression(3)}\n"
        for _ in range(500)
    )
    return "bc sums", {"sums": "".join(lines).encode()}


def date_strings(rng):
    days = ["2024-01-31", "2023-02-29", "20240310", "11/3/2024", "March 5, 2024", "27-Oct-24", "1969-12-31"]
    times = ["", "02:30", "01:30:00", "3pm", "10:00Z", "10:00 +0530", "UTC", "24:00"]
    shifts = ["", "+1 month", "- 3 days", "2 weeks ago", "next year", "yesterday", "1 day 90 minutes ago"]
    lines = rng.sample([" ".join(parts) + "\n" for parts in product(days, times, shifts)], 300)
    # Not `date -f`: glibc's reading of a repeated hour depends on the date that it read before.
    script = """while read -r d; do for z in UTC America/New_York; do TZ=$z date -d "$d"; done; done < dates"""
    return script, {"dates": "".join(lines).encode()}


def builtins_on_every_kind(_):
    values = 'null, true, 0, -1.50, 2, "", "a", "1", [], [1, 2], ["a", "b"], [[1], [0]], {}, {a: 1}'
    plain = "length keys add any flatten sort unique min max tostring tojson tonumber to_entries from_entries abs floor"
    plain += " explode implode trim transpose paths tostream ascii_downcase @csv @tsv @sh @uri @base64d .[] -."
    binary = [f". {operator} $b" for operator in ["+", "-", "*", "/", "%", "<", "==", "//"]]
    binary += [".[$b]", ".[$b] = 1", ".[$b:]", "delpaths([[$b]])"]
    names = ["has", "contains", "indices", "join", "split", "ltrimstr", "getpath", "test", "bsearch"]
    binary += [f"{name}($b)" for name in names]
    filters = ", ".join(f"try [{body}] catch ." for body in [*plain.split(), *binary])
    return f"jq -nc '({values}) as $b | {values} | [{filters}]'", {}


@pytest.mark.full
@pytest.mark.parametrize("generate", [edited_files, arithmetic, date_strings, builtins_on_every_kind])
def test_generated_cases_agree_with_the_real_commands(generate):
    script, files = generate(random.Random(1))
    status, stdout = run_real("shell", script, files)
    assert stdout.count(b"\n") > 150
    result = run(script, files)
    assert result.stdout.split("\n") == stdout.decode().split("\n")
    assert result.exit_code == status
