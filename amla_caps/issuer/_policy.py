"""The issuer's policy file: roles, who may ask for them, and limits. Whatever is not understood is refused."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from .._api.chain import Chain, mint
from .._api.issuer_protocol import AT_THE_ISSUER
from .._author.config import load_config, parse_duration
from .._author.entries import policy_fields
from .._author.policy import given_sources, parse_policy
from .._author.rules import Entry
from .._author.signing import counts_anything
from .._wire.errors import PolicyError
from .._wire.keys import SigningKey
from .._wire.link import MAX_LINKS, MAX_RENEWAL
from .._wire.showing import show
from ._oidc import ClaimValue, Provider, has_claims, read_keys
from ._reading import Reading

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
KEY_ID_DIGITS = 16
MAX_REVOKED = 100_000  # What a signed list can hold.

_RULES = "allow deny ask budget sources labels"
_DAY = 86400
_MAX_DEPTH = MAX_LINKS - 2  # The issuer signs two links for a client that asks for less than its role.
_T = TypeVar("_T")


@dataclass(frozen=True)
class Role:
    """The most that a client may ask for. `max_depth` counts the links that the client may add."""

    name: str
    capabilities: list[Entry]
    max_ttl: int
    max_depth: int
    audience: str | None
    ledger: str | None
    max_conversation: int
    """For how many seconds renewals may go on with one conversation."""
    given: tuple[str, ...]
    """The sources whose values the client gives."""
    identify: bool
    """Whether the link names the client and the workload's subject."""
    by_subject: bool
    """Whether each subject has a pool of its own."""
    renew_workers: int | None

    def sample(self) -> Chain:
        """The role's link under a throw-away root, with the longest pool that a client can have."""
        key = SigningKey.generate()
        return mint(
            key,
            holder=key.public_key,
            capabilities=self.capabilities,
            ttl=self.max_ttl,
            audience=self.audience,
            max_depth=self.max_depth,
            ledger=self.ledger,
            pool="x" * 162,
        )


@dataclass(frozen=True)
class Principal:
    """A client, which has roles, or an admin, which has none."""

    name: str
    is_admin: bool
    roles: tuple[str, ...]
    serves: tuple[str, ...] = ()
    """The audiences for which this client is the tool server, and so may charge other clients' chains."""


@dataclass(frozen=True)
class Workload:
    """The tokens of one provider whose claims, `sub` among them, hold all of these values."""

    provider: str
    claims: dict[str, list[ClaimValue]]
    principal: Principal


@dataclass(frozen=True)
class Limits:
    requests_per_second: int = 20
    burst: int = 100
    live_chains: int = 10_000
    holder_revocations: int = 250
    charges_per_second: int = 1000


@dataclass
class Policy:
    issuer: str
    digest: str
    revocation_ttl: int
    keep_log: int | None
    limits: Limits
    roles: dict[str, Role] = field(default_factory=dict)
    providers: dict[str, Provider] = field(default_factory=dict)
    clients: dict[str, Principal] = field(default_factory=dict)
    admins: dict[str, Principal] = field(default_factory=dict)
    api_keys: dict[str, tuple[str, Principal]] = field(default_factory=dict)  # From an id to the hash and the owner.
    workloads: list[Workload] = field(default_factory=list)
    served: set[str] = field(default_factory=set)  # The audiences that some client serves.

    def pool_of(self, client: str, subject: str | None = None) -> str:
        # Two issuers may share a ledger, and each have a client of this name. No name holds a slash.
        pool = f"{self.issuer}/{client}"
        return pool if subject is None else f"{pool}/{sha256(subject.encode()).hexdigest()[:32]}"

    def is_pool_of(self, client: str, pool: str | None, subject: str | None) -> bool:
        """With a `subject`, the pools of the client's other subjects do not count."""
        if subject is not None:
            return pool in (self.pool_of(client), self.pool_of(client, subject))
        return f"{pool}/".startswith(f"{self.pool_of(client)}/")

    def keeps_apart(self, who: Principal) -> bool:
        """Whether this client's subjects have budgets of their own, so that each may read only its own."""
        return not who.is_admin and any(self.roles[name].by_subject for name in who.roles)


def read_policy(path: Path, reading: Reading) -> Policy:
    reading.watch(path)
    table = load_config(path)
    with _within(str(path)):
        if (version := _read(table, "version", _whole(1, 1000), 1)) > 2:
            raise PolicyError(f"version is {version}, and this release reads version 1 and version 2")
        _keys(table, "issuer", "version revocation_ttl keep_log limits roles oidc clients admins")
        policy = Policy(
            issuer=_read(table, "issuer", _name, ""),
            digest=sha256(json.dumps(table, sort_keys=True, default=str).encode()).hexdigest()[:16],
            revocation_ttl=_read(table, "revocation_ttl", _duration(2, 7 * _DAY), 900),
            keep_log=_read(table, "keep_log", _duration(_DAY, 36_500 * _DAY), None),
            limits=_read(table, "limits", _limits, Limits()),
        )
        for name, entry in _section(table, "roles"):
            with _within(f"roles.{name}"):
                policy.roles[name] = _role(name, entry, version)
        for name, entry in _section(table, "oidc"):
            with _within(f"oidc.{name}"):
                policy.providers[name] = _provider(name, entry, path.parent, reading)
        for name, entry in _section(table, "clients"):
            with _within(f"clients.{name}"):
                policy.clients[name] = _client(name, entry, policy)
        for name, entry in _section(table, "admins"):
            with _within(f"admins.{name}"):
                _keys(entry, "", "api_keys oidc")
                policy.admins[name] = _enrol(policy, Principal(name, True, ()), entry)
    return policy


def _role(name: str, entry: Any, version: int) -> Role:
    options = "max_depth audience ledger version max_conversation identify budgets_by renew_workers"
    _keys(entry, "allow max_ttl", options + _RULES.removeprefix("allow"))
    rules = {"version": entry.get("version", version)} | {key: entry[key] for key in _RULES.split() if key in entry}
    given = given_sources(rules)
    max_ttl = _read(entry, "max_ttl", _duration(2, 366 * _DAY), 0)
    role = Role(
        name,
        parse_policy(rules, given=dict.fromkeys(given, ())),
        max_ttl=max_ttl,
        max_depth=_read(entry, "max_depth", _whole(0, _MAX_DEPTH), 0),
        audience=_read(entry, "audience", _text, None),
        ledger=_read(entry, "ledger", _ledger_id, None),
        max_conversation=_read(entry, "max_conversation", _duration(max_ttl, 366 * _DAY), max(30 * _DAY, max_ttl)),
        given=given,
        identify=_read(entry, "identify", _one_of(True, False), False),
        by_subject=_read(entry, "budgets_by", _one_of("client", "subject"), "client") == "subject",
        renew_workers=_read(entry, "renew_workers", _duration(1, MAX_RENEWAL), None),
    )
    if role.renew_workers is not None and not role.max_depth:
        raise PolicyError("renew_workers needs max_depth, without which the client cannot delegate")
    if role.ledger is None and counts_anything(policy_fields(role.capabilities)):
        raise PolicyError(
            'budgets and approvals must be counted in one place, as must sources and labels: add ledger = "issuer", '
            'or ledger = "ID" from `amla issuer ledger-id`'
        )
    role.sample()  # This finds a link that is too large, and budgets that a pool cannot count.
    return role


def _client(name: str, entry: Any, policy: Policy) -> Principal:
    _keys(entry, "" if "serves" in _table(entry) else "roles", "roles serves api_keys oidc")
    roles: tuple[str, ...] = _read(entry, "roles", lambda given: _role_names(given, policy), ())
    serves: tuple[str, ...] = _read(entry, "serves", lambda given: tuple(map(_text, _list(given))), ())
    policy.served.update(serves)
    return _enrol(policy, Principal(name, False, roles, serves), entry)


def _provider(name: str, entry: Any, folder: Path, reading: Reading) -> Provider:
    _keys(entry, "issuer audience jwks_file", "")
    issuer, audience = _read(entry, "issuer", _text, ""), _read(entry, "audience", _text, "")
    path = folder / _read(entry, "jwks_file", _text, "")
    reading.watch(path)
    try:
        key_set = load_config(path)
        with _within(str(path)):
            return Provider(name, issuer, audience, *read_keys(key_set))
    except (OSError, PolicyError) as error:
        # The provider writes this file, and must not be able to hold up a change to the policy.
        cause = f"{path}: {error.strerror}" if isinstance(error, OSError) else error
        reading.faults.append(f"oidc.{name} lets nobody in: {cause}")
        return Provider(name, issuer, audience, [], [])


def _enrol(policy: Policy, principal: Principal, entry: dict[str, Any]) -> Principal:
    with _within("api_keys"):
        for index, stored in enumerate(_list(entry.get("api_keys", []))):
            # The value is never quoted: it may be the key itself, pasted by mistake.
            if not isinstance(stored, str) or not re.fullmatch(r"sha256:[0-9a-f]{64}", stored):
                raise PolicyError(f'entry {index} is not "sha256:" and 64 hex digits; see `amla issuer api-key`')
            digest = stored.removeprefix("sha256:")
            if (earlier := policy.api_keys.get(digest[:KEY_ID_DIGITS])) is not None:
                raise PolicyError(f"entry {index} is a key of {earlier[1].name} already")
            policy.api_keys[digest[:KEY_ID_DIGITS]] = digest, principal
    with _within("oidc"):
        policy.workloads += [_workload(policy, principal, each) for each in _list(entry.get("oidc", []))]
    return principal


def _workload(policy: Policy, principal: Principal, entry: Any) -> Workload:
    _keys(entry, "provider", "subject claims")
    provider = _read(entry, "provider", _text, "")
    if provider not in policy.providers:
        raise PolicyError(f"there is no provider {show(provider)}; {_advice(provider, list(policy.providers))}")
    with _within("claims"):
        stated = _table(entry.get("claims", {}))
        claims: dict[str, list[ClaimValue]] = {claim: _read(stated, claim, _claim_values, []) for claim in stated}
        if reserved := claims.keys() & {"iss", "aud", "sub"}:
            raise PolicyError(f"{min(reserved)} does not go here: the provider states iss and aud, and subject is sub")
    if "subject" in entry:
        claims["sub"] = [_read(entry, "subject", _text, "")]
    if not claims:
        raise PolicyError("give a subject or claims, or every customer of the provider would be let in")
    for earlier in policy.workloads:
        if earlier.provider == provider and has_claims(claims, earlier.claims) and has_claims(earlier.claims, claims):
            raise PolicyError(f"this workload belongs to {earlier.principal.name} already")
    return Workload(provider, claims, principal)


def _claim_values(given: Any) -> list[ClaimValue]:
    values = given if isinstance(given, list) else [given]
    if not values or not all(isinstance(value, ClaimValue) for value in values):
        raise PolicyError("expected text, a number, true or false, or a list of one or more of those")
    return [_text(value) if isinstance(value, str) else value for value in values]


def _role_names(given: Any, policy: Policy) -> tuple[str, ...]:
    for name in _list(given):
        if _text(name) not in policy.roles:
            raise PolicyError(f"there is no role {show(name)}; {_advice(name, list(policy.roles))}")
    return tuple(dict.fromkeys(given))


def _limits(entry: Any) -> Limits:
    _keys(entry, "", " ".join(each.name for each in fields(Limits)))
    # A client's chains must fit on the revocation list, or it could not be disabled.
    ranges = {"live_chains": (1, MAX_REVOKED), "holder_revocations": (0, MAX_REVOKED)}
    return Limits(**{key: _read(entry, key, _whole(*ranges.get(key, (1, 10**9))), 0) for key in entry})


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise PolicyError(f"{place}: {error}") from None


def _read(table: Mapping[str, Any], key: str, parse: Callable[[Any], _T], default: _T) -> _T:
    with _within(key):
        return parse(table[key]) if key in table else default


def _section(table: Mapping[str, Any], key: str) -> list[tuple[str, Any]]:
    with _within(key):
        return [(_name(name), entry) for name, entry in _table(table.get(key, {})).items()]


def _keys(entry: Any, required: str, optional: str) -> None:
    known = list(dict.fromkeys(required.split() + optional.split()))
    for key in _table(entry):
        if key not in known:
            raise PolicyError(f"unknown key {show(key)}; {_advice(key, known)}")
    for key in required.split():
        if key not in entry:
            raise PolicyError(f'"{key}" is missing')


def _advice(word: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(word[:64].lower(), known, 1):
        return f'did you mean "{close[0]}"?'
    return f"expected one of {', '.join(known[:20])}" if known else "none is defined"


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise PolicyError("expected a table")
    return value


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise PolicyError("expected a list, in square brackets")
    return value


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value or value != value.strip() or not value.isprintable():
        raise PolicyError("expected printable text in quotes, with no white space around it")
    return value


def _name(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(NAME, value):
        raise PolicyError(f"{show(value)} is not a name: use up to 64 letters, digits, dots, dashes and underscores")
    return value


def _ledger_id(value: Any) -> str:
    # The value is not quoted, since it may be a URL with a password.
    if _text(value) != AT_THE_ISSUER and not re.fullmatch(r"[0-9a-f]{24}", value):
        raise PolicyError('expected "issuer" or a ledger\'s id, not its path or URL; `amla issuer ledger-id` prints it')
    return str(value)


def _one_of(*choices: _T) -> Callable[[Any], _T]:
    def parse(value: Any) -> _T:
        for choice in choices:
            if type(value) is type(choice) and value == choice:
                return choice
        raise PolicyError(f"expected {' or '.join(map(show, choices))}, not {show(value)}")

    return parse


def _whole(least: int, most: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if type(value) is not int or not least <= value <= most:
            raise PolicyError(f"expected a whole number from {least} to {most:,}, not {show(value)}")
        return value

    return parse


def _duration(least: int, most: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        length = parse_duration(value)
        if not least <= length <= most:
            raise PolicyError(f"expected from {least:,} seconds to {most // _DAY:,} days, not {show(value)}")
        return length

    return parse
