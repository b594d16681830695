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

        def _process_events(self, events: object) -> None:
            """A job that ends has woken its task already."""

        def _write_to_self(self) -> None:
            """There is no other thread that could be waiting."""

        async def shutdown_default_executor(self, timeout: float | None = None) -> None:
            self._executor_shutdown_called = True

        async def _make_subprocess_transport(self, *args: object, **options: object) -> None:
            raise NotImplementedError("asyncio cannot start a process here: use subprocess.run")

    asyncio.DefaultEventLoopPolicy._loop_factory = asyncio.EventLoop = EventLoop
