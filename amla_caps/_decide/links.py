"""Finds the links in a text, as specs/authorization.md defines them.

It leans towards finding too much. What only looks like a link is handed on as it stands, and is then in doubt.
"""

from __future__ import annotations

import re

_SPACE = r"\x00-\x20\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_PUNCTUATION = r"\xab\xbb\u2010-\u2027\u3001\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
# A name has ASCII letters, digits, "_" and "-", and anything beyond ASCII that is not space or punctuation.
_NAME = rf"(?:[A-Za-z0-9_-]|[^\x00-\x7f{_SPACE}{_PUNCTUATION}\u3002\uff0e\uff61])"
# People disguise a dot so that a filter misses the link, and browsers take some other full stops for one.
_DOT = r"(?:\.|\\\.|[\[({](?:\.|[Dd][Oo][Tt])[\])}]|[\u3002\uff0e\uff61](?=[A-Za-z]))"
_PATH = rf"""(?:[/?#](?:(?!:/)[^{_SPACE}{_PUNCTUATION}\u3002<>"'`()\[\]{{}}|])*+)?"""
_OPENING = r"(?:[A-Za-z][A-Za-z0-9+]{0,31}:)?[/\\]{2,}|(?i:https?:|javascript:|data:(?=[a-z]+/))"
# A quote or a bracket ends a host, but not a user's name. A run that is too long to search is taken whole.
_USER = rf"(?:[^{_SPACE}/?#]{{256,}}+|[^{_SPACE}/?#]*@)?"
_TOKEN = (
    rf"""(?P<url>(?a:{_OPENING})(?P<authority>{_USER}[^{_SPACE}<>"/?#]*){_PATH})"""
    r"|(?P<entity>&(?:#[0-9xX]|period;|colon;|sol;|bsol;|commat;|percnt;|Tab;|NewLine;))"
    rf"|(?:{_NAME}|{_DOT})++"
)
_TRAILING = ".,;:!?'`*_~)]}|\xbb\u2019\u201d\u2026\u3002\uff09\uff0c"
# None of these is a top-level domain, so a name that ends in one is taken for a file's.
_FILE_TYPES = (
    "csv doc docx gif htm html jpeg jpg js json log mp3 mp4 pdf png ppt pptx svg toml txt xls xlsx xml yaml yml"
)


def links_in(text: str) -> list[str]:
    token, tail = re.compile(_TOKEN), re.compile(f"(?::[0-9]+)?{_PATH}")
    links, at = [], 0
    while found := token.search(text, at):
        at = found.end()
        if found["url"] is not None:
            if found["authority"].rstrip(_TRAILING) or at > found.end("authority"):
                links.append(found["url"].rstrip(_TRAILING))
        elif found["entity"] is not None:
            links.append(found["entity"])
        elif not _begins_an_address(found):
            # Two dots in a row end a name, as in "see...example.com".
            *earlier, last = re.split(r"\.{2,}", found[0])
            links += [name.strip(".") for name in earlier if _is_host(name)]
            if _is_host(last):
                rest = tail.match(text, at)
                at = rest.end() if rest else at
                links.append((last.lstrip(".") + text[found.end() : at]).rstrip(_TRAILING))
    return links


def _begins_an_address(run: re.Match[str]) -> bool:
    """The part of a mail address before its "@" is no host. Its domain is one, and is tested in its own turn."""
    domain = re.compile(rf"@({_NAME}++(?:\.{_NAME}++)++)").match(run.string, run.end())
    # Mail and chat programs make a link of whatever follows "www.".
    return domain is not None and _is_host(domain[1]) and not re.search(r"[Ww]{3}\.", run[0])


def _is_host(name: str) -> bool:
    labels = [label for label in re.split(_DOT, name) if label]
    if len(labels) == 4 and all(re.fullmatch("[0-9]{1,3}", label) for label in labels):
        return True
    return any(len(label) > 1 and not re.match("[0-9_-]", label) and not _is_file_type(label) for label in labels[1:])


def _is_file_type(label: str) -> bool:
    return label.isascii() and f" {label.lower()} " in f" {_FILE_TYPES} "
