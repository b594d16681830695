"""Prepares the starting image, at build time."""

import builtins
import gc
import os
import sys
from collections.abc import Callable

import _sitebuiltins

from . import children, missing, runs, tools

# Importing one of these would take longer than most scripts do.
_COMMON = """
    _strptime argparse asyncio base64 bisect collections concurrent.futures.thread copy csv dataclasses datetime decimal
    encodings.ascii encodings.cp1252 encodings.cp437 encodings.latin_1 encodings.utf_8_sig fractions functools glob gzip
    hashlib heapq itertools json math pathlib pprint random re runpy shutil sqlite3 statistics string subprocess
    tempfile textwrap time traceback typing unicodedata urllib.parse uuid xml.etree.ElementTree zipfile zoneinfo
    _amla.awaited _amla.sqlite.shell
"""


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
    runs.warm_up()
    sys.meta_path.append(missing.Advice)
    # A collection would write to every object of the image, and each page that is written to costs an instance a copy.
    gc.collect()
    gc.freeze()
    return runs.serve
