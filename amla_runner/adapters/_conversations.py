"""Gives each thread of a `SandboxTool` sources and labels of its own, and remembers whose are whose."""

from __future__ import annotations

from collections.abc import Callable

from amla_caps import Authority, PolicyError
from amla_caps._api.chain import signed_links

from .._errors import SandboxError

_CANNOT_BEGIN = (
    "each thread needs sources and labels of its own, and this tool cannot sign their link again. Pass "
    "authority_for_thread=, a function that gets a new chain for a thread's id and verifies it; or pass the whole "
    "policy as capabilities=, without constraints= or max_calls="
)


def conversations_of(authority: Authority) -> set[bytes]:
    return {link.grant.conversation.id for link in signed_links(authority.chain) if link.grant.conversation}


class OneThread:
    """Keeps each conversation of a chain for the first of a framework's threads that uses it."""

    def __init__(self, advice: str) -> None:
        self._advice = advice
        self._served: dict[bytes, str] = {}

    def serve(self, authority: Authority, thread_id: object) -> None:
        for conversation in conversations_of(authority) if thread_id is not None else ():
            if self._served.setdefault(conversation, str(thread_id)) != str(thread_id):
                raise PolicyError(
                    "this tool's sources and labels belong to another thread, and two must not share them: "
                    + self._advice
                )


class Conversations:
    """A thread's authority is kept after its files are dropped, since its history may come back with its id.

    The caller holds a lock.
    """

    def __init__(self, authority_for_thread: Callable[[str], Authority] | None, limit: int) -> None:
        self.authority_for_thread, self._limit = authority_for_thread, limit
        self._authorities: dict[str, Authority] = {}
        self._threads: dict[bytes, str] = {}
        """The thread of each conversation."""

    def authority_of(self, thread: str, standing: Authority) -> Authority:
        if known := self._authorities.get(thread):
            return known
        authority = self._begin(thread, standing)
        if not (own := conversations_of(authority)):
            return authority
        if own & conversations_of(standing) or not self._threads.keys().isdisjoint(own):
            raise PolicyError(
                f"authority_for_thread gave the thread {thread!r} sources or labels that another thread or the tool "
                "itself has: each link that declares any must be signed anew for each thread"
            )
        if len(self._authorities) >= self._limit:
            raise SandboxError(
                f"the labels of {self._limit:,} threads are kept, and none may be forgotten while its thread can "
                "come back: call end_thread for those that are over, or raise max_threads"
            )
        self._authorities[thread] = authority
        self._threads |= dict.fromkeys(own, thread)
        return authority

    def _begin(self, thread: str, standing: Authority) -> Authority:
        if self.authority_for_thread is None:
            try:
                return standing.new_conversation()
            except PolicyError:
                raise PolicyError(_CANNOT_BEGIN) from None
        authority = self.authority_for_thread(thread)
        if not isinstance(authority, Authority):
            raise PolicyError(f"authority_for_thread must give an Authority, not a {type(authority).__name__}")
        return authority

    def end(self, thread: str) -> None:
        if authority := self._authorities.pop(thread, None):
            for conversation in conversations_of(authority):
                self._threads.pop(conversation, None)
