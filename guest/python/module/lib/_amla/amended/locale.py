"""This C library accepts any locale's name, and then formats as ever."""

from types import ModuleType


def amend(locale: ModuleType) -> None:
    accept = locale._setlocale

    def _setlocale(category: int, name: str | None = None) -> str:
        if name and any(part.partition(".")[0] not in ("C", "POSIX") for part in name.split(";")):
            raise locale.Error("unsupported locale setting")
        return accept(category, name)

    locale._setlocale = _setlocale
