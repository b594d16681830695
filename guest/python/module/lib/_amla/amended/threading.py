"""There is one thread, so nothing can end a wait but its time."""

import time
from types import ModuleType


def amend(threading: ModuleType) -> None:
    def start(self: object) -> None:
        raise RuntimeError("there are no threads here: use ThreadPoolExecutor, or asyncio.gather for tool calls")

    def wait(self: threading.Condition, timeout: float | None = None) -> bool:
        if timeout is None:
            raise RuntimeError("this would wait for ever, since there is no other thread")
        time.sleep(max(timeout, 0))
        return False

    threading.Thread.start, threading.Condition.wait = start, wait
