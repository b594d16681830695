"""`amla precompile`: fill the compile cache, as a Dockerfile or an installer would."""

from __future__ import annotations

import argparse

from .._guest import cache as _cache
from ._terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The cache is in $AMLA_CACHE_DIR if that is set, else in your user's cache folder."


def run(args: argparse.Namespace) -> int:
    print(printable(str(_cache.precompile())))
    return 0
