"""`amla shell`: a prompt at which each command is one run."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Iterator

from .._result import value_text
from .._sandbox.sandbox import Sandbox, shell_folder
from ._credentials import state_folder
from ._results import show_error, show_output
from ._sandboxes import add_sandbox_arguments, sandbox_from
from ._terminal import UsageError, complain, one_line

_GREETING = "A sandboxed shell. `tools` lists the tools, `.js`, `.py` and `.sh` switch language, Ctrl-D leaves."
_SWITCHES = {".js": "js", ".py": "py", ".sh": "shell"}
# The sandbox's Python decides this, since the host's may be of another version.
_PYTHON_NEEDS_MORE = """
import ast, codeop, pathlib
compiler = codeop.CommandCompiler()
compiler.compiler.flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
compiler(pathlib.Path("/tmp/command").read_text()) is None
"""
# Quoted text and arithmetic are matched too, to be passed over.
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?\s*['"\\]?([A-Za-z_]\w*)['"]?|'[^'\n]*'|"[^"\n]*"|\(\(.*?\)\)""")
_UNFINISHED = re.compile(r"unexpected (end of|EOF)|unterminated|expected '", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sandbox_arguments(parser)


@contextlib.contextmanager
def _history(interactive: bool) -> Iterator[None]:
    try:
        import readline
    except ImportError:  # Windows, whose console keeps the history itself.
        interactive = False
    path = state_folder() / "shell_history" if interactive else None
    if path:
        with contextlib.suppress(OSError):
            os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
            readline.read_history_file(path)
        readline.set_history_length(1000)
    try:
        yield
    finally:
        if path:
            with contextlib.suppress(OSError):
                readline.write_history_file(path)


class _Prompt:
    def __init__(self, box: Sandbox, interactive: bool) -> None:
        self._box, self._interactive = box, interactive
        # Asked whether a command is complete, so that the question is not a run of the user's sandbox.
        self._parser = Sandbox(capabilities=[])
        self._language = "shell"
        self.ok = True

    def _read(self) -> str:
        folder = shell_folder(self._box)
        first = f"{one_line(folder)}$ " if self._language == "shell" else f"{self._language}> "
        command = self._line(first)
        with contextlib.suppress(EOFError):
            while command.strip() not in _SWITCHES and self._is_unfinished(command):
                command += "\n" + self._line("> ")
        return command

    def _line(self, prompt: str) -> str:
        try:
            line = input(prompt if self._interactive else "")
            line.encode()  # Under some locales, bytes that are not UTF-8 arrive as lone surrogates.
        except UnicodeError:
            raise UsageError("standard input is not UTF-8; `amla run` also reads UTF-16 and UTF-32") from None
        return line

    def _is_unfinished(self, command: str) -> bool:
        if self._language == "js":
            return self._js_problem(command) == "unfinished"
        if self._language == "py":
            self._parser.files.write("/tmp/command", command)
            return self._parser.execute(_PYTHON_NEEDS_MORE, "python").value is True
        lines = [line.strip() for line in command.split("\n")]
        if command.endswith("\\") or any(word and word not in lines for word in _HERE_DOCUMENT.findall(command)):
            return True
        self._parser.files.write("/tmp/command", command + "\n")
        return bool(_UNFINISHED.search(self._parser.execute("bash -n /tmp/command", "shell").stderr))

    def _js_problem(self, code: str) -> str | None:
        """The parser trips over the very last line if all that is wrong is that more must follow."""
        error = self._parser.execute(f"if (false) async () => {{\n{code}\n\n}}").error
        if error is None:
            return None
        return "unfinished" if (error.line or 0) > code.count("\n") + 2 or code.count("`") % 2 else "wrong"

    def turn(self) -> bool:
        """Reads and runs one command. False when the user leaves."""
        command = self._read()
        if command.strip() in _SWITCHES:
            self._language = _SWITCHES[command.strip()]
        elif leaving := re.fullmatch(r"\.?exit(?:\s+(\d+))?", command.strip()):
            self.ok = int(leaving[1]) == 0 if leaving[1] else self.ok
            return False
        elif command.strip():
            expression = f"return ({command.rstrip().removesuffix(';')}\n)"
            if self._language == "js" and self._js_problem(expression) is None:
                command = expression
            result = self._box.execute(command, self._language, on_output=show_output)
            self.ok = result.ok
            if self._language == "py" and result.value is not None and not result.stdout:
                show_output("stdout", f"{value_text(result.value)}\n")
            if self._interactive and result.stdout and not result.stdout.endswith("\n"):
                print()
            # A command that fails has said why itself, and Python has printed its traceback.
            is_misread = self._language == "shell" and result.error and result.error.line
            if self._language == "js" or result.undone or is_misread:
                show_error(result)
        return True


def run(args: argparse.Namespace) -> int:
    interactive = sys.stdin.isatty()
    with sandbox_from(args) as box, _history(interactive):
        prompt = _Prompt(box, interactive)
        if interactive:
            print(_GREETING, file=sys.stderr)
        while True:
            try:
                if not prompt.turn():
                    break
            except EOFError:
                break
            except KeyboardInterrupt:
                if not interactive:
                    raise
                complain("interrupted")
    return 0 if interactive or prompt.ok else 1
