"""Keys, tokens, roots and ledgers, from files or the environment. A secret is never an argument."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
from pathlib import Path
from typing import Any

from amla_caps import (
    AmlaError,
    Authority,
    Chain,
    InvalidToken,
    Ledger,
    PolicyError,
    PublicKey,
    RevocationList,
    SigningKey,
    Verifier,
    load_policy,
    open_ledger,
    parse_json,
    read_text,
)
from amla_caps._api.chain import needs_ledger
from amla_caps._api.issuer_protocol import AT_THE_ISSUER
from amla_caps._author.rules import Entry
from amla_caps._wire import own_files
from amla_caps._wire.text import decode_text

from ._terminal import UsageError

_MAX_STDIN = 1 << 20


def add_token_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--token", metavar="FILE", help="the chain; - is standard input (default: text in $AMLA_TOKEN)")


def add_key_argument(parser: argparse.ArgumentParser, whose: str) -> None:
    parser.add_argument("--key", metavar="FILE", help=f"{whose} private key (default: PEM text in $AMLA_KEY)")


def add_verifier_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--root",
        metavar="KEY",
        action="append",
        help="a trusted root: ed25519:... or a file; repeat for several (default: keys in $AMLA_ROOT)",
    )
    parser.add_argument(
        "--ledger",
        metavar="PATH|URL",
        help="where budgets are counted (default: $AMLA_LEDGER, else a SQLite file in your state folder)",
    )
    parser.add_argument("--audience", metavar="NAME", help="this verifier's name, for chains that state one")
    parser.add_argument(
        "--revocations",
        metavar="FILE",
        action="append",
        help="a root's signed revocation list, which must be fresh; repeat for several roots",
    )


def add_authority_arguments(parser: argparse.ArgumentParser) -> None:
    """Either --policy, or --token, --key and --root. `authority_from` reads them."""
    parser.add_argument("--policy", metavar="FILE", help="grant this policy for this process, in place of a token")
    add_given_argument(parser)
    add_token_argument(parser)
    add_key_argument(parser, "the holder's")
    add_verifier_arguments(parser)


def add_given_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--given",
        metavar="NAME=VALUE",
        action="append",
        help='a value of a source that the policy declares as "given"; repeat for several; NAME= gives none',
    )


def given_values(args: argparse.Namespace) -> dict[str, list[Any]]:
    """An argument has no type, so a value that is written as a number is given both as that and as text."""
    given: dict[str, list[Any]] = {}
    for word in args.given or ():
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise UsageError(f"--given takes NAME=VALUE, or NAME= for no value, not {word!r}")
        given.setdefault(name, []).extend([value] if value else [])
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
            with contextlib.suppress(AmlaError):  # One such as 007 is only text.
                given[name].append(parse_json(value))
    return given


def read_policy(args: argparse.Namespace) -> list[Entry]:
    """The file of --policy, with the values of --given."""
    try:
        return load_policy(args.policy, given=given_values(args))
    except PolicyError as error:
        # The library says how to give values in Python.
        message = re.sub(r'given=\{"(.*?)": \[\.\.\.\]\}.*', r"--given \1=VALUE, or --given \1= for none", str(error))
        raise PolicyError(message, error.code) from None


def has_authority(args: argparse.Namespace) -> bool:
    """Whether the user named any authority, for commands that can do without."""
    return args.policy is not None or bool(args.given or _token_flags(args) or os.environ.get("AMLA_TOKEN"))


def authority_from(args: argparse.Namespace) -> Authority:
    if args.policy is not None:
        if flags := _token_flags(args):
            raise UsageError(f"--policy stands in for a token, so it does not go with {', '.join(flags)}")
        return Authority.for_capabilities(read_policy(args))
    if args.given:
        raise UsageError("--given goes with --policy: a token's values were given when it was minted")
    if not has_authority(args):
        raise UsageError("no authority: pass --policy FILE, or --token FILE with --key FILE and --root KEY")
    chain = read_chain(args.token)
    key = read_signing_key(args.key)
    return verifier_from(args, chain).verify(chain, key)


def _token_flags(args: argparse.Namespace) -> list[str]:
    names = ("token", "key", "root", "ledger", "audience", "revocations")
    return [f"--{name}" for name in names if getattr(args, name) is not None]


def root_names(args: argparse.Namespace) -> list[str]:
    return args.root or os.environ.get("AMLA_ROOT", "").replace(",", " ").split()


def verifier_from(args: argparse.Namespace, chain: Chain) -> Verifier:
    roots = [read_public_key(name) for name in root_names(args)]
    if not roots:
        raise UsageError("nothing is trusted by default: pass --root KEY, or set AMLA_ROOT")
    if chain.links[0].ledger == AT_THE_ISSUER:
        verifier = _issuers_verifier(args, roots)
    else:
        counted = needs_ledger(chain) or any(link.ledger for link in chain.links)
        # A chain with nothing to count leaves no file behind.
        ledger = read_ledger(args.ledger) if counted or args.ledger or os.environ.get("AMLA_LEDGER") else None
        verifier = Verifier(roots, ledger=ledger, audience=args.audience, require_revocations=bool(args.revocations))
    for path in args.revocations or ():
        signed_list = read_revocations(path)
        try:
            verifier.update_revocations(signed_list)
        except InvalidToken as error:
            raise _named(path, error) from None
    return verifier


def _issuers_verifier(args: argparse.Namespace, roots: list[PublicKey]) -> Verifier:
    """Its client lasts as long as the process. A credential is needed only to read budgets without the holder's key."""
    if args.ledger is not None:
        raise UsageError("the chain is counted by its issuer, so it does not go with --ledger")
    if not (url := os.environ.get("AMLA_ISSUER")):
        raise UsageError("the chain is counted by its issuer: set AMLA_ISSUER to the issuer's URL")
    try:
        from amla_caps.client import IssuerClient
    except ImportError as error:
        raise UsageError(str(error)) from None
    return IssuerClient(url, os.environ.get("AMLA_API_KEY") or None, roots=roots, audience=args.audience).verifier()


def read_ledger(place: str | None) -> Ledger:
    if place is not None and "://" in place and _has_password(place):
        raise UsageError("other users can see a password in an argument: use AMLA_LEDGER, PGPASSWORD or ~/.pgpass")
    if place is None:
        place = os.environ.get("AMLA_LEDGER") or None
    if place is not None:
        return open_ledger(place)
    return open_ledger(state_folder() / "ledger.db")


def state_folder() -> Path:
    from platformdirs import user_state_path

    # platformdirs ignores this variable on Windows, and users' ledgers already lie where it points.
    chosen = os.environ.get("XDG_STATE_HOME", "")
    folder = Path(chosen, "amla") if os.path.isabs(chosen) else user_state_path("amla", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _has_password(url: str) -> bool:
    user, at, _ = url.partition("://")[2].rpartition("@")
    return bool(at and ":" in user) or "password=" in url


def read_chain(source: str | None) -> Chain:
    """From a file, from standard input for "-", or from $AMLA_TOKEN. A token is no secret, so its text will do too."""
    if source is None:
        source, text = "AMLA_TOKEN", os.environ.get("AMLA_TOKEN", "")
        if not text:
            raise UsageError("no token: name its file, or set AMLA_TOKEN")
    elif source == "-":
        source, text = "standard input", decode_text(sys.stdin.buffer.read(_MAX_STDIN), "standard input")
    elif source.lstrip().startswith("amla.") and len(source) > 200:  # No token is shorter, and few file names longer.
        source, text = "the argument", source
    else:
        text = read_text(source)
    try:
        return Chain.from_text(text)
    except InvalidToken as error:
        raise _named(source, error) from None


def read_revocations(path: str) -> RevocationList:
    try:
        return RevocationList.from_text(read_text(path))
    except InvalidToken as error:
        raise _named(path, error) from None


def read_signing_key(path: str | None, variable: str = "AMLA_KEY", flag: str = "--key") -> SigningKey:
    if path is not None:
        _refuse_secret(path)
        return SigningKey.load(path)
    if not os.environ.get(variable):
        raise UsageError(f"no private key: pass {flag} FILE, or set {variable} to its PEM text")
    try:
        return SigningKey.from_pem(os.environ[variable])
    except PolicyError as error:
        raise _named(variable, error) from None


def read_public_key(given: str) -> PublicKey:
    """From "ed25519:..." itself, or from a file with that, with a public PEM or with a private one."""
    _refuse_secret(given)
    if given.strip().startswith("ed25519:"):
        return PublicKey.from_text(given)
    text = read_text(given)
    if "PRIVATE KEY" in text:
        own_files.note_secret(given)
    try:
        return SigningKey.from_pem(text).public_key if "PRIVATE KEY" in text else PublicKey.from_text(text)
    except PolicyError as error:
        raise _named(given, error) from None


def _refuse_secret(argument: str) -> None:
    # Taken for a file's name, it would be repeated in "No such file". The second mark opens every key's base64.
    if "PRIVATE KEY" in argument or "MC4CAQAwBQYDK2VwBCIEI" in argument:
        raise UsageError("other users can see a private key in an argument: name its file, or use the environment")


def _named(source: str, error: AmlaError) -> AmlaError:
    return type(error)(f"{source}: {error}", error.code)
