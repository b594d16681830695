"""Starting, running and calling tools, against bashkit and quickjs-rs."""

from __future__ import annotations

import compileall
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bashkit
import quickjs_rs
from race import Race
from tokens import METHOD, new_authority

import amla_caps
import amla_runner
from amla_caps import SigningKey
from amla_runner import Sandbox

CALLS = """let sum = 0;
for (let amount = 0; amount < 1000; amount++) sum += await shop.refunds.create({amount, currency: 'EUR'});
return sum;"""
FIRST_RESULT = "from amla_runner import Sandbox; assert Sandbox(capabilities=[]).execute('return 1 + 1').value == 2"


def refund(amount: int, currency: str) -> int:
    return amount


def starting() -> Iterator[Race]:
    authority = new_authority(3)

    def ours(code: str, language: str) -> str:
        with Sandbox(authority=authority) as box:
            return box.execute(code, language).stdout

    def in_quickjs(_: int) -> str:
        with quickjs_rs.Runtime() as runtime, runtime.new_context() as context:
            return f"{context.eval('1 + 1')}\n"

    def in_bashkit(_: int) -> str:
        return str(bashkit.Bash().execute_sync("echo 2").stdout)

    yield Race("New sandbox, `echo`, close", "bashkit", lambda _: ours("echo 2", "shell"), in_bashkit, "2\n", 50)
    yield Race("New sandbox, `1 + 1`, close", "quickjs-rs", lambda _: ours("return 1 + 1", "js"), in_quickjs, "2\n", 20)

    box, context = Sandbox(authority=authority), quickjs_rs.Runtime().new_context()
    yield Race(
        "Warm run of `1 + 1`",
        "quickjs-rs",
        lambda _: box.execute("return 1 + 1").value,
        lambda _: context.eval("1 + 1"),
        2,
        200,
    )


def calling() -> Iterator[Race]:
    def caller(**options: Any) -> Any:
        box = Sandbox(authority=new_authority(3), tools={METHOD: refund}, **options)
        return lambda _: box.execute(CALLS).value

    def in_bashkit(_: int) -> int:
        # Its limits count over a shell's life. A new one takes a hundredth of this workload's time.
        bash = bashkit.Bash(custom_builtins={"refund": lambda call: f"{refund(int(call.argv[0]), call.argv[1])}\n"})
        return sum(map(int, bash.execute_sync("for n in {0..999}; do refund $n EUR; done").stdout.split()))

    yield Race("1,000 checked tool calls", "bashkit, unchecked", caller(), in_bashkit, 499_500)
    with tempfile.TemporaryDirectory() as folder:
        logged = caller(audit=Path(folder, "log"), audit_key=SigningKey.generate(), record=Path(folder, "recording"))
        yield Race("The same, audited and recorded", "ours without", logged, caller(), 499_500)


def a_new_process() -> Race:
    # pip has byte-compiled wasmtime, as it would an installed copy of ours.
    for package in (amla_caps, amla_runner):
        compileall.compile_dir(package.__path__[0], quiet=1)

    def python(code: str) -> int:
        return subprocess.run([sys.executable, "-c", code]).returncode

    return Race(
        "New process to first result",
        "`import wasmtime`",
        lambda _: python(FIRST_RESULT),
        lambda _: python("import wasmtime"),
        0,
    )


def races() -> Iterator[Race]:
    yield from starting()
    yield from calling()
    yield a_new_process()
