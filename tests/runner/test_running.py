"""Ordinary scripts, and what their results say."""

import dataclasses
import logging
import time

import pytest

from amla_caps import MemoryLedger, PolicyError, SigningKey, mint
from amla_runner import Limits, Sandbox, SandboxError, ToolError
from tests.runner.helpers import EVERYTHING, output, sandbox


@pytest.fixture
def box():
    with sandbox(tool_handler=lambda method, params: params) as box:
        yield box


@pytest.mark.parametrize(
    ("code", "stdout", "value"),
    [
        ("return 1 + 1", "2\n", 2),
        ("return 'text'", "text\n", "text"),
        ("return {a: [1, null], b: 'é'}", '{"a":[1,null],"b":"é"}\n', {"a": [1, None], "b": "é"}),
        ("return new Map([['a', new Set([1])]])", '{"a":[1]}\n', {"a": [1]}),
        ("return 2n ** 70n", f"{2**70}\n", 2**70),
        ("return await Promise.resolve(null)", "null\n", None),
        ("console.log('a'); // a last comment", "a\n", None),
        ("return 'a\0b'", "a\0b\n", "a\0b"),
    ],
)
def test_a_returned_value_is_printed_and_kept(box, code, stdout, value):
    result = box.execute(code)
    assert (result.ok, result.exit_code, result.stdout, result.value, result.error) == (True, 0, stdout, value, None)


def test_the_model_is_told_of_no_output_and_of_stderr(box):
    assert str(box.execute("const a = 1")) == "(no output)"
    assert str(box.execute("echo out; echo err >&2", "shell")) == "out\n[stderr]\nerr"


def test_a_result_is_immutable(box):
    result = box.execute("await tools.a({n: 1})")
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.stdout = "x"
    with pytest.raises(AttributeError):
        result.calls[0].method = "x"
    result.calls[0].params["n"] = 2
    assert result.calls[0].params == {"n": 1}


@pytest.mark.parametrize(
    ("code", "line", "words"),
    [
        ("const a = 1\n\nnull.x", 3, "TypeError"),
        ("const a = 1\nconst = 2\nreturn a", 2, "SyntaxError"),
        ("function f() {\n  throw new RangeError('far')\n}\nf()", 2, "RangeError: far"),
        ("import fs from 'node:fs'\nimport {\n join\n} from 'path'\nmissing()", 5, "missing is not defined"),
        ("if (true) {\n  console.log(1)", 2, "SyntaxError"),
        (
            "async function main() {\n  await 0\n  throw new Error('late')\n}\nmain()",
            3,
            "Unhandled rejection: Error: late",
        ),
        ("setTimeout(() => {\n  undefined.x\n}, 1)", 2, "TypeError"),
        ("throw null", None, "Uncaught null"),
        ("throw {get stack() { throw 1 }}", None, "cannot be shown"),
        ("await new Promise(() => {})", None, "never settle"),
    ],
)
def test_a_failing_script_gives_its_cause_and_line(box, code, line, words):
    result = box.execute(code)
    assert (result.ok, result.error.kind, result.error.line, result.undone) == (False, "script", line, False)
    assert result.exit_code != 0
    assert words in result.error.message
    assert words in str(result)
    assert output(box, "return 1") == "1"


def test_a_rejection_that_is_handled_later_in_the_same_turn_is_no_error(box):
    assert output(box, "const p = Promise.reject(1); await 0; return await p.catch(() => 'caught')") == "caught"


@pytest.mark.parametrize(
    ("code", "status", "words"), [("exit 3", 3, "status 3"), ("nope", 127, "nope"), ("if then", 2, "syntax")]
)
def test_the_shell_gives_bash_statuses(box, code, status, words):
    result = box.execute(code, "shell")
    assert (result.ok, result.exit_code, result.error.kind) == (False, status, "script")
    assert words in str(result)
    assert output(box, "echo on", "shell") == "on"


def test_globals_and_shell_state_last_but_declarations_do_not(box):
    output(box, "globalThis.kept = 1; const local = 2")
    assert output(box, "const local = 3; return kept + local") == "4"
    output(box, "mkdir d; cd d; n=5; export E=six; f() { echo seven; }; echo 8 > eight", "shell")
    assert output(box, "echo $PWD $n $(f)", "shell") == "/workspace/d 5 seven"
    assert output(box, "return process.env.E + await fs.readFile('eight')") == "six8"


def test_nothing_of_a_failed_run_reaches_the_next(box):
    code = "setTimeout(() => console.log('timer'), 5); queueMicrotask(() => tools.late()); process.exit(4)"
    failed = box.execute(code)
    assert (failed.exit_code, failed.calls) == (4, ())
    after = box.execute("await new Promise(r => setTimeout(r, 20))")
    assert (after.ok, after.stdout, after.calls) == (True, "", ())


def test_a_failed_script_keeps_its_files(box):
    assert not box.execute("fs.writeFileSync('a', 'x'); throw 1").ok
    assert box.files.read("a") == b"x"


@pytest.mark.parametrize(
    ("code", "language"), [("await new Promise(r => setTimeout(r, 200))", "js"), ("sleep 0.2", "bash")]
)
def test_timers_really_wait_and_the_clock_shows_it(box, code, language):
    began, before = time.time(), int(output(box, "return Date.now()"))
    output(box, code, language)
    assert time.time() - began >= 0.2
    assert int(began * 1000) <= before <= int(output(box, "return Date.now()")) - 200 <= time.time() * 1000


def test_the_clock_moves_within_a_run(box):
    code = """const t = Date.now(); await new Promise(r => setTimeout(r, 50));
        while (Date.now() - t < 70); return Date.now() - t"""
    assert int(output(box, code)) >= 70


def test_timers_fire_in_order_however_late_the_host_is():
    code = """const log = [];
        setTimeout(() => log.push('c'), 30);
        setTimeout(() => { log.push('a'); setTimeout(() => log.push('b'), 5) }, 10);
        await slow(); return log.join('')"""
    assert output(sandbox({"slow": lambda: time.sleep(0.1)}), code) == "abc"


def test_nothing_random_is_fixed_in_the_image():
    scripts = [
        ("return Math.random()", "js"),
        ("return crypto.randomUUID()", "js"),
        ("echo $RANDOM $RANDOM $RANDOM", "sh"),
    ]
    for code, language in [*scripts, ("mktemp", "sh"), ("node -p 'Math.random()'", "sh")]:
        assert len({output(sandbox(), code, language) for _ in range(3)}) == 3, code


def test_large_things_work():
    box = sandbox(
        {"big": lambda: "x" * 20_000_000, "size": lambda text: len(text)} | {f"t{n}": lambda: 7 for n in range(500)}
    )
    assert (
        output(box, "let n = 0;\n" + "n += 1; // padding, to make this a megabyte......\n" * 21_000 + "return n")
        == "21000"
    )
    assert len(output(box, "console.log('y'.repeat(500000))")) == 500_000
    assert output(box, "return (await big()).length") == "20000000"
    assert output(box, "return await size({text: 'z'.repeat(1e6)})") == "1000000"
    assert output(box, "return await t499() + await t0()") == "14"
    assert output(box, "tool big | wc -c", "shell") == "20000001"
    assert output(box, "return (await Promise.all(Array.from({length: 10000}, () => t1()))).length") == "10000"


def test_each_language_reaches_the_other_through_the_gate(box):
    result = box.execute(
        """echo 4 | node -e 'console.log((await tools.a({n: +fs.readFileSync(0)})).n)' | cat""", "shell"
    )
    assert (result.stdout, [call.method for call in result.calls]) == ("4\n", ["a"])
    result = box.execute("const r = await shell('tool b --n 5 | jq .n; exit 3'); return [r.stdout, r.exitCode]")
    assert (result.value, [call.method for call in result.calls]) == (["5\n", 3], ["b"])
    box.files.write("main.js", "console.log(process.argv.slice(2)); process.exitCode = 5")
    assert output(box, "node main.js a --b; echo $?", "shell") == "[ 'a', '--b' ]\n5"


def test_a_sync_child_process_cannot_leave_a_call_behind(box):
    result = box.execute(
        "try { require('child_process').execSync('tool a') } catch (e) { console.log(e.message) }; await tools.b()"
    )
    assert "await shell" in result.stdout
    assert [call.method for call in result.calls] == ["b"]


def test_only_a_tool_errors_message_reaches_the_script(caplog):
    def leaky():
        raise RuntimeError("password=hunter2")

    def frank():
        raise ToolError("no such order", code="not_found")

    box = sandbox([leaky, frank])
    with caplog.at_level(logging.ERROR, "amla_runner"):
        results = [box.execute("await leaky()"), box.execute("tool leaky", "shell")]
    for result in results:
        assert "leaky failed" in str(result)
        assert "hunter2" not in str(result) + repr(result) + result.calls[0].message
    assert "hunter2" in caplog.text
    assert box.execute("try { await frank() } catch (e) { return [e.code, e.message] }").value == [
        "not_found",
        "no such order",
    ]
    assert output(box, "tool frank 2>&1; echo $?", "shell") == "tool: no such order\n1"


def test_a_failure_lists_the_calls_that_stand(box):
    assert "stand: a.b (ok)" in str(box.execute("await tools.a.b(); throw 1"))


def test_output_streams_while_the_script_runs():
    heard = []
    box = sandbox({"heard": lambda: len(heard)})
    result = box.execute("console.log('é'); console.error(await heard())", on_output=lambda *pair: heard.append(pair))
    assert heard == [("stdout", "é\n"), ("stderr", "1\n")]
    assert (result.stdout, result.stderr) == ("é\n", "1\n")
    heard.clear()
    box.execute(
        "for (const byte of Buffer.from('€')) process.stdout.write(Uint8Array.of(byte))",
        on_output=lambda *p: heard.append(p),
    )
    assert heard == [("stdout", "€")]


def test_an_output_callback_that_raises_cancels_the_run(box):
    with pytest.raises(ZeroDivisionError):
        box.execute("fs.writeFileSync('a', ''); console.log(1); while (true);", on_output=lambda *_: 1 / 0)
    assert output(box, "ls", "shell") == ""


def test_long_output_is_shortened_and_kept_in_a_file():
    box = sandbox(limits={"shown": 400})
    result = box.execute("seq 5000", "shell")
    shown = str(result)
    assert len(shown) < 600
    assert shown.startswith("1\n2\n")
    assert shown.endswith("4999\n5000")
    assert "/tmp/output-1.txt" in shown
    assert box.files.read("/tmp/output-1.txt").decode() == result.stdout
    for _ in range(6):
        box.execute("seq 5000", "shell")
    assert box.files.list("/tmp") == [f"output-{n}.txt" for n in (4, 5, 6, 7)]


def test_kept_output_replaces_and_removes_no_file_of_the_scripts():
    box = sandbox(limits={"shown": 400})
    assert "/tmp/output-2.txt" in str(box.execute("echo mine > /tmp/output-1.txt; seq 5000", "shell"))
    for _ in range(5):
        box.execute("echo mine > /tmp/output-2.txt; seq 5000", "shell")
    assert [box.files.read(f"/tmp/output-{n}.txt") for n in (1, 2)] == [b"mine\n"] * 2


def test_a_huge_error_is_cut_and_is_no_crash(box):
    error = box.execute("throw new Error('é'.repeat(2e6))").error
    assert (error.kind, error.message[:8], len(error.message) < 70_000) == ("script", "Error: é", True)


def test_the_hosts_own_mistakes_raise(box):
    with pytest.raises(ValueError, match=r"cobol.*javascript.*shell"):
        box.execute("", "cobol")
    with pytest.raises(TypeError, match="must be text"):
        box.execute(b"1")
    key = SigningKey.generate()
    chain = mint(SigningKey.generate(), holder=key.public_key, capabilities=EVERYTHING, ttl=60)
    for options in (
        {},
        {"authority": box.authority, "capabilities": []},
        {"authority": chain},
        {"authority": MemoryLedger()},
    ):
        with pytest.raises(PolicyError, match="authority="):
            Sandbox(**options)
    box.close()
    with pytest.raises(SandboxError, match="closed"):
        box.execute("1")


@pytest.mark.parametrize(
    "wrong",
    [
        {"timeout": 0},
        {"timeout": float("nan")},
        {"timeout": None},
        {"memory": 1000},
        {"memory": 1 << 33},
        {"output": 1.5},
        {"files": True},
    ],
)
def test_an_impossible_limit_is_refused_by_name(wrong):
    with pytest.raises((TypeError, ValueError), match=f"Limits.{next(iter(wrong))}"):
        Limits(**wrong)
