"""Prints what `amla policy try` found."""

from __future__ import annotations

import json

from amla_caps._words.parts import counted

from .._policy.calls import ALLOWED, APPROVED, ASKED, DENIED
from .._policy.trying import UNKNOWN, Change, Trial
from ._terminal import one_line

_WAS = {ALLOWED: "allowed", APPROVED: "approved", ASKED: "not approved", DENIED: "denied"}
_NOW = {ALLOWED: "now allowed", ASKED: "now asks", DENIED: "now denied", UNKNOWN: "CANNOT TELL"}
_EXAMPLES = 3
_ROOM = 160


def show_trial(trial: Trial, *, as_json: bool, in_full: bool) -> None:
    unknown = sum(change.now == UNKNOWN for change in trial.changes)
    changed = len(trial.changes) - unknown
    if as_json:
        counts = {"calls": trial.judged, "changed": changed, "unknown": unknown}
        print(json.dumps(counts | {"changes": list(map(_as_json, trial.changes)), "notes": _notes(trial)}))
        return
    groups: dict[str, list[Change]] = {}
    for change in trial.changes:
        why = "" if change.now == ALLOWED else f" ({change.why})"
        title = f"{change.call.method}: was {_WAS[change.call.outcome]}, {_NOW[change.now]}{why}"
        groups.setdefault(title, []).append(change)
    for title, changes in groups.items():
        print(one_line(f"{title}: {counted(len(changes), 'call')}"))
        for change in changes if in_full else changes[:_EXAMPLES]:
            params = "" if change.call.params is None else json.dumps(change.call.params)
            print(one_line(f"    {change.call.place} {params[:_ROOM]}{'...' * (len(params) > _ROOM)}"))
    same = trial.judged - len(trial.changes)
    print(
        f"{counted(trial.judged, 'call')}: {same:,} the same, {changed:,} changed, {unknown:,} that the log cannot tell"
    )
    for note in _notes(trial):
        print(one_line(f"Note: {note}"))


def _as_json(change: Change) -> dict[str, object]:
    call = change.call
    facts = {"place": call.place, "method": call.method, "params": call.params}
    return {**facts, "was": call.outcome, "now": change.now, "why": change.why}


def _notes(trial: Trial) -> list[str]:
    notes = [
        f"{counted(count, 'call')} of {method} left out {path}, which a rule tests. The tool is taken to have no "
        "default there; pass --tools or --servers to use the real one"
        for (method, path), count in sorted(trial.assumed.items())
    ]
    if trial.separate_budgets > 1:
        notes.append(
            f"Each of {trial.separate_budgets:,} chains had budgets of its own; pass --shared if they share them"
        )
    if trial.delegated:
        notes.append(
            f"{counted(trial.delegated, 'call')} had a chain of several links, and the policy replaces them all"
        )
    if trial.unjudged:
        notes.append(f"Left out: {counted(trial.unjudged, 'call')} that failed for a reason that no policy changes")
    return notes
