"""A folder that the host has made has the time 0, which is before any that a zip file can hold."""

import os
from types import ModuleType


def amend(zipfile: ModuleType) -> None:
    describe = zipfile.ZipInfo.from_file.__func__

    def from_file(cls: type, filename: str, arcname: str | None = None, *, strict_timestamps: bool = True) -> object:
        is_strict = strict_timestamps and not (os.path.isdir(filename) and os.path.getmtime(filename) == 0)
        return describe(cls, filename, arcname, strict_timestamps=is_strict)

    zipfile.ZipInfo.from_file = classmethod(from_file)
