"""Builds the Python module: packs the library, links it with CPython and python/module/, and takes its image."""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

import cpython
from cpython import FOLDER, MODULE, SOURCE

# CPython's own check allows 5,000 levels of recursion in C. Untouched pages cost nothing.
_LINEAR_STACK = 4 << 20


def build(variables: dict[str, str], wizer: list[str | Path]) -> bytes:
    libraries = cpython.compile_libraries(variables)

    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=FOLDER, env=cpython.environment(variables), check=True)

    run(cpython.build_python(), "-B", "-S", MODULE / "pack.py", SOURCE / "Lib", MODULE / "lib", FOLDER)
    # In this order each function of ours is defined before anything asks the C library for one of that name.
    objects = {f"own-{name}.o": MODULE / f"{name}.c" for name in ("system", "files", "host", "main")}
    flags = ["-std=gnu23", "-Wall", "-Werror", f"-ffile-prefix-map={MODULE}=module", f"--embed-dir={FOLDER}"]
    flags += [f"-I{SOURCE / folder}" for folder in ("", "Include", "Include/internal")]
    for target, source in objects.items():
        run(cpython.COMPILER, *flags, "-c", source, "-o", target)
    run(
        *(cpython.COMPILER, *objects, *libraries),
        *("-lwasi-emulated-signal", "-lwasi-emulated-getpid", "-lwasi-emulated-process-clocks", "-s"),
        *("-mexec-model=reactor", f"-Wl,-z,stack-size={_LINEAR_STACK}", "-Wl,--export=mailbox", "-o", "linked.wasm"),
    )
    run(*wizer, "-o", "initialised.wasm", "linked.wasm")
    module = (FOLDER / "initialised.wasm").read_bytes()
    if printed := re.search(rb"<printed while building>([\t\n -~]*)", module):
        sys.exit(f"Python's image could not be made: {printed[1].decode()}")
    return module
