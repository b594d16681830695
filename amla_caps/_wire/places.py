"""Which paths, URLs, hosts and mail addresses are plain.

Nothing here repairs or decodes. The tool's own parser would differ from ours in some corner, so text is plain only if
every parser reads it alike.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from .errors import PolicyError
from .showing import show

# These patterns are not compiled here, because most programs use none of them. `re` compiles each on first use.
_PATH_FAULT = r"[\x00-\x1f\x7f\\]|//|(?:\A|/)[. ]+(?:/|\Z)"
_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)*"
_HOST_NAME = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*"
_NUMBER_LABEL = r"[0-9]+|0x[0-9a-f]*"
_IPV4 = r"(?:(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])(?:\.|\Z)){4}"
_URL_BASE = rf"[a-z][a-z0-9+.-]*://(?:{_HOST}|\[[0-9a-f:.]+\])(?::[0-9]{{1,5}})?(?:/[^/?#]+)*"
_URL_CHARACTERS = r"[A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=%-]*"
_URL_PARTS = r"([^/?#]*//[^/?#]*)([^?#]*)"
# Dot segments, and escapes of controls, "%", ".", "/", "\" and of overlong UTF-8, which some server would decode.
_URL_PATH_FAULT = r"(?i)/\.(?:[./;]|\Z)|%(?:[01].|2[5ef]|5c|7f|c[01])|%(?![0-9a-f]{2})"
_MAILBOX = r"[A-Za-z0-9_+'-]+(?:\.[A-Za-z0-9_+'-]+)*@([A-Za-z0-9.-]+)"


class Url(NamedTuple):
    origin: str
    """The part of the URL that comes before its path, in lower case."""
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


def is_plain_host(host: str) -> bool:
    """Whether `host`, in lower case, is a name or an IPv4 address in its one spelling.

    A last label that is a number makes it an address, and 0x7f.1, 0177.0.0.1 and 2130706433 are all 127.0.0.1.
    """
    if len(host) > 253 or not re.fullmatch(_HOST_NAME, host):
        return False
    return not re.fullmatch(_NUMBER_LABEL, host.rpartition(".")[2]) or re.fullmatch(_IPV4, host) is not None


def read_host(name: Any) -> str:
    if type(name) is not str or not is_plain_host(name.removeprefix("*.")):
        raise PolicyError(
            f'{show(name)} is not a host such as "example.com" or "*.example.com", in lower-case ASCII, '
            "with no scheme, port or path"
        )
    return name


def read_glob(pattern: Any) -> str:
    if type(pattern) is not str or not 0 < len(pattern) <= 256 or not is_plain_path(pattern) or pattern.endswith("/"):
        raise PolicyError(
            f'{show(pattern)} is not a pattern such as "**/.env*": it takes up to 256 characters, '
            'with no "." or ".." for a folder, no backslash, and no "/" at its end'
        )
    if re.search(r"[?\[\]{}]|\A[!~]|[^/]\*\*|\*\*[^/]", pattern):
        raise PolicyError(
            f'{show(pattern)}: a pattern has no wildcards but "*" within a name and "**" for whole folders, '
            'and does not begin with "!" or "~". For alternatives, use { any = [...] }'
        )
    return pattern
