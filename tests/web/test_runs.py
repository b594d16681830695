"""Running scripts on the page, in Chromium and on the real guest."""

import json
import re

import pytest

from tests.web.samples import MARKUP, REFUND
from tests.web.server import served

pytestmark = pytest.mark.full


def test_the_shell_pipes_a_tool_into_jq_and_keeps_its_state(playground):
    playground.example("Pipe into jq")
    assert playground.texts("#transcript .printed") == ["damaged 440\ndelivered 639.9\nlate 285\n"]
    assert playground.calls() == [("Allowed", "link 0: shop/orders/*  ·  link 1: shop/orders/*")]

    assert playground.shell("mkdir -p a/b && cd a && cp ../orders.csv b && ln -s b/orders.csv link; n=7") == ""
    assert playground.shell("echo $PWD $n; wc -l < link; rm -r b; chmod 700 .") == "/workspace/a 7\n9\n"
    assert playground.shell("ls; stat -c %a .; touch /new 2>/dev/null || echo locked") == "link\n700\nlocked\n"
    assert playground.shell("tools | cut -d' ' -f1") == "shop.orders.list\nshop.orders.get\nshop.refunds.create\n"
    assert playground.shell("tool shop.refunds.create --order 7 --amount 5 | jq -c .") == '{"order":"7","refunded":5}\n'
    assert playground.shell("python3 -c 1; echo $?") == "python3: there is no Python on this host\n127\n"


def test_an_endless_loop_leaves_the_page_alive_and_is_undone(playground):
    page = playground.page
    playground.press("Loop for ever")
    page.locator("#output", has_text="Now spinning").wait_for()
    # The page draws a frame and runs our code while the loop is still going.
    frame = "new Promise(done => requestAnimationFrame(() => done(document.getElementById('run').textContent)))"
    assert page.evaluate(frame) == "Stop"
    playground.finish()
    assert playground.texts("#output .failure")[0].startswith("timeout the script ran for more than 5 seconds")
    assert playground.replay().startswith("Identical up to the point")
    assert playground.shell("ls orders.csv") == "orders.csv\n"

    page.fill("#command", "while :; do :; done")
    page.press("#command", "Enter")
    page.locator("#status", has_text="Running").wait_for()
    page.press("#command", "Control+c")
    playground.finish()
    assert playground.texts("#transcript .failure strong") == ["cancelled"]


def test_every_limit_is_a_result_and_the_sandbox_stays_usable(playground):
    for script, failure in {
        "const down = () => [0].map(down); down()": "limit the script nests or recurses too deeply",
        "for (const all = []; ; ) all.push(new ArrayBuffer(2e8))": "memory ",
        "for (;;) console.log('x'.repeat(99))": "limit the output reached its limit of 256 KiB",
        "for (;;) process.stdout.write('x')": "limit the output reached its limit of 10000 writes",
        "await Promise.all(Array.from({length: 501}, () => shop.orders.list({})))": "limit a run may make 500",
        "require('fs').writeFileSync('big', new Uint8Array(7e7))": "limit the files would pass",
        "\nnull.x": "error line 2: TypeError",
    }.items():
        playground.javascript(script)
        assert playground.texts("#output .failure")[0].startswith(failure), script
    assert playground.javascript("return 6 * 7") == "42"


def test_markup_from_a_script_stays_text(playground):
    playground.javascript(f"""const markup = {json.dumps(MARKUP)};
        console.log(markup);
        require("fs").writeFileSync("<img src=x>", markup);
        await shop.refunds.create({{order: markup, amount: 1}});
        await mail.send({{to: markup, text: markup}}).catch(() => {{}});
        throw new Error(markup);""")
    assert [verdict for verdict, _ in playground.calls()] == ["Allowed", "Denied"]
    assert all(json.dumps(MARKUP) in shown for shown in playground.texts("#calls code"))
    assert playground.texts("#output")[0].count(MARKUP) == 2
    playground.tab("Files")
    playground.press("<img src=x>")
    assert playground.texts("#file-preview") == [MARKUP]
    playground.assert_no_markup()
    # Even a fault of the page's own could not turn text into markup.
    refused = "() => { try { document.createElement('p').innerHTML = '<b>' } catch (error) { return error.name } }"
    with playground.page.context.browser.new_context() as unwatched:
        page = unwatched.new_page()
        page.goto(playground.page.url)
        assert page.evaluate(refused) == "TypeError"


def test_the_examples_work_whatever_was_done_in_the_shell_and_leave_it_so(playground):
    page = playground.page
    playground.shell("mkdir w && cd w; sort() { echo mine; }")
    playground.press("Loop for ever")
    page.locator("#output > *", has_text=re.compile(".")).first.wait_for()
    assert playground.texts("#output") == ["Deleted orders.csv. Now spinning…\n"]
    page.click("#run")
    playground.finish()
    # Run by hand, the same script starts in the shell's folder.
    page.click("#run")
    page.locator("#output", has_text="Now spinning").wait_for()
    playground.example("Pipe into jq")
    assert playground.texts("#transcript .printed")[-1] == "damaged 440\ndelivered 639.9\nlate 285\n"
    advised = page.inner_text("#caption").partition("try ")[2].removesuffix(".")
    assert playground.shell(advised).startswith("These files exist")
    assert playground.shell("pwd; sort") == "/workspace/w\nmine\n"


SLOW_REFUND = """await shop.refunds.create({order: 'A-101', amount: 40});
await new Promise(done => setTimeout(done, 2000));
return 'done'"""


def test_a_double_click_on_run_runs_once_and_to_the_end(playground):
    playground.page.fill("#script", SLOW_REFUND)
    playground.page.dblclick("#run", delay=60)
    playground.finish()
    assert (playground.texts("#output"), playground.texts("#chain .figure")[-1]) == (["done\n"], "210 of 250 left")


def test_the_keys_for_run_do_not_start_a_run_again(playground):
    page = playground.page
    page.fill("#script", SLOW_REFUND)
    page.press("#script", "Control+Enter")
    page.locator("#calls .allowed").wait_for()
    page.press("#script", "Control+Enter")
    playground.finish()
    assert (playground.texts("#output"), playground.texts("#chain .figure")[-1]) == (["done\n"], "210 of 250 left")

    page.fill("#script", REFUND % 1)
    page.keyboard.down("Control")
    for _ in range(3):  # A key that is held down repeats.
        page.keyboard.down("Enter")
        playground.finish()
    assert playground.texts("#chain .figure")[-1] == "209 of 250 left"


@pytest.mark.parametrize("way", ["licences", "elsewhere"])
def test_after_going_back_the_script_that_is_shown_is_the_one_that_runs(playground, way):
    page, url = playground.page, playground.page.url
    playground.example("Grab more power")
    playground.example("Forge a token")
    playground.tab("Playground")
    if way == "licences":
        playground.page.get_by_role("link", name="Licences").click()
    else:
        page.goto(f"{url}licenses.txt")
    page.wait_for_load_state()
    if page.url != url:
        page.go_back()
        page.locator("#status", has_text="Ready").wait_for()
    assert "\n".join(playground.texts("#coloured div")) == page.input_value("#script")
    assert (page.input_value("#token") == "") == (playground.texts("#verdict h3") == ["No token yet"])


def test_a_loaded_page_needs_no_server(visit):
    with served() as url:
        playground = visit(url)
    assert playground.javascript("return 6 * 7") == "42"
    assert playground.replay().startswith("Identical: ")
    assert playground.javascript("for (;;) process.stdout.write('x')").endswith("were undone.")
    assert playground.shell("wc -l < orders.csv") == "9\n"


@pytest.mark.parametrize("name", ["guest.wasm", "worker.js"])
def test_a_failed_download_is_named_at_once(browser, url, name):
    with browser.new_context() as context:
        page = context.new_page()
        page.route(f"**/{name}", lambda route: route.abort())
        page.goto(url)
        page.locator("#status", has_not_text="Loading").wait_for()
        assert f"the connection failed while fetching {name}. Reload" in page.inner_text("#status")
