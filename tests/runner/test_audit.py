"""The audit log: what it holds, and what its verification catches."""

import hashlib
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from amla_caps import PolicyError, SigningKey, approve
from amla_runner import MethodCapability, Param, Sandbox, SandboxError, current_call, replay
from amla_runner._history.audit.reader import verify
from tests.runner.helpers import ENV, amla, output, python_command, sandbox

KEY = SigningKey.generate()
POLICY = [
    MethodCapability("pay", [Param("amount") <= 100], max_calls=9, max_total={"amount": 500}),
    MethodCapability("spawn"),
]


def pay(amount: Decimal, note: str = ""):
    return 100 / amount


def spawn(code: str):
    return str(
        current_call()
        .delegate([MethodCapability("pay", [Param("amount") <= 10], max_total={"amount": 50})])
        .execute(code)
    )


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def verdict(path, *keys):
    with open(path, "rb") as file:
        return verify(file, [key.public_key for key in keys], allow_unsealed=True)


@pytest.fixture
def log(tmp_path):
    box = sandbox([pay, spawn], POLICY, audit=tmp_path / "log", audit_key=KEY)
    box.execute("await pay({amount: 20.5}); await pay({amount: 900})")
    box.execute(
        "tool pay --amount 0; tool nope; tool spawn --code 'await pay({amount: 4}); await pay({amount: 11})'", "shell"
    )
    return tmp_path / "log"


def test_each_run_and_call_is_logged_with_its_authority(log):
    found = entries(log)
    assert " ".join(entry["event"] for entry in found) == (
        "run call outcome call end seal run call outcome call call run call outcome call end seal outcome end seal"
    )
    run, allowed, outcome, denied, end = found[:5]
    assert (allowed["method"], allowed["params"], allowed["chain"]) == ("pay", {"amount": 20.5}, run["chain"])
    assert allowed["decision"]["rule"] == "pay"
    assert [(charge["param"], charge["amount"]) for charge in allowed["decision"]["charges"]] == [
        (None, 1),
        ("amount", "20.5"),
    ]
    assert (outcome["call"], outcome["outcome"], outcome["seconds"] > 0) == (0, "ok", True)
    assert (denied["decision"]["link"], denied["decision"]["rule"], end["outcome"]) == (0, "amount <= 100", "denied")
    assert (found[8]["outcome"], found[9]["decision"]["code"]) == ("failed", "unknown_tool")
    assert found[11]["parent"] == {"run": found[10]["run"], "call": found[10]["call"]}
    assert found[11]["chain"][:-1] == run["chain"]
    assert [entry["time"] for entry in found] == sorted(entry["time"] for entry in found)
    assert log.stat().st_mode & 0o777 == 0o600


def test_arguments_stay_on_one_ascii_line_however_they_were_written(tmp_path):
    box = sandbox(tool_handler=lambda *_: 1, audit=tmp_path / "log")
    output(box, """printf '{"a":\\n1}' | tool f; tool f --a é; tool f --a ',"seq":1'""", "shell")
    logged = [entry["params"] for entry in entries(tmp_path / "log") if entry["event"] == "call"]
    assert (logged, verdict(tmp_path / "log").problem) == ([{"a": 1}, {"a": "é"}, {"a": ',"seq":1'}], None)


def test_the_decision_is_on_disk_before_the_tool_runs(tmp_path):
    box = sandbox({"peek": lambda: entries(tmp_path / "log")[-1]["method"]}, audit=tmp_path / "log")
    assert output(box, "return await peek()") == "peek"


@pytest.mark.parametrize("failing", ["run", "call"])
def test_if_an_entry_cannot_be_written_no_tool_runs(failing):
    def write(entry):
        if entry["event"] == failing:
            raise OSError("full")

    result = sandbox({"f": lambda: pytest.fail("reached")}, audit=write).execute("await f().catch(() => {}); await f()")
    assert (result.error.kind, "audit log" in result.error.message) == ("crash", True)


def test_a_log_that_is_spoilt_during_a_run_stops_it(tmp_path):
    reached = []
    tools = {"spoil": lambda: (tmp_path / "log").write_text("junk\n"), "f": lambda: reached.append(1)}
    result = sandbox(tools, audit=tmp_path / "log").execute("await spoil(); await f()")
    assert (result.error.kind, reached, (tmp_path / "log").read_text()) == ("crash", [], "junk\n")


def test_wrong_options_are_refused_at_once(tmp_path):
    for content in ("notes\n", "no line break"):
        (tmp_path / "notes").write_text(content)
        with pytest.raises(SandboxError, match="not an audit log"):
            sandbox(audit=tmp_path / "notes")
        assert (tmp_path / "notes").read_text() == content
    with pytest.raises(SandboxError, match="No such file"):
        sandbox(audit=tmp_path / "missing" / "log")
    for options in ({"audit_key": KEY}, {"audit": print, "audit_key": KEY}, {"redact": ["card/pin"]}):
        with pytest.raises(PolicyError):
            sandbox(**options)


def test_redacted_arguments_are_nowhere_in_the_log_or_the_denials():
    written = []
    policy = [
        MethodCapability("a", [Param("pin") < 10]),
        MethodCapability("b", [Param("card") == "none"]),
        MethodCapability("c", max_total={"pin": 10**6}),
        MethodCapability("typed"),
    ]
    box = sandbox({"typed": pay}, policy, tool_handler=lambda *_: 1, audit=written.append, redact=["pin"])
    calls = [
        "a({pin: 48151})",
        "b({card: {pin: 48151}})",
        "c({pin: 48151})",
        "c({pin: 4815100})",
        "d([{pin: 48151}])",
        "typed({pin: 48151})",
    ]
    results = [box.execute(f"await tools.{call}") for call in calls]
    box.execute("echo '{\"pin\": 48151' | tool a", "shell")
    facts = [(entry.get("params"), entry.get("decision")) for entry in written]
    assert "48151" not in json.dumps(facts) + "".join(
        result.error.message for result in results if result.error and result.error.kind == "denied"
    )
    assert written[1]["params"] == {"pin": "[redacted]"}
    assert "pin is [redacted]" in written[1]["decision"]["reason"]


def test_a_whole_log_verifies(log):
    found = verdict(log, KEY)
    assert (found.problem, found.entries, found.unsealed, found.last_hash) == (None, 20, 0, entries(log)[-1]["hash"])
    assert "another key" in verdict(log, SigningKey.generate()).problem


@pytest.mark.parametrize(
    ("tamper", "problem"),
    [
        (lambda lines: [lines[0], lines[1].replace(b"20.5", b"10.5"), *lines[2:]], "entry 2 (line 2) was changed"),
        (
            lambda lines: [lines[0], lines[1].replace(b'"seq":2', b'"seq":7'), *lines[2:]],
            "entry 2 (line 2) was changed",
        ),
        (lambda lines: lines[:3] + lines[4:], "entry 4 was dropped"),
        (lambda lines: lines[6:], "entry 1 was dropped"),
        (lambda lines: [*lines[:2], lines[3], lines[2], *lines[4:]], "entry 3 was reordered"),
        (lambda lines: [*lines[:2], *lines[1:]], "entry 2 is repeated"),
        (lambda lines: [*lines[:2], b"\n", *lines[2:]], "line 3 was changed"),
        (lambda lines: [b"id,amount\n"], "not an audit log"),
        (lambda lines: [lines[0].replace(b'"v":1', b'"v":2')], "version 2"),
    ],
)
def test_verification_names_the_first_bad_entry(log, tamper, problem):
    log.write_bytes(b"".join(tamper(log.read_bytes().splitlines(keepends=True))))
    assert problem in verdict(log).problem


def test_any_changed_byte_is_noticed(log):
    whole = log.read_bytes()
    for place in range(0, len(whole) - 1, 23):
        log.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert verdict(log).problem, place


def rewrite(path, forged):
    """Writes entries as a consistent chain, as specs/audit.md describes it."""
    digest, lines = "0" * 64, []
    for number, entry in enumerate(forged, 1):
        members = {name: value for name, value in entry.items() if name not in ("seq", "hash")}
        content = json.dumps(members | {"seq": number}, separators=(",", ":"))[:-1]
        digest = hashlib.sha256((digest + content).encode()).hexdigest()
        lines.append(f'{content},"hash":"{digest}"}}\n')
    path.write_text("".join(lines))


def test_a_rewritten_log_is_consistent_but_fails_with_the_key(log):
    forged = entries(log)
    forged[1]["params"] = {"amount": 1}
    for kept, problem in [
        (("run", "call", "end", "seal"), "seal at entry"),
        (("run", "call", "end"), "no seal"),
        (("run", "call"), "none of"),
    ]:
        rewrite(log, [entry for entry in forged if entry["event"] in kept])
        assert verdict(log).problem is None
        assert problem in verdict(log, KEY).problem
    # An honest writer that carries on does not vouch for what it found.
    forged_entries = len(entries(log))
    sandbox(audit=log, audit_key=KEY).execute("1")
    assert verdict(log, KEY).unsealed == forged_entries


def test_a_forged_run_that_poses_as_a_killed_one_fails_unless_that_is_allowed(log):
    rewrite(log, [entry for entry in entries(log) if entry["event"] not in ("end", "seal")])
    sandbox(audit=log, audit_key=KEY).execute("1")
    done = amla("audit", log, "--key", KEY.public_key)
    assert (done.returncode, "entry 1 of run" in done.stdout, "14 of them unsealed" in done.stdout) == (1, True, True)
    assert amla("audit", log, "--key", KEY.public_key, "--allow-unsealed").returncode == 0


def test_an_approved_call_counts_once(tmp_path):
    def sign(request):
        return request.params["amount"] < 9 and approve(KEY, request.chain, request.method, request.params)

    box = sandbox([pay], [MethodCapability("pay", approvers=[KEY.public_key])], audit=tmp_path / "log", approver=sign)
    box.execute("await pay({amount: 1}); await pay({amount: 2}); await pay({amount: 10})")
    assert "2 allowed, 1 denied" in amla("audit", tmp_path / "log").stdout


def test_a_torn_entry_is_reported_and_then_kept_by_the_next_writer(log):
    with open(log, "ab") as file:
        file.write(b'{"v":1,"time":"20')
    assert (verdict(log, KEY).problem, verdict(log, KEY).torn) == (None, 17)
    sandbox(audit=log, audit_key=KEY).execute("1")
    assert (verdict(log, KEY).problem, verdict(log, KEY).torn, entries(log)[20]["text"]) == (
        None,
        0,
        '{"v":1,"time":"20',
    )


WRITER = """
    import os, sys
    from amla_caps import SigningKey
    from amla_runner import MethodCapability, Sandbox
    log, key, count, *record = sys.argv[1:]
    tools = {"f": lambda n: os.write(1, b"%d\\n" % n)}
    logging = {"audit": log, "audit_key": SigningKey.load(key), "record": record[0] if record else None}
    box = Sandbox(capabilities=[MethodCapability("f")], tools=tools, **logging)
    box.execute("return 'first'")
    box.execute(f"for (let n = 0; n < {count}; n++) await f({{n}})")
"""


def test_threads_and_processes_share_one_log(tmp_path):
    KEY.save(tmp_path / "key")
    command = [*python_command(WRITER), tmp_path / "log", tmp_path / "key", "600"]
    children = [subprocess.Popen(command, env=ENV, stdout=subprocess.PIPE) for _ in range(2)]
    for child in children:
        child.stdout.readline()
    boxes = [sandbox({"f": lambda: 1}, audit=tmp_path / "log", audit_key=KEY) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(output, boxes, ["for (let n = 0; n < 200; n++) await f()"] * 3))
    assert [child.communicate() and child.returncode for child in children] == [0, 0]
    found = verdict(tmp_path / "log", KEY)
    assert (found.problem, found.unsealed) == (None, 0)
    assert sum(entry["event"] == "call" for entry in entries(tmp_path / "log")) == 1800


@pytest.mark.filterwarnings("ignore:the recording is cut short")
def test_after_sigkill_every_call_that_started_is_in_the_log_and_the_recording_opens(tmp_path):
    KEY.save(tmp_path / "key")
    command = [*python_command(WRITER), tmp_path / "log", tmp_path / "key", "90000", tmp_path / "recording"]
    with subprocess.Popen(command, env=ENV, stdout=subprocess.PIPE) as child:
        started = [int(child.stdout.readline()) for _ in range(700)]
        child.send_signal(signal.SIGKILL)
        started += map(int, child.stdout.read().split())
    logged = [json.loads(line) for line in amla("audit", tmp_path / "log", "--calls", "--json").stdout.splitlines()]
    assert [call["params"]["n"] for call in logged][: len(started)] == started
    found = verdict(tmp_path / "log", KEY)
    assert found.problem is None
    assert found.unsealed <= 1001
    first, killed = replay(tmp_path / "recording")
    assert (first.value, killed.error.kind) == ("first", "cancelled")
    recorded = [call.params["n"] for call in killed.calls]
    # It may lack the last millisecond.
    assert recorded == list(range(len(recorded)))
    assert len(recorded) > len(started) - 200


def test_the_command_shows_the_tree_and_filters(log):
    (root,) = json.loads(amla("audit", log, "--json").stdout)
    (child,) = root["children"]
    assert (root["runs"], root["allowed"], root["spent"]) == (2, {"pay": 2, "spawn": 1}, {"amount": "20.5"})
    assert (child["allowed"], child["denied"], child["spent"]) == (
        {"pay": 1},
        {"pay (constraint_failed)": 1},
        {"amount": "4"},
    )
    assert f"`-- link {child['link'][:8]}: 1 run, 1 allowed, 1 denied, amount 4 spent" in amla("audit", log).stdout

    def amounts(*filters):
        return [
            json.loads(line)["params"].get("amount")
            for line in amla("audit", log, "--calls", "--json", *filters).stdout.splitlines()
        ]

    assert amounts("--denied", "--method", "pay") == [900, 11]
    assert amounts("--link", child["link"][:10]) == [4, 11]
    assert amounts("--until", entries(log)[6]["time"], "--since", "2020-01-01") == [20.5, 900]


def test_the_command_says_what_its_verification_is_worth(log):
    assert "unauthenticated" in amla("audit", log, "--verify").stdout
    assert "seals hold.\n20 entries, 0 unsealed" in amla("audit", log, "--verify", "--key", KEY.public_key).stdout
    log.write_bytes(log.read_bytes().replace(b'"amount":900', b'"amount":100'))
    done = amla("audit", log, "--verify")
    assert (done.returncode, "entry 4 (line 4) was changed" in done.stdout) == (1, True)


def test_a_scripts_text_never_reaches_the_terminal_as_control_codes(tmp_path):
    box = sandbox(capabilities=[MethodCapability("*", [Param("a") == 1])], tool_handler=print, audit=tmp_path / "log")
    box.execute(
        r"let bad = '\x1b[2J\x9b\r\n\u202e\x7f'; tools[bad]().catch(() => {}); await tools.f({a: bad, [bad]: 1})"
    )
    for options, lines in (((), 3), (("--calls",), 2)):
        shown = amla("audit", tmp_path / "log", *options).stdout
        assert len(shown.splitlines()) == lines
        assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize("redact", [(), ["note"]])
def test_a_small_amount_has_one_spelling(tmp_path, redact):
    box = sandbox([pay], POLICY, audit=tmp_path / "log", redact=redact)
    box.execute("await pay({amount: 0.0000001})")
    decision = entries(tmp_path / "log")[1]["decision"]
    assert decision["charges"][1]["amount"] == "0.0000001"
    assert decision.items() <= box.authority.check("pay", {"amount": 1e-7}).to_dict().items()
    assert json.loads(amla("audit", tmp_path / "log", "--json").stdout)[0]["spent"] == {"amount": "0.0000001"}
    assert "amount 0.0000001 spent" in amla("audit", tmp_path / "log").stdout
    box.execute("await pay({amount: '0.000000100000000000000000001'})")
    assert entries(tmp_path / "log")[5]["params"]["amount"] == "0.000000100000000000000000001"


def test_the_command_shows_a_call_that_was_charged_but_never_started(tmp_path):
    def write(entry):
        written.append(entry)
        if entry["event"] == "call":
            box.close()

    written = []
    box = sandbox([pay], POLICY, audit=write)
    box.execute("await pay({amount: 5})")
    rewrite(tmp_path / "log", written)
    assert "1 unstarted pay" in amla("audit", tmp_path / "log").stdout
    assert amla("audit", tmp_path / "log", "--calls").stdout.endswith(": unstarted\n")


@pytest.mark.parametrize("amount", ["1e99999999", "1e-99999999", "0." + "7" * 1200], ids=["large", "small", "long"])
def test_a_decimal_that_is_out_of_range_is_denied_and_logged(amount):
    def pay(amount: Decimal): ...

    entries = []
    with Sandbox(capabilities=[MethodCapability("pay")], tools=[pay], audit=entries.append) as box:
        (call,) = box.execute(f"await pay({{amount: '{amount}'}})").calls
    (entry,) = (each for each in entries if each["event"] == "call")
    assert (call.code, Decimal(entry["params"]["amount"])) == ("invalid_call", Decimal(amount))
