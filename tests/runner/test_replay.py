"""A recording replays to the same results, with nothing else at hand."""

import asyncio
import json
import random
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amla_caps import SigningKey
from amla_runner import (
    Divergence,
    MethodCapability,
    Param,
    SandboxError,
    ToolError,
    replay,
)
from amla_runner._history import recording as _recording
from amla_runner._history import replay as _replay
from amla_runner._history import stream as _stream
from tests.runner.helpers import amla, output, sandbox

JAVASCRIPT = [
    "console.log(Date.now(), new Date().toISOString(), performance.now())",
    "console.log(Math.random(), crypto.randomUUID(), crypto.getRandomValues(new Uint8Array(3)))",
    "await new Promise(r => setTimeout(r, Math.random() * 3))",
    "setTimeout(() => console.log('timer', Date.now()), 1)",
    "console.log(await Promise.race([slow({n: 1}), slow({n: 2}), new Promise(r => setTimeout(r, 1, 'timer'))]))",
    "await Promise.all([1, 2, 3].map(async n => console.log(await slow({n}))))",
    "console.log(await slow({n: 99}).catch(e => e.message))",
    "await slow({n: 99})",
    "console.log(await flaky().catch(e => e.code))",
    "console.log(fs.readFileSync('/data/a', 'utf8'), fs.readdirSync('/data'), fs.statSync('/data/a').mtimeMs)",
    "fs.appendFileSync('/data/a', `${Math.random()}`)",
    "fs.writeFileSync(`f${Math.floor(Math.random() * 3)}`, `${Date.now()}`)",
    "console.log(fs.existsSync('dropped')); await drop(); console.log(fs.readdirSync('.'))",
    "console.log(globalThis.n = (globalThis.n ?? 0) + Math.random())",
    "console.log((await shell('echo $RANDOM; tool slow --n 3')).stdout)",
    "slow({n: 4}); await 0; if (Math.random() < 0.5) throw new Error('chance')",
    "for (;;) console.log(Math.random())",
]
SHELL = [
    "echo $RANDOM $x; x=$RANDOM",
    "date +%s.%N; sleep 0.001; date +%s.%N",
    "tool slow --n 1 & tool slow --n 2 & wait",
    "tool slow --n 99; tool flaky; tool nope; tools",
    "cat /data/a; ls -l /data; cp /data/a copy",
    "echo $RANDOM >> log; mkdir -p d; mv /data/b d",
    "node -p 'Math.random()' | tee random",
    "seq 300",
]
RUNS = st.one_of(
    st.tuples(st.just(language), st.lists(st.sampled_from(lines), min_size=1, max_size=4))
    for language, lines in (("javascript", JAVASCRIPT), ("shell", SHELL))
)


def held(tree):
    return [
        (
            parts,
            getattr(node, "mtime", None),
            node[0] if isinstance(node, tuple) and isinstance(node[0], bytes) else None,
        )
        for parts, _, node in tree.walk()
    ]


@settings(max_examples=100)
@given(runs=st.lists(RUNS, min_size=1, max_size=4), is_async=st.booleans())
def test_generated_scripts_replay_to_identical_output_and_files(tmp_path_factory, runs, is_async):
    async def slow(n):
        await asyncio.sleep(random.random() / 500)
        return [n, random.random()]

    def flaky():
        raise random.choice([ToolError("no"), KeyError()])

    folder = tmp_path_factory.mktemp("replay")
    (folder / "data").mkdir()
    (folder / "data" / "b").write_text("b")
    policy = [
        MethodCapability("slow", [Param("n") < 10], max_calls=12),
        MethodCapability("flaky"),
        MethodCapability("drop"),
    ]
    tools = [slow, flaky, {"drop": lambda: box.files.write("dropped", str(random.random()))}]
    box = sandbox(
        tools, policy, {"output": 4000, "shown": 500}, mounts={"/data": folder / "data"}, record=folder / "recording"
    )
    results = []
    for language, lines in runs:
        (folder / "data" / "a").write_text(str(random.random()))
        box.files.write("from-host", str(random.random()))
        code = ";\n".join(lines)
        results.append(asyncio.run(box.execute_async(code, language)) if is_async else box.execute(code, language))
    shutil.rmtree(folder / "data")

    ends = [loop for event, loop, _ in _replay.moments(folder / "recording") if event[0] == "end"]
    assert [loop.result for loop in ends] == results
    assert [str(loop.result) for loop in ends] == [str(result) for result in results]
    assert held(ends[-1]._guest.tree) == held(box._guest.tree)


@pytest.mark.parametrize(
    "code",
    [
        "console.log('a'); for (;;);",
        "for (;;);",
        "for (let n = 0; ; n++) if (n % 20000 === 0) console.log(n)",
        "console.log(await f()); await new Promise(r => setTimeout(r, 1e6))",
        "for (;;) await f()",
    ],
)
def test_a_run_that_timed_out_replays_as_one(tmp_path, code):
    box = sandbox({"f": random.random}, limits={"timeout": 0.15}, record=tmp_path / "r")
    results = [box.execute(each) for each in ("globalThis.g = 1", code, "return typeof g")]
    assert (results[1].error.kind, results[2].value) == ("timeout", "undefined")
    assert replay(tmp_path / "r") == results


def test_a_replay_does_not_wait_for_timers(tmp_path):
    sandbox(record=tmp_path / "r").execute("await new Promise(r => setTimeout(r, 1))")

    def for_a_day(event):
        if event[0] == "run":
            return (*event[:2], event[2].replace(b"1", b"864e5"), event[3])
        return (*event[:2], event[2] + 86_400_000_000) if event[0] == "step" else event

    assert replay(edited(tmp_path / "r", for_a_day))[0].ok


def test_the_hosts_own_look_at_a_mount_is_not_given_to_the_script(tmp_path):
    def add():
        box.files.list("/data")
        (tmp_path / "data" / "new").write_text("")

    (tmp_path / "data").mkdir()
    box = sandbox([add], mounts={"/data": tmp_path / "data"}, record=tmp_path / "r")
    result = box.execute("await add(); return fs.readdirSync('/data')")
    assert (result.value, replay(tmp_path / "r")) == (["new"], [result])


def test_output_kept_at_a_timeout_has_the_same_time(tmp_path):
    box = sandbox(limits={"timeout": 0.5, "shown": 300}, record=tmp_path / "r")
    box.execute("console.log('x'.repeat(999)); await new Promise(r => setTimeout(r, 5)); for (;;);")
    result = box.execute("return fs.statSync('/tmp/output-1.txt').mtimeMs")
    assert replay(tmp_path / "r")[1] == result


def test_runs_by_hand_and_from_a_snapshot_replay(tmp_path):
    first = sandbox()
    output(first, "echo saved > f; x=1", "shell")
    run = sandbox(snapshot=first.snapshot(), record=tmp_path / "r").start("cat f; echo $x; tool ask", "shell")
    run.resume("answer")
    assert run.result.stdout == "saved\n1\nanswer\n"
    assert replay(tmp_path / "r") == [run.result]


@pytest.fixture
def recording(tmp_path):
    box = sandbox({"price": lambda item: 5}, [MethodCapability("price", max_calls=2)], record=tmp_path / "r")
    box.execute("return 'first'")
    box.execute(
        "const a = await price({item: 'x'}); console.log('\\x1b[2J', a);"
        "fs.writeFileSync('f', `${await price({item: a})}`)"
    )
    return tmp_path / "r"


def edited(path, change):
    with open(path, "rb") as file:
        events = [change(event) for event in _stream.read(file, "recording", _recording.SHAPES)]
    path.write_bytes(_stream.opening("recording") + _stream.batch(events))
    return path


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda event: ("result", 0, b"6") if event[:2] == ("result", 0) else event,
            'call 2 was price with {"item":5}, and now is price with {"item":6}',
        ),
        (lambda event: ("result", 1, b"6") if event[:2] == ("result", 1) else event, "digest of changed files"),
        (
            lambda event: (*event[:2], event[2].replace(b"[2J", b"[1J"), event[3]) if event[0] == "run" else event,
            "its stdout was",
        ),
    ],
)
def test_the_first_divergence_is_reported(recording, change, words):
    with pytest.raises(Divergence, match="run 2 diverges") as divergence:
        replay(edited(recording, change))
    assert words in str(divergence.value)
    assert [result.value for result in divergence.value.results] == ["first"]
    done = amla("replay", recording)
    assert (done.returncode, words in done.stderr) == (1, True)


def test_another_process_replays_and_walks_call_by_call(recording):
    results = [json.loads(line) for line in amla("replay", recording, "--json").stdout.splitlines()]
    assert [(result["ok"], result["value"], len(result["calls"])) for result in results] == [
        (True, "first", 0),
        (True, None, 2),
    ]
    walk = amla("replay", recording, "--step").stdout
    assert 'call 1: price {"item":"x"}\ncall 1 returned 5\n  > \\x1b[2J 5\ncall 2: price {"item":5}\n' in walk
    assert "\x1b" not in walk + amla("replay", recording).stdout


def test_a_recording_is_private_and_never_overwritten(recording):
    before = recording.read_bytes()
    with pytest.raises(FileExistsError):
        sandbox(record=recording)
    assert (recording.read_bytes(), recording.stat().st_mode & 0o777) == (before, 0o600)


def test_if_the_recording_cannot_be_written_no_tool_runs(tmp_path):
    box = sandbox({"f": lambda: pytest.fail("reached")}, record=tmp_path / "r")
    (tmp_path / "r").unlink()
    assert "recording cannot be written" in box.execute("await f()").error.message


def test_a_cut_recording_opens_up_to_its_last_whole_batch(recording):
    whole = recording.read_bytes()
    recording.write_bytes(whole[:-5])
    with pytest.warns(UserWarning, match="cut short"):
        first, second = replay(recording)
    assert (first.value, second.error.kind, second.calls[0].params) == ("first", "cancelled", {"item": "x"})


def test_a_run_that_the_host_could_not_go_on_with_is_recorded_with_the_cause(tmp_path):
    closed = sandbox()
    closed.close()
    with pytest.raises(SandboxError, match="closed"):
        sandbox(record=tmp_path / "recording").execute("echo 1", "shell", on_output=lambda *_: closed.execute("1"))
    [result] = replay(tmp_path / "recording")
    assert (result.error.kind, result.error.message) == ("crash", "the host could not go on: the sandbox is closed")


def test_any_changed_byte_is_a_clear_error(recording):
    whole = recording.read_bytes()
    for place in range(0, len(whole), 5):
        recording.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        with pytest.raises(SandboxError, match=r"not a recording|damaged|version"):
            replay(recording)


FIELDS = st.integers(-2, 5) | st.sampled_from(
    [2**62, "", "x", "{}", "[1]", "/tmp/x", "timeout", b"", b"{", b"[]", None, True]
)


@settings(max_examples=150)
@given(st.data())
def test_well_formed_nonsense_is_a_clear_error_or_a_result(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("nonsense") / "r"
    box = sandbox({"f": lambda: 1}, limits={"output": 20}, mounts={"/m": path.parent}, record=path)
    box.files.write("a", "b")
    box.execute("ls /m; tool f; tool g; yes", "shell")
    with open(path, "rb") as file:
        events = [list(event) for event in _stream.read(file, "recording", _recording.SHAPES)]
    victim = events[data.draw(st.integers(0, 99)) % len(events)]
    victim[1 + data.draw(st.integers(0, 99)) % (len(victim) - 1)] = data.draw(FIELDS)
    path.write_bytes(_stream.opening("recording") + _stream.batch(events))
    try:
        assert len(replay(path)) == 1
    except SandboxError as error:
        assert "recording" in str(error) or "diverges" in str(error) or "snapshot" in str(error)


def test_the_recording_is_up_to_date_while_an_approver_is_asked(tmp_path):
    seen = []
    policy = [MethodCapability("free"), MethodCapability("asked", approvers=[SigningKey.generate().public_key])]

    def approver(request):
        seen.extend(call.outcome for call in replay(tmp_path / "recording")[0].calls)

    box = sandbox({"free": lambda: 1, "asked": lambda: 1}, policy, approver=approver, record=tmp_path / "recording")
    box.execute("await free(); await asked()")
    assert seen == ["ok"]
