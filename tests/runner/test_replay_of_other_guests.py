"""A recording that another release's guest made gives all its results, and says which were not recomputed."""

import json
import warnings
from pathlib import Path

import pytest

from amla_runner import Divergence, replay
from amla_runner._guest import cache
from amla_runner._history import recording, stream
from tests.runner.helpers import amla

# The first release made this. Its JavaScript rounded a tool's large integers, and could not write a BigInt.
SAMPLE = Path(__file__).parents[1] / "samples" / "recording-v1-other-guest.cbor"
ROUNDED = 1234567890123456800


def test_every_result_is_the_recorded_one():
    with pytest.warns(UserWarning, match="was not recomputed") as notes:
        results = replay(SAMPLE)
    assert [str(note.message).split()[1] for note in notes] == ["2", "3", "4", "5", "6"]
    assert [(result.exit_code, result.stdout, result.value, result.undone) for result in results] == [
        (0, "text\n", "text", False),
        (0, f'removed\n{{"id":{ROUNDED}}}\n', {"id": ROUNDED}, False),
        (0, f"order {ROUNDED}\n", f"order {ROUNDED}", False),
        (1, "", None, False),
        (1, "", None, False),
        (130, f"{ROUNDED}\n", None, True),
        (0, "keptseen", None, False),
    ]
    assert [(call.method, call.params, call.outcome) for at in (1, 3, 5) for call in results[at].calls] == [
        ("find", {}, "ok"),
        ("remove", {"id": ROUNDED}, "ok"),
        ("find", {}, "ok"),
        ("pay", {"amount": 5}, "ok"),
        ("pay", {"amount": 9}, "denied"),
        ("find", {}, "ok"),
        ("read", {}, "abandoned"),
    ]
    assert [(result.error.kind, result.error.line) for result in results[3:6]] == [
        ("denied", 2),
        ("script", 1),
        ("cancelled", None),
    ]
    assert "amount is 9" in str(results[3])


def test_the_command_says_which_runs_were_not_recomputed():
    done = amla("replay", SAMPLE, "--json")
    assert [json.loads(line)["recomputed"] for line in done.stdout.splitlines()] == [True, *[False] * 5, True]
    assert (done.returncode, "7 runs replayed, 5 of them not recomputed" in done.stderr) == (0, True)
    assert f"the recorded output was:\n  > order {ROUNDED}\n" in amla("replay", SAMPLE, "--step").stdout


def naming(guest, path):
    with SAMPLE.open("rb") as file:
        first, *rest = stream.read(file, "recording", recording.SHAPES)
    path.write_bytes(stream.opening("recording") + stream.batch([first, ("guest", guest), *rest]))
    return path


def test_only_this_guests_own_recording_diverges(tmp_path):
    with pytest.warns(UserWarning, match="was not recomputed"):
        assert len(replay(naming(bytes(32), tmp_path / "other"))) == 7
    with pytest.raises(Divergence, match="run 2 diverges: call 2 was remove"):
        replay(naming(cache.digest(), tmp_path / "own"))


def test_runs_that_come_out_the_same_are_recomputed_without_a_word():
    with warnings.catch_warnings(action="error"):
        assert len(replay(SAMPLE.with_name("recording-v1.cbor"))) == 4
