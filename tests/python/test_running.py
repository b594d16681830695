"""Python as a language of the sandbox: values, errors, globals, and the files that it shares."""

import asyncio
import hashlib

import pytest
import wasmtime

from amla_runner._guest import cache
from tests.runner.helpers import amla, output, python, sandbox


def run(code, **limits):
    return sandbox(limits=limits).execute(code, "python")


@pytest.mark.parametrize(
    ("code", "value", "stdout"),
    [
        ("x = 2\nx * 21", 42, ""),
        ("print('a')\n{'n': (1, 2**70)}", {"n": [1, 2**70]}, "a\n"),
        ("return {'a': {1}}", {"a": [1]}, '{"a":[1]}\n'),
        ("return 'text'", "text", "text\n"),
        ("for n in range(9):\n  if n == 3: return n\nprint('no')", 3, "3\n"),
        ("try: return 1\nexcept: print('caught')", 1, "1\n"),
        ("if 0: return\n5", 5, ""),
        (
            "from math import *\nx: int = 2\nclass A: y = x\nreturn [floor(pi), A.y, 'x' in locals()]",
            [3, 2, True],
            None,
        ),
        ("import asyncio\nawait asyncio.sleep(0, 7)", 7, ""),
        ("import asyncio\nreturn await asyncio.sleep(0, 7)", 7, "7\n"),
        ("async def main(): return 8\nmain()", 8, ""),
        ("import datetime, decimal\n[datetime.date(2026, 1, 2), decimal.Decimal('1.5')]", ["2026-01-02", 1.5], ""),
        ("float('nan')", "nan", ""),
        ("\ufeffx = 1\r\nx", 1, ""),
        ("", None, ""),
    ],
)
def test_the_value_is_what_is_returned_or_the_last_expression(code, value, stdout):
    result = run(code)
    assert (result.error, result.stderr, result.value) == (None, "", value)
    assert stdout in (None, result.stdout)


def test_a_last_value_that_is_too_large_is_left_out_and_told():
    result = run("'x' * 5_000_000")
    assert (result.ok, result.value, "too large" in result.stderr) == (True, None, True)


def test_a_return_inside_with_commits():
    box = sandbox()
    output(box, "import sqlite3\ndb = sqlite3.connect('a')\ndb.execute('create table t(x)')", "python")
    output(box, "with db:\n  db.execute('insert into t values(5)')\n  return", "python")
    assert output(box, "sqlite3 a 'select x from t'", "shell") == "5"


def test_a_traceback_shows_the_scripts_lines_and_no_others():
    box = sandbox()
    output(box, "import json\ndef load(text):\n    return json.loads(text)", "python")
    result = box.execute("print(1)\nload('{')", "python")
    assert (result.exit_code, result.error.kind, result.error.line, result.undone) == (1, "script", 2, False)
    assert result.error.message.startswith("json.decoder.JSONDecodeError: Expecting property name")
    assert [line.strip() for line in result.stderr.splitlines() if "File" in line or "load" in line] == [
        'File "<script 2>", line 2, in <module>',
        "load('{')",
        'File "<script>", line 3, in load',
        "return json.loads(text)",
    ]


@pytest.mark.parametrize(
    ("code", "words", "line"),
    [
        ("x = 1\nif x print(x)", "SyntaxError", 2),
        ("x = 1\nyield 2\nreturn", "'yield' outside function", 2),
        ("import pandas as pd", "use csv, json, sqlite3", 1),
        ("from numpy.linalg import norm", "use math", 1),
        ("import requests", "no network", 1),
        ("import urllib.request as r\nr.urlopen('https://example.invalid')", "no network", 2),
        ("import threading\nthreading.Thread().start()", "use ThreadPoolExecutor", 2),
        ("import queue\nqueue.Queue().get()", "for ever", 2),
        ("import asyncio\nawait asyncio.Event().wait()", "never happen", None),
        ("class E(Exception):\n  def __str__(self): 1 / 0\nraise E", "E: <exception str() failed>", 3),
        ("raise ValueError('\\ud800')", "ValueError: ?", 1),
        ("open('/etc/x', 'w')", "PermissionError", 1),
    ],
)
def test_an_error_names_its_cause(code, words, line):
    error = run(code).error
    assert (error.kind, error.line) == ("script", line)
    assert words in error.message


def test_globals_last_but_a_command_has_its_own():
    box = sandbox()
    assert not box.execute("x = 5\n1 / 0", "python").ok
    assert box.execute("import sys\nsys.stdout.close()\nsys.exit(3)", "python").exit_code == 3
    assert output(box, "python3 -c 'print(\"x\" in dir())'", "shell") == "False"
    assert output(box, "print(x)", "python") == "5"
    assert box.fork().execute("x", "python").error.message.startswith("NameError")
    assert box.execute("import os\nos._exit(4)", "python").exit_code == 4
    assert output(box, "print('x' in dir())", "python") == "False"


def test_all_languages_share_the_files_and_the_shells_surroundings():
    box = sandbox()
    output(box, "mkdir d; cd d; export WHO=shell; echo a > f", "shell")
    output(box, "import os\nopen('f', 'a').write(os.environ['WHO'])", "python")
    assert output(box, "return fs.readFileSync('f', 'utf8')") == "a\nshell"
    assert output(box, "return require('child_process').execSync('python3 -c \"print(2)\"') + ''") == "2"


def test_a_file_that_is_left_open_is_saved_and_stays_usable():
    box = sandbox()
    output(box, "f = open('log', 'w'); f.write('a'); g = open('gone', 'w')", "python")
    assert output(box, "cat log; rm gone", "shell") == "a"
    output(box, "f.write('b')", "python")
    assert box.files.read("log") == b"ab"
    assert "Stale file handle: 'gone'" in str(box.execute("g.write('x')", "python"))
    assert box.execute("1", "python").ok


def test_a_file_that_changed_between_runs_is_not_read_from_an_old_position():
    box = sandbox()
    output(box, "open('f', 'w').write('abc'); f = open('f', 'rb', 0); f.read(1); log = open('f', 'a')", "python")
    output(box, "echo other > f", "shell")
    assert "Stale file handle" in box.execute("f.read()", "python").error.message
    output(box, "log.write('more')", "python")
    assert box.files.read("f") == b"other\nmore"


@pytest.mark.parametrize(
    ("code", "reader"),
    [
        ("import gzip\nf = gzip.open('a.gz', 'wt'); f.write('text')", "zcat a.gz"),
        ("import zipfile\nz = zipfile.ZipFile('a.zip', 'w'); z.writestr('f', 'text')", "unzip -p a.zip"),
        ("import zipfile\nz = zipfile.ZipFile('a.zip', 'w'); m = z.open('f', 'w'); m.write(b'text')", "unzip -p a.zip"),
        (
            "import logging, logging.handlers as h\n"
            "logging.root.addHandler(h.MemoryHandler(9, target=logging.FileHandler('f'))); logging.warning('text')",
            "cat f",
        ),
        (
            "import tarfile\nopen('f', 'w').write('text'); t = tarfile.open('a.tgz', 'w:gz'); t.add('f')",
            "tar xzOf a.tgz",
        ),
        ("import atexit\natexit.register(lambda: open('f', 'w').write('text'))", "cat f"),
    ],
)
def test_a_run_finishes_its_files_as_a_process_does(code, reader):
    box = sandbox()
    output(box, code, "python")
    assert output(box, reader, "shell") == "text"


@pytest.mark.parametrize("opener", ["tarfile.open", "tarfile.TarFile", "zipfile.ZipFile", "gzip.GzipFile"])
@pytest.mark.parametrize("arguments", ["'none/a', 'w'", "'a', 'no mode'"])
def test_an_archive_that_could_not_be_opened_harms_no_other_file_or_run(opener, arguments):
    box = sandbox()
    code = "import gzip, tarfile, zipfile\nf = open('f', 'w'); f.write('kept')\n"
    output(box, f"{code}try: {opener}({arguments})\nexcept Exception as error: kept = error", "python")
    assert box.files.read("f") == b"kept"
    assert output(box, "print(1)", "python") == "1"


def test_a_database_that_is_left_open_holds_no_lock_and_sees_later_changes():
    box = sandbox()
    output(box, "sqlite3 a 'create table t(x); insert into t values (1), (2), (3)'", "shell")
    code = "import sqlite3\ndb = sqlite3.connect('a')\nrows = db.execute('select * from t'); rows.fetchone()\n"
    assert "not committed" in box.execute(code + "db.execute('insert into t values (9)')\n0", "python").stderr
    output(box, "sqlite3 a 'insert into t values (4)'", "shell")
    assert box.execute("db.execute('select sum(x) from t').fetchone()", "python").value == [10]
    assert "ended with its run" in box.execute("rows.fetchall()", "python").error.message
    assert box.execute("rows.execute('select max(x) from t').fetchall()", "python").value == [[4]]


def test_an_exclusive_lock_ends_with_its_run():
    box, script = sandbox(), "pragma locking_mode = exclusive; create table t(x); insert into t values (1)"
    output(box, f"import sqlite3\ndb = sqlite3.connect('a'); db.executescript({script!r})\n0", "python")
    assert output(box, "sqlite3 a 'insert into t values (2); select sum(x) from t'", "shell") == "3"


def test_a_dump_keeps_a_nul():
    code = "sqlite3 :memory: 'create table t as select char(97, 0, 98) x' .dump | sqlite3 b"
    assert output(sandbox(), f"{code}; sqlite3 b 'select hex(x) from t'", "shell") == "610062"


@pytest.mark.parametrize("path", [":memory:", "a"])
def test_rows_in_memory_last_though_they_were_not_committed(path):
    box = sandbox()
    code = f"import sqlite3\nf = open('f', 'w'); db = sqlite3.connect({path!r})\n"
    code += "db.execute('create temp table t(x)')\n"
    assert box.execute(code + "db.execute('insert into t values (9)')\n0", "python").stderr == ""
    assert box.execute("db.execute('select x from t').fetchone()", "python").value == [9]


def test_a_script_knows_its_folder_and_the_shells_time_zone():
    box = sandbox()
    output(box, "cd /tmp; export TZ=EST5EDT; umask 077", "shell")
    code = "import os, time\n[os.path.dirname(__file__), time.tzname, time.timezone, os.umask(0)]"
    assert box.execute(code, "python").value == ["/tmp", ["EST", "EDT"], 18000, 0o77]


def test_a_run_waits_for_its_children_unless_it_fails():
    box, start = sandbox(), "import subprocess\nsubprocess.Popen('sleep {}; echo late', shell=True)\n"
    assert box.execute(start.format(0.01), "python").stdout == "late\n"
    assert box.execute(start.format(999) + "1 / 0", "python").error.kind == "script"


def test_a_module_that_was_rewritten_is_imported_again():
    box = sandbox()
    for number in (1, 2):
        box.files.write("helper.py", f"N = {number}")
        assert box.execute("import helper\nhelper.N", "python").value == number


def test_a_mounted_folder_is_read_and_never_written(tmp_path):
    (tmp_path / "a").write_text("host")
    box = sandbox(mounts={"/data": tmp_path})
    assert output(box, "open('/data/a', 'a').write('!')\nprint(open('/data/a').read())", "python") == "host!"
    assert (tmp_path / "a").read_text() == "host"


def test_every_interpreter_has_fresh_randomness():
    code = "import random, uuid, tempfile; print(random.random(), uuid.uuid4(), tempfile.mktemp())"
    box = sandbox()
    outputs = [run(code).stdout, run(code).stdout, *(output(box, f"python3 -c '{code}'", "shell") for _ in "ab")]
    assert len({word for text in outputs for word in text.split()}) == 12


def test_async_runs_move_between_threads():
    async def main():
        boxes = [sandbox() for _ in range(4)]
        for code in ("n = 0", "n += 1", "n += 1; n"):
            results = await asyncio.gather(*(box.execute_async(code, "python") for box in boxes))
        return [result.value for result in results]

    assert asyncio.run(main()) == [2] * 4


def test_an_earlier_event_loop_leaves_no_trace():
    box = sandbox()
    for code in ("await asyncio.sleep(0, 1)", "asyncio.get_event_loop().run_until_complete(asyncio.sleep(0, 1))") * 2:
        assert box.execute(f"import asyncio\n{code}", "python").value == 1


def test_amla_run_knows_a_python_file(tmp_path):
    (tmp_path / "a.py").write_text("print(6 * 7)")
    assert amla("run", tmp_path / "a.py").stdout == "42\n"


def test_who_never_uses_python_never_loads_it():
    program = """
        import sys
        from amla_runner import Sandbox
        from amla_runner._guest import cache
        Sandbox(capabilities=[]).execute("await shell('echo')")
        print(cache._python_module, "amla_runner._guest.python" in sys.modules)
    """
    assert python(program) == "None False"


def test_the_module_has_one_import_and_the_guest_names_it():
    assert run("1").ok
    module, wasm = cache._python_module, cache.PYTHON.read_bytes()
    assert [(each.module, each.name) for each in module.imports] == [("amla", "pause")]
    assert [each.name for each in module.exports if isinstance(each.type, wasmtime.FuncType)] == ["run"]
    assert wasm[-32:] == hashlib.sha256(wasm[:-41]).digest() == cache.GUEST.read_bytes()[-73:-41]


WORK = "sum(n * n for n in range(300_000))"


@pytest.mark.parametrize(
    "reading", ["time.time()", "time.perf_counter()", "time.process_time()", "datetime.datetime.now().timestamp()"]
)
@pytest.mark.parametrize("readings_before", [0, 20_000])
def test_the_clock_counts_computing(reading, readings_before):
    code = f"""import datetime, time
def now(): return {reading}
for _ in range({readings_before}): now()
start = now()
{WORK}
now() - start"""
    # No machine does this work in a millisecond, and the readings alone add microseconds.
    assert run(code, timeout=300).value > 0.001


def test_processor_time_leaves_out_waiting():
    code = "import time\nwall = time.time()\nown = time.process_time()\ntime.sleep(0.2)\n"
    own, wall = run(f"{code}time.process_time() - own, time.time() - wall").value
    assert own < wall - 0.1


def test_a_timeout_that_is_set_after_computing_has_its_whole_length():
    code = f"""import asyncio, time
start = time.time()
while time.time() < start + 0.3: {WORK}
start = time.time()
await asyncio.gather(asyncio.sleep(0.2), asyncio.sleep(0))
time.time() - start"""
    assert run(code, timeout=300).value >= 0.2


def test_a_loop_that_reads_the_clock_is_not_recorded_turn_by_turn(tmp_path):
    with sandbox(record=tmp_path / "r", limits={"timeout": 300}) as box:
        assert box.execute("import time\nfor _ in range(500_000): time.time()", "python").ok
    assert (tmp_path / "r").stat().st_size < 500_000
