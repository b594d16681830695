"""Which paths, URLs and mail addresses are plain.

Nothing here repairs or decodes. The tool's own parser would differ from ours in some corner, so text is plain only if
every parser reads it alike.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from .errors import PolicyError
from .showing import show

# These stay text, so that `re` compiles each on first use. Most programs use none of them.
_PATH_FAULT = r"[\x00-\x1f\x7f\\]|//|(?:\A|/)[. ]+(?:/|\Z)"
_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)*"
_URL_BASE = rf"[a-z][a-z0-9+.-]*://(?:{_HOST}|\[[0-9a-f:.]+\])(?::[0-9]{{1,5}})?(?:/[^/?#]+)*"
_URL_CHARACTERS = r"[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=%-]*"
_URL_PARTS = r"([^/?#]*//[^/?#]*)([^?#]*)"
# Dot segments, and escapes of controls, "%", ".", "/", "\" and of overlong UTF-8, which some server would decode.
_URL_PATH_FAULT = r"(?i)/\.(?:[./;]|\Z)|%(?:[01].|2[5ef]|5c|7f|c[01])|%(?![0-9a-f]{2})"
_MAILBOX = r"[A-Za-z0-9_+'-]+(?:\.[A-Za-z0-9_+'-]+)*@([A-Za-z0-9.-]+)"


class Url(NamedTuple):
    origin: str
    """All before the path, in lower case."""
    path: str


def is_plain_path(path: str) -> bool:
    return re.search(_PATH_FAULT, path) is None


def plain_url(url: str) -> Url | None:
    parts = re.match(_URL_PARTS, url) if re.fullmatch(_URL_CHARACTERS, url) else None
    if parts is None or re.search(_URL_PATH_FAULT, parts[2]):
        return None
    return Url(parts[1].lower(), parts[2])


def domain_of_address(address: str) -> str | None:
    """The domain of one bare mail address, in lower case. None for any other text."""
    found = re.fullmatch(_MAILBOX, address) if len(address) <= 254 else None
    return None if found is None else found[1].lower()


def read_folder(base: Any) -> str:
    if type(base) is not str or not base or not is_plain_path(base) or (base != "/" and base.endswith("/")):
        raise PolicyError(f'{show(base)} is not a plain folder such as "/data": use "/" alone, and no "." or ".."')
    return base


def read_base_url(base: Any) -> str:
    if type(base) is not str or not re.fullmatch(_URL_BASE, base) or plain_url(base) is None:
        raise PolicyError(
            f'{show(base)} is not a plain URL such as "https://api.example.com/v1": '
            "it takes a lower-case scheme and host, and no user, query, fragment or dot segment"
        )
    return base


def read_domain(domain: Any) -> str:
    if type(domain) is not str or not re.fullmatch(_HOST, domain):
        raise PolicyError(f'{show(domain)} is not a domain such as "example.com", in lower-case ASCII')
    return domain
