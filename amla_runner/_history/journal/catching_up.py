"""Brings a new step loop to where its journal ends. No call is judged or made on the way, and nothing is written."""

from __future__ import annotations

from collections.abc import Callable

from amla_caps._wire.showing import plain, show

from ..._errors import CutOff
from ..._files import Tree
from ..._files.mount import unrecorded
from ..._guest import cache
from ..._guest.loop import StepLoop
from ..._result import Request, shorten
from .. import snapshot as _snapshot
from ..replay import Divergence, canonical
from .events import Past
from .writer import Writer

_CALLS_NAMED = 10


class CatchingUp:
    def __init__(self, past: Past, writer: Writer, tree: Tree) -> None:
        self._past, self._writer, self._tree = past, writer, tree
        self._untaken: dict[int, Request] = {}
        self._under_way: dict[int, Request] = {}
        self._catalog: dict[str, bytes] = {}

    def catalog(self, name: str) -> bytes | None:
        """What the script was told of a tool at this point, or None once it has caught up or if it asks anew."""
        return None if self._writer.is_live else self._catalog.get(name)

    def play(self, loop: StepLoop, check: Callable[[], None]) -> None:
        """Afterwards the loop's requests are all the calls that have no answer. Raises `Divergence` or `CutOff`."""
        events = self._past.events
        last_step = max((place for place, event in enumerate(events) if event[0] == "step"), default=0)
        for place, event in enumerate(events):
            kind = event[0]
            if kind == "step":
                check()
                self._step(loop, place, check, is_last=place == last_step)
            elif kind == "result":
                loop.answer(self._answered(event[1]).id, event[2])
            elif kind == "call":
                self._under_way[event[1]] = request = self._take(*event[1:])
                loop.started(request, event[2])
            elif kind == "refusal":
                request = self._take(*event[1:4])
                self._under_way.pop(request.id, None)
                loop.refuse(request, event[2], *event[4:])
            elif kind == "waiting" and event[1] not in self._under_way:
                self._untaken[event[1]] = self._take(*event[1:4])
            elif kind == "saw" and event[1] != self._writer.mounts.digest():
                raise self._divergence("a mounted file or folder that the script read has changed since")
            elif kind in ("file", "remove"):
                with unrecorded():
                    self._tree.apply([_snapshot.to_change(event)], limited=False)
        unanswered = self._untaken | self._under_way
        loop.requests.extend(unanswered[number] for number in sorted(unanswered))
        self._writer.go_live()

    def _step(self, loop: StepLoop, place: int, check: Callable[[], None], is_last: bool) -> None:
        events = self._past.events
        if loop.result is not None:
            raise self._divergence("the script now ends sooner than it did")
        # What a step asked of the catalog follows it.
        following = place + 1
        while following < len(events) and events[following][0] != "step":
            if events[following][0] == "catalog":
                self._catalog[events[following][1]] = events[following][2]
            following += 1
        try:
            loop.advance(events[place][1], max(0, events[place][2]), check)
        except CutOff as cut:
            # Unless anything came of the last step, it may never have ended, and then this is the run's own ending.
            is_open = is_last and not any(each[0] in ("call", "refusal", "suspended") for each in events[place:])
            if is_open:
                self._writer.go_live()
            if is_open or cut.kind == "cancelled":
                raise
            raise self._divergence(f"the script is now cut off on the way: {cut}") from None
        while loop.requests:
            request = loop.requests.popleft()
            self._untaken[request.id] = request
        if loop.result is not None:
            # Nothing that the journal has after this step can be replayed.
            self._untaken.clear()

    def _take(self, number: int, method: str, arguments: bytes) -> Request:
        request = self._untaken.pop(number, None) or self._under_way.get(number)
        if request is None or (canonical(request.name), request.arguments) != (method, arguments):
            now = "is not made" if request is None else f"is {plain(request.name)} with {_shown(request.arguments)}"
            raise self._divergence(f"call {number + 1} was {plain(method)} with {_shown(arguments)}, and now {now}")
        return request

    def _answered(self, number: int) -> Request:
        if number not in self._under_way:
            raise self._divergence(f"call {number + 1} has a result and was never made")
        return self._under_way.pop(number)

    def _divergence(self, difference: str) -> Divergence:
        upgrade = "" if self._past.start.guest == cache.digest() else " Another release's guest began the run."
        made = [
            f"call {number + 1}, {plain(call.method)} with {_shown(call.arguments)} ({call.outcome})"
            for number, call in self._past.calls.items()
            if call.outcome in ("ok", "failed", "abandoned")
        ]
        more = f"; and {len(made) - _CALLS_NAMED:,} more, which `amla runs show` lists" * (len(made) > _CALLS_NAMED)
        stand = f"These calls stand: {'; '.join(made[:_CALLS_NAMED])}{more}." if made else "No call had been made."
        return Divergence(
            f"the run {show(self._writer.run_id)} does not replay as its journal has it: {difference}.{upgrade} "
            f"No further call was made, and the journal is as it was. {stand}",
            [],
        )


def _shown(arguments: bytes) -> str:
    return plain(shorten(arguments.decode(errors="replace"), 400))
