"""Tables of scripts whose expected stdout and status come from the real programs.

A table is a folder: `scripts/*.txt` hold the scripts, each under a `### name` line; `data/` holds the files that each
script finds in its folder; `expected/*.json` is written by `python -m tests.table FOLDER [FILE ...]`.
A name that ends in `(differs: key)` is a known difference, which the docs must list under that key.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).parent
# `make test-all` installs bash, the GNU tools, jq and Node here, at pinned versions.
REFERENCE = TESTS.parent / ".tools" / "reference" / "bin"
PROGRAMS = {"shell": ["bash", "-c"], "node": ["node", "-e"]}
OPTIONS = {("node", "typescript"): ["--experimental-transform-types", "--input-type=module-typescript"]}


@dataclass(frozen=True)
class Case:
    table: str
    file: str
    name: str
    script: str
    differs: str | None

    def __str__(self):
        return f"{self.file}: {self.name}"


def cases(table):
    found = []
    for path in sorted((TESTS / table / "scripts").glob("*.txt")):
        parts = re.split(r"^### (.*?)(?: \(differs: (.*)\))?\n", path.read_text("utf-8"), flags=re.M)
        names = parts[1::3]
        assert len(set(names)) == len(names), f"{path} repeats a name"
        for name, differs, script in zip(names, parts[2::3], parts[3::3], strict=True):
            found.append(Case(table, path.stem, name, script.strip("\n"), differs))
    assert found, f"no scripts in {table}"
    return found


def data(table):
    folder = TESTS / table / "data"
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def expected(table, file):
    """Maps each name to `[status, stdout]`."""
    return json.loads((TESTS / table / "expected" / f"{file}.json").read_text("utf-8"))


# A test run in the background, or under nohup, ignores these signals, and its children would too.
USUAL_SIGNALS = ["env", "--default-signal=HUP,INT,QUIT"]


def run_real(table, script, files, first_on_path=(), options=()):
    """The real program's status and stdout, in a folder that holds `files`."""
    path = os.pathsep.join([*map(str, first_on_path), str(REFERENCE), os.defpath])
    program, flag = PROGRAMS[table]
    assert shutil.which(program, path=REFERENCE), f"{program} is not in {REFERENCE}: run `make reference`"
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(folder) / name).write_bytes(content)
        environment = {"PATH": path, "LC_ALL": "C.UTF-8", "TZ": "UTC", "HOME": folder}
        if table == "node":
            environment["LC_ALL"] = "en_US.UTF-8"
        done = subprocess.run(
            [*USUAL_SIGNALS, program, *options, flag, script],
            cwd=folder,
            env=environment,
            input=b"",
            capture_output=True,
            timeout=120,
            umask=0o22,
        )
    return done.returncode, done.stdout


def regenerate(table, file, first_on_path=()):
    files, results = data(table), {}
    for case in cases(table):
        if case.file == file:
            status, stdout = run_real(table, case.script, files, first_on_path, OPTIONS.get((table, file), ()))
            results[case.name] = [status, stdout.decode("utf-8", "replace")]
    return results


def main(table, *files):
    for file in files or sorted({case.file for case in cases(table)}):
        rows = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in regenerate(table, file).items())
        target = TESTS / table / "expected" / f"{file}.json"
        target.parent.mkdir(exist_ok=True)
        target.write_text("{\n" + ",\n".join(rows) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
