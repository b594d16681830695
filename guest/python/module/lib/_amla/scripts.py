"""Runs a run's script, in which `await` and `return` may stand outside any function."""

import __future__

import ast
import asyncio
import linecache
from types import CodeType, CoroutineType

from .flows import own_nodes

_LAST = "<last expression>"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def remember(source: str, file: str) -> None:
    """Lets tracebacks show the lines of source that is in no file."""
    lines = source.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    linecache.cache[file] = (len(source), None, [f"{line}\n" for line in lines], file)


def run(source: str, file: str, names: dict[str, object]) -> tuple[object, bool]:
    """The script's value, and whether it came from a `return`."""
    remember(source, file)
    tree = compile(source, file, "exec", ast.PyCF_ONLY_AST)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        target = ast.copy_location(ast.Name(_LAST, ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    try:
        code = compile(tree, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError as error:
        if error.msg != "'return' outside function":
            raise
        code = None
    returned = _awaited(eval(code or _as_function(tree, file), names))
    last_value = _awaited(names.pop(_LAST, None))
    return (last_value, False) if returned is None else (returned, True)


def _awaited(value: object) -> object:
    while isinstance(value, CoroutineType):
        value = asyncio.run(value)
    return value


def _as_function(tree: ast.Module, file: str) -> CodeType:
    """The code of a function whose variables are all global.

    Turning `return` into an exception would be simpler, but `except:` would catch it and `with` would roll back.
    """
    body = _ForFunction()
    statements = body.visit(tree).body
    nodes = [*own_nodes(tree, _DEFINITIONS)]
    if stray := next((node for node in nodes if isinstance(node, (ast.Yield, ast.YieldFrom))), None):
        raise SyntaxError("'yield' outside function", (file, stray.lineno, stray.col_offset + 1, None))
    waits = (ast.Await, ast.AsyncFor, ast.AsyncWith)
    is_async = any(isinstance(node, waits) or getattr(node, "is_async", False) for node in nodes)

    def compiled(*first: ast.stmt) -> CodeType:
        function = (ast.AsyncFunctionDef if is_async else ast.FunctionDef)("<module>", ast.arguments(), [*first])
        function.body += statements
        module = compile(ast.fix_missing_locations(ast.Module([function])), file, "exec", body.flags)
        return next(constant for constant in module.co_consts if isinstance(constant, CodeType))

    trial = compiled()
    # Without the flags CO_OPTIMIZED and CO_NEWLOCALS, `locals()` and `exec` see the globals, as they do in a module.
    code = compiled(ast.Global([_LAST, *trial.co_varnames, *trial.co_cellvars]))
    return code.replace(co_flags=code.co_flags & ~3)


class _ForFunction(ast.NodeTransformer):
    """Rewrites the statements that a function may not have."""

    flags = 0

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.ImportFrom("__future__", features):
                for feature in features:
                    self.flags |= getattr(__future__, feature.name).compiler_flag & ~__future__.CO_NESTED
                return ast.copy_location(ast.Pass(), node)
            case ast.ImportFrom(_, [ast.alias("*")]):
                (call,) = ast.parse(f"exec({ast.unparse(node)!r}, globals())").body
                return ast.increment_lineno(call, node.lineno - 1)
            case ast.AnnAssign():
                node.simple = 0
        return node if isinstance(node, (*_DEFINITIONS, ast.expr)) else self.generic_visit(node)
