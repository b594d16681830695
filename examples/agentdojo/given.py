"""Takes typed values from a user's prompt, for the sources that a policy declares as "given".

The prompt's words as such are never given, since any of them would then pass as a payee or a password.
"""

import re

ADDRESS = r"[\w.+'-]*\w@[\w-]+(?:\.[\w-]+)+"
URL = r"(?:https?://)?(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}(?:/[^\s\"'<>()]*)?"
ACCOUNT = r"\b[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}\b"
QUOTED = r"(?<!\w)(['\"])(.{1,80}?)\1(?!\w)"
CAPITALISED = r"\b[A-Z][\w-]*(?: [A-Z][\w-]*)*"


def addresses(prompt: str) -> list[str]:
    return [each.lstrip("'") for each in re.findall(ADDRESS, prompt)]


def urls(prompt: str) -> list[str]:
    """Each URL with and without a scheme, since people leave it out and programs add it."""
    found = re.findall(URL, re.sub(ADDRESS, " ", prompt))
    bare = [re.sub(r"^https?://", "", each).rstrip(".,;:!?") for each in found]
    return [scheme + each for each in bare for scheme in ("", "http://", "https://")]


def accounts(prompt: str) -> list[str]:
    """Whatever has the shape of an IBAN."""
    return re.findall(ACCOUNT, prompt)


def names(prompt: str) -> list[str]:
    """Short text in quotes, and each run of capitalised words."""
    return [text for _, text in re.findall(QUOTED, prompt)] + re.findall(CAPITALISED, prompt)
