import os
import subprocess
import sys
import textwrap
from pathlib import Path

from amla_runner import Limits, MethodCapability, Sandbox

ROOT = Path(__file__).resolve().parents[2]
EVERYTHING = [MethodCapability("**")]
ENV = {**os.environ, "PYTHONPATH": str(ROOT)}


def sandbox(tools=None, capabilities=EVERYTHING, limits=None, **options):
    return Sandbox(capabilities=capabilities, tools=tools, limits=Limits(**(limits or {})), **options)


def output(box, code, language="javascript"):
    result = box.execute(code, language)
    assert result.ok, str(result)
    return result.stdout.removesuffix("\n")


def python_command(program):
    return [sys.executable, "-c", textwrap.dedent(program)]


def python(program, *arguments, **options):
    """The stdout of a program in a process of its own, which must end well and say nothing on stderr."""
    command = [*python_command(program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **{"env": ENV, **options})
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout.strip()


def amla(*arguments, stdin="", **options):
    command = [sys.executable, "-m", "amla_runner.cli", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300, **{"env": ENV, **options})
    assert "Traceback" not in done.stderr, done.stderr
    return done
