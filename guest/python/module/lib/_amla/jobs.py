"""Tool calls and child processes that have been started, and go on whenever Python waits."""

import struct
from collections.abc import Callable

from _system import ask

_HEAD = struct.Struct("<II")


class Job:
    __slots__ = ("id", "on_end", "outcome")

    def __init__(self, number: int) -> None:
        self.id = number
        self.outcome: bytes | None = None
        """Empty if the job was left behind by an earlier run."""
        self.on_end: Callable[[], None] | None = None
        running[number] = self

    def cancel(self) -> bool:
        """False if it is too late."""
        if self.outcome is not None or not ask("cancel", b"", self.id)[0]:
            return False
        del running[self.id]
        self.outcome = b""
        return True

    async def ended(self) -> bytes:
        import asyncio

        if self.outcome is None:
            future = asyncio.get_running_loop().create_future()
            self.on_end = lambda: future.done() or future.set_result(None)
            await future
        return self.outcome


running: dict[int, Job] = {}


def wait(seconds: float | None) -> None:
    """Until a job ends or the time is up."""
    _, news = ask("wait", b"", -1 if seconds is None else max(0, int(seconds * 1e6 + 0.999)))
    at = 0
    while at < len(news):
        number, size = _HEAD.unpack_from(news, at)
        at += _HEAD.size + size
        job = running.pop(number)
        job.outcome = news[at - size : at]
        if job.on_end:
            job.on_end()


def forget() -> None:
    for job in running.values():
        job.outcome = b""
    running.clear()
