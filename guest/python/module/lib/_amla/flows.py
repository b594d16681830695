"""Finds the calls in a script's text whose values are awaited, by following each `await` back to its source.

It errs on one side only: a way that is not certain is not followed.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

type Position = tuple[int, int]
# A call is known by where it ends. True: it is awaited. False: its function returns it.
type Sites = dict[Position, bool]
# The way from a value to the awaitables in it. A step is each item, each value of a dictionary, a tuple's nth part,
# or one item or value, of which a record may have plain ones beside it.
type Path = tuple[str | int, ...]
_EACH, _VALUE, _ONE = "each", "value", "one"

# The first argument of these is awaited, or each item of it. The last two count only as asyncio's.
_TAKERS = dict.fromkeys(["create_task", "ensure_future", "wait_for", "shield", "run_until_complete", "asyncio.run"], ())
_TAKERS |= dict.fromkeys(["as_completed", "asyncio.wait"], (_EACH,))
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
_NEVER = (1 << 30, 0)
# A loop such as `a = [a]` makes ever longer paths.
_LONGEST_PATH = 4


def sites_in(source: str) -> Sites:
    sites: Sites = {}
    if "await" in source or "asyncio" in source:
        tree = ast.parse(source)
        outermost = _Scope(tree, sites, None)
        scopes = [*outermost.with_inner()]
        functions = {scope.name: scope for scope in scopes}
        for scope in scopes:
            scope.mark_all(functions)
        # An inner function may await a parameter of the one around it.
        for scope in reversed(scopes):
            scope.mark_arguments(functions)
    return sites


def own_nodes(scope: ast.AST, but: tuple[type, ...] = _FUNCTIONS) -> Iterator[ast.AST]:
    """The nodes below `scope` that are not inside a node of the kinds `but`."""
    waiting = [*ast.iter_child_nodes(scope)]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, but):
            waiting += ast.iter_child_nodes(node)


def _start(node: ast.AST) -> Position:
    return node.lineno, node.col_offset


def _end(node: ast.AST) -> Position:
    return node.end_lineno, node.end_col_offset


class _Binding(NamedTuple):
    """From `since` to `until` in the text, a variable is what `path` leads to in `source`."""

    since: Position
    source: ast.AST | None = None
    path: Path = ()
    until: Position = _NEVER


class _Scope:
    def __init__(self, root: ast.AST, sites: Sites, outer: "_Scope | None") -> None:
        self._root, self._sites, self._outer = root, sites, outer
        self.name: str | None = getattr(root, "name", None)
        self._nodes = [*own_nodes(root)]
        self._bindings: dict[str, dict[ast.AST, _Binding]] = defaultdict(dict)
        self._additions: dict[str, list[tuple[ast.expr, Path]]] = defaultdict(list)
        """What is put into each variable's list or dictionary, and where in it."""
        self._uses: dict[str, list[Position]] = defaultdict(list)
        """Where each variable is tested or indexed."""
        self._awaited_parameters: dict[str, set[Path]] = defaultdict(set)
        self._followed: set[tuple[ast.AST, Path]] = set()
        for node in self._nodes:
            self._note(node)
        self._inner = [_Scope(node, sites, self) for node in self._nodes if isinstance(node, _FUNCTIONS)]

    def with_inner(self, sharing: str = "") -> Iterator["_Scope"]:
        """This scope and those inside it, but for any that has a variable of its own named `sharing`."""
        yield self
        for inner in self._inner:
            if sharing not in inner._bindings:
                yield from inner.with_inner(sharing)

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Assign([ast.Subscript(ast.Name(name))], value):
                self._additions[name].append((value, (_VALUE,)))
            case ast.Call(ast.Attribute(ast.Name(name), "append" | "add"), [value]):
                self._additions[name].append((value, (_EACH,)))
            case ast.Call(ast.Attribute(ast.Subscript(ast.Name(name)), "append"), [value]):
                self._additions[name].append((value, (_VALUE, _EACH)))
            case ast.Call(ast.Attribute(ast.Name(name), "extend"), [value]):
                self._additions[name].append((value, ()))
            case ast.AugAssign(ast.Name(name) as target, ast.Add(), value):
                self._additions[name].append((value, ()))
                self._bindings[name][target] = _Binding(_NEVER)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                self._bind(target, _Binding(_end(node), value))
            case ast.For(target, items):
                self._bind(target, _Binding(_end(items), items, (_EACH,)))
            case _ if isinstance(node, _COMPREHENSIONS):
                for loop in node.generators:
                    self._bind(loop.target, _Binding(_start(node), loop.iter, (_EACH,), _end(node)))
            case ast.arg(name):
                self._bindings[name][node] = _Binding(_start(node), node)
            case (
                ast.If(ast.Name(name) as use) | ast.IfExp(ast.Name(name) as use) | ast.Subscript(ast.Name(name) as use)
            ):
                self._uses[name].append(_start(use))
            case ast.UnaryOp(_, ast.Name(name) as use) | ast.BoolOp(_, [ast.Name(name) as use, *_]):
                self._uses[name].append(_start(use))
            case ast.Name(name, ast.Store()):
                # A statement is noted before its parts, so this is a binding of a kind that is not followed.
                self._bindings[name].setdefault(node, _Binding(_start(node)))

    def _bind(self, target: ast.expr, binding: _Binding) -> None:
        match target:
            case ast.Name(name):
                self._bindings[name][target] = binding
            case ast.Tuple(parts) if not any(isinstance(part, ast.Starred) for part in parts):
                for number, part in enumerate(parts):
                    self._bind(part, binding._replace(path=(*binding.path, number)))

    def mark_all(self, functions: dict[str | None, "_Scope"]) -> None:
        for node in self._nodes:
            match node:
                case ast.Await(value):
                    self._mark(value, ())
                case ast.Call(ast.Name(name) | ast.Attribute(_, name), [first, *_]) if name not in functions:
                    if name == "gather":
                        self._mark(ast.Tuple(node.args), (_EACH,))
                    elif (path := _TAKERS.get(name, _TAKERS.get(ast.unparse(node.func)))) is not None:
                        self._mark(first, path)
        for call in self._returned():
            if isinstance(call, ast.Call):
                self._sites.setdefault(_end(call), False)

    def _returned(self) -> list[ast.expr | None]:
        """What a plain function hands straight to its caller. A decorator, `try` or `with` would have a say in it."""
        match self._root:
            case ast.Lambda(_, body):
                return [body]
            case ast.FunctionDef(decorator_list=[]):
                nodes = own_nodes(self._root, (*_FUNCTIONS, ast.Try, ast.TryStar, ast.With))
                return [node.value for node in nodes if isinstance(node, ast.Return)]
        return []

    def mark_arguments(self, functions: dict[str | None, "_Scope"]) -> None:
        """Marks what is passed to a function of the script's for a parameter that it awaits."""
        for node in self._nodes:
            match node:
                case ast.Call(ast.Name(name), values, keywords) if name in functions:
                    awaited, parameters = functions[name]._awaited_parameters, functions[name]._root.args
                    names = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
                    given = [*zip(names, values, strict=False), *((each.arg, each.value) for each in keywords)]
                    if parameters.vararg:
                        given.append((parameters.vararg.arg, ast.Tuple(values[len(names) :])))
                    for parameter, value in given:
                        for path in [*awaited[parameter]]:
                            self._mark(value, path)

    def _mark(self, node: ast.AST | None, path: Path) -> None:
        """What `path` leads to in the value of `node` is awaited."""
        if (node, path) in self._followed or len(path) > _LONGEST_PATH:
            return
        self._followed.add((node, path))
        match node, path:
            case ast.Name(name), _:
                self._mark_variable(name, _start(node), path)
            case ast.arg(name), _:
                self._awaited_parameters[name].add(path)
            case ast.Call(), () if not _origins(node, path):
                self._sites[_end(node)] = True
            case _:
                for part, way in _origins(node, path):
                    self._mark(part, way)

    def _mark_variable(self, name: str, at: Position, path: Path) -> None:
        """Only the last binding before `at` counts, since a name may be used again for something else."""
        if name not in self._bindings:
            if self._outer and len(self._outer._bindings.get(name, ())) <= 1:
                self._outer._mark_variable(name, (_NEVER[0] - 1, 0), path)
            return
        if earlier := [each for each in self._bindings[name].values() if each.since <= at < each.until]:
            binding = max(earlier, key=lambda each: each.since)
            # A value that the script looks at first, as with `if r:`, must be the result itself.
            if not path and binding.until == _NEVER and any(binding.since <= use < at for use in self._uses[name]):
                return
            self._mark(binding.source, binding.path + path)
            is_only = len(self._bindings[name]) == 1
            scopes = self.with_inner(name) if is_only and path else [self]
            additions = [(scope, *addition) for scope in scopes for addition in scope._additions[name]]
            for scope, value, place in additions:
                is_in_time = scope is not self or binding.since <= _start(value) < at
                # What one statement adds is all of one kind.
                leads_there = len(path) >= max(len(place), 1) and all(
                    step == wanted or (wanted == _ONE and len(additions) == 1)
                    for step, wanted in zip(place, path, strict=False)
                )
                if is_in_time and leads_there:
                    scope._mark(value, path[len(place) :])


def _origins(node: ast.AST | None, path: Path) -> list[tuple[ast.expr, Path]]:
    """The parts of an expression from which comes what `path` leads to, each with the path in it."""
    match node, path:
        case ast.IfExp(_, one, other), _:
            return [(one, path), (other, path)]
        case ast.BinOp(one, ast.Add(), other), ["each", *_]:
            return [(one, path), (other, path)]
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts), ["each", *_]:
            return [(part.value, path) if isinstance(part, ast.Starred) else (part, path[1:]) for part in parts]
        case ast.Tuple(parts), [int(number), *_] if not any(isinstance(part, ast.Starred) for part in parts):
            return [(part, path[1:]) for part in parts[number : number + 1]]
        case ast.ListComp(item) | ast.SetComp(item) | ast.GeneratorExp(item), ["each", *_]:
            return [(item, path[1:])]
        case ast.DictComp(_, value), ["value", *_]:
            return [(value, path[1:])]
        case ast.Dict(keys, values), ["value", *_]:
            return [(value, path[1:] if key else path) for key, value in zip(keys, values, strict=True)]
        case ast.Subscript(items, ast.Slice()), ["each", *_]:
            return [(items, path)]
        case ast.Subscript(items) | ast.Call(ast.Attribute(items, "popleft")), _:
            return [(items, (_ONE, *path))]
        case ast.ListComp(item) | ast.GeneratorExp(item) | ast.DictComp(_, item), ["one", *_]:
            return [(item, path[1:])]
        case ast.Call(ast.Name("list" | "tuple" | "set" | "reversed" | "deque"), [items]), ["each" | "one", *_]:
            return [(items, path)]
        case ast.Call(ast.Name("map"), [ast.Lambda(_, item), *_]), ["each"]:
            return [(item, ())] if isinstance(item, ast.Call) else []
        case ast.Call(ast.Name("enumerate"), [items, *_]), ["each", 1, *rest]:
            return [(items, (_EACH, *rest))]
        case ast.Call(ast.Name("zip"), lists), ["each", int(number), *rest]:
            return [(items, (_EACH, *rest)) for items in lists[number : number + 1]]
        case ast.Call(ast.Name("batched") | ast.Attribute(_, "batched"), [items, *_]), ["each", "each", *_]:
            return [(items, path[1:])]
        case ast.Call(ast.Attribute(mapping, "values"), []), ["each", *rest]:
            return [(mapping, (_VALUE, *rest))]
        case ast.Call(ast.Attribute(mapping, "items"), []), ["each", 1, *rest]:
            return [(mapping, (_VALUE, *rest))]
    return []
