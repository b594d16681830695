"""The shell's interpreter and its pipes, against the real bash and the GNU tools."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from race import Race
from top_products import make_sales

from amla_runner import Limits, Sandbox

REFERENCE = Path(__file__).resolve().parents[1] / ".tools" / "reference" / "bin"
LOOP = """declare -A seen; sum=0
stem() { local name=${1##*/}; stem=${name%.*}; }
for ((n = 0; n < 20000; n++)); do
  path="/data/2024/file-$n.csv"; stem "$path"
  if [[ $stem == *7* ]]; then sum=$((sum + ${#stem} + ${stem#*-})); fi
  case $n in *0) printf -v key '%03d' $((n % 100)); seen[$key]=${path//a/b};; esac
  [ "$n" -lt 0 ] && echo never
done
echo "$sum ${#seen[@]}"
"""
# The file is three times this size, so a run that held it whole would be cut off.
MEMORY = 16 << 20


def races() -> Iterator[Race]:
    environment = {"PATH": f"{REFERENCE}{os.pathsep}{os.defpath}", "LC_ALL": "C.UTF-8"}
    sales, _ = make_sales(50)
    with Sandbox(capabilities=[], limits=Limits(memory=MEMORY)) as box, tempfile.TemporaryDirectory() as folder:
        box.files.write("f", sales)
        Path(folder, "f").write_bytes(sales)

        def real(script: str) -> str:
            return subprocess.check_output(["bash", "-c", script], cwd=folder, env=environment, text=True)

        def race(name: str, peer: str, script: str) -> Race:
            return Race(name, peer, lambda _: box.execute(script, "shell").stdout, lambda _: real(script), real(script))

        yield race("A loop of builtins and expansions", "bash", LOOP)
        yield race(r"50 MB, `cat f \| wc -l`", "GNU", "cat f | wc -l")
        yield race("50 MB, `wc -l < f`", "GNU", "wc -l < f")
