"""Runs the tools of web/. They need the pinned Node of `make reference`, and `npm ci` in web/."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.table import REFERENCE

ROOT = Path(__file__).resolve().parents[2]
WEB = ROOT / "web"


def start(*words):
    assert (WEB / "node_modules").is_dir(), "run `npm ci` in web/"
    program = shutil.which("node", path=REFERENCE)
    assert program, "run `make reference`"
    return subprocess.Popen([program, *words], cwd=WEB, stdout=subprocess.PIPE, encoding="utf-8")


def output(process):
    printed, _ = process.communicate(timeout=500)
    assert process.returncode == 0, printed[-4000:]
    return printed


def answers(kind, entries, folder):
    """What web/test/answer.ts says of each entry."""
    (folder / "entries.json").write_text(json.dumps(entries))
    return json.loads(output(start("test/answer.ts", kind, folder / "entries.json")))
