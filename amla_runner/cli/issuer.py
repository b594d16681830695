"""`amla issuer`: set up and serve an issuer, or talk to one."""

from __future__ import annotations

import argparse
import importlib
import json
import logging
import os
import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amla_caps import Chain, load_policy, parse_duration

from ._credentials import (
    _has_password,
    add_given_argument,
    add_key_argument,
    given_values,
    read_chain,
    read_ledger,
    read_public_key,
    read_signing_key,
    root_names,
)
from ._terminal import UsageError, complain, printable

if TYPE_CHECKING:
    from amla_caps.client import IssuerClient

_Action = Callable[[argparse.Namespace], None]
_PERIOD = ("starts_at", "ends_at")
_LAST_SECOND = 253_402_300_799  # A period may end after the year 9999, which `datetime` cannot hold.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add(name: str, action: _Action, needs: str | None, *, folder: bool = False) -> argparse.ArgumentParser:
        new = actions.add_parser(name, help=action.__doc__, description=action.__doc__, allow_abbrev=False)
        new.set_defaults(action=action, needs=needs)
        if folder:
            new.add_argument("folder", metavar="DIR", help="the issuer's folder")
        if needs == "client":
            _add_connection_arguments(new)
        return new

    init = add("init", _init, "issuer", folder=True)
    init.add_argument("--client", metavar="NAME", default="first-agent", help="the first client (default: %(default)s)")
    init.add_argument("--json", action="store_true", help="print JSON, not shell variables")

    serve = add("serve", _serve, "issuer", folder=True)
    serve.add_argument("--host", default="127.0.0.1", help="where to listen (default: %(default)s)")
    serve.add_argument("--port", metavar="N", type=int, default=8470, help="0 takes a free one (default: %(default)s)")
    serve.add_argument(
        "--database",
        metavar="PATH|URL",
        help="SQLite or postgresql://... (default: $AMLA_DATABASE, else DIR/issuer.db)",
    )
    serve.add_argument(
        "--ledger",
        metavar="PATH|URL",
        help="a shared ledger, to read its budgets (default: $AMLA_LEDGER, else DIR/ledger.db)",
    )
    serve.add_argument("--tls-cert", metavar="FILE", help="the certificate chain, as PEM")
    serve.add_argument("--tls-key", metavar="FILE", help="its private key, as PEM")
    serve.add_argument("--behind-proxy", action="store_true", help="a proxy provides TLS, so allow any --host")

    add("check", _check, "issuer", folder=True)
    rotate = add("rotate", _rotate, "issuer", folder=True)
    rotate.add_argument("--after", metavar="TIME", default="1h", help="when it starts to sign; 0 is now (default: 1h)")
    add("api-key", _api_key, "issuer").add_argument("--json", action="store_true", help="print both as JSON")
    ledger_id = add("ledger-id", _ledger_id, None)
    ledger_id.add_argument("ledger", metavar="PATH|URL", nargs="?", help="made if it is new (default: $AMLA_LEDGER)")

    token = add("token", _token, "client")
    add_key_argument(token, "the holder's")
    token.add_argument("--role", metavar="NAME", help="needed if the client has several")
    token.add_argument("--policy", metavar="FILE", help="ask for this, which is less than the role")
    add_given_argument(token)
    token.add_argument("--ttl", metavar="TIME", help="ask for a shorter life, as 90s or 15m")
    token.add_argument("--max-depth", metavar="N", type=int, help="ask for fewer further links")
    token.add_argument("--audience", metavar="NAME", help="the only verifier that may accept it")
    token.add_argument("--revocations", metavar="FILE", help="also write the root's revocation list here")
    token.add_argument("--json", action="store_true", help="print the token with its root, link ids and expiry")

    add("revocations", _revocations, "client")
    log = add("log", _log, "client")
    log.add_argument("--client", metavar="NAME", help="only this client's chains")
    log.add_argument("--after", metavar="N", type=int, default=0, help="only entries after this one")
    _add_span_arguments(log, "chains issued from this time", "chains issued before this time")
    usage = add("usage", _usage, "client")
    usage.add_argument("client", metavar="CLIENT", nargs="?", help="only this client's budgets")
    _add_span_arguments(usage, "every period that ends after this time", "every period that starts before this time")

    revoke = add("revoke", _revoke, "client")
    what = revoke.add_mutually_exclusive_group(required=True)
    what.add_argument("--token", metavar="FILE", help="this chain's last link, with --key of that link or one above")
    what.add_argument("--link", metavar="ID", help="any link, as an admin")
    what.add_argument("--api-key-id", metavar="ID", help="an API key and the chains that it fetched, as an admin")
    add_key_argument(revoke, "with --token, the holder's")
    add("disable", _disable, "client").add_argument("client", metavar="CLIENT")
    add("enable", _enable, "client").add_argument("client", metavar="CLIENT")


def _add_connection_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help="the issuer (default: $AMLA_ISSUER)")
    parser.add_argument(
        "--credential",
        metavar="FILE",
        help="holds an API key or an OIDC token (default: $AMLA_API_KEY, or $AMLA_ADMIN_KEY for an admin's task)",
    )
    parser.add_argument(
        "--root", metavar="KEY", action="append", help="trust only this root; may be repeated (default: $AMLA_ROOT)"
    )
    parser.add_argument("--ca-file", metavar="FILE", help="trust these certificates for TLS")


def _add_span_arguments(parser: argparse.ArgumentParser, since: str, until: str) -> None:
    parser.add_argument("--since", metavar="TIME", type=_instant, help=f"{since} (UTC unless it says)")
    parser.add_argument("--until", metavar="TIME", type=_instant, help=until)
    parser.add_argument("--json", action="store_true", help="print JSON, one object a line")


def _instant(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip())
        return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 2030-01-31 or 2030-01-31T22:00Z") from None


def _span(args: argparse.Namespace) -> dict[str, Any]:
    if args.since is not None and args.until is not None and args.since >= args.until:
        raise UsageError("--since must be before --until; a date alone means its first second")
    return {"since": args.since, "until": args.until}


def run(args: argparse.Namespace) -> int:
    if args.needs is not None:
        try:
            importlib.import_module(f"amla_caps.{args.needs}")
        except ImportError as error:
            raise UsageError(str(error)) from None
    args.action(args)
    return 0


def _init(args: argparse.Namespace) -> None:
    """make a folder with a root key, a commented policy, a first client and an admin"""
    from amla_caps.issuer import init_folder

    new = init_folder(args.folder, client=args.client)
    made = {"api_key": new.api_key, "admin_key": new.admin_key, "root": str(new.root), "ledger": new.ledger}
    if args.json:
        print(json.dumps({**made, "client": new.client}))
    else:
        for name, value in made.items():
            print(f"export AMLA_{name.upper()}={shlex.quote(value)}")
    complain(f"the API keys are shown only this once. Next: amla issuer serve {shlex.quote(args.folder)}")


def _serve(args: argparse.Namespace) -> None:
    """print the issuer's URL and serve it"""
    from amla_caps.issuer import serve

    for given, variable in ((args.database, "AMLA_DATABASE"), (args.ledger, "AMLA_LEDGER")):
        if given is not None and _has_password(given):
            raise UsageError(f"other users can see a password in an argument: use {variable}, PGPASSWORD or ~/.pgpass")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("amla.issuer").setLevel(logging.INFO)
    serve(
        args.folder,
        host=args.host,
        port=args.port,
        database=args.database or os.environ.get("AMLA_DATABASE") or None,
        ledger=args.ledger or os.environ.get("AMLA_LEDGER") or None,
        tls_cert=args.tls_cert,
        tls_key=args.tls_key,
        behind_proxy=args.behind_proxy,
    )


def _check(args: argparse.Namespace) -> None:
    """read the policy and the keys as the issuer would, and say what they mean"""
    from amla_caps.issuer import explain_folder

    print(printable(explain_folder(args.folder)))


def _rotate(args: argparse.Namespace) -> None:
    """add a root key, and print its public half"""
    from amla_caps.issuer import rotate_key

    print(rotate_key(args.folder, after=0 if re.fullmatch("0[smhdw]?", args.after) else parse_duration(args.after)))


def _api_key(args: argparse.Namespace) -> None:
    """print a new API key, and the hash to put into the policy"""
    from amla_caps.issuer import new_api_key

    key, stored = new_api_key()
    if args.json:
        print(json.dumps({"api_key": key, "hash": stored}))
    else:
        print(key)
        complain(f'the key is shown only this once. Add "{stored}" to the api_keys of a client or an admin')


def _ledger_id(args: argparse.Namespace) -> None:
    """print a ledger's id, by which a role names it"""
    with read_ledger(args.ledger) as ledger:
        print(ledger.id)


def _connect(args: argparse.Namespace, *variables: str) -> IssuerClient:
    """A client whose credential is in the first of `variables` that is set. Without `variables` it needs none."""
    from amla_caps.client import IssuerClient

    url = args.url or os.environ.get("AMLA_ISSUER")
    if not url:
        raise UsageError("no issuer: pass --url, or set AMLA_ISSUER")
    credential: str | Path | None = next(filter(None, map(os.environ.get, variables)), None)
    if args.credential is not None:
        # A credential that was taken for a file's name would be repeated in the message "No such file".
        if args.credential.startswith(("amla_key_", "eyJ")):
            raise UsageError("other users can see a credential in an argument: name its file, or use the environment")
        credential = Path(args.credential)
    if variables and credential is None:
        raise UsageError(f"no credential: pass --credential FILE, or set {variables[0]}")
    roots = [read_public_key(name) for name in root_names(args)]
    return IssuerClient(url, credential, roots=roots or None, ca_file=args.ca_file)


def _token(args: argparse.Namespace) -> None:
    """fetch a chain for a key of your own"""
    key = read_signing_key(args.key)
    with _connect(args, "AMLA_API_KEY") as issuer:
        chain = issuer.issue(
            key,
            args.role,
            capabilities=None if args.policy is None else load_policy(args.policy),
            ttl=None if args.ttl is None else parse_duration(args.ttl),
            max_depth=args.max_depth,
            audience=args.audience,
            given=given_values(args) or None,
        )
        if args.revocations is not None:
            _write_list(issuer, chain, Path(args.revocations))
    facts = {"token": chain.to_text(), "root": str(chain.root), "link_ids": chain.link_ids}
    print(json.dumps({**facts, "expires_at": chain.expires_at}) if args.json else chain.to_text())


def _write_list(issuer: IssuerClient, chain: Chain, path: Path) -> None:
    lists = [each for each in issuer.refresh() if each.root == chain.root]
    if not lists:
        raise UsageError(f"the issuer has no revocation list for {chain.root} yet; try again")
    path.write_text(lists[0].to_text() + "\n")


def _revocations(args: argparse.Namespace) -> None:
    """print the signed revocation list of each root, one a line"""
    with _connect(args) as issuer:
        for each in issuer.refresh():
            print(each.to_text())


def _log(args: argparse.Namespace) -> None:
    """print the issuance log as JSON, one entry a line"""
    with _connect(args, "AMLA_ADMIN_KEY", "AMLA_API_KEY") as issuer:
        for entry in issuer.log(args.client, after=args.after, **_span(args)):
            print(json.dumps(entry))


def _usage(args: argparse.Namespace) -> None:
    """print what each client has spent and has left in the present periods, or in those since a time"""
    with _connect(args, "AMLA_ADMIN_KEY", "AMLA_API_KEY") as issuer:
        budgets = list(issuer.usage(args.client, **_span(args)))
    budgets.sort(key=lambda each: [each[key] or "" for key in ("client", "subject", "budget", "param")])
    if args.json:
        for budget in budgets:
            print(json.dumps(budget))
        return
    if not budgets:
        complain("no budget has a period in that time")
        return
    rows = [("CLIENT", "BUDGET", "OF", "FROM (UTC)", "UNTIL", "SPENT", "LIMIT", "LEFT"), *map(_usage_row, budgets)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if any(budget["spent"] is None for budget in budgets):
        complain('"?" is counted in a shared ledger, where the issuer cannot read it')


def _usage_row(budget: dict[str, Any]) -> tuple[str, ...]:
    whose = budget["client"] + ("" if budget["subject"] is None else f" ({budget['subject']})")
    period = (f"{datetime.fromtimestamp(min(budget[key], _LAST_SECOND), UTC):%Y-%m-%d %H:%M:%S}" for key in _PERIOD)
    spent, left = ("?" if budget[key] is None else budget[key] for key in ("spent", "left"))
    limit = budget["limit"]
    if budget["by"] is not None:
        limit, left = f"{limit} by {budget['by']}", "-"
    cells = whose, budget["budget"], budget["param"] or "calls", *period, spent, limit, left
    return tuple(" ".join(printable(str(cell)).split()) for cell in cells)


def _revoke(args: argparse.Namespace) -> None:
    """revoke a link or an API key"""
    if args.token is not None:
        chain, key = read_chain(args.token), read_signing_key(args.key)
        with _connect(args) as issuer:
            issuer.revoke(chain, by=key)
        print(f"revoked {chain.link_ids[-1]}")
        return
    with _connect(args, "AMLA_ADMIN_KEY") as issuer:
        if args.api_key_id is not None:
            print(f"revoked the key; chains revoked with it: {issuer.revoke_api_key(args.api_key_id)}")
            return
        if not issuer.revoke_link(args.link.lower()):
            complain("that link is not in the log: it is a delegated one, or the id is wrong")
        print(f"revoked {args.link.lower()}")


def _disable(args: argparse.Namespace) -> None:
    """give a client no more chains, and revoke those that it has"""
    with _connect(args, "AMLA_ADMIN_KEY") as issuer:
        print(f"disabled {args.client}; chains revoked: {issuer.disable_client(args.client)}")


def _enable(args: argparse.Namespace) -> None:
    """let a disabled client ask again"""
    with _connect(args, "AMLA_ADMIN_KEY") as issuer:
        issuer.enable_client(args.client)
    print(f"enabled {args.client}")
