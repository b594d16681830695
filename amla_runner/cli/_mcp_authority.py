"""Where `amla mcp` gets its authority: a policy, files that it reads again when they change, or an issuer."""

from __future__ import annotations

import argparse
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from amla_caps import AmlaError, InvalidToken
from amla_caps._api.authority import key_of, renew

from .._gateway.settings import Holder, carry_labels
from .._sandbox.labels import raised
from ._credentials import (
    authority_from,
    read_chain,
    read_ledger,
    read_public_key,
    read_revocations,
    read_signing_key,
    root_names,
    verifier_from,
)
from ._terminal import UsageError, complain

if TYPE_CHECKING:
    from amla_caps.client import IssuerClient


def holder_from(args: argparse.Namespace) -> tuple[Holder, Callable[[], None] | None]:
    """The one client's authority, and what to call every second to keep it current."""
    if args.issuer is not None:
        return Holder(issuer_for(args)(_credential(args)).authority(args.role)), None
    if args.policy is not None or args.given or not (args.token or os.environ.get("AMLA_TOKEN")):
        return Holder(authority_from(args)), None
    files = _TokenFiles(args)
    return files.holder, files.reread


def issuer_for(args: argparse.Namespace) -> Callable[[str | Path | None], IssuerClient]:
    """Makes the issuer's client for a credential. All such clients count in one ledger."""
    try:
        from amla_caps.client import IssuerClient
    except ImportError as error:
        raise UsageError(str(error)) from None
    roots = [read_public_key(name) for name in root_names(args)] or None
    ledger = read_ledger(args.ledger)
    refresh = 10 if args.refresh is None else args.refresh

    def connect(credential: str | Path | None) -> IssuerClient:
        return IssuerClient(
            args.issuer,
            credential,
            roots=roots,
            ledger=ledger,
            audience=args.audience,
            refresh=refresh,
            ca_file=args.ca_file,
        )

    return connect


def _credential(args: argparse.Namespace) -> str | Path:
    if args.credential is None:
        if not os.environ.get("AMLA_API_KEY"):
            raise UsageError("no credential: pass --credential FILE, or set AMLA_API_KEY")
        return os.environ["AMLA_API_KEY"]
    # A credential that was taken for a file's name would be repeated in the message "No such file".
    if args.credential.startswith(("amla_key_", "eyJ")):
        raise UsageError("other users can see a credential in an argument: name its file, or use the environment")
    return Path(args.credential)


class _TokenFiles:
    """While a changed file cannot be used, no call is made: it may have been meant to allow less."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._stamps = {path: _stamp(path) for path in (args.token, args.key, *(args.revocations or ())) if path}
        self._chain, self._key = read_chain(args.token), read_signing_key(args.key)
        self._verifier = verifier_from(args, self._chain)
        self.holder = Holder(self._verifier.verify(self._chain, self._key))
        self._faults: dict[str, str] = {}
        self._labels: set[str] = set()
        """All that were raised under any of the tokens."""

    def reread(self) -> None:
        faults = dict(self._faults)
        # They are noted as they come, because the ledger forgets those of a chain that has expired.
        with suppress(AmlaError):
            self._labels |= raised(self.holder.authority)
        # A file that is gone, or is a pipe, has nothing new to say.
        now = {path: _stamp(path) for path in self._stamps}
        changed = [path for path, stamp in now.items() if stamp is not None and stamp != self._stamps[path]]
        self._stamps = now
        for path in changed:
            self._attempt(path, partial(self._read, path))
        if changed or "the token" in faults:
            self._attempt("the token", self._verify)
        self.holder.fault = "; ".join(self._faults.values()) or None
        if self._faults != faults:
            complain(f"no call is made, because {self.holder.fault}" if self._faults else "calls are made again")

    def _attempt(self, what: str, work: Callable[[], None]) -> None:
        try:
            work()
            self._faults.pop(what, None)
        except (AmlaError, OSError, UsageError) as error:
            self._faults[what] = f"{what} cannot be used: {str(error).removeprefix(f'{what}: ')}"

    def _read(self, path: str) -> None:
        if path == self._args.token:
            self._chain = read_chain(path)
        elif path == self._args.key:
            self._key = read_signing_key(path)
        else:
            signed_list = read_revocations(path)
            try:
                self._verifier.update_revocations(signed_list)
            except InvalidToken as error:
                if error.code != "stale_revocations":
                    raise
                complain(f"{path} is ignored, and the list in use stays: {error}")

    def _verify(self) -> None:
        old = self.holder.authority
        is_same_key = self._key.public_key == key_of(old).public_key
        if is_same_key and self._chain.link_ids == old.chain.link_ids:
            return
        if self._verifier.ledger is None and any(link.ledger for link in self._chain.links):
            # The first chain had nothing to count, so no ledger was opened for it.
            self._verifier, is_same_key = verifier_from(self._args, self._chain), False
        new = self._verifier.verify(self._chain, self._key)
        self._labels |= raised(old)
        carry_labels(self._labels, new)
        if is_same_key:
            renew(old, self._chain)  # A script that is running goes on under the new chain.
        else:
            self.holder.authority = new


def _stamp(path: str) -> tuple[int, int, int, int] | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns) if stat.S_ISREG(found.st_mode) else None
