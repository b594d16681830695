"""`csv.field_size_limit(sys.maxsize)` is a common line, and a C long here has 32 bits."""

from types import ModuleType


def amend(csv: ModuleType) -> None:
    set_limit = csv.field_size_limit
    csv.field_size_limit = lambda *limit: set_limit(*(min(n, 2**31 - 1) if type(n) is int else n for n in limit))
