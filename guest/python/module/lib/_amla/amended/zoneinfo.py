"""Time zones come from the database that the shell and JavaScript use."""

import io
from types import ModuleType

from _system import ask


def amend(zoneinfo: ModuleType) -> None:
    def load_tzdata(key: str) -> io.BytesIO:
        try:
            return io.BytesIO(ask("zone", key.encode())[1])
        except (OSError, UnicodeEncodeError):
            raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}") from None

    zoneinfo._common.load_tzdata = load_tzdata
    zoneinfo.available_timezones = lambda: set(ask("zones")[1].decode().split())
