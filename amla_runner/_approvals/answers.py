"""The texts with which a person answers a waiting call (specs/journal.md)."""

from __future__ import annotations

import hmac
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from amla_caps import InvalidToken, PolicyError, PublicKey, SigningKey
from amla_caps._api.runs import approve_in_run, call_name
from amla_caps._author.given import seconds
from amla_caps._wire.statements import RUN_APPROVAL, Ticket, read_statement
from amla_caps._wire.text import to_base64url, unwrap

if TYPE_CHECKING:
    from datetime import timedelta

_YES, _NO = "amla-yes.", "amla-no."
_NAME_SIZE = 32
_MAX_REASON = 1000


class Question(NamedTuple):
    """What an answer is about. A call that no journal holds has a ticket too, with a nonce that is its alone."""

    ticket: Ticket
    method: str
    params: dict[str, Any]
    audience: str | None
    approvers: Sequence[PublicKey]

    @property
    def name(self) -> bytes:
        return call_name(self.ticket, self.method, self.params)

    def approve(self, key: SigningKey | None, ttl: float | timedelta | None) -> str:
        self.require_approver(key)
        if key is not None:
            return approve_in_run(key, self.ticket, self.method, self.params, self.audience, ttl)
        life = RUN_APPROVAL.longest if ttl is None else int(seconds(ttl, "ttl"))
        if life > RUN_APPROVAL.longest:
            raise PolicyError(f"ttl: the approval may last {RUN_APPROVAL.longest} seconds at most")
        said = self.name + (int(time.time()) + life).to_bytes(8)
        return _YES + to_base64url(said + _seal(self.ticket, said))

    def require_approver(self, key: SigningKey | None) -> None:
        if key is not None and not isinstance(key, SigningKey):
            raise PolicyError(f"the approver's key must be a SigningKey, not a {type(key).__name__}")
        if not self.approvers and key is not None:
            raise PolicyError("this call's rule names no approver, so the host approves it, without a key")
        if self.approvers and (key is None or key.public_key not in self.approvers):
            given = "no key was given" if key is None else f"this key is {key.public_key}"
            raise PolicyError(f"this call needs the key of {' or '.join(map(str, self.approvers))}, and {given}")

    def refuse(self, reason: str) -> str:
        if not isinstance(reason, str) or len(reason) > _MAX_REASON:
            raise PolicyError(f"a refusal's reason is text of at most {_MAX_REASON:,} characters")
        return _NO + to_base64url(self.name + reason.encode(errors="replace"))


def _seal(ticket: Ticket, said: bytes) -> bytes:
    """Other answers show a call's name. Only who has the request or the journal knows the nonce as well."""
    return hmac.digest(ticket.run, b"amla/yes/1" + said, "sha256")


class Answer(NamedTuple):
    """An answer that is well formed. Nothing about it is verified."""

    name: bytes
    """The call that it claims to be about."""
    text: str
    refusal: str | None = None
    """The reason, if it refuses."""
    yes: bytes | None = None
    """Its bytes, if it is the host's own approval. An answer that is neither is a signed approval."""

    def is_yes_in_force(self, ticket: Ticket) -> bool:
        if self.yes is None:
            return False
        said, seal = self.yes[: _NAME_SIZE + 8], self.yes[_NAME_SIZE + 8 :]
        return hmac.compare_digest(seal, _seal(ticket, said)) and time.time() < int.from_bytes(said[_NAME_SIZE:])


def is_unsigned_answer(given: object) -> bool:
    return isinstance(given, str) and given.startswith((_YES, _NO))


def read_answer(given: object) -> Answer:
    """Raises `InvalidToken`. White space is ignored, since a mail program may have broken the line."""
    if not isinstance(given, str):
        raise InvalidToken(f"an answer is the text that approve() or refuse() gave, not a {type(given).__name__}")
    text = "".join(given.removeprefix("\ufeff").split())
    if text.startswith(_NO):
        data = unwrap(text, _NO, _NAME_SIZE + 4 * _MAX_REASON, "the refusal")
        return Answer(data[:_NAME_SIZE], text, refusal=data[_NAME_SIZE:].decode(errors="replace"))
    if text.startswith(_YES):
        data = unwrap(text, _YES, 128, "the approval")
        return Answer(data[:_NAME_SIZE], text, yes=data)
    if not text.startswith(RUN_APPROVAL.prefix):
        raise InvalidToken("a waiting call is answered by its request's approve() or refuse(), or by `amla runs`")
    return Answer(read_statement(RUN_APPROVAL, text).claim.call, text)
