"""An executor runs each job as it is submitted, since there is one thread."""

import sys
from collections.abc import Callable
from types import ModuleType

from .. import loose_ends


def amend(thread: ModuleType) -> None:
    futures = sys.modules["concurrent.futures"]

    class Future(futures.Future):
        def result(self, timeout: float | None = None) -> object:
            loose_ends.failures.pop(self, None)
            return super().result(timeout)

        def exception(self, timeout: float | None = None) -> BaseException | None:
            loose_ends.failures.pop(self, None)
            return super().exception(timeout)

        def cancel(self) -> bool:
            """`map` does this to the jobs after one that has failed, and the script has then seen a failure."""
            loose_ends.failures.pop(self, None)
            return super().cancel()

    def submit(self: thread.ThreadPoolExecutor, job: Callable[..., object], /, *args: object, **more: object) -> object:
        if self._shutdown:
            raise RuntimeError("cannot schedule new futures after shutdown")
        initializer, self._initializer = self._initializer, None
        if initializer:
            initializer(*self._initargs)
        thread._WorkItem(future := Future(), job, args, more).run()
        if future._exception is not None:
            loose_ends.failures[future] = future._exception
        return future

    thread.ThreadPoolExecutor.submit = submit
    futures.ProcessPoolExecutor = thread.ThreadPoolExecutor
