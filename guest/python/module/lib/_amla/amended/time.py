"""This C library's `strftime` gives an empty text if a format has one of GNU's directives, which scripts do use.

It also has no `tzset`, and its processor time counts waiting.
"""

import os
import re
from types import ModuleType

from _system import ask

_KNOWN = re.compile(r"(?:[^%]++|%[-_0]?[aAbBcCdDeFgGhHIjmMnprRsStTuUVwWxXyYzZ%])*+")
_DIRECTIVE = re.compile(r"%([-_0^#]*)([EO]?.)?", re.DOTALL)


def amend(time: ModuleType) -> None:
    plain = time.strftime

    def strftime(format: str, /, *moment: tuple[int, ...]) -> str:
        if not isinstance(format, str) or _KNOWN.fullmatch(format):
            return plain(format, *moment)
        moment = moment or (time.localtime(),)

        def filled(directive: re.Match[str]) -> str:
            flags, letter = directive[1], directive[2] or ""
            if not letter.isascii():
                return directive[0]
            padding = re.sub("[#^]", "", flags)[-1:] or ("_" if letter in ("k", "l") else "")
            text = plain(f"%{padding}{ {'k': 'H', 'l': 'I', 'P': 'p'}.get(letter, letter) }", *moment)
            if letter == "P" or ("#" in flags and letter in ("p", "Z")):
                return text.lower()
            return (text.upper() if "^" in flags or "#" in flags else text) or directive[0] * (letter not in ("z", "Z"))

        return _DIRECTIVE.sub(filled, format)

    def process_time_ns() -> int:
        time.monotonic()  # This brings the guest's clock up to date.
        return 1000 * ask("computed")[0]

    def tzset() -> None:
        """The C library reads `TZ` anew each time, so only these four are left to set."""
        year = time.gmtime().tm_year if "TZ" in os.environ else 1970
        seasons = [time.localtime((year - 1970) * 31_556_952 + day * 86400) for day in (14, 195)]
        winter, summer = sorted(seasons, key=lambda moment: moment.tm_gmtoff)
        time.timezone, time.altzone, time.tzname = (
            -winter.tm_gmtoff,
            -summer.tm_gmtoff,
            (winter.tm_zone, summer.tm_zone),
        )
        time.daylight = int(time.timezone != time.altzone)

    time.strftime, time.tzset = strftime, tzset
    time.process_time_ns = time.thread_time_ns = process_time_ns
    time.process_time = time.thread_time = lambda: process_time_ns() / 1e9
