"""Making an issuer's folder, adding a key to it, and saying what it holds."""

from __future__ import annotations

import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from string import Template

from .._api.issuer_protocol import AT_THE_ISSUER
from .._wire.errors import PolicyError
from .._wire.keys import PublicKey, SigningKey
from .._wire.showing import time_words
from .._wire.text import StrPath
from ..ledger import open_ledger
from ._credentials import new_api_key
from ._database import open_database
from ._folder import DATABASE, KEYS, LEDGER, POLICY, Folder
from ._keyring import file_name, read_keyring, signing_key
from ._oidc import ClaimValue
from ._policy import NAME, Policy, Principal, Role
from ._reading import Reading
from ._store import Store

_MAX_DELAY = 366 * 86400


@dataclass(frozen=True)
class NewIssuer:
    """What `init_folder` made. The API keys are here and nowhere else: the folder has only their hashes."""

    root: PublicKey
    ledger: str
    client: str
    api_key: str = field(repr=False)
    admin_key: str = field(repr=False)


def init_folder(folder: StrPath, *, client: str = "first-agent") -> NewIssuer:
    """Fill a new or empty folder with a root key, a commented policy, a database and a ledger."""
    if not re.fullmatch(NAME, client):
        raise PolicyError("a client's name has up to 64 letters, digits, dots, dashes and underscores")
    path = Path(folder).absolute()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(path.iterdir()):
        raise PolicyError(f"{os.fspath(folder)} is not empty, and an issuer's folder is never overwritten")
    (path / KEYS).mkdir(mode=0o700)
    try:
        return _fill(path, client)
    except BaseException:
        # Half a folder would stand in the way of the next try.
        shutil.rmtree(path / KEYS, ignore_errors=True)
        for name in (POLICY, DATABASE, LEDGER):
            (path / name).unlink(missing_ok=True)
        raise


def _fill(path: Path, client: str) -> NewIssuer:
    root = SigningKey.generate()
    root.save(path / KEYS / file_name(1, None))
    (path / DATABASE).touch(0o600)
    database = open_database(path / DATABASE)
    Store(database).revocations(None, time.time())
    database.disconnect()
    with open_ledger(path / LEDGER) as ledger:
        ledger_id = ledger.id
    (api_key, api_hash), (admin_key, admin_hash) = new_api_key(), new_api_key()
    text = Template(Path(__file__).with_name("first_policy.toml").read_text("utf-8")).substitute(
        issuer=f"issuer-{secrets.token_hex(6)}", ledger=ledger_id, client=client, key=api_hash, admin_key=admin_hash
    )
    (path / POLICY).write_text(text, "utf-8")
    return NewIssuer(root.public_key, str(path / LEDGER), client, api_key, admin_key)


def rotate_key(folder: StrPath, *, after: float | timedelta = 3600) -> PublicKey:
    """Add a root key, which is published at once and signs `after` seconds from now. Older keys stay until deleted."""
    delay = after.total_seconds() if isinstance(after, timedelta) else after
    if not 0 <= delay <= _MAX_DELAY:
        raise PolicyError("a new key starts to sign between now and a year from now")
    keys = Path(folder) / KEYS
    if not keys.is_dir():
        raise PolicyError(f"{os.fspath(folder)} has no {KEYS} folder; make an issuer's folder with `amla issuer init`")
    reading = Reading()
    serial = read_keyring(keys, reading)[-1].serial + 1 if any(keys.glob("root-*.pem")) else 1
    if reading.faults:
        raise PolicyError(reading.faults[0])
    key, hidden = SigningKey.generate(), keys / f".new-{secrets.token_hex(8)}"
    key.save(hidden)  # A running issuer must never find half a key.
    hidden.rename(keys / file_name(serial, time.time() + delay if delay else None))
    return key.public_key


def explain_folder(folder: StrPath) -> str:
    """The policy and the keys in plain words, with warnings. Raises `PolicyError` if any part is broken."""
    found = Folder(folder)
    if found.policy.faults:
        raise PolicyError(found.policy.faults[0])
    policy, keys = found.policy.get(), found.keys.get()
    lines = [f"issuer {policy.issuer}, policy {policy.digest}"]
    signing = signing_key(keys, time.time())
    for each in keys:
        upcoming = f"signs from {time_words(each.signs_from)}"
        state = "signing" if each is signing else upcoming if each.serial > signing.serial else "previous"
        lines.append(f"key {each.key.public_key} in {each.path.name}: {state}")
    for role in policy.roles.values():
        audience = "" if role.audience is None else f", for the audience {role.audience}"
        ledger = {None: "", AT_THE_ISSUER: ", counted by the issuer"}.get(
            role.ledger, f", counted in the ledger {role.ledger}"
        )
        lines.append(f"role {role.name}: up to {role.max_ttl} s and {role.max_depth} further links{audience}{ledger}")
        lines += _options(role)
        lines += [f"  {capability}" for capability in role.capabilities]
        lines += [f"  warning: {re.sub(r'^link 0 [(][0-9a-f]+[)]:? ', '', each)}" for each in role.sample().warnings()]
    for provider in policy.providers.values():
        lines.append(f"provider {provider.name}: signature keys in use: {len(provider.keys)}")
        lines += [f"  skipped: {reason}" for reason in provider.skipped]
    for client in policy.clients.values():
        lines += [f"client {client.name}: {', '.join(client.roles) or 'no role'}", *_credentials(policy, client)]
        lines += [f"  the tool server for the audience {audience}" for audience in client.serves]
        if not any(workload.principal is client for workload in policy.workloads):
            barred = [name for name in client.roles if policy.roles[name].by_subject]
            lines += [f"  warning: the role {name} has budgets by subject, which takes OIDC" for name in barred]
    for admin in policy.admins.values():
        lines += [f"admin {admin.name}", *_credentials(policy, admin)]
    return "\n".join(lines)


def _options(role: Role) -> list[str]:
    options = [
        (role.identify, "its chains name their client and subject"),
        (role.by_subject, "each OIDC subject has budgets of its own"),
        (role.renew_workers, f"delegated workers renew with their parent, for up to {role.renew_workers} s"),
    ]
    return [f"  {words}" for is_set, words in options if is_set]


def _credentials(policy: Policy, principal: Principal) -> list[str]:
    lines = [f"  API key {key_id}" for key_id, (_, owner) in policy.api_keys.items() if owner is principal]
    for workload in policy.workloads:
        if workload.principal is principal:
            claims = ", ".join(_claim_words(*claim) for claim in workload.claims.items())
            lines.append(f"  OIDC token from {workload.provider} with {claims}")
    return lines or ["  warning: it has no credential"]


def _claim_words(claim: str, values: Sequence[ClaimValue]) -> str:
    return f"{claim} = " + " and ".join(json.dumps(value, ensure_ascii=False) for value in values)
