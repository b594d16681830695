"""`amla attenuate`: append a narrower link to a chain."""

from __future__ import annotations

import argparse

from ._credentials import add_key_argument, add_token_argument, read_chain, read_signing_key
from .mint import add_link_arguments, link_options, print_chain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_token_argument(parser)
    add_key_argument(parser, "the present holder's")
    add_link_arguments(parser)
    parser.add_argument("--ttl", metavar="TIME", help="how long it lasts, as 90s or 15m (default: as the chain does)")


def run(args: argparse.Namespace) -> int:
    return print_chain(read_chain(args.token).attenuate(read_signing_key(args.key), **link_options(args)))
