"""`amla precompile`: fill or mend the compile cache, as a Dockerfile or an installer would."""

from __future__ import annotations

import argparse

from .._guest import cache
from ._terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-python", action="store_true", help="leave Python to be compiled when it is first used")
    parser.epilog = "The cache is in $AMLA_CACHE_DIR if that is set, else in your user's cache folder."


def run(args: argparse.Namespace) -> int:
    print(printable(str(cache.precompile())))
    if not args.no_python:
        cache.precompile(cache.PYTHON)
    return 0
