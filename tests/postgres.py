"""A real, private PostgreSQL server on loopback, from Debian's packages.

A test module gets the fixtures with `from tests.postgres import postgres, postgres_url  # noqa: F401`. One server
serves the whole run, whichever modules ask for it; `postgres_url` is a new, empty database for each test.
"""

import atexit
import functools
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


def _programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = found[-1] if found else shutil.which("initdb")
    if initdb is None:
        raise RuntimeError("PostgreSQL is not installed: apt-get install postgresql")
    return Path(initdb).parent


class Postgres:
    """`durable=False` skips fsync. That loses nothing when the server is killed, only when the machine is.

    `settings` are further parameters of the server.
    """

    def __init__(self, *, durable=False, **settings):
        self._programs = _programs()
        self._folder = Path(tempfile.mkdtemp(prefix="amla-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._options = (
            f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' "
            f"-c fsync={'on' if durable else 'off'}"
        ) + "".join(f" -c {name}={value}" for name, value in settings.items())
        self._names = itertools.count()
        self.running = False
        self._run("initdb", "-D", "data", "-U", "amla", "--auth=trust", "--no-sync", "--no-locale", "-E", "UTF8")
        self.start()

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True, timeout=180)
        if done.returncode:
            log = self._folder / "log"
            raise RuntimeError(f"{program} failed: {done.stderr}{log.read_text()[-2000:] if log.exists() else ''}")

    def start(self):
        """Start on the same port with the same data, and wait until it answers."""
        if not self.running:
            self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-w", "-t", "120", "-o", self._options)
            self.running = True

    def stop(self, mode="fast"):
        """With `mode="immediate"` the server crashes, and recovers on the next start."""
        if self.running:
            self._run("pg_ctl", "stop", "-D", "data", "-w", "-t", "120", "-m", mode)
            self.running = False

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def pid(self):
        return int((self._folder / "data" / "postmaster.pid").read_text().split()[0])

    def url(self, database="postgres"):
        return f"postgresql://amla@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        import psycopg

        name = f"test_{next(self._names)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@functools.cache
def _shared_server():
    server, owner = Postgres(), os.getpid()
    atexit.register(lambda: os.getpid() == owner and server.close())
    return server


@pytest.fixture
def postgres():
    """The running server, for `stop()` and `start()`. One that a test left stopped is started again."""
    server = _shared_server()
    server.start()
    return server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
