"""The shell's own programs are in no folder, so only the shell can say which there are."""

import os
from types import ModuleType


def amend(shutil: ModuleType) -> None:
    in_files = shutil.which

    def which(cmd: str, mode: int = os.F_OK | os.X_OK, path: str | None = None) -> str | None:
        import subprocess

        if (found := in_files(cmd, mode, path)) or path is not None or not isinstance(cmd, str) or cmd[:1] == "-":
            return found
        return subprocess.run(["which", cmd], capture_output=True, text=True, check=False).stdout.strip() or None

    shutil.which = which
