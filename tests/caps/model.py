"""A second evaluator, as naive as can be: the specification's words, with fractions and regular expressions."""

import re
from fractions import Fraction

from tests.caps import forge as f

MISSING, MISSHAPEN = object(), object()


def matches(pattern, method):
    parts = ("(/[^/]+)*" if each == "**" else "/" + each.replace("*", "[^/]*") for each in pattern.split("/"))
    return re.fullmatch("".join(parts), "/" + method) is not None


def typed(value):
    if isinstance(value, bool):
        return "bool", value
    if isinstance(value, int | float | bytes):
        return "number", Fraction(value.decode() if isinstance(value, bytes) else repr(value))
    return type(value).__name__, value


def find(value, segments):
    if value is None:
        return [MISSING]
    if not segments:
        return [value]
    first, *rest = segments
    if first == "*":
        return [found for each in value for found in find(each, rest)] if type(value) is list and value else [MISSHAPEN]
    if type(value) is dict:
        return find(value.get(first), rest)
    if type(value) is list and re.fullmatch("0|[1-9][0-9]*", first):
        return find(dict(enumerate(value)).get(int(first)), rest)
    return [MISSHAPEN]


def passes(code, found, operand=None):
    if found is MISSING or found is MISSHAPEN:
        return code == f.NOT_EXISTS and found is MISSING
    kind, value = typed(found)
    if code in (f.LT, f.LTE, f.GT, f.GTE):
        bound = typed(operand)[1]
        return kind == "number" and [value < bound, value <= bound, value > bound, value >= bound][code - f.LT]
    if code in (f.EQ, f.NE, f.IN, f.NOT_IN):
        members = [typed(each) for each in (operand if code in (f.IN, f.NOT_IN) else [operand])]
        return kind in dict(members) and ((kind, value) in members) == (code in (f.EQ, f.IN))
    if code in (f.EXISTS, f.NOT_EXISTS):
        return code == f.EXISTS
    if code == f.MAX_LENGTH:
        return kind in ("str", "list") and len(value) <= operand
    if kind != "str":
        return False
    if code == f.PATH_UNDER:
        segments = value.split("/")
        plain = all(each.strip(". ") or not each for each in segments) and "" not in segments[1:-1]
        return plain and "\\" not in value and segments[: operand.count("/") + 1] == operand.split("/")
    tests = {f.STARTS_WITH: value.startswith, f.ENDS_WITH: value.endswith, f.CONTAINS: value.__contains__}
    return tests[code](operand)


def holds(constraint, params):
    code, *rest = constraint
    if code in (f.ALL, f.ANY):
        return (all if code == f.ALL else any)(holds(each, params) for each in rest)
    return all(passes(code, found, *rest[1:]) for found in find(params, rest[0].split("/")))


def capability_holds(capability, method, params):
    summands = [[f.GTE, path, 0] for path, _ in capability.get(4, [])]
    return (
        matches(capability[1], method)
        and all(holds(each, params) for each in capability.get(2, []) + summands)
        and set(params) <= set(capability.get(7, params))
    )


class Model:
    """Keeps every payment, and adds them up again for each call. A link is a pair of an id and its capabilities."""

    def __init__(self):
        self.payments = []

    def decide(self, links, method, params, now):
        """The code, the link that refused, and the payments that the call would make."""
        for index, (_, capabilities) in enumerate(links):
            if not any(capability_holds(each, method, params) for each in capabilities):
                matched = any(matches(each[1], method) for each in capabilities)
                return "constraint_failed" if matched else "method_not_allowed", index, []
        payments = []
        for index, (link_id, capabilities) in enumerate(links):
            for position, capability in enumerate(capabilities):
                if capability_holds(capability, method, params) and self._fits(
                    link_id, position, capability, params, now
                ):
                    payments.append((link_id, position, params, now))
                    break
            else:
                return "budget_exhausted", index, []
        return "allowed", None, payments

    def spent(self, link_id, position, capability, path, now, extra=()):
        per = capability.get(5, 2**62)
        calls = [each[2] for each in self.payments if each[:2] == (link_id, position) and each[3] // per == now // per]
        calls += extra
        return sum(typed(n)[1] for each in calls for n in find(each, path.split("/"))) if path else len(calls)

    def _fits(self, link_id, position, capability, params, now):
        return all(self.spent(link_id, position, capability, p, now, [params]) <= n for p, n in limits(capability))


def limits(capability):
    calls = [(None, capability[3])] if 3 in capability else []
    return calls + [(path, typed(limit)[1]) for path, limit in capability.get(4, [])]
