"""Turns what happens in a run into audit entries."""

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

from amla_caps import Chain, Decision, PolicyError, SigningKey
from amla_caps._wire.numbers import number_fault, spell
from amla_caps._words.parts import REDACTED

from ..._errors import CutOff, SandboxError, log_failure
from .log import CLOSING_SIZE, OPENING, LogFile

if TYPE_CHECKING:
    from ..._context import Lifetime
    from ..._result import Request

SEAL_PURPOSE = "audit-seal"
_SEAL_EVERY = 1000
# A call that is not allowed costs its script nothing. So past this size, only a summary of its arguments is logged.
_MAX_DENIED_PARAMS = 2048
_START_KEPT = 256
# The most that the file adds to an entry: the version, the place and the hash.
_FRAME = len(OPENING) + CLOSING_SIZE
# The members that an entry's decision can have.
_OF_ALLOWED = ("allowed", "code", "rule", "paid_by", "charges", "defaults", "labels")
_OF_DENIED = ("allowed", "code", "link", "rule", "reason")


def _exactly(value: object) -> int | float | str:
    """A Decimal as a JSON number if that loses nothing, and otherwise as text."""
    if not isinstance(value, Decimal):
        raise TypeError(f"{type(value).__name__} is not JSON")
    if number_fault(value):  # No rule accepts it, but its refusal is logged.
        return str(value)
    if Decimal(repr(float(value))) != value:
        return spell(value)
    # Written as an integer, 1e300 would take sixty times the room.
    return int(value) if value == int(value) and abs(value) < 10**30 else float(value)


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=_exactly).encode


def _hidden(value: Any, names: Collection[str]) -> Any:
    """`value` without the members called `names`, at any depth."""
    if isinstance(value, list):
        return [_hidden(item, names) for item in value]
    if isinstance(value, dict):
        return {key: REDACTED if key in names else _hidden(item, names) for key, item in value.items()}
    return value


def redacted_json(params: Any, names: Collection[str]) -> str:
    """Arguments as the log has them, in ASCII."""
    return _encode(_hidden(params, names) if names else params)


@lru_cache(maxsize=1)
def _second(seconds: str) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(int(seconds)))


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
            # An empty append shows at once whether the file can be the log.
            try:
                log = LogFile(self.path)
                try:
                    log.append((), lambda _: None)
                finally:
                    log.close()
            except OSError as error:
                raise SandboxError(f"{self.path} cannot be the audit log: {error.strerror or error}") from None

    def begin(
        self, run: Lifetime, language: str, script: str, limit: int, run_id: str | None = None, is_resumed: bool = False
    ) -> Trail:
        """A journalled run keeps one `run_id` through all its parts."""
        trail = Trail(self, run, limit)
        trail.run_id = run_id or trail.run_id
        run.run_id = trail.run_id
        source = script.encode(errors="replace")
        caller = run.within or run.caller
        facts = {
            "parent": {"run": caller.run.run_id, "call": caller.number} if caller and caller.run.run_id else None,
            "language": language,
            "script_bytes": len(source),
            "script_sha256": hashlib.sha256(source).hexdigest(),
        }
        trail.add("resume" if is_resumed else "run", f"{trail.chain},{_encode(facts)[1:-1]}")
        return trail


class Trail:
    """One run's entries. They are held until `flush`, which is called before any tool runs and before any wait."""

    def __init__(self, audit: Audit, run: Lifetime, limit: int) -> None:
        self._audit, self._redact = audit, audit.redact
        self.run_id = os.urandom(8).hex()
        self._run = run
        self._last_chain: tuple[Chain | None, str] = None, ""
        self._limit, self._size = limit, 0
        self._began = time.monotonic()
        self._pending: list[str] = []
        self._log: LogFile | None = None
        self._digest = hashlib.sha256()
        self._hashes: list[bytes] = []
        """The hashes of the entries that have been written since `_digest` was last brought up to date."""
        self._last_allowed: tuple[object, str] = None, ""
        self._ended = False
        self._from_tools: list[tuple[list[str], str, str]] = []

    @property
    def chain(self) -> str:
        """The members that say whose entry it is. An issuer's client may renew the chain in the middle of a run."""
        if (chain := self._run.owner.authority.chain) is not self._last_chain[0]:
            first = chain.links[0]
            facts = {"chain": chain.link_ids, "client": first.client, "subject": first.subject}
            self._last_chain = chain, _encode({name: fact for name, fact in facts.items() if fact is not None})[1:-1]
        trace_id = self._run.trace_id
        return self._last_chain[1] if trace_id is None else f'{self._last_chain[1]},"trace_id":"{trace_id}"'

    def _entry(self, event: str, members: str) -> str:
        now = str(time.time_ns())
        return f'"time":"{_second(now[:-9])}.{now[-9:-3]}Z","event":"{event}","run":"{self.run_id}",{members}'

    def add(self, event: str, members: str) -> None:
        self._pending.append(entry := self._entry(event, members))
        self._size += len(entry) + _FRAME

    def check_room(self) -> None:
        """This is asked before a call is judged, because the entry of a call that was charged must be written."""
        if self._size > self._limit:
            raise CutOff("limit", f"a run may add {self._limit:,} bytes to the audit log (Limits.audit)")

    def _call(self, request: Request, method: str, params: Any, decision: str, is_allowed: bool) -> None:
        text = redacted_json(params, self._redact)
        summary = ""
        if not is_allowed and len(text) > _MAX_DENIED_PARAMS:
            facts = {
                "bytes": len(text),
                "start": text[:_START_KEPT],
                "sha256": hashlib.sha256(text.encode()).hexdigest(),
            }
            text, summary = "null", f',"params_summary":{_encode(facts)}'
        members = f'"method":{quoted(method)},"params":{text},"decision":{decision}{summary}'
        self.add("call", f'"call":{request.id},{self.chain},{members}')

    def refused(self, request: Request, method: str, params: Any, code: str) -> None:
        # The message is left out, because a validator's message can repeat a value that is to be redacted.
        decision = _encode({"allowed": False, "code": code})
        self._call(request, method, params if isinstance(params, dict) else None, decision, False)

    def decided(self, request: Request, method: str, params: Any, decision: Decision, defaults: Any = None) -> None:
        if decision.allowed and not defaults:
            # The calls of a loop are mostly paid for alike, and encoding that anew would take as long as judging.
            if (facts := (decision.paid_by, decision.charges, decision.labels)) != self._last_allowed[0]:
                self._last_allowed = facts, self._as_json(decision, None)
            text = self._last_allowed[1]
        else:
            text = self._as_json(decision, defaults)
        self._call(request, method, params, text, decision.allowed)

    def _as_json(self, decision: Decision, defaults: Any) -> str:
        facts = decision.to_dict(self._redact)
        if defaults:
            facts["defaults"] = _hidden(defaults, self._redact)
        names = _OF_ALLOWED if decision.allowed else _OF_DENIED
        return _encode({name: facts[name] for name in names if name in facts})

    def labelled(self, labels: list[str], origin: str, mount: str | None = None) -> None:
        """Labels were raised by something other than a call."""
        self.add("label", f"{self.chain},{_encode({'labels': labels, 'by': origin, 'mount': mount})[1:-1]}")

    def labelled_by_tool(self, labels: list[str], origin: str, mount: str) -> None:
        """A tool may be on another thread than the run, so the entry waits for the next call's outcome."""
        self._from_tools.append((labels, origin, mount))

    def outcome(self, number: int, outcome: str, code: str | None, seconds: float) -> None:
        while self._from_tools:
            self.labelled(*self._from_tools.pop(0))
        code = quoted(code) if code else "null"
        self.add("outcome", f'"call":{number},"outcome":"{outcome}","code":{code},"seconds":{seconds:.6f}')

    def end(self, outcome: str, exit_code: int, *, is_final: bool = True) -> None:
        seconds = time.monotonic() - self._began
        event = "end" if is_final else "suspend"
        self.add(event, f'"outcome":"{outcome}","exit_code":{exit_code},"seconds":{seconds:.6f}')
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
