"""Imports of a script's own files, which change far more often here than Python's caches expect."""

import linecache
import os
import sys
from importlib.machinery import SourceFileLoader

_stamps: dict[str, tuple[str, tuple[int, int] | None]] = {}


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_mtime_ns, facts.st_size


class _Fresh:
    """Stands before the finder of files, so that a module which was written a moment ago is found."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        sys.path_importer_cache.clear()


def install() -> None:
    get_code = SourceFileLoader.get_code

    def noting_get_code(self: SourceFileLoader, name: str) -> object:
        _stamps[name] = self.path, _stamp(self.path)
        return get_code(self, name)

    SourceFileLoader.get_code = noting_get_code
    sys.meta_path.insert(-1, _Fresh)


def forget_changed() -> None:
    """Once one file has changed, all are imported anew, since the others may hold its old functions."""
    if any(_stamp(path) != stamp for path, stamp in _stamps.values()):
        for name, (path, _) in _stamps.items():
            sys.modules.pop(name, None)
            linecache.cache.pop(path, None)
        _stamps.clear()
