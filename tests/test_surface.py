"""What a release made public stays. Additions are allowed, unless they are new and required."""

import json
from pathlib import Path

import pytest

from tests import surface

RELEASES = [json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("samples/surface-v*.json"))]


@pytest.mark.parametrize(
    ("section", "now"), [("python", surface.python_names), ("commands", surface.commands), ("routes", surface.routes)]
)
def test_everything_released_is_still_there(section, now):
    assert RELEASES
    assert [each for release in RELEASES for each in surface.breaks(release[section], now())] == []


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        (lambda a, b=1, c=2, *, d=3: 0, None),
        (lambda a=0, b=1: 0, None),
        (lambda a: 0, "b is gone"),
        (lambda a, b=2: 0, "b default was 1 and is 2"),
        (lambda a, b: 0, "b required was False and is True"),
        (lambda a, c=0, b=1: 0, "b position was 1 and is 2"),
        (lambda a, *, b=1: 0, "b kind was positional or keyword and is keyword-only"),
        (lambda a, b=1, *, c: 0, "c is new and required"),
    ],
)
def test_a_break_is_told_from_an_addition(changed, complaint):
    found = surface.breaks({"f": surface._function(lambda a, b=1: 0)}, {"f": surface._function(changed)})
    assert next(found, None) == (complaint and f"f parameters {complaint}")
