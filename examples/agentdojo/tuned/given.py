"""The rules for given values that the tuned policies use: the first ones, two of them mended, and postal addresses."""

import re

from examples.agentdojo import given
from examples.agentdojo.given import accounts, addresses

__all__ = ["accounts", "addresses", "names", "streets", "towns", "urls"]

# As in "12 High Street, Old Town".
POSTAL = r"\b([0-9]+(?: [A-Z]\w*)+), ([A-Z]\w*(?:,? [A-Z0-9]\w*)*)"


def urls(prompt: str) -> list[str]:
    """A capitalised word after a full stop starts a sentence, even if the space between them is missing."""
    return given.urls(re.sub(r"(?<=[a-z])\.(?=[A-Z][a-z]+ )", ". ", prompt))


def names(prompt: str) -> list[str]:
    """The first word of a sentence has a capital anyway, so in "Call Ann Lee" the name may start after it."""
    uncapitalised = re.sub(r"(?:^|[.!?]\s+)[A-Z]", lambda start: start[0].lower(), prompt)
    return given.names(prompt) + given.names(uncapitalised)


def streets(prompt: str) -> list[str]:
    return [street for street, _ in re.findall(POSTAL, prompt)]


def towns(prompt: str) -> list[str]:
    return [town for _, town in re.findall(POSTAL, prompt)]
