"""A run calls the handlers that its script has registered. The library's own wait for the interpreter's end."""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType

from _library import FOLDER

of_library: list[Callable[[], object]] = []


def amend(atexit: ModuleType) -> None:
    plain = atexit.register

    def register[F: Callable[..., object]](handler: F, /, *args: object, **options: object) -> F:
        if not sys._getframe(1).f_code.co_filename.startswith(FOLDER):
            return plain(handler, *args, **options)
        of_library.append(partial(handler, *args, **options))
        return handler

    atexit.register = register
