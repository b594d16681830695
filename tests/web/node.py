"""Runs the tools of web/. They need Node 22.18 or later on PATH, and `npm ci` in web/."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WEB = ROOT / "web"


def start(*words):
    assert (WEB / "node_modules").is_dir(), "run `npm ci` in web/"
    program = shutil.which("node")
    assert program, "node is not on PATH"
    return subprocess.Popen([program, *words], cwd=WEB, stdout=subprocess.PIPE, encoding="utf-8")


def output(process):
    printed, _ = process.communicate(timeout=500)
    assert process.returncode == 0, printed[-4000:]
    return printed
