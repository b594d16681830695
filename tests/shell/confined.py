"""The real bash, for scripts that nobody has read: as an unprivileged user, in a scratch folder, within limits."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from amla_runner import Sandbox
from tests.table import REFERENCE, USUAL_SIGNALS

NOBODY = 65534
LIMITS = ["prlimit", "--cpu=10", f"--as={1 << 30}", f"--fsize={1 << 24}", "--core=0"]


def copy_of_bash(folder):
    """The checkout may lie where that user cannot look, so bash and its libraries are copied."""
    bash = REFERENCE / "bash"
    assert bash.is_file(), f"bash is not in {REFERENCE}: run `make reference`"
    libraries = re.findall(rf"=> ({re.escape(str(REFERENCE.parent))}\S+)", subprocess.getoutput(f"ldd {bash}"))
    for kind, paths in (("bin", [bash]), ("lib", libraries)):
        (folder / kind).mkdir()
        for path in paths:
            shutil.copy(path, folder / kind)
    return folder / "bin"


@contextmanager
def real_bash():
    """Gives a function from a script to its status, stdout and stderr."""
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        path = f"{copy_of_bash(Path(scratch))}{os.pathsep}{os.defpath}"

        def run(script):
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                if user:
                    os.chown(folder, NOBODY, NOBODY)
                with subprocess.Popen(
                    [*USUAL_SIGNALS, *LIMITS, "bash", "-c", script],
                    cwd=folder,
                    env={"PATH": path, "LANG": "C.UTF-8", "HOME": "/workspace", "TMPDIR": folder},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                    umask=0o22,
                    **user,
                ) as bash:
                    try:
                        stdout, stderr = bash.communicate(b"", timeout=30)
                    finally:
                        # No job of the script's may outlast it.
                        with suppress(ProcessLookupError):
                            os.killpg(bash.pid, signal.SIGKILL)
            status = bash.returncode if bash.returncode >= 0 else 128 - bash.returncode
            return status, stdout.decode("utf-8", "replace"), stderr.decode("utf-8", "replace")

        yield run


def unexplained(scripts):
    """Describes each script whose status or stdout is not bash's, unless it warns, or both shells report an error."""
    with real_bash() as real:
        for script in scripts:
            status, stdout, stderr = real(script)
            with Sandbox(capabilities=[]) as box:
                result = box.execute(script, "shell")
            # A syntax error is the run's own, and a mere status is no report.
            reports = result.stderr or (result.error and "exited with status" not in result.error.message)
            is_explained = "sandbox: warning:" in result.stderr or (stderr and reports)
            if (result.exit_code, result.stdout) != (status, stdout) and not is_explained:
                yield f"{script}\nbash: {status} {stdout!r} {stderr!r}\nours: {result!r}"
