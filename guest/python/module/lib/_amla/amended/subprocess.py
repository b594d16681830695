"""A child process is a program of the sandbox's shell."""

import os
import time
from types import ModuleType

from .. import children, jobs

_KILL, _TERM = 9, 15


def amend(subprocess: ModuleType) -> None:
    class Children:
        def _execute_child(self, args, executable, preexec_fn, close_fds, pass_fds, cwd, env, *rest) -> None:
            shell, ends = rest[2], rest[3:9]
            if preexec_fn or pass_fds:
                raise ValueError("preexec_fn and pass_fds are not supported here")
            given = [args] if isinstance(args, (str, bytes, os.PathLike)) else args
            words = [*(("/bin/sh", "-c") if shell else ()), *map(os.fsdecode, given)]
            words[0] = os.fsdecode(executable or words[0])
            env = env if env is None else {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}
            descriptors = [fd if end == -1 else end for fd, end in enumerate((ends[0], ends[3], ends[5]))]
            folder = os.fsdecode(cwd or ".")
            try:
                self._job = children.start(words, descriptors, env, folder)
            except OSError as error:
                raise OSError(error.errno, error.strerror, words[0] if os.path.isdir(folder) else folder) from None
            self.pid = self._job.id
            self._close_pipe_fds(*ends)

        def _internal_poll(self, _deadstate: object = None) -> int | None:
            return self._await(0)

        def _await(self, seconds: float | None) -> int | None:
            if self.returncode is None and self._job.outcome is None:
                jobs.wait(seconds)
            if self.returncode is None and self._job.outcome is not None:
                self.returncode = children.status(self._job)
            return self.returncode

        def _wait(self, timeout: float | None) -> int:
            deadline = None if timeout is None else time.monotonic() + timeout
            while self._await(self._remaining_time(deadline)) is None:
                if deadline is not None and time.monotonic() >= deadline:
                    raise subprocess.TimeoutExpired(self.args, timeout)
            return self.returncode

        def send_signal(self, signal: int) -> None:
            """Any signal ends the child at once."""
            if signal and self._job.cancel():
                self.returncode = -signal

        def terminate(self) -> None:
            self.send_signal(_TERM)

        def kill(self) -> None:
            self.send_signal(_KILL)

    for name, method in vars(Children).items():
        if callable(method):
            setattr(subprocess.Popen, name, method)
    subprocess._can_fork_exec = True
    # Linux's own, which a pipe here also takes whole.
    subprocess._PIPE_BUF = 65536
