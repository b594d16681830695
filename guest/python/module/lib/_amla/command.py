"""`python3`: Python as a command, with globals of its own."""

import os
import runpy
import sys
import warnings
import zipfile

from . import scripts

_USAGE = "usage: python3 [-u] [-W filter] [-c code | -m module | file | -] [argument ...]"
# These turn off what is not here in any case.
_IDLE = "BdEIPqRsS"


def _refuse(message: str, status: int = 2) -> SystemExit:
    print(message, file=sys.stderr)
    return SystemExit(status)


def _options(args: list[str]) -> tuple[str, str]:
    """Takes the options from `args`, and gives `c`, `m` or nothing, with its value."""
    while args and args[0].startswith("-") and args[0] != "-":
        word = {"--version": "-V", "--help": "-h"}.get(args[0], args[0])
        del args[0]
        if word == "--":
            break
        for at, letter in enumerate(word[1:], 2):
            if letter in "cmWX":
                if not word[at:] and not args:
                    raise _refuse(f"Argument expected for the -{letter} option\n{_USAGE}")
                value = word[at:] or args.pop(0)
                if letter in "cm":
                    return letter, value
                if letter == "W":
                    warnings._processoptions([value])
                elif value not in ("utf8", "utf8=1"):
                    raise _refuse(f"Unknown option: -X {value}\n{_USAGE}")
                break
            if letter in "Vh":
                print(f"Python {sys.version.split()[0]}" if letter == "V" else _USAGE)
                raise SystemExit
            if letter == "u":
                sys.stdout.reconfigure(line_buffering=True)
            elif letter not in _IDLE:
                raise _refuse(f"Unknown option: {word}\n{_USAGE}")
    return "", args.pop(0) if args else ""


def run(args: list[str], names: dict[str, object]) -> None:
    kind, value = _options(args)
    sys.argv = [f"-{kind}" if kind else value, *args]
    sys.path[1:] = filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    if kind == "m":
        sys.path[0] = os.getcwd()
        if value == "pip":
            raise _refuse("python3: nothing can be installed here; only the standard library is there", 1)
        return runpy._run_module_as_main(value)
    if kind == "c" or value in ("", "-"):
        source, file = (value, "<string>") if kind else (sys.stdin.buffer.read().decode("utf-8-sig"), "<stdin>")
        scripts.remember(source, file)
        return exec(compile(source, file, "exec"), names)
    file = os.path.abspath(value)
    if os.path.isdir(file) or (file.endswith((".zip", ".pyz")) and zipfile.is_zipfile(file)):
        sys.path[0] = file
        return runpy._run_module_as_main("__main__", alter_argv=False)
    try:
        with open(file, "rb") as script:
            content = script.read()
    except OSError as error:
        raise _refuse(f"python3: can't open file {file!r}: [Errno {error.errno}] {error.strerror}") from None
    sys.path[0], names["__file__"] = os.path.dirname(os.path.realpath(file)), file
    return exec(compile(content, file, "exec"), names)
