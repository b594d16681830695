"""The description of the code tool: what the sandbox has, and the tools that its chain allows."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from .._sandbox.sandbox import Sandbox, config_of
from ..tools._description import declaration
from ..tools._names import example_of, javascript_name
from ..tools._python import python_name
from ..tools._typescript import clipped, comment

if TYPE_CHECKING:
    from amla_caps import Authority

    from ..tools._tool import Tool

_SANDBOX = """\
Runs JavaScript, Python or bash in a sandbox and returns what it prints. Do several steps in one script, and print \
only what you need.
{languages}
Files in /workspace and /tmp last between runs.{mounts} There is no network or package manager. A run may take \
{timeout:g} s, and output past {shown:,} characters is cut."""

# What each language is, and what it keeps between runs.
_LANGUAGES = {
    "javascript": (
        "the body of an async function, so `await` works and `return` prints a value. TypeScript runs too. It has "
        "Node's `fs`, `path`, `Buffer` and `URL`; `await shell(command)` gives {stdout, stderr, exitCode}.",
        " What you set on `globalThis` lasts.",
    ),
    "python": ("3.13 with only its standard library.", " Globals last."),
    "shell": ("bash with grep, sed, awk, sort, jq, sqlite3, python3 and the like.", ""),
}

_CALLING = """\
Call a tool as `await name({key: value})`, in Python as `name(key=value)`, or in the shell as `tool name --key value`. \
A call outside the limits fails and says what is allowed."""
_CALLING_IN_PYTHON = """\
Call a tool as `name(key=value)`, with no import. It waits and gives plain JSON values; calls under `asyncio.gather` \
run together. A call outside the limits raises `Denied` and says what is allowed, and a tool that fails raises \
`ToolError`. JavaScript has `await name({key: value})`, and the shell `tool name --key value`."""
_FINDING = " In the shell, `tools search WORD` finds tools and `tools describe NAME` shows one in full."

# For an API that takes little more than a thousand characters, most of which should go to the tools.
_IN_BRIEF = """\
Runs JavaScript (an async function's body), Python or bash, with no network, and returns what it prints. Files last \
between runs.{mounts}"""
_CALLING_IN_BRIEF = "Call tools as `await name({key: value})`. In bash: `tools search WORD`, `tools describe NAME`."
_PYTHON_IN_BRIEF = "Call tools as `name(key=value)`. In bash: `tools search WORD`, `tools describe NAME`."
_BRIEF_BELOW = 1500

# Characters of each tool's own description, from the most to none, until all fit.
_ROOMS = (1000, 240, 100, 0)


def describe(sandbox: Sandbox, size: int, default: str) -> str:
    """At most `size` characters. Tools are declared in TypeScript, unless the `default` language is Python."""
    config, limits, in_python = config_of(sandbox), sandbox.limits, default == "python"
    mounts = f" Mounted folders: {clipped(', '.join(config.folders), 200)}." if config.folders else ""
    # A journal holds no guest memory, so each of its runs starts afresh.
    languages = "\n".join(
        f"- {name}{' (the default)' * (name == default)}: {nature}{'' if config.journal else lasting}"
        for name, (nature, lasting) in sorted(_LANGUAGES.items(), key=lambda item: item[0] != default)
    )
    if size < _BRIEF_BELOW:
        template, calling = _IN_BRIEF, _PYTHON_IN_BRIEF if in_python else _CALLING_IN_BRIEF
    else:
        template, calling = _SANDBOX, (_CALLING_IN_PYTHON if in_python else _CALLING) + _FINDING
    opening = template.format(languages=languages, mounts=mounts, timeout=limits.timeout, shown=limits.shown)
    toolbox, authority = config.gate.toolbox, sandbox.authority
    tools, patterns = toolbox.permitted(authority), toolbox.open_patterns(authority)
    if not tools and not patterns:
        return opening
    opening = f"{opening}\n\n{calling}\n\n"
    open_ended = [_open_ended(pattern, authority, in_python) for pattern in patterns]
    for room in _ROOMS:
        if text := _declarations(tools, authority, room, open_ended, size - len(opening), in_python):
            return opening + text
    return opening + _overview([*tools, *map(example_of, patterns)], size - len(opening), in_python)


def _open_ended(pattern: str, authority: Authority, in_python: bool) -> str:
    example = example_of(pattern)
    limits = f" Limits: {limits}." if (limits := authority.explain(example)) else ""
    words = f"Any tool that matches {pattern.replace('/', '.')}.{limits}"
    if in_python:
        return f"# {words}\n{python_name(example)}(**arguments) -> Any"
    return f"/** {comment(words)} */\n{javascript_name(example)}(args: Record<string, any>): Promise<any>"


def _declarations(
    tools: dict[str, Tool], authority: Authority, room: int, more: list[str], size: int, in_python: bool
) -> str | None:
    """None as soon as they do not fit, so that the schemas of hundreds of tools are never built."""
    lines, left = [], size - sum(len(line) + 1 for line in more)
    for method, tool in tools.items():
        line = declaration(method, tool, authority, room=room, in_python=in_python)
        if len(line) > size // 2 and len(declaration(method, tool, authority, room=0, in_python=in_python)) > size // 2:
            # One huge schema must not crowd out all the others.
            call = f"{python_name(method)}(...)  #" if in_python else f"{javascript_name(method)}(args) //"
            line = f"{call} see `tools describe {method.replace('/', '.')}`"
        lines.append(line)
        left -= len(line) + 1
        if left < 0:
            return None
    return "\n".join(lines + more) if left >= 0 else None


def _overview(methods: list[str], size: int, in_python: bool) -> str:
    name_of = python_name if in_python else javascript_name
    heading = f"There are {len(methods):,} tools, too many to declare here: use `tools search` first. "
    names = [name_of(method) for method in methods]
    if len(heading) + len(", ".join(names)) >= size:
        groups = Counter(method.partition("/")[0] for method in methods if "/" in method)
        names = [f"{name_of(first)}.* ({count:,})" for first, count in groups.most_common()]
        names += [name_of(method) for method in methods if "/" not in method]
    text = heading + ", ".join(names)
    return text if len(text) <= size else text[: size - 5].rpartition(", ")[0] + ", ..."
