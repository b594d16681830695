"""A bad script costs one run and nothing else."""

import pytest

from tests.runner.helpers import output, python, sandbox

MIB = 1 << 20


def survives(code, language, **limits):
    """The result of a run that is cut off, after checking that it is undone and that the sandbox carries on."""
    box = sandbox({"f": lambda text="": 1}, limits={"timeout": 120, **limits})
    box.files.write("host", "kept")
    output(box, "echo kept > earlier; x=kept", "shell") if "timeout" not in limits else box.files.write(
        "earlier", "kept\n"
    )
    before = (
        "echo before; x=lost; echo lost > earlier; "
        if language == "sh"
        else "console.log('before'); globalThis.g = 1; fs.unlinkSync('earlier'); "
    )
    result = box.execute(before + code, language)
    assert result.stdout.startswith("before\n")
    assert result.undone
    assert "undone" in str(result)
    assert output(box, "return [typeof g, fs.readFileSync('earlier', 'utf8')]") == '["undefined","kept\\n"]'
    assert output(box, "echo $x", "shell") != "lost"
    return result


@pytest.mark.parametrize(
    ("code", "language"),
    [
        ("while (true) {}", "js"),
        ("while (true) await 0", "js"),
        ("while (true) try { while (true); } catch {} finally { continue }", "js"),
        ("/^(a+)+$/.test('a'.repeat(60) + '!')", "js"),
        ("setInterval(() => {}, 1)", "js"),
        ("await new Promise(r => setTimeout(r, 1e9))", "js"),
        ("while :; do :; done", "sh"),
        ("awk 'BEGIN{for(;;);}'", "sh"),
        ("sleep 1000", "sh"),
        ("while :; do sleep 0; done", "sh"),
        ("node -e 'for (;;);'", "sh"),
    ],
)
def test_an_endless_script_times_out(code, language):
    result = survives(code, language, timeout=0.4)
    assert (result.error.kind, result.exit_code) == ("timeout", 124)


def test_endless_jq_recursion_is_stopped():
    assert survives("jq -n 'def f: f; f'", "sh", timeout=0.4, memory=64 * MIB).error.kind in (
        "timeout",
        "memory",
        "limit",
    )


@pytest.mark.parametrize(
    ("code", "language"),
    [
        ("const a = []; for (;;) try { a.push(new Array(1e5).fill(1)) } catch {}", "js"),
        ("let s = 'x'; for (;;) s += s", "js"),
        ("new Uint8Array(2 ** 30)", "js"),
        ("jq -n '[range(1e9)]'", "sh"),
        ("s=x; while :; do s=$s$s; done", "sh"),
    ],
)
def test_a_greedy_script_runs_out_of_memory(code, language):
    assert survives(code, language, memory=48 * MIB).error.kind == "memory"


@pytest.mark.parametrize(
    ("code", "language", "limit", "words"),
    [
        ("for (;;) console.log('y')", "js", {"output": 5000}, "output was cut at its limit of 5,000"),
        ("yes", "sh", {}, "output was cut"),
        ("while :; do echo y >&2; done", "sh", {"output": 5000}, "output was cut"),
        ("for (;;) try { fs.appendFileSync('f', 'x'.repeat(9999)) } catch {}", "js", {"files": MIB}, "1,048,576 bytes"),
        ("yes > f", "sh", {"files": MIB}, "1,048,576 bytes"),
        ("for (let n = 0; ; n++) fs.writeFileSync(`${n}`, '')", "js", {"entries": 500}, "more than 500 files"),
        (
            "fs.writeFileSync('a', 'x'.repeat(9e4)); for (let n = 0; ; n++) fs.copyFileSync('a', `${n}`)",
            "js",
            {"files": MIB},
            "bytes",
        ),
        ("for (;;) await f()", "js", {"calls": 50}, "50 tool calls"),
        ("await f({text: 'x'.repeat(5000)})", "js", {"call_size": 1000}, "arguments may have 1,000"),
        ("for (;;) await f({text: 'x'.repeat(900)})", "js", {"call_size": 1000}, "16 times"),
    ],
)
def test_a_stated_limit_strikes(code, language, limit, words):
    result = survives(code, language, **limit)
    assert result.error.kind == "limit"
    assert words in str(result)
    assert len(result.stdout) + len(result.stderr) <= limit.get("output", MIB)


def test_a_run_that_is_cut_off_lists_its_calls_and_restores_the_shell():
    box = sandbox({"f": lambda: 1}, limits={"output": 100})
    output(box, "mkdir d; cd d; x=1; declare -A m=([k]=v); a=(1 2); export E=e; unset TMPDIR; g() { echo g; }", "shell")
    result = box.execute("tool f; cd /; x=2; yes", "shell")
    assert [(call.method, call.outcome) for call in result.calls] == [("f", "ok")]
    state = "echo $PWD $x ${m[k]} ${a[1]} $(printenv E) ${TMPDIR-unset} $(g)"
    assert output(box, state, "shell") == "/workspace/d 1 v 2 e unset g"


def test_results_do_not_pile_up_in_the_host():
    box = sandbox({"page": lambda: "x" * MIB}, limits={"memory": 48 * MIB})
    code = "return (await Promise.all(Array.from({length: 100}, async () => (await page()).length))).length"
    assert output(box, code) == "100"


def test_the_limit_on_time_is_for_one_run():
    box = sandbox(limits={"timeout": 1.5})
    assert [box.execute("sleep 0.8", "shell").ok for _ in range(2)] == [True, True]


@pytest.mark.parametrize(
    "recursion",
    [
        "const f = () => f()",
        "const f = () => [1].map(f)",
        "const o = {get x() { return o.x }}, f = () => o.x",
        "class A { constructor() { new A } }; const f = () => new A",
        "const f = async () => await f()",
        "function* g() { yield* g() }; const f = () => [...g()]",
        "const f = (() => f()).bind(null)",
        "const o = {toString: () => '' + o}, f = () => '' + o",
    ],
)
def test_endless_recursion_can_be_caught(recursion):
    assert output(sandbox(), recursion + "; try { await f() } catch (e) { return e.name }") == "RangeError"


def test_honest_recursion_works():
    box = sandbox()
    assert output(box, "const f = n => n && 1 + f(n - 1); return f(2000)") == "2000"
    assert output(box, "const f = n => n && [n].map(m => 1 + f(m - 1))[0]; return f(1000)") == "1000"
    result = box.execute("try { JSON.parse('['.repeat(1e6)) } catch (e) { return e.name }")
    assert result.value == "RangeError" or result.error.kind == "limit"
    assert output(box, "yes | head -1", "shell") == "y"


def test_the_process_grows_by_no_more_than_the_memory_limit():
    program = """
        import resource, sys
        from amla_runner import Limits, Sandbox
        box = Sandbox(capabilities=[], limits=Limits(memory=100 << 20, timeout=120))
        box.execute("1")
        before = resource.getrusage(0).ru_maxrss
        kinds = {box.execute("const a = []; for (;;) a.push(new Uint8Array(1e6).fill(1))").error.kind for _ in range(3)}
        print(*kinds, (resource.getrusage(0).ru_maxrss - before) >> (20 if sys.platform == "darwin" else 10))
    """
    kind, growth = python(program).split()
    assert kind == "memory"
    assert int(growth) <= 100
