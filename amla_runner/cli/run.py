"""`amla run`: one script."""

from __future__ import annotations

import argparse
import json
import re
import sys
from pathlib import Path

from amla_caps import PolicyError
from amla_caps._wire.text import decode_text

from .._guest.protocol import LANGUAGES
from ._results import as_json, show_error, show_output
from ._sandboxes import add_sandbox_arguments, pairs, sandbox_from
from ._terminal import UsageError

_SUFFIXES = dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"), "js")
_SUFFIXES |= {".py": "python", ".sh": "shell", ".bash": "shell"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the script; - is standard input")
    parser.add_argument("--language", choices=LANGUAGES, help="by default, what the file's name or #! line says")
    parser.add_argument("--json", action="store_true", help="print the whole result as JSON")
    parser.add_argument(
        "--export",
        metavar="/PATH=FOLDER",
        action="append",
        help="afterwards, copy what was written under /PATH to FOLDER",
    )
    parser.add_argument("--journal", metavar="FILE|URL", help="let the run wait for approvals, and outlast a crash")
    parser.add_argument("--run-id", metavar="ID", help="its name in the journal; the same command again resumes it")
    add_sandbox_arguments(parser)


def _script(file: str) -> str:
    data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    try:
        text = decode_text(data, "standard input" if file == "-" else file)
    except PolicyError as error:
        raise UsageError(str(error)) from None
    return re.sub(r"\r\n?", "\n", text)


def _language(file: str, script: str) -> str:
    if language := _SUFFIXES.get(Path(file).suffix.lower()):
        return language
    if named := re.match(r"#!.*\b(bash|sh|node|python3?)\b", script):
        return named[1]
    raise UsageError(f"cannot tell the language of {file}: pass --language javascript, python or shell")


def run(args: argparse.Namespace) -> int:
    script, exports = _script(args.file), pairs(args.export, "--export", "/PATH=FOLDER")
    language = args.language or _language(args.file, script)
    if (args.journal is None) != (args.run_id is None):
        raise UsageError("--journal and --run-id go together")
    # With a journal, a call waits for `amla runs approve`, and nobody is asked at the terminal.
    journalled = {} if args.journal is None else {"journal": args.journal, "approver": None}
    with sandbox_from(args, **journalled) as box:
        result = box.execute(script, language, on_output=None if args.json else show_output, run_id=args.run_id)
    if args.json:
        print(json.dumps(as_json(result)))
    else:
        show_error(result)
    if result.error and result.error.kind == "suspended":
        return result.exit_code
    for path, folder in exports.items():
        box.files.export(path, folder)
    return 0 if result.ok else 1
