"""Reads what a model sent to the code tool, runs it, and gives the text that the model is shown."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from .._guest.protocol import language_name
from .._sandbox.sandbox import Sandbox

_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*([\w+-]*)[ \t]*\r?\n")


class Reply(NamedTuple):
    text: str
    is_error: bool


class _BadRequest(Exception):
    """The model's mistake, which it is told of."""


class Replier(NamedTuple):
    sandbox: Sandbox
    name: str
    default_language: str

    def reply(self, arguments: object, name: str | None = None) -> Reply:
        try:
            code, language = self._read(arguments, name)
        except _BadRequest as error:
            return Reply(f"Error: {error}", True)
        result = self.sandbox.execute(code, language=language)
        return Reply(str(result), not result.ok)

    async def reply_async(self, arguments: object, name: str | None = None) -> Reply:
        try:
            code, language = self._read(arguments, name)
        except _BadRequest as error:
            return Reply(f"Error: {error}", True)
        result = await self.sandbox.execute_async(code, language=language)
        return Reply(str(result), not result.ok)

    def _read(self, arguments: object, name: str | None) -> tuple[str, str]:
        """The code and its language, from whatever a model sent."""
        if name not in (None, self.name):
            raise _BadRequest(f"there is no tool named {name!r:.80}; call {self.name}, and other tools from its code")
        if not isinstance(arguments, Mapping) or not isinstance(arguments.get("code"), str):
            raise _BadRequest('the arguments must be JSON of the form {"code": "...", "language": "javascript"}')
        code, fenced_as = _unfenced(arguments["code"])
        language = str(arguments.get("language") or fenced_as or self.default_language).strip().lower()
        try:
            return code, language_name(language)
        except ValueError:
            message = f"there is no language {language!r:.80} here; the languages are javascript and shell"
            raise _BadRequest(message) from None


def _unfenced(code: str) -> tuple[str, str]:
    """The code inside a Markdown fence that holds all of it, and the language that the fence names."""
    text = code.strip()
    opening = _FENCE.match(text)
    if opening is None or not text[opening.end() :].endswith(opening[1]):
        return code, ""
    return text[opening.end() : -len(opening[1])], opening[2]
