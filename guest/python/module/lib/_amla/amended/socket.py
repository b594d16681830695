"""Says why no connection can be made."""

import errno
from types import ModuleType

from ..missing import NO_NETWORK


def refuse(*args: object, **options: object) -> None:
    raise OSError(errno.ENETUNREACH, NO_NETWORK)


def amend(socket: ModuleType) -> None:
    socket.socket.__init__ = socket.getaddrinfo = socket.gethostbyname = socket.socketpair = refuse
    socket.gethostname = lambda: "sandbox"
