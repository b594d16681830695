"""What the library does that Node cannot be asked about: the global `fs`, refusals, and life across runs."""

import re
import time

import pytest

from amla_runner import Limits, MethodCapability, Sandbox
from tests import table


@pytest.fixture
def box():
    with Sandbox(capabilities=[]) as sandbox:
        yield sandbox


def value(box, script):
    result = box.execute(script)
    assert result.ok, result.error
    return result.value


def test_the_global_fs_gives_promises_and_text(box):
    script = """
        await fs.mkdir('/workspace/out');
        await fs.writeFile('out/a.txt', 'zoë');
        const before = [await fs.readFile('out/a.txt'), await fs.readdir('out'), (await fs.stat('out/a.txt')).size];
        const existed = await fs.exists('out/a.txt');
        await fs.unlink('out/a.txt');
        return [...before, existed, await fs.exists('out/a.txt')];
    """
    assert value(box, script) == ["zoë", ["a.txt"], 4, True, False]


@pytest.mark.parametrize("asked", ["null", "'binary'", "'buffer'", "{encoding: null}"])
def test_the_global_fs_gives_bytes_when_asked(box, asked):
    box.files.write("b", b"\0\xff\1")
    assert value(box, f"return [...await fs.readFile('b', {asked})]") == [0, 255, 1]


def test_the_global_fs_is_also_nodes(box):
    script = """
        fs.writeFileSync('a', 'x');
        const called = await new Promise((resolve) => fs.readFile('a', (error, bytes) => resolve(bytes)));
        return [fs.readFileSync('a'), await fs.promises.readFile('a'), called].map(Buffer.isBuffer);
    """
    assert value(box, script) == [True, True, True]


@pytest.mark.parametrize(
    "action",
    [
        "fs.writeFile('/etc/x', '')",
        "fs.writeFile('/x', '')",
        "fs.mkdir('/made')",
        "fs.mkdir('/a/b/c', {recursive: true})",
        "fs.open('/x', 'w')",
        "fs.access('/', fs.constants.W_OK)",
    ],
)
def test_writing_elsewhere_is_refused(box, action):
    code, message = value(box, f"return {action}.catch((error) => [error.code, error.message])")
    assert code == "EACCES"
    assert "EACCES" in message


def test_bytes_pass_through_the_shell_unchanged(box):
    value(box, "fs.writeFileSync('in', new Uint8Array([0, 255, 1])); await shell('cat in | tee out')")
    assert box.files.read("out") == b"\0\xff\1"


def test_currency(box):
    assert value(box, "return (1234.5).toLocaleString('en-US', {style: 'currency', currency: 'USD'})") == "$1,234.50"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("(1).toLocaleString('de-DE')", "'de-DE' is not built into"),
        ("new Date().toLocaleDateString(['en-GB', 'en-US'])", "'en-GB' is not built into"),
        ("'a'.localeCompare('b', 'sv')", "'sv' is not built into"),
        ("'i'.toLocaleUpperCase('tr')", "'tr' is not built into"),
        ("new Intl.NumberFormat('en-US-u-nu-arab')", "is not built into"),
        ("new Intl.NumberFormat('en', {roundingIncrement: 5})", "roundingIncrement"),
        ("new Intl.DateTimeFormat('en', {calendar: 'hebrew'})", "hebrew"),
        ("new Intl.DateTimeFormat('en', {year: 'numeric', day: 'numeric'})", "just year, day"),
        ("new Date().toLocaleString('en', {timeZone: 'Asia/Kabul', timeZoneName: 'long'})", "Asia/Kabul"),
        ("new Intl.Segmenter()", "Intl.Segmenter"),
        ("await fetch('http://127.0.0.1/')", "call a tool"),
        ("require('node:https')", "call a tool"),
        ("import axios from 'axios'", "call a tool"),
        ("require('lodash')", "there are no packages here"),
        ("import { nothing } from 'fs'", "'nothing' of 'fs'"),
        ("fs.statSync('.', {bigint: true})", '"bigint" of fs.stat'),
        ("fs.watch('.')", "fs.watch is not supported"),
        ("require('child_process').execSync('id', {uid: 0})", '"uid"'),
        ("require('zlib').gzipSync('', {dictionary: Buffer.alloc(1)})", '"dictionary"'),
        ("crypto.createHash('sha3-256')", "sha3-256"),
        ("new TextDecoder('shift_jis')", "shift_jis"),
    ],
)
def test_what_is_missing_says_so(box, script, words):
    error = box.execute(f"\n{script}").error
    assert words in error.message
    assert error.line == 2


def test_lines_stay_true_after_imports(box):
    result = box.execute("import {\n  join,\n} from 'path';\nawait import('os');\nnull.x")
    assert result.error.line == 5


def test_the_line_of_an_own_error_class_is_where_it_is_thrown(box):
    script = "class A extends Error {}\nclass B extends A { constructor() { super('b') } }\nthrow new B()"
    assert box.execute(script).error.line == 3


def test_a_message_cannot_pass_for_a_line(box):
    assert box.execute("\nthrow new Error('x\\n    at f (script.js:1:1)')").error.line == 2


def test_a_run_leaves_nothing_but_globals(box):
    box.files.write("m.js", "exports.n = 1")
    first = """
        globalThis.kept = fs.openSync('m.js');
        require('./m.js');
        process.env.LEFT = 'x';
        process.chdir('/tmp');
        process.on('exit', () => console.log('bye'));
        process.on('uncaughtException', () => {});
        setInterval(() => console.log('tick'), 1);
        console.group();
        console.count();
        process.nextTick(() => console.log('late'));
        process.exit(3);
    """
    assert box.execute(first).exit_code == 3
    box.files.write("m.js", "exports.n = 2")
    second = """
        console.count();
        await new Promise((resolve) => setTimeout(resolve, 5));
        process.nextTick(() => console.log(process.env.LEFT, process.cwd(), process.exitCode, require('./m.js').n));
    """
    result = box.execute(second)
    assert (result.exit_code, result.stdout) == (0, "default: 1\nundefined /workspace undefined 2\n")
    assert "EBADF" in box.execute("fs.fstatSync(kept)").error.message


def test_the_shells_variables_and_folder_reach_javascript(box):
    box.execute("export CITY=Oslo; cd /tmp", "shell")
    assert value(box, "return [process.env.CITY, __dirname, require.main === module]") == ["Oslo", "/tmp", True]


def test_node_as_a_command_has_the_library(box):
    script = "require('readline').createInterface({input: process.stdin}).on('line', (l) => console.log({ n: +l }))"
    assert box.execute(f'seq 2 | node -e "{script}"; node -p "[1e3.toLocaleString()]"', "shell").stdout == (
        "{ n: 1 }\n{ n: 2 }\n[ '1,000' ]\n"
    )


def test_a_child_is_stopped_at_its_timeout(box):
    script = """
        const { exec } = require('child_process');
        const error = await new Promise((resolve) => exec('sleep 20', {timeout: 20}, resolve));
        return [error.killed, error.signal];
    """
    assert value(box, script) == [True, "SIGTERM"]


def test_console_time(box):
    result = box.execute("console.time('t'); await new Promise((r) => setTimeout(r, 20)); console.timeEnd('t')")
    assert re.fullmatch(r"t: [\d.]+m?s\n", result.stdout)


def test_nothing_random_or_timed_is_fixed_in_the_image():
    def draw():
        with Sandbox(capabilities=[]) as box:
            return value(
                box, "return [Math.random(), crypto.randomUUID(), fs.mkdtempSync('x'), performance.timeOrigin]"
            )

    started = time.time()
    first, second = draw(), draw()
    assert all(a != b for a, b in zip(first, second, strict=True))
    assert first[-1] >= started * 1000 - 1


def test_a_file_larger_than_memory_streams(tmp_path):
    (tmp_path / "big.txt").write_bytes((b"x" * 999 + b"\n") * 50_000)
    script = """
        const input = fs.createReadStream('/data/big.txt');
        let count = 0;
        for await (const line of require('readline').createInterface({ input })) count += line.length;
        return count;
    """
    with Sandbox(capabilities=[], mounts={"/data": tmp_path}, limits=Limits(memory=32 << 20)) as box:
        assert value(box, script) == 999 * 50_000


def test_every_module_on_the_docs_page_loads(box):
    page = (table.TESTS.parent / "docs" / "javascript.md").read_text("utf-8")
    section = page.split("## Modules")[1].split("\n## ")[0]
    names = [name for cell in re.findall(r"^\| (`.*?) \|", section, re.M) for name in re.findall("`(.*?)`", cell)]
    assert sorted(names) == value(box, "return require('module').builtinModules")
    assert all(value(box, f"return Object.keys(require('node:{name}')).length") for name in names)


@pytest.mark.parametrize(("earlier", "last"), [(0, "return fail({})"), (100, "await fail({})")])
def test_a_failed_call_has_its_line(earlier, last):
    tools = {"work": lambda: 1, "fail": lambda: 1 / 0}
    with Sandbox(capabilities=[MethodCapability("*")], tools=tools) as box:
        error = box.execute(f"for (let i = 0; i < {earlier}; i++) await work({{}});\n\n{last}").error
    assert (error.line, error.message.split(":")[0]) == (3, "ToolError")
