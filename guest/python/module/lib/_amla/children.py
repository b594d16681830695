"""Starts the shell's programs."""

import json
import os
import sys

from _system import ask

from . import jobs, streams


def start(words: list[str], descriptors: list[int], env: dict[str, str] | None = None, cwd: str = ".") -> jobs.Job:
    env = dict(os.environ) if env is None else env
    if any("\0" in text for text in (*words, *env, *env.values())):
        raise ValueError("embedded null byte")
    # What was printed before the child starts must also stand before the child's own output.
    streams.flush_standard()
    return jobs.Job(ask("spawn", json.dumps([words, env, cwd], ensure_ascii=False).encode(), *descriptors)[0])


def status(job: jobs.Job) -> int:
    if not job.outcome:
        raise ChildProcessError("the process was started by an earlier run, which did not wait for it")
    return int(job.outcome)


def system(command: str) -> int:
    sys.audit("os.system", command)
    job = start(["/bin/sh", "-c", os.fsdecode(command)], [0, 1, 2])
    while job.outcome is None:
        jobs.wait(None)
    return status(job) << 8


def exit_code(wait_status: int) -> int:
    return wait_status >> 8
