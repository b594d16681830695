"""Compiles CPython, SQLite and zlib for WebAssembly, unchanged, into static libraries under .tools/."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import toolchain

VERSION = "3.13.5"
_ARCHIVE = toolchain.TOOLS / "python-source" / f"python3.13_{VERSION}.orig.tar.xz"
_SHA256 = "93e583f243454e6e9e4588ca2c2662206ad961659863277afcdb96801647d640"
MODULE = Path(__file__).resolve().parent / "python" / "module"
_VENDOR = MODULE / "vendor"
_INCLUDE = MODULE / "include"

FOLDER = toolchain.TOOLS / "cpython"
SOURCE = FOLDER / f"Python-{VERSION}"
COMPILER = FOLDER / "cc"
LIBRARIES = [
    *(SOURCE / name for name in ("libpython3.13.a", "Modules/_decimal/libmpdec/libmpdec.a")),
    *(SOURCE / name for name in ("Modules/expat/libexpat.a", "Modules/_hacl/libHacl_Hash_SHA2.a")),
]

# zig builds its C library anew for each level of optimisation, so configure's trials use the final one.
_COMPILER = """#!/bin/sh
exec "{zig}" cc -target wasm32-wasi -mcpu=generic+bulk_memory+nontrapping_fptoint+simd128 -fno-sanitize=all -g0 \\
    -O2 -Wno-date-time "-I{include}" "-ffile-prefix-map={tools}=tools" "$@"
"""
# zig shows configure the headers of Linux as well, so it must be told what WASI lacks.
_NO_HEADERS = """pthread dlfcn netdb termios pty utmp shadow grp syslog spawn sched alloca net_if net_ethernet
    sys_epoll sys_eventfd sys_timerfd sys_xattr sys_mman sys_wait sys_sendfile sys_statvfs sys_syscall sys_soundcard
    sys_sysmacros sys_auxv sys_file sys_pidfd sys_memfd libintl"""
# Without these, CPython makes do with the few plain calls that python/module/files.c provides.
_NO_FUNCTIONS = """openat fstatat faccessat mkdirat unlinkat renameat linkat symlinkat readlinkat futimesat futimens
    link posix_fadvise posix_fallocate fdatasync dup3 pipe2 mmap dlopen getrandom pthread_kill pthread_sigmask
    pthread_condattr_setclock pthread_getcpuclockid sem_open sem_timedwait sem_clockwait sem_getvalue sem_unlink
    timerfd_create epoll_create epoll_create1 memfd_create hstrerror gethostbyname gethostbyaddr
    getservbyname getservbyport getprotobyname"""
_OWN_FUNCTIONS = "chmod fchmod dup dup2 pipe umask getuid geteuid getgid getegid getppid"
_LEFT_OUT = """_interpreters _interpchannels _interpqueues xxsubtype _bz2 _lzma _dbm _gdbm readline _ctypes _curses
    _curses_panel _ssl _hashlib _uuid _tkinter"""
# Its usual "unix" layer locks files with `fcntl`. The default for WASI would leave a lock behind after a cut-off run.
_SQLITE = """THREADSAFE=0 OMIT_LOAD_EXTENSION OMIT_WAL TEMP_STORE=3 DEFAULT_MEMSTATUS=0 DEFAULT_UNIX_VFS="unix"
    ENABLE_MATH_FUNCTIONS ENABLE_FTS5 ENABLE_PERCENTILE"""
_ZLIB = "adler32 compress crc32 deflate infback inffast inflate inftrees trees uncompr zutil"


def environment(variables: dict[str, str]) -> dict[str, str]:
    kept = {name: variables[name] for name in ("PATH", "ZIG_GLOBAL_CACHE_DIR")}
    return kept | {"SOURCE_DATE_EPOCH": "0", "PYTHONHASHSEED": "0", "LC_ALL": "C", "TZ": "UTC"}


def build_python() -> Path:
    return toolchain.install("python") / "bin" / "python3.13"


def vendored(variables: dict[str, str]) -> tuple[Path, Path]:
    """The folders of SQLite's source and of zlib's."""
    command = ["cargo", "metadata", "--quiet", "--locked", "--format-version=1"]
    packages = json.loads(subprocess.check_output(command, cwd=_VENDOR, env=variables))["packages"]
    folders = {package["name"]: Path(package["manifest_path"]).parent for package in packages}
    return folders["libsqlite3-sys"] / "sqlite3", folders["libz-sys"] / "src" / "zlib"


def _download() -> None:
    """Asks this machine's Debian mirror for the release's archive, without touching the state of its own apt."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Component: main"]
    mirrors = subprocess.check_output(query, text=True).split() if shutil.which("apt-get") else []
    if not (mirror := next((mirror for mirror in mirrors if mirror.rstrip("/").endswith("/debian")), None)):
        sys.exit(f"this machine has no Debian mirror: save Python-{VERSION}.tar.xz as {_ARCHIVE}")
    folder = _ARCHIVE.parent
    (folder / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (folder / "sources.list").write_text(f"deb-src {mirror} trixie main\n")
    places = {"Etc::sourcelist": "sources.list", "Etc::sourceparts": "none", "State::lists": "lists", "Cache": "."}
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={folder / name}" for key, name in places.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", "--download-only", "python3.13"], cwd=folder, check=True)


def _unpack() -> None:
    if not _ARCHIVE.is_file():
        _download()
    if hashlib.sha256(_ARCHIVE.read_bytes()).hexdigest() != _SHA256:
        sys.exit(f"{_ARCHIVE} is not CPython {VERSION}: its SHA-256 should be {_SHA256}")
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    subprocess.run(["tar", "-xf", _ARCHIVE, "--no-same-owner"], cwd=FOLDER, check=True)


def compile_libraries(variables: dict[str, str]) -> list[Path]:
    """Gives what the module is linked from. It is compiled again only when this file or the pinned sources change."""
    sqlite, zlib = vendored(variables)
    objects = {FOLDER / f"{name}.o": zlib / f"{name}.c" for name in _ZLIB.split()}
    objects[FOLDER / "sqlite3.o"] = sqlite / "sqlite3.c"
    recipe = [
        Path(__file__),
        *sorted(_INCLUDE.iterdir()),
        _VENDOR / "Cargo.lock",
        toolchain.TOOLS / "guest" / "pins.txt",
    ]
    stamp, digest = FOLDER / "recipe.txt", hashlib.sha256(b"".join(map(Path.read_bytes, recipe))).hexdigest()
    if not stamp.is_file() or stamp.read_text() != digest:
        _unpack()
        _compile(objects, sqlite, zlib, environment(variables))
        stamp.write_text(digest)
    return [*LIBRARIES, *objects]


def _compile(objects: dict[Path, Path], sqlite: Path, zlib: Path, variables: dict[str, str]) -> None:
    log = FOLDER / "build.log"

    def run(*command: str | Path) -> None:
        with log.open("a") as file:
            if subprocess.run(command, cwd=SOURCE, env=variables, stdout=file, stderr=file, check=False).returncode:
                sys.exit(f"{log.read_text()[-4000:]}\nCPython could not be built; {log} has the rest")

    zig = toolchain.TOOLS / "guest" / "zig" / "ziglang" / "zig"
    COMPILER.write_text(_COMPILER.format(zig=zig, include=_INCLUDE, tools=toolchain.TOOLS))
    COMPILER.chmod(0o755)
    site = (SOURCE / "Tools" / "wasm" / "config.site-wasm32-wasi").read_text().splitlines()
    site += [f"ac_cv_header_{name}_h=no" for name in _NO_HEADERS.split()]
    site += [f"ac_cv_func_{name}=no" for name in _NO_FUNCTIONS.split()]
    site += [f"ac_cv_func_{name}=yes" for name in _OWN_FUNCTIONS.split()]
    site += [f"py_cv_module_{name}=n/a" for name in _LEFT_OUT.split()]
    site += [f"ac_cv_have_decl_RTLD_{name}=no" for name in ("LAZY", "NOW", "GLOBAL", "LOCAL", "NODELETE", "NOLOAD")]
    site += ["ac_cv_have_decl_RTLD_DEEPBIND=no", "ac_cv_sizeof_pthread_t=4"]
    (FOLDER / "config.site").write_text("\n".join([*site, ""]))
    sqlite_module = " ".join(f"_sqlite/{path.name}" for path in sorted((SOURCE / "Modules" / "_sqlite").glob("*.c")))
    (SOURCE / "Modules" / "Setup.local").write_text(
        f"*static*\nzlib zlibmodule.c -I{zlib}\n_sqlite3 {sqlite_module} -I{sqlite} -DPY_SQLITE_HAVE_SERIALIZE\n"
    )
    print(f"Compiling CPython {VERSION}, which takes some minutes", file=sys.stderr)
    run(
        *("./configure", f"CONFIG_SITE={FOLDER / 'config.site'}", f"CC={COMPILER}", f"AR={zig} ar", "PKG_CONFIG=false"),
        *("--host=wasm32-wasip1", "--build=x86_64-pc-linux-gnu", f"--with-build-python={build_python()}"),
        *("--prefix=/usr", "--disable-test-modules", "--disable-ipv6", "--without-ensurepip", "--without-mimalloc"),
        *("--with-pymalloc", "--with-system-libmpdec=no", "OPT=-DNDEBUG"),
    )
    run("make", f"-j{os.environ.get('CARGO_BUILD_JOBS', os.cpu_count())}", *(p.relative_to(SOURCE) for p in LIBRARIES))
    flags = [f"-DSQLITE_{setting}" for setting in _SQLITE.split()] + ["-DHAVE_LOCALTIME_R", "-DHAVE_NANOSLEEP"]
    for target, source in objects.items():
        run(COMPILER, "-DNDEBUG", *flags, "-c", source, "-o", target)
