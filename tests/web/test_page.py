"""The page in Chromium, on the real guest."""

import json

import pytest

from amla_caps import MethodCapability, Param, SigningKey, mint

pytestmark = pytest.mark.full

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
REFUND = "return await shop.refunds.create({order: 'A-101', amount: %s})"


def assert_no_markup(playground):
    assert playground.page.locator("main img, main script").count() == 0
    assert playground.page.title() == "amla playground"


def test_the_shell_pipes_a_tool_into_jq_and_keeps_its_state(playground):
    playground.example("Pipe into jq")
    assert playground.texts("#transcript .printed") == ["damaged 440\ndelivered 639.9\nlate 285\n"]
    assert playground.calls() == [("Allowed", "link 0: shop/orders/*  ·  link 1: shop/orders/*")]

    assert playground.shell("mkdir -p a/b && cd a && cp ../orders.csv b && ln -s b/orders.csv link; n=7") == ""
    assert playground.shell("echo $PWD $n; wc -l < link; rm -r b; chmod 700 .") == "/workspace/a 7\n9\n"
    assert playground.shell("ls; stat -c %a .; touch /new 2>/dev/null || echo locked") == "link\n700\nlocked\n"
    assert playground.shell("tools | cut -d' ' -f1") == "shop.orders.list\nshop.orders.get\nshop.refunds.create\n"
    assert playground.shell("tool shop.refunds.create --order 7 --amount 5 | jq -c .") == '{"order":"7","refunded":5}\n'


def test_each_call_shows_the_link_and_the_rule_that_decided(playground):
    playground.example("Allow and deny")
    assert playground.calls() == [
        ("Allowed", "link 0: shop/refunds/*  ·  link 1: shop/refunds/create"),
        ("Denied", "link 1: amount is 400, but the rule is amount <= 100"),
    ]
    assert playground.texts("#output .failure")[0].startswith("denied line 5: link 1 refuses")
    assert playground.texts("#chain .link.denied .tag, #chain .rule.denied") == ["Link 1", "amount <= 100"]
    assert playground.texts("#chain .figure") == ["9 of 10 left", "960 of 1000 left", "210 of 250 left"]
    playground.page.click("#calls .allowed")
    assert playground.texts("#chain .capability.allowed .pattern") == ["shop/refunds/*", "shop/refunds/create"]

    playground.page.get_by_label("Run as Support agent").check()
    assert json.loads(playground.javascript(REFUND % 400)) == {"order": "A-101", "refunded": 400}
    playground.javascript(REFUND % "'40'")
    assert playground.calls() == [("Mistake", "the tool takes exactly {order: string, amount: number}")]
    assert playground.texts("#chain .figure") == ["8 of 10 left", "560 of 1000 left", "210 of 250 left"]

    playground.example("Grab more power")
    assert playground.texts("#output") == ["method_not_allowed\nmethod_not_allowed\nconstraint_failed\n"]


def test_editing_and_delegating(playground):
    page = playground.page
    playground.javascript(REFUND % 40)
    playground.press("Edit link 1")
    page.fill("#link-policy", wrong := '[[allow]]\nmethod = "shop/**"\nparams = { amount = "<=1,000" }')
    page.click("dialog .primary")
    assert 'cannot read "<=1,000"' in page.inner_text("#link-error")
    assert page.input_value("#link-policy") == wrong
    page.fill("#link-policy", wrong.replace(",", ""))
    page.click("dialog .primary")
    playground.javascript(REFUND % 900)
    assert playground.calls() == [("Denied", "link 0: amount is 900, but the rule is amount <= 500")]

    playground.press("Delegate to")
    page.click("dialog .primary")
    playground.javascript(script := "for (;;) await shop.refunds.create({order: 'A-101', amount: 0.1})")
    assert playground.calls()[2:] == [
        ("Denied", "link 2: the call needs 1 with 0 left, but the rule is at most 2 calls")
    ]
    assert playground.texts("#chain .figure") == (left := ["7 of 10 left", "959.8 of 1000 left", "0 of 2 left"])
    widths = [card.bounding_box()["width"] for card in page.locator("#chain .card").all()]
    assert widths[0] > widths[1] > widths[2]

    playground.example("Allow and deny")
    playground.press("Bring back my edits")
    assert (playground.texts("#chain .figure"), page.input_value("#script")) == (left, script)
    playground.press("Edit link 2")
    playground.press("Remove this link")
    assert playground.texts("#chain .tag") == ["Link 0", "Link 1"]


def test_the_inspector_verifies_a_token_and_refuses_a_tampered_one(playground):
    page = playground.page
    playground.press("Forge a token")
    assert playground.texts("#verdict code, #token-chain .denied .pattern") == ["bad_signature", "**"]

    root, holder = SigningKey.generate(), SigningKey.generate()
    capability = MethodCapability("pay", [Param("note") == f"{MARKUP}\u202e"], name=MARKUP, max_calls=3)
    token = mint(root, holder=holder.public_key, capabilities=[capability], ttl=3600, audience=MARKUP).to_text()
    ended = mint(root, holder=holder.public_key, capabilities=[], ttl=60, clock=lambda: 1e9).to_text()
    tampered = token[:-9] + ("B" if token[-9] == "A" else "A") + token[-8:]
    for text, key, verdict in [
        (token, "", "Not verified"),
        (token, holder.public_key, "Refuseduntrusted_root"),
        (token, "ed25519:" + "A" * 43, "The root key cannot be usedinvalid_key"),
        (tampered, root.public_key, "Refusedbad_signature"),
        (ended, root.public_key, "Refusedexpired"),
        (MARKUP, root.public_key, "Refusedmalformed"),
        (f" {token[:70]}\n{token[70:]}\n", root.public_key, "Verified"),
        (token, root.public_key.to_pem(), "Verified"),
    ]:
        page.fill("#token", text)
        page.fill("#root-key", str(key))
        assert playground.texts("#verdict h3") == [verdict]
    assert playground.texts("#token-chain .rule") == [
        f'note == {json.dumps(MARKUP)[:-1]}\\u{{202e}}"',
        "at most 3 calls",
    ]
    assert_no_markup(playground)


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
    assert_no_markup(playground)
    # Even a fault of the page's own could not turn text into markup.
    refused = "() => { try { document.createElement('p').innerHTML = '<b>' } catch (error) { return error.name } }"
    with playground.page.context.browser.new_context() as unwatched:
        page = unwatched.new_page()
        page.goto(playground.page.url)
        assert page.evaluate(refused) == "TypeError"


def test_a_file_from_disk_reaches_the_guest_and_overwrites_nothing(playground, tmp_path):
    page = playground.page
    (tmp_path / "orders.csv").write_bytes(b"a,\xff\n" * 500_000)
    page.set_input_files("#file-picker", tmp_path / "orders.csv")
    page.locator("#file-note", has_text="Added /workspace/2-orders.csv").wait_for()
    assert playground.shell("wc -c < 2-orders.csv; wc -l < orders.csv") == "2000000\n9\n"

    def drop(name, content):
        carried = f"const data = new DataTransfer(); data.items.add(new File([{content}], '{name}')); return data"
        page.dispatch_event("h1", "drop", {"dataTransfer": page.evaluate_handle(f"() => {{ {carried} }}")})

    drop("é.txt", "'dropped'")
    page.locator("#file-preview", has_text="dropped").wait_for()
    drop("huge", "new Uint8Array(65 << 20)")
    page.locator("#file-note", has_text="Nothing was added: the files would pass the limit").wait_for()
    assert playground.shell("cat é.txt; test -e huge || echo") == "dropped\n"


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


def test_it_works_by_keyboard_alone(playground):
    page = playground.page

    def reach(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        raise AssertionError(f"Tab never reaches {selector}")

    reach("#delegate")
    page.keyboard.press("Enter")
    reach("dialog .primary")
    page.keyboard.press("Enter")
    assert page.locator("#edit-2:focus").count() == 1
    reach("#script")
    page.keyboard.press("Control+Enter")
    playground.finish()
    assert [verdict for verdict, _ in playground.calls()] == ["Allowed", "Denied"]
    reach("#panes [role=tab]")
    page.keyboard.press("ArrowRight")
    reach("#command")
    for keys in (["p", "w", "d"], ["ArrowUp"]):
        for key in [*keys, "Enter"]:
            page.keyboard.press(key)
        playground.finish()
    assert playground.texts("#transcript .printed") == ["/workspace\n"] * 2


def test_it_fits_a_phone_in_light_and_dark(visit, url):
    playground = visit(url, viewport={"width": 320, "height": 640})
    page = playground.page
    overflowing = """[...document.querySelectorAll("html, .panel, .card, dialog")]
        .filter(box => box.scrollWidth > box.clientWidth).map(box => box.className || box.tagName)"""
    for title in ("Grab more power", "Edit link 0", "Cancel", "Pipe into jq", "Forge a token"):
        playground.example(title)
        assert page.evaluate(overflowing) == [], title
    for scheme, is_dark in (("light", False), ("dark", True)):
        page.emulate_media(color_scheme=scheme)
        assert (int(page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")) < 64) == is_dark
