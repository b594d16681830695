"""An event loop that waits for tool calls and timers, where the usual one needs sockets."""

from types import ModuleType

from .. import jobs


class _Selector:
    def select(self, seconds: float | None) -> tuple[()]:
        if seconds is None and not jobs.running:
            raise RuntimeError("the script awaits something that can never happen")
        if seconds != 0 or jobs.running:
            jobs.wait(seconds)
        return ()


def amend(asyncio: ModuleType) -> None:
    class EventLoop(asyncio.BaseEventLoop):
        _selector = _Selector()
        _is_time_idle = False

        def _process_events(self, events: object) -> None:
            """A job that ends has woken its task already. The loop reads the clock next, to find due timers."""
            self._is_time_idle = not self._scheduled

        def time(self) -> float:
            """A reading ends the guest's step, which is not worth it when there is no timer to compare it with."""
            is_idle, self._is_time_idle = self._is_time_idle, False
            return 0.0 if is_idle else super().time()

        def _write_to_self(self) -> None:
            """There is no other thread that could be waiting."""

        async def shutdown_default_executor(self, timeout: float | None = None) -> None:
            self._executor_shutdown_called = True

        async def _make_subprocess_transport(self, *args: object, **options: object) -> None:
            raise NotImplementedError("asyncio cannot start a process here: use subprocess.run")

    asyncio.DefaultEventLoopPolicy._loop_factory = asyncio.EventLoop = EventLoop
