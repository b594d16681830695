"""Tables in TOML or JSON, as people write them: the form of a policy file and of the files that hold policies."""

from __future__ import annotations

import os
import re
from typing import Any

from .._wire.errors import AmlaError, PolicyError
from .._wire.showing import plain, show
from .._wire.text import StrPath, read_text
from .._wire.values import parse_float, parse_json

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def load_config(path: StrPath) -> dict[str, Any]:
    """The table in a TOML or JSON file, read with the same care as a policy, for files that hold policies."""
    text = read_text(path)
    try:
        return decode_table(text, path)
    except PolicyError as error:
        raise PolicyError(f"{os.fspath(path)}: {error}") from None


def parse_duration(duration: str | int) -> int:
    """Seconds, from a whole number of them or from text such as "90s", "15m", "12h", "7d" or "2w"."""
    if type(duration) is int and duration > 0:
        return duration
    found = re.fullmatch(r"([1-9][0-9]{0,11}) ?([smhdw]?)", duration.strip()) if isinstance(duration, str) else None
    if found is None:
        raise PolicyError(f'{show(duration)} is not a duration: write seconds, or "90s", "15m", "12h", "7d" or "2w"')
    return int(found[1]) * _UNITS[found[2]]


def decode_table(text: str, path: StrPath = "") -> dict[str, Any]:
    table: dict[str, Any]
    try:
        # No TOML begins with a brace, so JSON is known under any name.
        if text.lstrip().startswith("{") or os.fspath(path).lower().endswith(".json"):
            table = parse_json(text)
        else:
            import tomllib

            # tomllib's work grows with the square of a dotted key's length.
            if re.search(r"""\.(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){100}""", text):
                raise RecursionError
            table = tomllib.loads(text, parse_float=parse_float)
    except AmlaError as error:
        raise PolicyError(str(error)) from None
    except RecursionError:
        raise PolicyError("invalid TOML: it nests too deeply") from None
    except ValueError as error:
        raise PolicyError(f"invalid TOML: {plain(str(error)[:300])}{_lookalike(text, str(error))}") from None
    return table


def _lookalike(text: str, message: str) -> str:
    """Names the character at a TOML error if it only looks right, as a curly quote or a no-break space does."""
    place = re.search(r"\(at line (\d+), column (\d+)\)\Z", message)
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if found.isascii() else f"; the character there is U+{ord(found):04X}, which is not ASCII"
