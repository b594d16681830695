"""Replays on the page, in Chromium."""

import pytest

pytestmark = pytest.mark.full


def test_a_replay_goes_step_by_step_and_charges_nothing(playground):
    page = playground.page
    playground.example("Drain a budget")
    calls, output, left = playground.calls(), playground.texts("#output"), playground.texts("#chain .figure")
    assert calls[-1] == ("Denied", "link 1: the call needs 75 with 40 left, but the rule is total amount at most 250")
    playground.press("Replay")
    page.locator("#replay-step", has_text="Step 0 of").wait_for()
    assert (playground.calls(), playground.texts("#chain .figure")[-1]) == ([], "250 of 250 left")
    playground.press("Next step")
    page.locator("#replay-step", has_text="Step 1 of").wait_for()
    assert playground.calls() == calls[:1]
    assert playground.replay().startswith("Identical: ")
    assert (playground.calls(), playground.texts("#output")) == (calls, output)
    playground.press("Close")
    assert playground.texts("#chain .figure") == left

    playground.javascript("require('fs').appendFileSync('log', `${Math.random()}`); return [Date.now(), Math.random()]")
    assert playground.replay().startswith("Identical: ")


def test_a_replay_notices_a_guest_that_computes_something_else(playground):
    playground.javascript("return 1111")
    playground.page.evaluate("""() => {
        const post = Worker.prototype.postMessage;
        Worker.prototype.postMessage = function (data) {
            post.call(this, data.message ? {...data, message: data.message.with(-1, 50)} : data);
        };
    }""")
    assert playground.replay() == "The replay diverged: the output differs."
    assert playground.texts("#output") == ["1112\n"]


@pytest.mark.parametrize(("example", "output"), [("Allow and deny", "#output"), ("Pipe into jq", "#transcript")])
@pytest.mark.parametrize("steps", [0, 1])
def test_closing_a_replay_midway_brings_back_the_results_of_the_run(playground, example, output, steps):
    def results():
        return playground.calls(), playground.texts(f"{output}, #chain .figure, #chain .denied, #chain .allowed")

    playground.example(example)
    before = results()
    playground.press("Replay")
    for _ in range(steps):
        playground.press("Next step")
    playground.page.locator("#replay-step", has_text=f"Step {steps} of").wait_for()
    playground.press("Close")
    assert results() == before


def test_a_replay_that_is_closed_with_steps_in_line_plays_none_of_them(playground):
    playground.example("Allow and deny")
    output = playground.texts("#output")
    playground.press("Replay")
    playground.page.locator("#replay-bar").wait_for()
    playground.page.evaluate(
        "for (const id of ['next', 'next', 'close']) document.getElementById(`replay-${id}`).click()"
    )
    assert playground.shell("echo after") == "after\n"
    assert playground.texts("#output") == output


def test_a_replay_says_when_its_script_is_not_the_one_that_is_shown(playground):
    playground.javascript("return 1")
    assert "edited" not in playground.replay()
    playground.page.fill("#script", "return 2")
    assert playground.replay().endswith("This is the script as it ran, before you edited it.")
