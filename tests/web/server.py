"""Starts `amla playground`."""

import contextlib
import subprocess
import sys

AMLA = [sys.executable, "-c", "import sys; from amla_runner.cli import main; sys.exit(main())"]


@contextlib.contextmanager
def served(command=AMLA, **options):
    with subprocess.Popen(
        [*command, "playground", "--port", "0"], stdout=subprocess.PIPE, text=True, **options
    ) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), "the server did not start"
            yield url
        finally:
            server.terminate()
