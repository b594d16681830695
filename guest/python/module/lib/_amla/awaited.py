"""Tells the tool calls that a script awaits from those that are plain.

`shop.find(id=1)` waits and gives its result, but in `await shop.find(id=1)` or `gather(*[shop.find(id=n) ...])` it must
give something to await. Only the script's text tells the two apart. Where a call reaches an `await` by a way that is
not followed here, it is plain, and the `await` raises a TypeError.
"""

import ast
import linecache
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FrameType

# These take awaitables. `wait` and `run` count only as asyncio's, since much else has those names.
_TAKERS = {"gather", "create_task", "ensure_future", "wait_for", "as_completed", "shield", "run_until_complete"}
_ASYNCIO_TAKERS = {"asyncio.wait", "asyncio.run"}
_CONTAINERS = {"list", "tuple", "set", "reversed", "enumerate"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)

# A call is known by the line and column where it ends. True: it is awaited. False: its function returns it.
type Sites = dict[tuple[int | None, int | None], bool]

_by_file: dict[str, Sites] = {}
_by_code: dict[int, tuple[CodeType, dict[int, bool]]] = {}


def forget() -> None:
    _by_file.clear()
    _by_code.clear()


def is_awaited(frame: FrameType | None) -> bool:
    """Whether the result of the call that `frame` is making will be awaited."""
    while frame and (site := _offsets(frame.f_code).get(frame.f_lasti)) is not None:
        if site:
            return True
        frame = frame.f_back
    return False


def _offsets(code: CodeType) -> dict[int, bool]:
    if id(code) not in _by_code:
        if (file := code.co_filename) not in _by_file:
            _by_file[file] = _sites("".join(linecache.getlines(file)))
        sites = _by_file[file]
        ends = ((line, column) for _, line, _, column in code.co_positions()) if sites else ()
        _by_code[id(code)] = code, {2 * number: sites[end] for number, end in enumerate(ends) if end in sites}
    return _by_code[id(code)][1]


def _sites(source: str) -> Sites:
    sites: Sites = {}
    if "await" in source or "asyncio" in source:
        tree = ast.parse(source)
        outermost = _Scope(tree, sites, None)
        scopes = [_Scope(node, sites, outermost) for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)]
        for scope in (outermost, *scopes):
            scope.mark_all()
        functions = {scope.name: scope for scope in scopes}
        for scope in (outermost, *scopes):
            scope.mark_arguments(functions)
    return sites


def own_nodes(scope: ast.AST, but: tuple[type, ...] = _FUNCTIONS) -> Iterator[ast.AST]:
    """The nodes below `scope` that are not inside a function of their own."""
    waiting = [*ast.iter_child_nodes(scope)]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, but):
            waiting += ast.iter_child_nodes(node)


class _Scope:
    def __init__(self, root: ast.AST, sites: Sites, outermost: "_Scope | None") -> None:
        self._root, self._sites, self._outermost = root, sites, outermost
        self.name: str | None = getattr(root, "name", None)
        self._awaited_names: set[str] = set()
        self._nodes = [*own_nodes(root)]
        self._held: dict[str, list[ast.expr]] = defaultdict(list)
        """What each variable is given, or has put into it."""
        for node in self._nodes:
            match node:
                case ast.Assign(targets, value):
                    for target in targets:
                        self._note(target, value)
                case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr() if node.value:
                    self._note(node.target, node.value)
                case ast.For() | ast.comprehension():
                    self._note(node.target, node.iter)
                case ast.Call(ast.Attribute(target, "append" | "add" | "extend"), [value]):
                    self._note(target, value)
                case ast.arg(name):
                    self._held[name] += []

    def _note(self, target: ast.expr, value: ast.expr) -> None:
        match target, value:
            case ast.Name(name), _:
                self._held[name].append(value)
            case ast.Subscript(container), _:
                self._note(container, value)
            case ast.Tuple(targets), ast.Tuple(parts) if len(targets) == len(parts):
                for pair in zip(targets, parts, strict=True):
                    self._note(*pair)
            case ast.Tuple([_, last]), ast.Call(ast.Attribute(_, "items") | ast.Name("enumerate")):
                self._note(last, value)

    def mark_all(self) -> None:
        returned = [self._root.body] if isinstance(self._root, ast.Lambda) else []
        for node in self._nodes:
            match node:
                case ast.Await(value):
                    self._mark(value)
                case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments) if name in _TAKERS:
                    self._mark(*(arguments if name == "gather" else arguments[:1]))
                case ast.Call(ast.Attribute(ast.Name(owner), name), [first, *_]):
                    if f"{owner}.{name}" in _ASYNCIO_TAKERS:
                        self._mark(first)
                case ast.Return(value) if isinstance(self._root, ast.FunctionDef):
                    returned.append(value)
        for call in returned:
            if isinstance(call, ast.Call):
                self._sites.setdefault((call.end_lineno, call.end_col_offset), False)

    def mark_arguments(self, functions: dict[str | None, "_Scope"]) -> None:
        """Marks what is passed to a function of the script's for a parameter that it awaits."""
        for node in self._nodes:
            match node:
                case ast.Call(ast.Name(name), values, keywords) if name in functions:
                    taker, parameters = functions[name], functions[name]._root.args
                    names = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
                    names += [parameters.vararg and parameters.vararg.arg] * len(values)
                    given = [*zip(names, values, strict=False), *((each.arg, each.value) for each in keywords)]
                    self._mark(*(value for parameter, value in given if parameter in taker._awaited_names))

    def _mark(self, *awaitables: ast.expr) -> None:
        """Each is something to await, or a collection of such things."""
        for node in awaitables:
            match node:
                case ast.Call(ast.Name(name), [inner]) if name in _CONTAINERS:
                    self._mark(inner)
                case ast.Call(ast.Name("map"), [ast.Lambda(_, inner), *_]):
                    self._mark(inner)
                case ast.Call(ast.Attribute(ast.Name(name) as inner, "values" | "items"), [], []) if name in self._held:
                    self._mark(inner)
                case ast.Call():
                    self._sites[node.end_lineno, node.end_col_offset] = True
                case ast.Name(name) if name in self._held:
                    self._awaited_names.add(name)
                    values, self._held[name] = self._held[name], []
                    self._mark(*values)
                case ast.Name() if self._outermost:
                    self._outermost._mark(node)
                case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts) | ast.Dict(_, parts):
                    self._mark(*parts)
                case ast.ListComp(inner) | ast.SetComp(inner) | ast.GeneratorExp(inner) | ast.DictComp(_, inner):
                    self._mark(inner)
                case ast.Starred(inner) | ast.Subscript(inner):
                    self._mark(inner)
                case ast.IfExp(_, one, other) | ast.BinOp(one, _, other):
                    self._mark(one, other)
