"""Times our way and a peer's in turns, so that the machine's moods fall on both alike."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

Side = Callable[[int], object]
"""Does the work once. It is given a number that never repeats, and returns its answer."""


@dataclass
class Race:
    name: str
    peer: str
    ours: Side
    theirs: Side
    answer: object
    turns: int = 1
    rounds: int = 21


@dataclass
class Timing:
    race: Race
    ours: float
    theirs: float
    ratio: float


def run(race: Race) -> Timing:
    """The median seconds for one turn of each side, and the median of the rounds' ratios. The first round warms up."""
    times: tuple[list[float], list[float]] = ([], [])
    for number in range(race.rounds + 1):
        for index in (0, 1) if number % 2 else (1, 0):
            side, turns = (race.ours, race.theirs)[index], range(number * race.turns, (number + 1) * race.turns)
            began = time.perf_counter()
            answers = [side(turn) for turn in turns]
            times[index].append((time.perf_counter() - began) / race.turns)
            if wrong := [answer for answer in answers if answer != race.answer]:
                raise SystemExit(
                    f"{race.name}: {('amla', race.peer)[index]} answers {wrong[0]!r:.300}, not {race.answer!r:.300}"
                )
    ours, theirs = (each[1:] for each in times)
    ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    return Timing(race, statistics.median(ours), statistics.median(theirs), ratio)


def duration(seconds: float) -> str:
    unit, size = next(
        (unit, size) for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= size
    )
    return f"{seconds / (size or 1e-9):.3g} {unit}"
