"""The check `read_only_sql`: whether text is one statement that only reads, in SQLite, PostgreSQL and MySQL alike.

The dialect is not known, and sqlglot accepts more than any database does. So the work has two steps:

1. The text is cut into tokens by the rules that the three share. What any two of them cut differently is in doubt.
2. sqlglot parses those tokens, with comments left out and quoted text blanked, so that its own lexer decides nothing.

What a database itself defines is not seen. A view, an operator, or a function with a well-known name can do anything.
"""

from __future__ import annotations

import re
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from .._wire.errors import AmlaError

if TYPE_CHECKING:
    from sqlglot import exp

MAX_CHARACTERS = 20_000
MAX_TOKENS = 2_000
MAX_DEPTH = 16

_TOKEN = r"""(?xs)
    (?P<blank> [ \t\r\n]+
        # MySQL needs a space after the dashes, and only PostgreSQL ends the line at a lone carriage return.
        | --(?:[ \t][^\r\n]*)?(?:\r?\n|\Z)
        # Only PostgreSQL nests comments, and MySQL obeys those that begin with "!", "M!" or "+".
        | /\*(?![!+]|[Mm]!)(?:(?!/\*|\*/).)*+\*/ )
    # A backslash may or may not escape, which matters only before a quote or another backslash.
    | (?P<text> [EeNn]?'(?:[^'\\]|''|\\[^'\\])*+' )
    # Where backticks and brackets are no quotes, their content is code. In PostgreSQL "a[1].f" calls f.
    | (?P<quoted> "(?:[^"\\]|""|\\[^"\\])*+" | `[\w ]+` | \[[\w ]+\] )
    | (?P<number> (?>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[Ee][+-]?[0-9]+)?)(?![\w.$]) )
    | (?P<word> (?!\d)\w++(?!\$) )
    # In SQLite a parameter's name takes in a following parenthesis, with any quotes inside it.
    | (?P<parameter> \? | (?:\$[0-9]++|:[A-Za-z]\w*+)(?![\w$]|[\w:]*+\() )
    | (?P<sign> ::(?!:) | ->>? | <> | [<>!=]= | \|\| | << | >> | !?~\*? | -(?!-) | /(?!\*) | [+*%<>=&|(),.;] )
"""
# These stand for tokens whose content does not matter. No word of a statement is in upper case once it is cut.
_BLANKED = {"text": "''", "number": "1", "parameter": "1"}
_QUOTED, _BRACKETED, _PURE, _UNKNOWN = "QUOTED", "BRACKETED", "PURE_FUNCTION", "UNKNOWN_NAME"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WRITING_VERBS = _words("alter create delete drop grant insert merge reindex replace revoke truncate update vacuum")
# "for" and "lock" begin the clauses that lock rows. The rest of these write, in some place in a statement.
_NOT_IN_A_QUERY = (_WRITING_VERBS - {"replace"}) | _words("for into lock procedure")
# SQLite runs a pragma, or reads files, through tables of these names, and MariaDB advances a sequence by "s.nextval".
_ACTIVE_NAME = r"(?i)\W?(?:pragma_\w*|fsdir|zipfile|nextval)\W?"
# In PostgreSQL these are functions, also where a table is due.
_BARE_FUNCTION = r"(?:current_\w+|(?:session_|system_)?user|localtime(?:stamp)?)"
# The keywords and types that a parenthesis may follow, and the pure functions that have a syntax of their own.
_SYNTAX = _words(
    """
    all and any as between by case cube distinct else except exists filter from group having ilike in intersect join
    lateral like limit materialized not offset on or over rollup row select sets some then union using values when where
    char character decimal numeric timestamp varchar cast extract group_concat position substring trim
    """
)
_PURE_FUNCTIONS = _words(
    """
    array_agg avg bool_and bool_or corr count covar_pop covar_samp every grouping max min mode
    percentile_cont percentile_disc stddev stddev_pop stddev_samp string_agg sum total var_pop var_samp variance
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number

    coalesce greatest if ifnull iif least nullif typeof
    abs acos asin atan atan2 ceil ceiling cos degrees exp floor ln log log10 log2 mod pi pow power radians rand random
    round sign sin sqrt tan trunc

    ascii btrim char_length chr concat concat_ws format hex initcap instr left length locate lower lpad ltrim md5
    octet_length printf quote regexp_like regexp_replace regexp_substr replace reverse right rpad rtrim
    split_part starts_with strpos substr substring_index translate unicode upper

    age curdate date date_add date_format date_part date_sub date_trunc datediff datetime day dayofweek
    from_unixtime hour julianday make_date minute month now quarter second str_to_date strftime time timestampdiff
    to_char to_date to_number to_timestamp unix_timestamp unixepoch week year

    array_length array_to_string cardinality json json_agg json_array json_array_length json_arrayagg json_build_array
    json_build_object json_extract json_group_array json_group_object json_object json_type json_unquote json_valid
    jsonb_agg jsonb_array_length jsonb_build_object jsonb_typeof row_to_json to_json to_jsonb
    """
)


def read_only_sql(text: object) -> bool | None:
    """True for one statement that surely only reads, False for text that writes, and None for anything else."""
    try:
        import sqlglot  # noqa: F401
    except ImportError:
        raise AmlaError('it needs sqlglot: install the extra "sql", or pip install sqlglot') from None

    tokens = _tokens(text) if type(text) is str else None
    if not tokens:
        return None
    if any(before == ";" and token in _WRITING_VERBS for before, token in pairwise([";", *tokens])):
        return False
    if tokens[-1] == ";":
        tokens.pop()
    for opening in (["explain", "query", "plan"], ["explain"]):
        if tokens[: len(opening)] == opening:
            return _only_reads(tokens[len(opening) :]) or None
    return _only_reads(tokens)


def _tokens(text: str) -> list[str] | None:
    """The tokens, with words in lower case. None if databases may differ about them, or there are too many."""
    # A driver written in C may end the text at a NUL.
    if len(text) > MAX_CHARACTERS or "\0" in text:
        return None
    tokens, position, pattern = [], 0, re.compile(_TOKEN)
    while position < len(text):
        found = pattern.match(text, position)
        if found is None or re.fullmatch(_ACTIVE_NAME, found[0]):
            return None
        position, kind, token = found.end(), found.lastgroup, found[0]
        if kind == "quoted" or (kind == "word" and not token.isascii()):
            tokens.append(_BRACKETED if token[0] == "[" else _QUOTED)
        elif kind != "blank":
            tokens.append(_BLANKED.get(kind or "", token.lower()))
    return tokens if len(tokens) <= MAX_TOKENS else None


def _only_reads(tokens: list[str]) -> bool | None:
    from sqlglot import exp

    marked = _with_calls_marked(tokens)
    tree = None if marked is None else _parse(marked)
    if marked is None or tree is None:
        return None
    if tree.find(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into):
        return False
    statements = [tree, *(cte.this for cte in tree.find_all(exp.CTE))]
    if not all(isinstance(each, exp.Query | exp.Values) for each in statements) or tree.find(exp.Command):
        return None
    if _NOT_IN_A_QUERY.intersection(tokens):
        return None
    # Only the name of a CTE or an alias, before its list of columns, may be unknown. Any other is a function's.
    if marked.count(_UNKNOWN) != sum(alias.name == _UNKNOWN for alias in tree.find_all(exp.TableAlias)):
        return None
    # No function may stand for a table: in PostgreSQL, "SELECT n.f FROM abs(1) n" calls f(1).
    for node in tree.find_all(exp.From, exp.Join, exp.Lateral):
        if not isinstance(node.this, exp.Table | exp.Subquery | exp.Values | exp.Lateral):
            return None
    for table in tree.find_all(exp.Table):
        if not isinstance(table.this, exp.Identifier) or (not table.db and re.fullmatch(_BARE_FUNCTION, table.name)):
            return None
    return True


def _with_calls_marked(tokens: list[str]) -> list[str] | None:
    """Replaces each name before a parenthesis with a mark of its kind. None if an unknown function may be called."""
    marked = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        # In PostgreSQL, "(1).f" calls f(1).
        if after == "." and (not token.isidentifier() or token == _BRACKETED):
            return None
        if after != "(" or not token.isidentifier() or (token in _SYNTAX and before != "."):
            marked.append(token)
        elif token in _PURE_FUNCTIONS and before != ".":
            # sqlglot rewrites the functions that it knows, and may drop an argument from the tree.
            marked.append(_PURE)
        elif before in ("with", "recursive", ",", "as", "into"):
            marked.append(_UNKNOWN)
        else:
            return None
    return marked


def _parse(tokens: list[str]) -> exp.Expr | None:
    import sqlglot

    if not tokens or tokens[0] not in ("select", "with", "values", "(") or ";" in tokens or _depth(tokens) > MAX_DEPTH:
        return None
    for dialect in ("postgres", "mysql", "sqlite"):
        try:
            # sqlglot backtracks, at a cost that can double with each join. Nodes that it throws away count as well.
            return sqlglot.parse_one(" ".join(tokens), read=dialect, max_nodes=4 * len(tokens) + 16)
        except Exception:  # Besides its own errors it raises whatever a malformed call causes, and RecursionError.
            continue
    return None


def _depth(tokens: list[str]) -> int:
    steps = {"(": 1, "case": 1, ")": -1, "end": -1}
    return max(accumulate((steps.get(token, 0) for token in tokens), lambda depth, step: max(depth + step, 0)))
