"""Compiles the standard library and lib/ into what lib/library.py reads. It runs on the Python that it packs for.

python3.13 pack.py STANDARD_LIBRARY OWN_LIBRARY OUTPUT_FOLDER
"""

import marshal
import re
import sys
import zlib
from pathlib import Path

FOLDER = "/usr/lib/python3.13"
# What needs a screen, a network, native code or a package manager.
_LEFT_OUT = re.compile(
    r"(__hello__|__phello__|_aix_support|_android_support|_apple_support|_ios_support|_osx_support|antigravity|ctypes"
    r"|curses|ensurepip|idlelib|library|multiprocessing|pydoc_data|ssl|test|tkinter|turtle|turtledemo|venv)(\..*)?"
)


def _compiled(path: Path, name: Path) -> bytes:
    # Scripts are given another `sys.maxsize` (see lib/_amla/image.py), which the library could not pass to C.
    source = re.sub(rb"\b_?sys\.maxsize\b(?! =)", b"0x7fffffff", path.read_bytes())
    return marshal.dumps(compile(source, f"{FOLDER}/{name}", "exec"))


def main(standard: Path, own: Path, output: Path) -> None:
    index, data = {}, bytearray()
    for folder in (standard, own):
        for path in sorted(folder.rglob("*.py")):
            file = path.relative_to(folder)
            name = ".".join(file.with_suffix("").parts).removesuffix(".__init__")
            if not _LEFT_OUT.fullmatch(name):
                code = zlib.compress(_compiled(path, file), 9)
                index[name] = (len(data), len(code), path.stem == "__init__")
                data += code
    head = marshal.dumps(index)
    (output / "library.bin").write_bytes(len(head).to_bytes(4, "little") + head + data)
    (output / "boot.bin").write_bytes(_compiled(own / "library.py", Path("_library.py")))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
