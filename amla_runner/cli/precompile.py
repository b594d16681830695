"""`amla precompile`: fill or mend the compile cache, as a Dockerfile or an installer would."""

from __future__ import annotations

import argparse

from .._guest import cache
from ._terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The cache is in $AMLA_CACHE_DIR if that is set, else in your user's cache folder."


def run(args: argparse.Namespace) -> int:
    print(printable(str(cache.precompile())))
    return 0
