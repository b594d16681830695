"""Lists what programs can rely on: public names, parameters, attributes, commands, flags and HTTP routes.

A release freezes its listing with `python -m tests.surface > tests/samples/surface-vN.json`.
"""

import argparse
import ast
import contextlib
import importlib
import inspect
import io
import json
import re
import tempfile
import textwrap
from pathlib import Path
from unittest import mock

MODULES = [
    "amla_caps",
    "amla_caps.client",
    "amla_caps.guard",
    "amla_caps.issuer",
    "amla_caps.ledger",
    "amla_runner",
    "amla_runner.tools",
]
# Programs are handed these and never make them, so their constructors are private.
HANDED_OUT = {"Authority", "Call", "CallContext", "Chain", "Decision", "Files", "Link", "RevocationList", "Run"}
PROTOCOL = re.compile("__(a?enter|a?exit|a?iter|a?next|and|or|bool|call|contains|getitem|hash|len|eq|ne|[gl][et])__")


def listing():
    return {"python": python_names(), "commands": commands(), "routes": routes()}


def python_names():
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value):
                found |= _class(path, value)
            else:
                found[path] = _function(value) if callable(value) else {}
    cli = importlib.import_module("amla_runner.cli")
    return found | {f"amla_runner.cli.{name}": _function(getattr(cli, name)) for name in ("main", "precompile_main")}


def _class(path, cls):
    ours = [each for each in cls.__mro__ if each.__module__.startswith("amla_")]
    bases = [each.__name__ for each in cls.__mro__[1:] if each is tuple or issubclass(each, BaseException)]
    found = {path: {"bases": bases}}
    if cls.__name__ not in HANDED_OUT and any({"__init__", "__new__"} & {*vars(each)} for each in ours):
        found[path] |= _function(cls)
    for each in ours:
        for name in {*vars(each), *inspect.get_annotations(each), *_assigned_to_self(each)}:
            member = getattr(cls, name, None)
            if PROTOCOL.fullmatch(name):
                found |= {f"{path}.{name}": {}} if member else {}
            elif not name.startswith("_"):
                is_method = inspect.isfunction(member) or inspect.ismethod(member)
                found[f"{path}.{name}"] = _function(member) if is_method else {}
    return found


def _assigned_to_self(cls):
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(cls)))
    except OSError:  # A class that a function such as `namedtuple` made has no source.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def _function(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if not each.name.startswith("_")]
    return {
        "async": inspect.iscoroutinefunction(function),
        "parameters": {each.name: _parameter(each, place) for place, each in enumerate(parameters)},
    }


def _parameter(parameter, place):
    variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    facts = {"kind": parameter.kind.description, "required": parameter.default is parameter.empty and not variadic}
    if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
        facts["position"] = place
    if parameter.default is not parameter.empty:
        facts["default"] = _shown(parameter.default)
    return facts


def _shown(value):
    """The text of a default, or only its type where the text would hold an address."""
    return type(value).__name__ if " at 0x" in repr(value) else repr(value)


def commands():
    found = {}
    for name in _subcommands(_parser("--help")):
        found |= _command(f"amla {name}", _subcommands(_parser(name))[name])
    return found


def _parser(word):
    """The parser that `amla WORD` builds. It holds the flags of that one command only."""
    from amla_runner.cli import main

    stop = mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit)
    with stop as parse, contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        main([word])
    return parse.call_args.args[0]


def _subcommands(parser):
    return next((each.choices for each in parser._actions if isinstance(each, argparse._SubParsersAction)), {})


def _command(words, parser):
    parameters, place = {}, 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction | argparse._HelpAction):
            continue
        facts = {"required": action.required, "values": action.nargs, "default": _shown(action.default)}
        facts |= {"repeats": isinstance(action, argparse._AppendAction)}
        facts |= {"choices": [*action.choices]} if action.choices else {}
        place += not action.option_strings
        parameters |= dict.fromkeys(action.option_strings or [f"argument {place}"], facts)
    found = {words: {"parameters": parameters}}
    for name, below in _subcommands(parser).items():
        found |= _command(f"{words} {name}", below)
    return found


def routes():
    """The issuer's routes, with the fields of their requests and answers."""
    from amla_caps.issuer import create_app, init_folder

    with tempfile.TemporaryDirectory() as scratch:
        init_folder(Path(scratch, "issuer"))
        app = create_app(Path(scratch, "issuer"))
        description = app.openapi()

    def schema(message):
        found = message.get("content", {}).get("application/json", {}).get("schema", {})
        return description["components"]["schemas"][found["$ref"].split("/")[-1]] if "$ref" in found else found

    found = {}
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            body = schema(operation.get("requestBody", {}))
            parameters = {f"{each['in']} {each['name']}": each["required"] for each in operation.get("parameters", ())}
            parameters |= {f"body {name}": name in body.get("required", ()) for name in body.get("properties", ())}
            found[f"{method.upper()} {path}"] = {
                "parameters": {name: {"required": required} for name, required in parameters.items()},
                "answers": {
                    status: [*schema(answer).get("properties", ())]
                    for status, answer in operation["responses"].items()
                    if status.startswith("2")
                },
            }
    return found


def breaks(released, present, path=""):
    """What a program that was written against the listing `released` would miss in `present`."""
    if isinstance(released, dict):
        for name, facts in released.items():
            if name not in present:
                yield f"{path}{name} is gone"
            elif (name, facts) != ("required", True):
                yield from breaks(facts, present[name], f"{path}{name} ")
        if path.endswith(" parameters "):
            added = [name for name in present if name not in released and present[name]["required"]]
            yield from (f"{path}{name} is new and required" for name in added)
    elif isinstance(released, list):
        yield from (f"{path}lacks {each}" for each in released if each not in present)
    elif released != present:
        yield f"{path}was {released} and is {present}"


if __name__ == "__main__":
    sections = (
        f"{json.dumps(section)}: {{\n"
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(facts)}" for name, facts in sorted(entries.items()))
        for section, entries in listing().items()
    )
    print("{" + "\n},\n".join(sections) + "\n}}")
