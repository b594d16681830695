"""Gets the answers that the trust decision asks for: from the verifier's checks, and from the ledger's sources."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import NamedTuple

from .._decide.facts import Admitted, Question
from .._decide.sources import Questions
from .._wire.constraints import CHECK
from .._wire.errors import AmlaError
from .._wire.showing import plain
from ..ledger._base import Cancelled
from .books import Books
from .checks import Check


class Consulted(NamedTuple):
    answers: Mapping[Question, bool]
    troubles: Mapping[str, str]
    """Why a check gave no answer, by its name. Like `full`, it is only for the message of a denial."""
    full: frozenset[int]


NOTHING_ASKED = Consulted({}, {}, frozenset())


def consult(
    questions: Questions,
    chain: Admitted,
    checks: Mapping[str, Check],
    books: Books | None,
    cancelled: Cancelled | None,
) -> Consulted:
    """Raises `LedgerError` if the sources cannot be read."""
    answers: dict[Question, bool] = {}
    troubles: dict[str, str] = {}
    of_sources: Questions = {}
    for asked, value in questions.items():
        if asked.operator != CHECK:
            of_sources[asked] = value
        elif cancelled is None or not cancelled():
            outcome = _run(checks, asked.name, value)
            if isinstance(outcome, bool):
                answers[asked] = outcome
            else:
                troubles[asked.name] = outcome
    if not of_sources or books is None:
        return Consulted(answers, troubles, frozenset())
    held = books.look_up(chain, of_sources, cancelled)
    return Consulted(answers | held.answers, troubles, held.full)


def _run(checks: Mapping[str, Check], name: str, value: object) -> bool | str:
    """The check's answer, or why there is none."""
    if name not in checks:
        return "is not known here; the host must pass it in checks="
    try:
        # It gets a copy, so that it cannot alter what the tool gets.
        answer = checks[name](copy.deepcopy(value))
    except Exception as error:
        import logging

        logging.getLogger("amla_caps").exception("the check %s failed", name)
        # The message of the host's own exception may hold a secret, and a denial goes to the model.
        return f"failed: {plain(str(error))}" if isinstance(error, AmlaError) else "failed"
    if answer is None or type(answer) is bool:
        return "cannot tell" if answer is None else answer
    if hasattr(answer, "__await__") and hasattr(answer, "close"):
        answer.close()
    return f"gave a {type(answer).__name__}; it must be a plain function that gives True, False or None"
