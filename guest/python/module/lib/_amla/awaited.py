"""Tells the tool calls that a script awaits from those that are plain.

`shop.find(id=1)` waits and gives its result. In `await shop.find(id=1)` or `gather(*[shop.find(id=n) ...])` it gives a
coroutine, so that such calls can run together. Only the script's text tells the two apart, and flows.py reads that.

Where a call reaches an `await` by a way that is not followed, it is plain, and its result stands in for the coroutine.
So a miss costs only speed.
"""

import linecache
from collections.abc import Generator
from types import CodeType, FrameType

from . import flows

_by_file: dict[str, flows.Sites] = {}
_by_code: dict[int, tuple[CodeType, dict[int, bool]]] = {}
_RESULTS = (dict, list, str, int, float, bool, bytes, type(None))

_plain_results: set[int] = set()
"""The `id` of each list that a plain call has given, and 0 for all else."""


def forget() -> None:
    _by_file.clear()
    _by_code.clear()


def is_awaited(frame: FrameType | None) -> bool:
    """Whether the result of the call that `frame` is making will be awaited."""
    while frame and (site := _offsets(frame.f_code).get(frame.f_lasti)) is not None:
        if site:
            return True
        frame = frame.f_back
    return False


def _offsets(code: CodeType) -> dict[int, bool]:
    if id(code) not in _by_code:
        if (file := code.co_filename) not in _by_file:
            _by_file[file] = flows.sites_in("".join(linecache.getlines(file)))
        sites = _by_file[file]
        ends = ((line, column) for _, line, _, column in code.co_positions()) if sites else ()
        _by_code[id(code)] = code, {2 * number: sites[end] for number, end in enumerate(ends) if end in sites}
    return _by_code[id(code)][1]


async def _result(value: object) -> object:
    return value


def plain(result: object) -> object:
    """Notes the result of a plain call. Until there is one, awaiting such a value is the usual error."""
    _plain_results.add(id(result) if type(result) is list else 0)
    return result


def as_awaitable(value: object) -> object:
    """A coroutine for what may be a plain call's result. Any other list is an error, as in `gather(calls)`."""
    may_be_result = id(value) in _plain_results if type(value) is list else _plain_results and type(value) in _RESULTS
    return _result(value) if may_be_result else value


def forget_results() -> None:
    _plain_results.clear()


def _await_result(value: object) -> Generator[None, None, object]:
    if (coroutine := as_awaitable(value)) is value:
        raise TypeError(f"object {type(value).__name__} can't be used in 'await' expression")
    return coroutine.__await__()


def install() -> None:
    import _system

    _system.make_awaitable(_RESULTS, _await_result)
