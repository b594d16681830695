"""All that a script can make the host spend has a bound: docs/sandbox.md has the table."""

import asyncio
import hashlib
import json
import random
from decimal import Decimal

import pytest

from amla_runner import MethodCapability, replay
from amla_runner._guest import exchange
from tests.runner.helpers import amla, sandbox

MIB = 1 << 20


def entries(path, event):
    return [entry for entry in map(json.loads, path.read_text().splitlines()) if entry["event"] == event]


def test_a_large_denied_argument_is_logged_as_its_size_start_and_hash(tmp_path):
    log = tmp_path / "log"
    box = sandbox({"f": lambda a, pin: 1}, [], audit=log, redact=["pin"])
    box.execute("for (const f of [tools.f, () => shell('tool g --a ' + 'x'.repeat(9999))]) "
                "await f({pin: 48151, a: 'é'.repeat(1e6)}).catch(() => {})")  # fmt: skip
    text = json.dumps({"pin": "[redacted]", "a": "é" * 10**6}, separators=(",", ":"))
    summary = {"bytes": len(text), "start": text[:256], "sha256": hashlib.sha256(text.encode()).hexdigest()}
    denied = entries(log, "call")[0]
    assert (log.stat().st_size < 5000, denied["params"], denied["params_summary"]) == (True, None, summary)
    assert "... (6,000,027 bytes): " in amla("audit", log, "--calls").stdout


def test_an_allowed_argument_is_logged_whole(tmp_path):
    sandbox({"f": lambda a: 1}, audit=tmp_path / "log").execute("await f({a: 'x'.repeat(1e5)})")
    assert entries(tmp_path / "log", "call")[0]["params"] == {"a": "x" * 10**5}


@pytest.mark.parametrize("seed", range(24))
def test_whatever_a_script_repeats_its_log_and_recording_stay_near_their_limits(seed, tmp_path):
    chance = random.Random(seed)
    size, limits = chance.choice([1, 1500, 40_000]), {"audit": 200_000, "recording": 200_000}
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "file").write_bytes(b"x" * size)
    steps = [
        "await echo({text})",
        "await forbidden({text}).catch(() => {})",
        "await echo({wrong: text}).catch(() => {})",
        "await Promise.all(Array.from({length: 50}, () => echo({text})))",
        "await shell('cat /data/file > /dev/null')",
        "fs.readFileSync('/data/file')",
    ]
    body = "; ".join([steps[seed % len(steps)], *chance.sample(steps, chance.randrange(2))])
    limits[chance.choice([*limits]) if "echo(" in body else "recording"] //= 4

    def echo(text: str):
        return text

    paths = {"audit": tmp_path / "log", "record": tmp_path / "recording"}
    tools = {"echo": echo, "forbidden": echo}
    box = sandbox(tools, [MethodCapability("echo")], limits, mounts={"/data": tmp_path / "data"}, **paths)
    result = box.execute(f"const text = 'x'.repeat({size}); console.log('begun'); for (;;) {{ {body} }}")
    assert (result.error.kind, "(Limits." in result.error.message) == ("limit", True)
    assert paths["audit"].stat().st_size < limits["audit"] + size + 2000
    # The small events that are still held when the limit strikes are counted short.
    assert paths["record"].stat().st_size < limits["recording"] + 2 * size + 25_000
    assert len(entries(paths["audit"], "call")) == len(result.calls)
    after = box.execute("return await echo({text: 'each run has the limit anew'})")
    assert (after.ok, replay(paths["record"])) == (True, [result, after])


@pytest.mark.full
def test_the_default_limit_stops_a_script_that_reads_a_mounted_file_for_ever(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "file").write_bytes(b"x" * 8 * MIB)
    box = sandbox(capabilities=[], mounts={"/data": tmp_path / "data"}, record=tmp_path / "recording")
    result = box.execute("for n in {1..36}; do cat /data/file > /dev/null; done", "shell")
    assert (tmp_path / "recording").stat().st_size < 130 * MIB
    assert result.error.kind == "limit"
    (tmp_path / "recording").unlink()


def test_calls_with_large_arguments_wait_for_each_other():
    running, peak = [], []

    async def hold(text: str):
        running.append(1)
        peak.append(len(running))
        await asyncio.sleep(0.3 if len(peak) < 3 else 0)
        running.pop()

    script = "const text = 'x'.repeat(6e6); await Promise.all([1, 2, 3, 4].map(() => hold({text})))"
    assert (sandbox([hold]).execute(script).ok, len(peak), max(peak) <= 2) == (True, 4, True)


def test_a_run_logs_only_its_first_hundred_failures(caplog):
    result = sandbox({"f": lambda: 1 / 0}).execute("for (let n = 0; n < 300; n++) await f().catch(() => {})")
    assert ([call.outcome for call in result.calls], len(caplog.records)) == (["failed"] * 300, 100)
    assert "further failures" in caplog.records[-1].message


def test_a_decimal_takes_little_more_room_in_the_log_than_in_the_call(tmp_path):
    def add(numbers: list[Decimal]):
        return len(numbers)

    sandbox([add], audit=tmp_path / "log").execute("await add({numbers: Array(1000).fill(1e90)})")
    assert entries(tmp_path / "log", "call")[0]["params"] == {"numbers": [1e90] * 1000}
    assert (tmp_path / "log").stat().st_size < 10_000


DEEP = "const deep = '/tmp' + `/${NAME}`.repeat(90); fs.mkdirSync(deep, {recursive: true}); "


def test_the_paths_of_a_runs_changes_count_as_the_host_holds_them(monkeypatch):
    monkeypatch.setattr(exchange, "_PATH_ROOM", MIB)
    box = sandbox(limits={"files": 1000})
    script = "const NAME = 'ab'; " + DEEP + "for (let n = 0; n < COUNT; n++) fs.writeFileSync(`${deep}/${n}`, '')"
    assert [box.execute(script.replace("COUNT", count)).ok for count in ("500", "50")] == [False, True]


def test_the_paths_that_a_run_looks_at_are_bounded(monkeypatch):
    box, deep = sandbox(limits={"files": 1000}), "const NAME = 'a'.repeat(40); " + DEEP
    assert box.execute(deep + "for (let n = 0; n < 400; n++) fs.writeFileSync(`${deep}/${n}`, '')").ok
    monkeypatch.setattr(exchange, "_PATH_ROOM", MIB)
    assert "the files that a run looks at" in box.execute(deep + "fs.readdirSync(deep)").error.message
