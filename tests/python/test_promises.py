"""What holds for the other languages holds for Python: limits, transactions, cancelling, replay and the journal."""

import asyncio
import shlex
import signal
import subprocess
import threading
import time

import pytest
import wasmtime

from amla_caps import parse_policy
from amla_runner import replay
from amla_runner._guest import cache, wasm
from tests.runner.helpers import ENV, output, python, python_command, sandbox

MIB = 1 << 20


async def hang():
    await asyncio.Event().wait()


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("while True: pass", "timeout"),
        ("while True:\n  try:\n    while True: pass\n  except BaseException: pass", "timeout"),
        ("import re; re.match('(a+)+$', 'a' * 60 + '!')", "timeout"),
        ("import time; time.sleep(1e6)", "timeout"),
        ("hang()", "timeout"),
        ("a = []\nwhile True:\n  try: a.append(bytes(10**6))\n  except MemoryError: pass", "memory"),
        ("import sys; sys.setrecursionlimit(10**9)\ndef f(): f()\nf()", "memory"),
        ("while True: print('x' * 99)", "limit"),
        ("f = open('big', 'wb')\nwhile True: f.write(bytes(10**5))", "limit"),
    ],
)
def test_a_runaway_costs_one_run(code, kind, in_pipeline):
    box = sandbox([hang], limits={"timeout": 1 if kind == "timeout" else 120, "memory": 64 * MIB, "files": MIB})
    box.files.write("earlier", "kept")
    code = f"import os; os.remove('earlier'); g = 1; os.write(2, b'before')\n{code}"
    result = box.execute(*((f"yes | python3 -c {shlex.quote(code)} | cat", "sh") if in_pipeline else (code, "python")))
    assert (result.error.kind, result.undone, result.stderr) == (kind, True, "before")
    assert output(box, "print('g' in dir(), open('earlier').read())", "python") == "False kept"


@pytest.mark.parametrize(
    "code",
    [
        "def f(): f()\nf()",
        "class A:\n  def __getattr__(self, name): return self.other\nA().x",
        "import sys; sys.setrecursionlimit(10**6)\ndef f(n): return sorted([1], key=f)\nf(0)",
        "x = []\nfor _ in range(10**5): x = [x]\nrepr(x)",
    ],
)
def test_endless_recursion_is_an_error_that_says_so(code):
    box = sandbox()
    assert "recurs" in box.execute(code, "python").error.message.lower()
    assert output(box, "print(1)", "python") == "1"


def test_a_host_that_is_near_its_own_recursion_limit_is_not_aborted():
    program = """
    from amla_runner import Sandbox
    box, ends = Sandbox(capabilities=[]), set()
    box.execute("1", "python")
    def descend():
        try:
            descend()
        except RecursionError:
            pass
        if True not in ends:
            ends.add(Sandbox(capabilities=[]).execute("print(1)", "python").ok)
    descend()
    print(True in ends)
    """
    done = subprocess.run(python_command(program), env=ENV, capture_output=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, b"True\n")


def test_one_limit_covers_the_memory_of_every_module():
    box, hold = sandbox(limits={"memory": 128 * MIB}), "x = bytearray(60 << 20)"
    assert box.execute(f"python3 -c '{hold}'; python3 -c '{hold}'", "shell").ok
    assert (
        box.execute(f"sleep 99 | python3 -c '{hold}; input()' | python3 -c '{hold}; input()'", "sh").error.kind
        == "memory"
    )
    in_javascript = ("globalThis.x = new Uint8Array(60 << 20).length", "javascript")
    for first, second in [(in_javascript, (hold, "python")), ((hold, "python"), in_javascript)]:
        assert box.execute(*first).ok
        assert box.execute(*second).error.kind == "memory"


@pytest.mark.parametrize("mebibytes", range(40, 72, 4))
def test_memory_can_run_out_at_any_point_of_a_large_call(mebibytes):
    box = sandbox({"take": lambda text: 1}, limits={"memory": mebibytes << 20})
    result = box.execute("take(text='x' * 6_000_000)", "python")
    assert result.ok or result.error.kind == "memory"


def test_timeout_ends_a_python_that_prints_for_ever():
    assert output(sandbox(), "timeout 0.05 python3 -c 'while 1: print(1)' > /dev/null; echo $?", "shell") == "124"


def test_endless_interpreters_meet_the_memory_limit():
    code = "while :; do python3 -c 'import time; time.sleep(99)' & done"
    assert sandbox(limits={"memory": 256 * MIB}).execute(code, "shell").error.kind == "memory"
    assert sandbox(limits={"memory": 16 * MIB}).execute("1", "python").error.kind == "memory"


@pytest.mark.full
def test_a_large_file_streams_in_constant_memory(tmp_path):
    (tmp_path / "a.csv").write_text(f'7,"a, b",{"x" * 90}\n' * 500_000)
    box = sandbox(mounts={"/data": tmp_path}, limits={"memory": 48 * MIB, "timeout": 300})
    assert box.execute("import csv\nsum(int(r[0]) for r in csv.reader(open('/data/a.csv')))", "py").value == 3_500_000


def test_closing_from_another_thread_cancels_the_run():
    box = sandbox(limits={"timeout": 3600})
    close = threading.Thread(target=box.close)
    result = box.execute("print(1)\nwhile True: pass", "python", on_output=lambda *_: close.start())
    assert (result.error.kind, result.stdout) == ("cancelled", "1\n")


@pytest.mark.parametrize("loop", ["pass", "os.getcwd()"])
def test_ctrl_c_ends_the_run_and_nothing_else(loop):
    program = f"""
        import signal
        from amla_runner import Limits, Sandbox
        signal.signal(signal.SIGINT, signal.default_int_handler)
        box = Sandbox(capabilities=[], limits=Limits(timeout=3600))
        for _ in range(5):
            try:
                box.execute("import os; print()\\nwhile True: {loop}", "python", on_output=lambda *_: print(flush=True))
            except KeyboardInterrupt:
                pass
        print(box.execute("return 'usable'", "python"))
    """
    with subprocess.Popen(python_command(program), env=ENV, stdout=-1, stderr=-2, text=True) as child:
        for _ in range(5):
            assert child.stdout.readline() == "\n"
            time.sleep(0.03)
            child.send_signal(signal.SIGINT)
        assert (child.communicate(timeout=120)[0], child.returncode) == ("usable\n", 0)


def test_interpreters_are_freed_with_their_sandbox_and_survive_a_fork():
    program = """
        import gc, os
        from amla_runner import Sandbox
        def reserved():
            return int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE") >> 32
        kept = Sandbox(capabilities=[])
        kept.execute("x = 7", "python")
        before = reserved()
        for _ in range(20):
            box = Sandbox(capabilities=[])
            box.cycle = [box, box.execute("import os; os.system('python3 -c 1')", "python")] if _ % 2 else None
        del box
        gc.collect()
        if not os.fork():
            os._exit(kept.execute("x", "python").value)
        print(reserved() - before <= 1, os.wait()[1] >> 8)
    """
    assert python(program, env={**ENV, "PYTHONWARNINGS": "ignore::DeprecationWarning"}) == "True 7"


def test_the_first_compile_does_not_count_against_the_run(monkeypatch):
    assert sandbox().execute("1", "python").ok
    module = cache._python_module
    monkeypatch.setattr(cache, "_python_module", None)
    monkeypatch.setattr(cache, "_load_or_compile", lambda *_: time.sleep(2) or module)
    assert output(sandbox(limits={"timeout": 1.5, "approval": 0.1}), "python3 -c 'print(1)'", "shell") == "1"


def test_a_run_can_be_cancelled_while_python_is_compiled(monkeypatch):
    assert sandbox().execute("1", "python").ok
    module, box, may_finish = cache._python_module, sandbox(), threading.Event()

    def compile_slowly(*_):
        threading.Thread(target=box.close).start()
        assert may_finish.wait(120)
        return module

    monkeypatch.setattr(cache, "_python_module", None)
    monkeypatch.setattr(cache, "_load_or_compile", compile_slowly)
    assert box.execute("1", "python").error.kind == "cancelled"
    may_finish.set()
    assert sandbox().execute("1", "python").value == 1


UNPREDICTABLE = """\
import asyncio, os, random, subprocess, time, uuid
print(time.time(), random.random(), uuid.uuid4(), {object(), object()}, hash("a"))
async def one(n):
    await asyncio.sleep(random.random() / 500)
    print(await slow(n=n), time.monotonic())
await asyncio.gather(*map(one, range(4)))
open("f", "a").write(subprocess.getoutput("echo $RANDOM | python3 -c 'import os; print(input(), os.urandom(4))'"))
"""


async def slow(n: int):
    await asyncio.sleep(0.002 * (4 - n))
    return time.time()


def test_a_recording_replays_exactly(tmp_path):
    with sandbox([slow], record=tmp_path / "r", limits={"output": 100_000}) as box:
        flood = "while True: print(random.random())"
        results = [box.execute(code, "python") for code in (UNPREDICTABLE, UNPREDICTABLE, flood, "open('f').read()")]
    assert [result.ok for result in results] == [True, True, False, True]
    assert replay(tmp_path / "r") == results


def test_a_run_waits_in_the_journal_and_goes_on_in_another_sandbox(tmp_path):
    paid = []
    policy = parse_policy('version = 2\n[[allow]]\nmethod = "**"\n[[ask]]\nmethod = "pay"')
    tools = {"slow": slow, "pay": lambda token: paid.append(token)}
    script = f"{UNPREDICTABLE}print(token := random.random())\npay(token=token)\nprint('paid')"
    waiting = sandbox(tools, policy, journal=tmp_path / "j").execute(script, "python", run_id="a")
    assert (waiting.error.kind, paid) == ("suspended", [])
    result = sandbox(tools, policy, journal=tmp_path / "j", approver=lambda request: True).resume("a")
    assert result.stdout == f"{waiting.stdout}paid\n"
    assert paid == [float(waiting.stdout.split()[-1])]


HOSTILE = """(module
  (import "amla" "pause" (func $pause))
  (memory (export "memory") 2)
  (global (export "mailbox") i32 (i32.const {mailbox}))
  (data (i32.const 16) "\\00\\00\\00\\00\\00\\00\\00\\00\\00\\00\\00\\00\\00\\00\\01\\00\\00\\00\\01\\00")
  (func $set (param i32 i32) (i32.store offset=16 (local.get 0) (local.get 1)))
  (func $ask (call $set (i32.const 0) (i32.const 1)) (call $pause))
  (func (export "run") {body}))"""
WHOLE_REQUEST = "(call $set (i32.const 4) (i32.const 64)) (call $set (i32.const 8) (i32.const 32))"


@pytest.mark.parametrize(
    ("mailbox", "body", "kind"),
    [
        (16, "", "crash"),
        (16, "unreachable", "crash"),
        (-8, "", "crash"),
        (16, "(call $set (i32.const 8) (i32.const -1)) (call $ask)", "crash"),
        (16, "(call $set (i32.const 8) (i32.const 5)) (call $ask)", "crash"),
        (16, f"{WHOLE_REQUEST} (call $set (i32.const 12) (i32.const -4)) (call $ask)", "crash"),
        (16, f"{WHOLE_REQUEST} (call $set (i32.const 16) (i32.const 1)) (call $ask)", "crash"),
        (16, f"{WHOLE_REQUEST} (loop (call $ask) (br 0))", "timeout"),
        (16, "(loop (call $pause) (br 0))", "timeout"),
    ],
)
def test_the_host_distrusts_the_python_module(monkeypatch, mailbox, body, kind):
    module = wasm.compile_module(wasmtime.wat2wasm(HOSTILE.format(mailbox=mailbox, body=body)))
    monkeypatch.setattr(cache, "_python_module", module)
    box = sandbox(limits={"timeout": 0.2 if kind == "timeout" else 60})
    result = box.execute("", "python")
    assert (result.error.kind, result.undone) == (kind, True)


@pytest.mark.parametrize(
    ("language", "script"),
    [("javascript", "for (;;);"), ("python", "while True: pass"), ("shell", "while :; do [ -e f$((i++)) ]; done")],
)
def test_two_signals_at_once_do_not_crash_the_host(language, script):
    program = """
    import os, signal, subprocess, sys
    from amla_runner import Sandbox
    box = Sandbox(capabilities=[])
    box.execute("", sys.argv[1])
    for each in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(each, lambda *_: os.write(1, b"!") and sys.exit(7))
    subprocess.Popen(f"sleep 0.2; kill -USR1 {os.getpid()}; kill -USR2 {os.getpid()}", shell=True)
    box.execute(sys.argv[2], sys.argv[1])
    """
    done = subprocess.run([*python_command(program), language, script], env=ENV, capture_output=True, timeout=300)
    # The second may also come once Python has put the default handlers back.
    assert done.returncode in (7, -signal.SIGUSR2) and b"!" in done.stdout, done.stderr


def test_a_callback_may_raise_even_generator_exit():
    def refuse(*_):
        raise GeneratorExit

    with pytest.raises(GeneratorExit):
        sandbox().execute("console.log(1)", on_output=refuse)


@pytest.mark.parametrize("child", ["while :; do :; done", "yes > /dev/null"])
def test_a_timeout_ends_a_busy_child(child):
    code = f"import subprocess\nsubprocess.run({child!r}, shell=True, timeout=0.05)"
    assert "TimeoutExpired" in sandbox().execute(code, "python").error.message
