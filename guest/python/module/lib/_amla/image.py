"""Prepares the starting image, at build time."""

import _sitebuiltins
import builtins
import gc
import json
import os
import sys
from collections.abc import Callable
from types import CodeType

import _system

from . import awaited, children, jobs, missing, own_modules, runs, tools

# Importing one of these would take longer than most scripts do.
_COMMON = """
    _strptime argparse asyncio base64 bisect collections concurrent.futures.thread copy csv dataclasses datetime decimal
    encodings.ascii encodings.cp1252 encodings.cp437 encodings.latin_1 encodings.utf_8_sig fractions functools glob gzip
    hashlib heapq itertools json math pathlib pprint random re runpy shutil sqlite3 statistics string subprocess
    tempfile textwrap time traceback typing unicodedata urllib.parse uuid xml.etree.ElementTree zipfile zoneinfo
    _amla.sqlite.shell
"""
_USUAL_ENVIRONMENT = {
    "HOME": "/workspace",
    "LANG": "C.UTF-8",
    "PATH": "/usr/bin:/bin",
    "PWD": "/workspace",
    "TMPDIR": "/tmp",
    "USER": "sandbox",
}


def prepare() -> Callable[[int, bytes], None]:
    for name in _COMMON.split():
        __import__(name)
    # Scripts take this for infinity, and 2 ** 31 would give them wrong minima. The library is packed with the true one.
    sys.maxsize = 2**63 - 1
    os.system = children.system
    os.waitstatus_to_exitcode = children.exit_code
    builtins.exit, builtins.quit = (_sitebuiltins.Quitter(name, "Ctrl-D") for name in ("exit", "quit"))
    builtins.help = _sitebuiltins._Helper()
    builtins.ToolError, builtins.Denied = tools.ToolError, tools.Denied
    sys.argv, sys.path[:] = [""], [""]
    own_modules.install()
    awaited.install()
    sys.meta_path.append(missing.Advice)
    _rehearse()
    _settle()
    return runs.serve


def _rehearse() -> None:
    """CPython rewrites code as it first runs it, so the usual way of a run is gone here, and not in every instance."""

    def ask(name: str, data: bytes = b"", *numbers: int) -> tuple[int, bytes]:
        return 1, b'r{"a":[1]}' if name == "call" else b"\1\0\0\0\2\0\0\0r1"

    settings = json.dumps({"command": "", "live": True, "umask": 0o022, "env": _USUAL_ENVIRONMENT}).encode()
    offer = b'{"listed": ["rehearsal.call"], "open": []}'
    tools.ask = jobs.ask = ask
    for script in (b"rehearsal.call(a=1)", b"await rehearsal.call(a='b')") * 20:
        runs.run(b"\0".join([settings, offer, script]))
        runs.forget()
    tools.ask = jobs.ask = _system.ask
    del builtins.rehearsal
    # `asyncio.run` has left its mark, after which `get_event_loop` would make no loop.
    sys.modules["asyncio"].set_event_loop_policy(None)


def _settle() -> None:
    """Each page of the image that is written to costs an instance a copy. Counting a reference is such a write."""
    gc.collect()
    waiting = gc.get_objects()
    gc.freeze()
    while waiting:
        if _system.immortalise(found := waiting.pop()):
            waiting += gc.get_referents(found)
            if type(found) is CodeType:
                waiting += found.co_consts, found.co_names
            elif type(found) is dict:
                waiting += found
