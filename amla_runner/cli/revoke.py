"""`amla revoke`: add links to a signed revocation list."""

from __future__ import annotations

import argparse
import os

from amla_caps import RevocationList, SigningKey, parse_duration

from ._credentials import add_key_argument, read_chain, read_revocations, read_signing_key
from ._terminal import UsageError, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", metavar="LINK_ID", nargs="*", help="as `amla inspect` shows it; none renews the list")
    parser.add_argument("--token", metavar="FILE", action="append", default=[], help="revoke this chain's last link")
    add_key_argument(parser, "the root's")
    parser.add_argument("--list", metavar="FILE", required=True, help="the list to create, or to add to")
    parser.add_argument("--ttl", metavar="TIME", default="1d", help="how long the list counts as fresh (default: 1d)")


def run(args: argparse.Namespace) -> int:
    key, ttl = read_signing_key(args.key), parse_duration(args.ttl)
    ids = [*args.ids, *(read_chain(source).link_ids[-1] for source in args.token)]
    path = os.path.realpath(args.list)

    # The draft is also a lock: two commands that each read the old list would lose one's revocations.
    draft = f"{path}.new"
    try:
        file = open(draft, "xb")  # noqa: SIM115 - closed below, before it is renamed
    except FileExistsError:
        raise UsageError(f"{draft} exists: another `amla revoke` is running, or was killed. If so, delete it") from None
    try:
        with file:
            signed = _next_list(args.list, key, ids, ttl)
            file.write(f"{signed.to_text()}\n".encode())
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
    count = len(signed.link_ids)
    print(printable(f"{args.list}: list {signed.number} revokes {count} link{'' if count == 1 else 's'}"))
    return 0


def _next_list(path: str, key: SigningKey, ids: list[str], ttl: int) -> RevocationList:
    if not os.path.exists(path):
        return RevocationList.sign(key, ids, number=1, ttl=ttl)
    old = read_revocations(path)
    if old.root != key.public_key:
        raise UsageError(f"{path} is the list of {old.root}, and this key is {key.public_key}; each root has its own")
    return RevocationList.sign(key, [*old.link_ids, *ids], number=old.number + 1, ttl=ttl)
