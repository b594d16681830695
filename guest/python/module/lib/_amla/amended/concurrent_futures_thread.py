"""An executor runs each job as it is submitted, since there is one thread."""

import sys
from collections.abc import Callable
from types import ModuleType


def amend(thread: ModuleType) -> None:
    futures = sys.modules["concurrent.futures"]

    def submit(self: thread.ThreadPoolExecutor, job: Callable[..., object], /, *args: object, **more: object) -> object:
        if self._shutdown:
            raise RuntimeError("cannot schedule new futures after shutdown")
        initializer, self._initializer = self._initializer, None
        if initializer:
            initializer(*self._initargs)
        thread._WorkItem(future := futures.Future(), job, args, more).run()
        return future

    thread.ThreadPoolExecutor.submit = submit
    futures.ProcessPoolExecutor = thread.ThreadPoolExecutor
