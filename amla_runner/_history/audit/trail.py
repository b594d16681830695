"""Turns what happens in a run into audit entries.

Entries are put together as text, because this is on the path of every tool call.
"""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from functools import lru_cache
from json.encoder import encode_basestring_ascii as quoted
from typing import TYPE_CHECKING, Any

from amla_caps import Charge, Decision, PolicyError, SigningKey

from ..._errors import CutOff, SandboxError, log_failure
from ..._guest.protocol import LANGUAGE_NAMES
from .log import LogFile

if TYPE_CHECKING:
    from ..._context import CallContext
    from ..._result import Result
    from ..._sandbox.sandbox import Sandbox

SEAL_PURPOSE = "audit-seal"
REDACTED = "[redacted]"
_SEAL_EVERY = 1000


def _exactly(value: object) -> int | float | str:
    """A Decimal as a JSON number if that loses nothing, and otherwise as text."""
    if not isinstance(value, Decimal):
        raise TypeError(f"{type(value).__name__} is not JSON")
    if not value.is_finite() or Decimal(repr(float(value))) != value:
        return str(value)
    return int(value) if value == int(value) else float(value)


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=_exactly).encode


def _hidden(value: Any, names: Collection[str]) -> Any:
    """`value` without the members called `names`, at any depth."""
    if isinstance(value, list):
        return [_hidden(item, names) for item in value]
    if isinstance(value, dict):
        return {key: REDACTED if key in names else _hidden(item, names) for key, item in value.items()}
    return value


@lru_cache(maxsize=1)
def _second(seconds: str) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(int(seconds)))


@lru_cache(maxsize=1024)
def _allowed(paid_by: tuple[str, ...], charges: tuple[Charge, ...]) -> str:
    spent = [
        each._asdict() | ({} if isinstance(each.amount, int) else {"amount": str(each.amount)}) for each in charges
    ]
    return _encode({"allowed": True, "code": "allowed", "rule": paid_by[-1], "paid_by": paid_by, "charges": spent})


class Audit:
    """A sandbox's audit options, which its children share."""

    def __init__(
        self,
        target: str | os.PathLike[str] | Callable[[dict[str, Any]], object] | None,
        key: SigningKey | None,
        redact: Collection[str],
    ) -> None:
        if key is not None and (target is None or callable(target)):
            raise PolicyError("audit_key= seals a file, so it needs audit= with a path")
        if key is not None and not isinstance(key, SigningKey):
            raise PolicyError(f"audit_key= takes a SigningKey, not a {type(key).__name__}")
        self.key, self.redact = key, redact
        self.callback = target if callable(target) else None
        self.path = None if target is None or callable(target) else os.path.abspath(target)
        if self.path:
            try:
                log = LogFile(self.path)
                try:
                    log.append((), lambda _: None)
                finally:
                    log.close()
            except OSError as error:
                raise SandboxError(f"{self.path} cannot be the audit log: {error.strerror or error}") from None

    def begin(self, box: Sandbox, script: str, language: int, caller: CallContext | None) -> Trail:
        trail = Trail(self, box.authority.chain.link_ids)
        source = script.encode(errors="replace")
        calling = caller and caller._driver.run_id
        facts = {
            "parent": {"run": calling, "call": caller._id} if caller and calling else None,
            "language": LANGUAGE_NAMES[language],
            "script_bytes": len(source),
            "script_sha256": hashlib.sha256(source).hexdigest(),
        }
        trail.add("run", f"{trail.chain},{_encode(facts)[1:-1]}")
        return trail


class Trail:
    """One run's entries. They wait until `flush`, which the driver calls before any tool runs and before it waits."""

    def __init__(self, audit: Audit, link_ids: tuple[str, ...]) -> None:
        self._audit, self._redact = audit, audit.redact
        self.run_id = os.urandom(8).hex()
        self.chain = f'"chain":{_encode(link_ids)}'
        self._began = time.monotonic()
        self._pending: list[str] = []
        self._log: LogFile | None = None
        self._digest = hashlib.sha256()
        self._hashes: list[bytes] = []
        """Of the entries that are written, and not yet in `_digest`."""
        self._ended = False

    def _entry(self, event: str, members: str) -> str:
        now = str(time.time_ns())
        return f'"time":"{_second(now[:-9])}.{now[-9:-3]}Z","event":"{event}","run":"{self.run_id}",{members}'

    def add(self, event: str, members: str) -> None:
        self._pending.append(self._entry(event, members))

    def _call(self, number: int, method: str, params: Any, decision: str, sent: bytes = b"") -> None:
        if self._redact:
            text = _encode(_hidden(params, self._redact))
        elif not (sent and sent.isascii() and (text := sent.decode()).isprintable()):
            text = _encode(params)
        self.add(
            "call", f'"call":{number},{self.chain},"method":{quoted(method)},"params":{text},"decision":{decision}'
        )

    def refused(self, number: int, method: str, params: Any, code: str) -> None:
        # The message is left out: a validator's can repeat any value.
        decision = f'{{"allowed":false,"code":{quoted(code)}}}'
        self._call(number, method, params if isinstance(params, dict) else None, decision)

    def decided(self, number: int, method: str, params: dict[str, Any], decision: Decision, sent: bytes) -> None:
        """`sent` is the JSON that `params` was parsed from, or empty if they have been converted since."""
        if decision.allowed and not self._redact:
            text = _allowed(decision.paid_by, decision.charges)
        else:
            facts = decision.to_dict(self._redact)
            names = ("code", "rule", "paid_by", "charges") if decision.allowed else ("code", "link", "rule", "reason")
            text = _encode({name: facts[name] for name in ("allowed", *names)})
        self._call(number, method, params, text, sent)

    def outcome(self, number: int, outcome: str, code: str | None, seconds: float) -> None:
        code = quoted(code) if code else "null"
        self.add("outcome", f'"call":{number},"outcome":"{outcome}","code":{code},"seconds":{seconds:.6f}')

    def end(self, result: Result) -> None:
        outcome, seconds = result.error.kind if result.error else "ok", time.monotonic() - self._began
        self.add("end", f'"outcome":"{outcome}","exit_code":{result.exit_code},"seconds":{seconds:.6f}')
        self._ended = True

    def flush(self) -> None:
        """A failure cuts the run off: no tool may run unlogged. What was not written stays, to be tried again."""
        if not self._pending:
            return
        try:
            if self._audit.path:
                self._append(self._audit.path)
            while self._pending and self._audit.callback:
                if hasattr(self._audit.callback(json.loads(f'{{"v":1,{self._pending[0]}}}')), "__await__"):
                    raise TypeError("an audit callback must not be async: the entry must be safe before the tool runs")
                del self._pending[0]
        except Exception as error:
            log_failure("the audit log cannot be written", error)
            raise CutOff("crash", "the audit log cannot be written, so no tool may run") from None

    def _append(self, path: str) -> None:
        self._log = self._log or LogFile(path)
        key, hashes = self._audit.key, self._hashes
        written = len(hashes)
        is_due = self._ended or written + len(self._pending) >= _SEAL_EVERY
        try:
            self._log.append(self._with_seal(key) if key and is_due else self._pending, hashes.append)
        except BaseException:
            del hashes[written:]
            raise
        self._pending.clear()
        if is_due:
            self._digest.update(b"".join(hashes))
            hashes.clear()

    def _with_seal(self, key: SigningKey) -> Iterator[str]:
        yield from self._pending
        digest = self._digest.copy()
        digest.update(b"".join(self._hashes))
        signature = key.sign(digest.digest(), purpose=SEAL_PURPOSE).hex()
        yield self._entry("seal", f'"key":"{key.public_key}","signature":"{signature}"')

    def close(self) -> None:
        try:
            self.flush()
        finally:
            if self._log:
                self._log.close()
