"""Snapshots and forks, and the frozen samples of the runner's three formats."""

import json

import pytest

from amla_caps import PublicKey
from amla_runner import MethodCapability, SandboxError, replay
from amla_runner._history import stream as _stream
from amla_runner._history.audit.reader import verify
from tests.runner.helpers import ROOT, output, python, sandbox

SAMPLES = ROOT / "tests" / "samples"
SETUP = """mkdir -p d/empty; printf '\\0\\377' > d/bytes; ln -s bytes d/link; echo t > /tmp/t; chmod 700 /tmp/t; cd d
    x='é y'; export E=1; a=(p q); declare -A m=([k]=v); declare -i n=4; f() { echo "f $1"; }"""
PROBE = 'pwd; ls; od -An -tx1 link; stat -c %a /tmp/t; n+=1; echo "$x" $(printenv E) ${a[1]} ${m[k]} $n; f 1'
FOUND = "/workspace/d\nbytes\nempty\nlink\n 00 ff\n700\né y 1 q v 5\nf 1"


@pytest.fixture
def box():
    box = sandbox({"f": lambda: 1}, [MethodCapability("f", max_calls=2)])
    output(box, SETUP, "shell")
    output(box, "globalThis.g = await f()")
    return box


def test_a_snapshot_resumes_in_another_process_under_another_authority(box, tmp_path):
    (tmp_path / "s").write_bytes(box.snapshot())
    program = """
        import sys
        from amla_runner import Sandbox
        box = Sandbox(capabilities=[], tools={"f": lambda: 1}, snapshot=open(sys.argv[1], "rb").read())
        print(box.execute(sys.argv[2], "shell"), box.execute("return typeof g"), box.execute("await f()").error.kind)
    """
    assert python(program, tmp_path / "s", PROBE) == f"{FOUND} undefined denied"


def test_a_fork_is_independent_but_shares_the_budget(box):
    twin = box.fork()
    assert output(twin, PROBE, "shell") == FOUND
    output(twin, "rm bytes; x=changed; tool f", "shell")
    assert output(box, PROBE, "shell") == FOUND
    assert box.execute("await f()").error.kind == "denied"


def test_a_snapshot_holds_a_mounts_changes_but_not_the_mount(tmp_path):
    for name in ("unread", "moved", "removed"):
        (tmp_path / name).write_text(f"<{name}>")
    box = sandbox(mounts={"/mnt/data": tmp_path})
    output(box, "cd /mnt/data; mv moved here; rm removed", "shell")
    snapshot = box.snapshot()
    assert b"<unread>" not in snapshot
    assert output(sandbox(snapshot=snapshot), "cat *", "shell") == "<moved>"
    assert output(sandbox(snapshot=snapshot, mounts={"/mnt/data": tmp_path}), "cat *", "shell") == "<moved><unread>"


def forged(*events):
    return _stream.opening("snapshot") + _stream.batch([*events, ("end",)])


def test_restoring_runs_no_code():
    functions = {"f": "f() { :; }; tool f", "g": "tool f"}
    state = json.dumps({"cwd": "/tmp", "variables": {}, "aliases": {}, "functions": functions}).encode()
    result = sandbox({"f": lambda: 1}, snapshot=forged(("shell", state))).execute("pwd", "shell")
    assert (result.stdout, result.calls) == ("/tmp\n", ())


@pytest.mark.parametrize(
    ("snapshot", "words"),
    [
        (b"", "not a snapshot"),
        (b"PK\3\4" * 10, "not a snapshot"),
        (_stream.opening("recording"), "not a snapshot"),
        (_stream.opening("snapshot")[:-1] + b"\2", "version 2"),
        (forged(("file", "/etc/passwd", 0, 0, b"")), "Permission denied"),
        (forged(("file", "/tmp/../x", 0, 0, b"")), "plain absolute path"),
        (forged(("area", "/")), "cannot be restored"),
        (forged(("file", "/tmp/x", 0, 0, "text")), "wrong fields"),
        (forged(("file", "/tmp/x", 0, 0, bytes(2000))), "Limits.files"),
        (forged(("shell", b'{"cwd": 1}')), "shell state"),
        (forged(("shell", {1: 2})), "kind that this format lacks"),
        (forged(("end",)), "after its end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_snapshot_is_refused_with_its_cause(snapshot, words):
    with pytest.raises(SandboxError, match=words):
        sandbox(snapshot=snapshot, limits={"files": 1000, "output": 0})


def test_every_truncation_and_changed_byte_is_refused(box):
    whole = box.snapshot()
    for place in range(len(whole)):
        for spoilt in (whole[:place], whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]):
            with pytest.raises(SandboxError, match="snapshot"):
                sandbox(snapshot=spoilt)


def test_huge_damaged_files_are_refused_in_little_memory(tmp_path):
    program = """
        import sys, tracemalloc, warnings, zlib
        from amla_runner import SandboxError, replay
        from amla_runner._history import stream as _stream
        from amla_runner._history.audit.reader import verify
        length = (2**32 - 1).to_bytes(4)
        claim = b"\\x83\\x1a" + zlib.crc32(length).to_bytes(4) + b"\\x1a\\0\\0\\0\\0\\x5a" + length
        warnings.simplefilter("ignore")
        tracemalloc.start()
        for start in (b"", b'{"v":1,', _stream.opening("recording"), _stream.opening("recording") + claim):
            with open(sys.argv[1], "w+b") as file:
                file.write(start); file.truncate(1 << 31); file.seek(0)
                assert verify(file, []).problem
            try:
                print(replay(sys.argv[1]))
            except SandboxError as error:
                assert "recording" in str(error)
        print(tracemalloc.get_traced_memory()[1] >> 20)
    """
    assert int(python(program, tmp_path / "huge")) < 8


def test_the_version_1_snapshot_opens():
    assert output(sandbox(snapshot=(SAMPLES / "snapshot-v1.cbor").read_bytes()), PROBE, "shell") == FOUND


def test_the_version_1_recording_replays():
    results = replay(SAMPLES / "recording-v1.cbor")
    assert [(result.stdout, result.error and result.error.kind) for result in results] == [
        ('from a snapshot\nfrom the host\nfrom a mount\n{"paid":5}\n', None),
        ("tool_error\n", "denied"),
        ("spinning\n", "timeout"),
        ("from a mount\n", None),
    ]


def test_the_version_1_audit_log_verifies():
    with open(SAMPLES / "audit-v1.jsonl", "rb") as file:
        found = verify(file, [PublicKey.load(SAMPLES / "audit-v1.pub")])
    assert (found.problem, found.entries, found.unsealed) == (None, 17, 0)
