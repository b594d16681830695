"""Tests of paths, URLs, hosts and mail addresses.

A place passes only if it is plain and matches as it is written. It fails only if it is plain and no other spelling
could match. All that lies between is in doubt, so neither an allow nor a deny can be got round by respelling.
"""

from __future__ import annotations

import re
import unicodedata

from .._wire.patterns import covers
from .._wire.places import domain_of_address, is_plain_host, is_plain_path, plain_url
from .verdicts import DOUBT, FAIL, PASS, Verdict

_MAX_PATH = 4096
_MAX_NAME = 255
# File systems and name servers skip these characters, which take no room on a screen.
_INVISIBLE = "[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff]"
_BLANK = "\x00-\x20\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
# A scheme, a host, a port, and the rest. No "@" may come before the path, where it could end a user's name.
_URL = rf"(?:([A-Za-z][A-Za-z0-9+.-]*)://)?([A-Za-z0-9_.-]+)(:[0-9]*)?((?:[?#][^{_BLANK}\\/@]*)?(?:/[^{_BLANK}\\]*)?)"
# With any other scheme, such as file: or javascript:, what follows "//" need not be where the request goes.
_SCHEMES = ("", "http", "https", "ws", "wss", "ftp", "ftps", "sftp", "ssh", "git")


def path_under(path: str, folder: str) -> Verdict:
    if is_plain_path(path) and (path == folder or path.startswith(folder.removesuffix("/") + "/")):
        return PASS
    if _has_long_name(folder):  # Folding can take time with the square of a name's length.
        return DOUBT
    respelt, wanted = _respelt(path), _folded(folder)
    if respelt is None or _anchor(respelt) != _anchor(wanted):
        return DOUBT
    return DOUBT if _begins_with(_bare_names(respelt), _bare_names(wanted)) else FAIL


def glob(path: str, pattern: str) -> Verdict:
    anywhere = pattern.startswith("**")
    is_comparable = len(path) <= _MAX_PATH and is_plain_path(path) and (anywhere or _anchor(path) == _anchor(pattern))
    if is_comparable and _matches(_names(path), _names(pattern)):
        return PASS
    respelt, wanted = _respelt(path), _folded(pattern)
    if respelt is None or not (anywhere or _anchor(respelt) == _anchor(wanted)):
        return DOUBT
    # Outside Windows a colon is part of the name, and what follows it may be what the pattern is about.
    return DOUBT if any(_matches(read(respelt), read(wanted)) for read in (_names, _bare_names)) else FAIL


def _begins_with(names: list[str], folder: list[str]) -> bool:
    return names[: len(folder)] == folder


def _matches(names: list[str], pattern: list[str]) -> bool:
    """Whether the path with these names matches the pattern, or lies below a match."""
    return bool(names) and covers("/".join([*pattern, "**"]), "/".join(names))


def _anchor(path: str) -> str:
    """Where a path starts from: the root, a home folder, a drive, or (as "") the tool's own folder."""
    found = re.match(r"/|~|[A-Za-z]:", path)
    return found[0] if found else ""


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name]


def _has_long_name(path: str) -> bool:
    return max(map(len, path.split("/"))) > _MAX_NAME


def _bare_names(path: str) -> list[str]:
    """Windows drops dots and spaces at the end of a name, and reads what follows a colon as a stream of that file."""
    return [name.partition(":")[0].lstrip(" ").rstrip(". ") for name in _names(path)]


def _folded(text: str) -> str:
    """`text` without the differences that some file system or server ignores."""
    unescaped = re.sub("%([0-7][0-9A-Fa-f])", lambda escape: chr(int(escape[1], 16)), text)
    return re.sub(_INVISIBLE, "", unicodedata.normalize("NFKD", unescaped)).lower().upper()


def _respelt(path: str) -> str | None:
    """`path` folded, or None if there is no telling what a tool would make of it."""
    if not 0 < len(path) <= _MAX_PATH or _has_long_name(path):
        return None
    folded = _folded(path)
    if folded.count("/") != path.count("/"):  # One tool would see two names where another sees one.
        return None
    # A tool may expand a wildcard, decode an escape that is left, or read ":" as the start of one of git's patterns.
    return folded if folded and is_plain_path(folded) and not re.search(r"[*?]|%[0-9A-F]{2}|\A[: ]", folded) else None


def host(url: str, name: str) -> Verdict:
    parts = re.fullmatch(_URL, url)
    if parts is None or (parts[1] is None and "://" in url):
        return DOUBT
    scheme, found = (parts[1] or "").lower(), parts[2].lower()
    bare = found.rstrip(".")
    if not is_plain_host(bare):
        return DOUBT
    if not (bare == name.removeprefix("*.") or (name.startswith("*.") and bare.endswith(name[1:]))):
        return FAIL
    return PASS if found == bare and parts[3] is None and scheme in _SCHEMES else DOUBT


def url_under(text: str, base: str) -> Verdict:
    url, wanted = plain_url(text), plain_url(base)
    if url is None or wanted is None:
        return DOUBT
    if url.origin == wanted.origin and (url.path + "/").startswith(wanted.path + "/"):
        return PASS
    # The same server may answer under another scheme or port, and may read the path loosely.
    if host(url.origin, wanted.origin.partition("//")[2].partition(":")[0]) == FAIL:
        return FAIL
    path, folder = (_bare_names(_folded(each.path).replace(";", ":")) for each in (url, wanted))
    return DOUBT if _begins_with(path, folder) else FAIL


def email_domain(address: str, domain: str) -> Verdict:
    found = domain_of_address(address)
    if found == domain:
        return PASS
    return FAIL if found is not None and is_plain_host(found) else DOUBT
