"""Tests of paths, URLs and mail addresses.

None of them parses or repairs. The tool's own parser would differ from ours in some corner, so only text that every
parser reads alike can pass.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ._errors import PolicyError
from ._values import show

# Kept as text: `re` compiles and caches each on first use, and most programs use none.
_PATH_FAULT = r"[\x00-\x1f\x7f\\]|//|(?:\A|/)[. ]+(?:/|\Z)"
_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)*"
_URL_BASE = rf"[a-z][a-z0-9+.-]*://(?:{_HOST}|\[[0-9a-f:.]+\])(?::[0-9]{{1,5}})?(?:/[^/?#]+)*"
_URL_CHARACTERS = r"[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=%-]*"
_URL_PARTS = r"([^/?#]*//[^/?#]*)([^?#]*)"
# Dot segments, and escapes of controls, "%", ".", "/", "\" and of overlong UTF-8, which some server would decode.
_URL_PATH_FAULT = r"(?i)/\.(?:[./;]|\Z)|%(?:[01].|2[5ef]|5c|7f|c[01])|%(?![0-9a-f]{2})"
_MAILBOX = r"[A-Za-z0-9_+'-]+(?:\.[A-Za-z0-9_+'-]+)*@([A-Za-z0-9.-]+)"


def check_folder(base: Any) -> None:
    if type(base) is not str or not base or re.search(_PATH_FAULT, base) or (base != "/" and base.endswith("/")):
        raise PolicyError(f'{show(base)} is not a plain folder such as "/data": use "/" alone, and no "." or ".."')


def path_under(base: str) -> Callable[[Any], bool]:
    prefix = base.removesuffix("/") + "/"
    has_fault = re.compile(_PATH_FAULT).search
    return lambda value: type(value) is str and (value == base or value.startswith(prefix)) and not has_fault(value)


def check_url(base: Any) -> None:
    if type(base) is not str or not re.fullmatch(_URL_BASE, base) or _split_url(base) is None:
        raise PolicyError(
            f'{show(base)} is not a plain URL such as "https://api.example.com/v1": '
            "it takes a lower-case scheme and host, and no user, query, fragment or dot segment"
        )


def url_under(base: str) -> Callable[[Any], bool]:
    origin, folder = _split_url(base) or ("", "")

    def accepts(value: Any) -> bool:
        parts = _split_url(value) if type(value) is str else None
        return parts is not None and parts[0] == origin and (parts[1] + "/").startswith(folder + "/")

    return accepts


def _split_url(url: str) -> tuple[str, str] | None:
    parts = re.match(_URL_PARTS, url) if re.fullmatch(_URL_CHARACTERS, url) else None
    if parts is None or re.search(_URL_PATH_FAULT, parts[2]):
        return None
    return parts[1].lower(), parts[2]


def check_domain(domain: Any) -> None:
    if type(domain) is not str or not re.fullmatch(_HOST, domain):
        raise PolicyError(f'{show(domain)} is not a domain such as "example.com", in lower-case ASCII')


def email_domain(domain: str) -> Callable[[Any], bool]:
    mailbox = re.compile(_MAILBOX).fullmatch

    def accepts(value: Any) -> bool:
        found = mailbox(value) if type(value) is str and len(value) <= 254 else None
        return found is not None and found[1].lower() == domain

    return accepts
