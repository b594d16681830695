"""The options that `amla run` and `amla shell` share, and the sandbox that they describe."""

from __future__ import annotations

import argparse
import dataclasses
import re
from pathlib import Path
from typing import Any

from amla_caps import Authority

from .._limits import Limits
from .._sandbox.sandbox import Sandbox
from ._asking import ask_at_terminal
from ._credentials import add_authority_arguments, authority_from, has_authority, read_signing_key
from ._terminal import UsageError
from ._tools import load_tools

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def add_sandbox_arguments(parser: argparse.ArgumentParser) -> None:
    add_authority_arguments(parser)
    names = ", ".join(field.name for field in dataclasses.fields(Limits))
    add = parser.add_argument
    add("--tools", metavar="MODULE[:NAME]", action="append", help="tools from a Python module or file")
    add("--mount", metavar="/PATH=FOLDER", action="append", help="show a folder at /PATH; writes stay in the sandbox")
    add("--label", metavar="/PATH=LABEL", action="append", help="raise this label when a script looks at that mount")
    add("--timeout", metavar="SECONDS", help="the same as --limit timeout=SECONDS")
    add("--limit", metavar="NAME=VALUE", action="append", help=f"such as memory=2G; the names are {names}")
    add("--audit", metavar="FILE", help="append to this audit log")
    add("--audit-key", metavar="FILE", help="seal the audit log with this private key")
    add("--redact", metavar="NAME", action="append", help="hide this argument in the audit log and in denials")
    add("--record", metavar="FILE", help="write a recording, for `amla replay`")
    add("--snapshot", metavar="FILE", help="start from this snapshot's files and shell state")


def pairs(words: list[str] | None, flag: str, form: str) -> dict[str, str]:
    found = {}
    for word in words or ():
        name, equals, value = word.partition("=")
        if not (name and equals and value):
            raise UsageError(f"{flag} takes {form}, not {word!r}")
        if name in found:
            raise UsageError(f"{flag} names {name} twice")
        found[name] = value
    return found


def _limits(args: argparse.Namespace) -> Limits:
    given = pairs(
        [*(args.limit or ()), *([f"timeout={args.timeout}"] if args.timeout else ())], "--limit", "NAME=VALUE"
    )
    kinds = {field.name: field.type for field in dataclasses.fields(Limits)}
    values = {}
    for name, text in given.items():
        if name not in kinds:
            raise UsageError(f"there is no limit {name!r}; the names are {', '.join(kinds)}")
        in_seconds = kinds[name] == "float"
        if not (number := re.fullmatch(r"(\d*\.?\d+)s?()" if in_seconds else r"(\d+)(?:([KMG])(?:iB)?)?", text)):
            raise UsageError(
                f"{name} takes {'seconds' if in_seconds else 'a whole number, or one like 512M'}, not {text!r}"
            )
        values[name] = float(number[1]) if in_seconds else int(number[1]) * _UNITS[number[2] or ""]
    return Limits(**values)  # type: ignore[arg-type]


def _mounts(args: argparse.Namespace) -> dict[str, tuple[str, ...]]:
    mounts: dict[str, tuple[str, ...]] = {
        path: (folder,) for path, folder in pairs(args.mount, "--mount", "/PATH=FOLDER").items()
    }
    for word in args.label or ():
        ((path, name),) = pairs([word], "--label", "/PATH=LABEL").items()
        if path not in mounts:
            raise UsageError(f"--label names {path}, and no --mount does")
        mounts[path] += (name,)
    return mounts


def sandbox_options(args: argparse.Namespace, authority: Authority) -> dict[str, Any]:
    """The keywords for `Sandbox`."""
    return {
        "authority": authority,
        "tools": [load_tools(source) for source in args.tools or ()],
        "limits": _limits(args),
        "mounts": _mounts(args),
        "approver": None if args.policy is None else ask_at_terminal,
        "audit": args.audit,
        "audit_key": read_signing_key(args.audit_key) if args.audit_key else None,
        "redact": args.redact or (),
        "record": args.record,
        "snapshot": Path(args.snapshot).read_bytes() if args.snapshot else None,
    }


def sandbox_from(args: argparse.Namespace, **options: Any) -> Sandbox:
    # Tools are never callable by default, and a script without tools needs no authority.
    authority = authority_from(args) if args.tools or has_authority(args) else Authority.for_capabilities([])
    try:
        return Sandbox(**sandbox_options(args, authority) | options)
    except ValueError as error:
        raise UsageError(str(error)) from None
