"""A script that prints nothing: the value of its last expression, and what a model is shown."""

import pytest

from amla_runner import Limits, MethodCapability, Sandbox, replay


@pytest.fixture
def box():
    tools = {"mail.send": lambda: None, "find": lambda: {"id": 2**60}, "wipe": lambda: None}
    with Sandbox(capabilities=[MethodCapability("mail/*"), MethodCapability("find")], tools=tools) as box:
        yield box


@pytest.mark.parametrize(
    ("script", "language", "calls"),
    [
        ("await mail.send()", "js", "mail.send (ok)"),
        ("const found = await find(); await wipe().catch(() => {})", "js", "find (ok), wipe (denied)"),
        ("tool find > f", "shell", "find (ok)"),
        ("for (let n = 0; n < 12; n++) await find()", "js", "find (ok), " * 10 + "and 2 more"),
    ],
)
def test_a_run_with_nothing_to_show_names_its_calls(box, script, language, calls):
    result = box.execute(script, language)
    assert (str(result), result.stdout) == (f"(no output) Tool calls: {calls}.", "")


@pytest.mark.parametrize(
    ("script", "value"),
    [
        ("1 + 1", 2),
        ("async function main() { return (await find()).id }\nmain()", 2**60),
        ("const main = async () => [1];\nmain().catch(console.error); // done\n/* really */", [1]),
        ("function f() { return 3 } f();;", 3),
        ("function f() {}\n(async () => ({ a: 1 }))()", {"a": 1}),
        ("await find()", {"id": 2**60}),
        ("const a = [1, 2]\na\n  .map((n) => n * 2)\n  // and so\n  .concat(5)", [2, 4, 5]),
        ("const a = 1, b = 2;\n[a, b]", [1, 2]),
        ("const a = 4\na\n- 1", 3),
        ("const a = 6, g = 3;\na\n/2/g", 1),
        ("const a = '}'; `${a}; ${`{${1}`}`", "}; {1"),
        ("const quote = /['`/]/; quote.test('/') ? 'a; b' : 0", "a; b"),
        ("if (1) /'/.test('')\n'after'", "after"),
        ("let n = 0; for (const a of [1, 2]) { n += a }\nn", 3),
        ("let n = 0; do { n++ } while (n < 2)\nn", 2),
        ("try { throw 1 } catch { } finally { }\n!0", True),
        ("const o = { return: 1, if: () => 4 }\no.return / 2 + o.if() / 2", 2.5),
        ("if (0) return 1\nnew Map([['a', new Set([1n])]])", {"a": [1]}),
        ("Buffer.from('a')", {"type": "Buffer", "data": [97]}),
        ("import { join } from 'node:path'\nexport const a = 1\njoin('a', 'é')", "a/é"),
        ("const a: number = 1\r\ntype T = number\r\n(a as T) + 1\r\n", 2),
        ("#!/usr/bin/env node\npath.basename('/a/b')", "b"),
    ],
)
def test_the_last_expression_is_the_value(box, script, value):
    result = box.execute(script)
    assert (result.error, result.value, result.stdout, result.stderr) == (None, value, "", "")


@pytest.mark.parametrize(
    "script",
    [
        "globalThis.kept = [1]",
        "let n = 0; n++",
        "1; const a = 2",
        "if (1)\n  2",
        "for (const a of [1])\n  a",
        "const f = (n) => n, a = f\n(2)",
        "let a; if (1) a = { b: 1 }\n['b']",
        "setTimeout(() => {}, 1)",
        "process.on('exit', () => {})",
        "new Promise(() => {})",
        "[1].map(async (n) => n)",
        "const a = {}; a.a = a; a",
        "() => 1",
        "const __lastExpression = 1; __lastExpression",
        "({ get a() { throw new Error('no') } })",
        "await shell('node -e 1').then(({ stdout }) => stdout || undefined)",
    ],
)
def test_what_is_no_value(box, script):
    result = box.execute(script)
    assert (result.error, result.value, str(result)) == (None, None, "(no output)")


def test_a_line_that_continues_the_one_before_is_not_cut_from_it(box):
    assert box.execute("const f = (n) => n * 2\nglobalThis.a = f\n(2)").ok
    assert box.execute("if (1) globalThis.b = { c: 5 }\n['c']").ok
    assert box.execute("[a, b]").value == [4, 5]


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        ("'a b'", "a b"),
        ("({ a: ['é'] })", '{"a":["é"]}'),
        ("'\\ud800'", "?"),
        ("console.log('a'); 1", "a"),
        ("setTimeout(() => console.error('late'), 1); 1", "[stderr]\nlate"),
        ("return 2; 1", "2"),
        ("process.exitCode = 3; 1", "Error (script): the script exited with status 3"),
    ],
)
def test_the_model_is_shown_the_value_only_if_there_is_nothing_else(box, script, shown):
    assert str(box.execute(script)) == shown


def test_a_last_expression_that_fails_is_an_error_at_its_line(box):
    error = box.execute("async function main() {\n  await wipe()\n}\nmain()").error
    assert (error.kind, error.line) == ("denied", 2)
    assert box.execute("const a = null\n\na.b").error.line == 3


def test_writing_the_value_has_no_effect(box):
    result = box.execute("({ get a() { fs.writeFileSync('f', ''); return mail.send() } })")
    assert (result.ok, result.calls, box.files.list()) == (True, (), [])


@pytest.mark.parametrize("large", ["'a'.repeat(5e6)", "Buffer.alloc(2e7)", "new Int8Array(2e7)", "Array(1e6).fill(0)"])
def test_a_large_value_is_left_out_and_costs_the_script_nothing(large):
    with Sandbox(capabilities=[], limits=Limits(memory=64 << 20)) as box:
        result = box.execute(large)
    assert (result.ok, result.value, "too large to keep" in result.stderr) == (True, None, True)


def test_a_value_is_not_output_and_is_replayed(tmp_path):
    with Sandbox(capabilities=[], limits=Limits(output=100), record=tmp_path / "r") as box:
        result = box.execute("'a'.repeat(20000)")
    assert (result.value, "characters left out" in str(result)) == ("a" * 20000, True)
    assert list(replay(tmp_path / "r")) == [result]
