"""`amla key`: make a signing key, or show its public half."""

from __future__ import annotations

import argparse

from amla_caps import SigningKey

from ._credentials import read_public_key, read_signing_key
from ._terminal import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    summary = "write a new private key that only you can read, and print its public half"
    new = actions.add_parser("new", help=summary, description=summary, allow_abbrev=False)
    new.add_argument("file", metavar="FILE", help="where to write it, as PEM; it must not exist")
    summary = "print a key's public half"
    public = actions.add_parser("public", help=summary, description=summary, allow_abbrev=False)
    public.add_argument("file", metavar="FILE", nargs="?", help="a private or public key (default: $AMLA_KEY)")
    for action in (new, public):
        action.add_argument("--pem", action="store_true", help="print the public key as PEM, not as ed25519:...")


def run(args: argparse.Namespace) -> int:
    if args.action == "new":
        key = SigningKey.generate()
        try:
            key.save(args.file)
        except FileExistsError:
            raise UsageError(f"{args.file} exists, and a key is never overwritten") from None
        public = key.public_key
    elif args.file is None:
        public = read_signing_key(None, flag="a").public_key
    else:
        public = read_public_key(args.file)
    print(public.to_pem().rstrip() if args.pem else public)
    return 0
