"""Installs pinned programs from conda-forge under .tools/, with nothing but Python to start from.

python guest/toolchain.py guest        what builds the guest
python guest/toolchain.py reference    the real programs that the guest's commands are compared with
python guest/toolchain.py python       the real Python and sqlite3
"""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / ".tools"

_INSTALLER = ["py-rattler==0.30.0"]
_CONDA = {
    "guest": ["rust=1.96.0", "rust-std-wasm32-unknown-unknown=1.96.0", "binaryen=121", "nodejs=22.22.3"],
    # They compile and compress the library of the Python module, and are what that module is compared with.
    "python": ["python=3.13.5", "libzlib=1.3.2", "sqlite=3.50.4"],
    "reference": [
        *("bash=5.2.37", "bc=1.07.1", "coreutils=9.11", "diffutils=3.12", "findutils=4.10.0", "gawk=5.4.1"),
        *("grep=3.12", "gzip=1.14", "jq=1.8.2", "nodejs=22.22.3", "sed=4.10", "util-linux=2.42.2"),
    ],
}
_ZIG = "ziglang==0.15.2"
_WIZER = "@bytecodealliance/wizer@10.0.0"


def install(name: str) -> Path:
    """The folder that holds the set of programs `name`, installed unless it is there already."""
    prefix = TOOLS / name
    stamp, pins = prefix / "pins.txt", "\n".join(_CONDA[name] + ([_ZIG, _WIZER] if name == "guest" else []))
    if stamp.is_file() and stamp.read_text() == pins:
        return prefix
    print(f"Installing {', '.join(pins.splitlines())}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    _pip(TOOLS / "installer", _INSTALLER)
    environment = {**os.environ, "PYTHONPATH": str(TOOLS / "installer")}
    subprocess.run([sys.executable, __file__, "--conda", name], env=environment, check=True)
    if name == "guest":
        _pip(prefix / "zig", [_ZIG])
        environment["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
        npm = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(prefix / "wizer"), _WIZER]
        subprocess.run(npm, env=environment, check=True)
    stamp.write_text(pins)
    return prefix


def _pip(target: Path, packages: list[str]) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(target), *packages]
    subprocess.run(command, check=True)


async def _conda(name: str) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], _CONDA[name], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, TOOLS / name, show_progress=False)


if __name__ == "__main__":
    if sys.argv[1] == "--conda":
        asyncio.run(_conda(sys.argv[2]))
        # The installer's own threads can outlive the interpreter's shutdown and crash it.
        os._exit(0)
    install(sys.argv[1])
