"""Reads what a model sent to the code tool, runs it, and gives the text that the model is shown."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from .._guest.protocol import language_name
from .._result import Result
from .._sandbox.options import unfenced
from .._sandbox.sandbox import Sandbox, config_of
from ..tools._names import is_bare, javascript_name


class Reply(NamedTuple):
    text: str
    is_error: bool
    result: Result | None = None


def reply_of(result: Result) -> Reply:
    return Reply(str(result), not result.ok, result)


# Lines that only one language has.
_TELLTALES = {
    "python": re.compile(r"^(?:import [\w., ]+$|from [\w.]+ import |(?:async )?def \w+\(|print\()", re.MULTILINE),
    "javascript": re.compile(r"^(?:const \S|let \S|console\.log\()", re.MULTILINE),
}


def _language_meant(code: str, language: str) -> str | None:
    """Models often leave the language out."""
    if language not in _TELLTALES or _TELLTALES[language].search(code):
        return None
    return next((other for other, telltale in _TELLTALES.items() if telltale.search(code)), None)


class _BadRequest(Exception):
    """The model's mistake, which it is told of."""


def _script_in(arguments: object, default_language: str) -> tuple[str, str]:
    """The code and its language, from whatever a model sent."""
    if not isinstance(arguments, Mapping) or not isinstance(arguments.get("code"), str):
        raise _BadRequest('the arguments must be JSON of the form {"code": "...", "language": "javascript"}')
    code, fenced_as = unfenced(arguments["code"])
    language = str(arguments.get("language") or fenced_as or default_language).strip().lower()
    try:
        return code, language_name(language)
    except ValueError:
        message = f"there is no language {language!r:.80} here; the languages are javascript, python and shell"
        raise _BadRequest(message) from None


def language_asked(arguments: object, default_language: str) -> str | None:
    try:
        return _script_in(arguments, default_language)[1]
    except _BadRequest:
        return None


class Replier(NamedTuple):
    sandbox: Sandbox
    name: str
    default_language: str

    def reply(self, arguments: object, name: str | None = None, run_id: str | None = None) -> Reply:
        try:
            code, language = self._read(arguments, name)
        except _BadRequest as error:
            return Reply(f"Error: {error}", True)
        return self._advised(reply_of(self.sandbox.execute(code, language, run_id=run_id)), code, language)

    async def reply_async(self, arguments: object, name: str | None = None, run_id: str | None = None) -> Reply:
        try:
            code, language = self._read(arguments, name)
        except _BadRequest as error:
            return Reply(f"Error: {error}", True)
        return self._advised(reply_of(await self.sandbox.execute_async(code, language, run_id=run_id)), code, language)

    def _advised(self, reply: Reply, code: str, language: str) -> Reply:
        message = reply.result.error.message if reply.result and reply.result.error else ""
        if "Error" in message and (meant := _language_meant(code, language)):
            return reply._replace(
                text=f'{reply.text}\nThis ran as {language}. For {meant}, pass "language": "{meant}".'
            )
        # A tool whose name begins with a global's, as `fs.read_file` does, is found only under `tools`.
        if "not a function" in message:
            for method in config_of(self.sandbox).gate.toolbox.permitted(self.sandbox.authority):
                dotted = method.replace("/", ".")
                if not is_bare(method.partition("/")[0]) and re.search(rf"(?<![\w.]){re.escape(dotted)}\s*\(", code):
                    return reply._replace(text=f"{reply.text}\nCall the tool {dotted} as {javascript_name(method)}")
        return reply

    def _read(self, arguments: object, name: str | None) -> tuple[str, str]:
        if name not in (None, self.name):
            raise _BadRequest(f"there is no tool named {name!r:.80}; call {self.name}, and other tools from its code")
        return _script_in(arguments, self.default_language)
