"""Builds the guest into amla_runner/guest.wasm and _guest/python.wasm, installing the pinned toolchain first.

The same source gives the same bytes on any Linux x86-64 machine, in any folder.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import notices
import python_module
import toolchain

GUEST = Path(__file__).resolve().parent
TARGET = "wasm32-unknown-unknown"
# The crates that also build for this machine, where they have tests.
NATIVE = ["--package=amla-sys", "--package=amla-commands", "--package=amla-shell"]
# Generous, so that the engine's own stack check strikes before this one is overrun. Untouched pages cost nothing.
# With the odd part, its top shares a page table with the data above it, which spares each new sandbox one.
LINEAR_STACK = (4 << 20) + (64 << 10)

# cc-rs passes a target in clang's spelling, which zig does not know. Without -fhosted and -fbuiltin, which undo
# "freestanding", every memcpy and floor is a call, and JavaScript runs at half speed.
_COMPILER = """#!/bin/sh
for word; do shift; case $word in --target=*) ;; *) set -- "$@" "$word" ;; esac; done
exec "{zig}" cc -target wasm32-freestanding -mcpu=generic+bulk_memory+nontrapping_fptoint+simd128 \\
    -fno-sanitize=all -fhosted -fbuiltin -g0 "-ffile-prefix-map={crates}=crates" "$@"
"""


def environment() -> dict[str, str]:
    prefix = toolchain.install("guest")
    zig = prefix / "zig" / "ziglang" / "zig"
    cargo_home = prefix.parent / "cargo"
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("RUST", "CFLAGS"))}
    variables |= {"PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}", "CARGO_HOME": str(cargo_home)}
    subprocess.run(["cargo", "fetch", "--quiet", "--locked"], cwd=GUEST, env=variables, check=True)
    subprocess.run(["npm", "ci", "--silent", "--ignore-scripts"], cwd=notices.TYPESCRIPT, env=variables, check=True)
    # This folder's name depends on the registry's address, so it must not reach the module.
    (crates,) = (cargo_home / "registry" / "src").iterdir()
    flags = [
        "-Ctarget-feature=+simd128",
        f"-Clink-arg=-zstack-size={LINEAR_STACK}",
        f"--remap-path-prefix={GUEST}=guest",
        f"--remap-path-prefix={prefix}=toolchain",
        f"--remap-path-prefix={crates}=crates",
    ]
    return variables | {
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
        "CC_wasm32_unknown_unknown": _script(prefix / "wasm-cc", _COMPILER.format(zig=zig, crates=crates)),
        "AR_wasm32_unknown_unknown": _script(prefix / "wasm-ar", f'#!/bin/sh\nexec "{zig}" ar "$@"\n'),
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER": "x86_64-conda-linux-gnu-cc",
        "ZIG_GLOBAL_CACHE_DIR": str(prefix / "zig-cache"),
    }


def _script(path: Path, text: str) -> str:
    if not path.is_file() or path.read_text() != text:
        path.write_text(text)
        path.chmod(0o755)
    return str(path)


def _wizer() -> list[str | Path]:
    (wizer,) = (toolchain.TOOLS / "guest" / "wizer" / "node_modules" / "@bytecodealliance").glob("wizer-*/wizer")
    features = ["--wasm-bulk-memory=true", "--wasm-simd=true", "--wasm-reference-types=true"]
    return [wizer, *features, "--init-func=initialise"]


def _with_section(module: bytes, name: bytes, content: bytes) -> bytes:
    section = bytes([len(name)]) + name + content
    return module + bytes([0, len(section)]) + section


def _sealed(module: bytes) -> bytes:
    """A last custom section holds the digest of all before it, which the host's compile cache uses as its key."""
    if str(GUEST.parent).encode() + b"/.tools" in module or str(GUEST).encode() in module:
        sys.exit("the module holds a path of this machine")
    return _with_section(module, b"sha256", hashlib.sha256(module).digest())


def build(variables: dict[str, str], python: bytes, *, quick: bool) -> bytes:
    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=GUEST, env=variables, check=True)

    profile = "quick" if quick else "release"
    folder = GUEST / "target" / TARGET / profile
    run("cargo", "build", "--locked", "--package=amla-guest", "--target", TARGET, "--profile", profile)
    linked, module = folder / "amla_guest.wasm", folder / "initialised.wasm"
    run(*_wizer(), "-o", module, linked)
    if not quick:
        # The first 1,024 bytes of memory are the far end of the stack, which only an overflow reaches.
        smaller = ["--low-memory-unused", "-Os", "--merge-similar-functions", "--strip-debug", "--strip-producers"]
        run("wasm-opt", *smaller, "-o", module, module)
    # A recording names its guest by this module's digest, which must therefore stand for Python's too.
    return _sealed(_with_section(module.read_bytes(), b"python", python[-32:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="only guest.wasm: larger, slower, and done in seconds")
    mode.add_argument("--check", action="store_true", help="write nothing; fail if the committed files differ")
    mode.add_argument("--test", action="store_true", help="run the native tests instead")
    mode.add_argument("--lint", action="store_true", help="run rustfmt and clippy instead")
    args = parser.parse_args()
    variables = environment()
    if args.lint or args.test:
        clippy, strictly = ["clippy", "--locked"], ["--", "-Dwarnings"]
        lints = [
            ["fmt", "--all", "--check"],
            [*clippy, "--workspace", "--target", TARGET, *strictly],
            [*clippy, *NATIVE, "--all-targets", *strictly],
        ]
        for command in lints if args.lint else [["test", "--locked", "--quiet", *NATIVE]]:
            # The compiler's flags are for WebAssembly.
            flags = {} if TARGET in command else {"CARGO_ENCODED_RUSTFLAGS": ""}
            subprocess.run(["cargo", *command], cwd=GUEST, env=variables | flags, check=True)
        return
    package = GUEST.parent / "amla_runner"
    python_path = package / "_guest" / "python.wasm"
    python = python_path.read_bytes() if args.quick else _sealed(python_module.build(variables, _wizer()))
    products = {python_path: python, package / "guest.wasm": build(variables, python, quick=args.quick)}
    if not args.quick:
        products[GUEST.parent / "THIRD_PARTY_NOTICES.txt"] = notices.generate(GUEST, TARGET, variables).encode()
    for path, content in products.items():
        if not args.check:
            path.write_bytes(content)
        elif path.read_bytes() != content:
            sys.exit(f"{path.name} differs from what its source builds: run `make guest` and commit the result")
        print(f"{path.name}: {len(content):,} bytes", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
