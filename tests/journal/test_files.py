"""What a resumed run finds of its files and mounts, and what it leaves in its sandbox."""

import os

import pytest

from amla_runner import CallContext, Divergence, Limits, MethodCapability
from amla_runner._guest import cache
from tests.journal.shop import MANAGER, Shop, issued, policy

WAIT = "tool refund --amount 750 >/dev/null"


@pytest.fixture
def shop(tmp_path, file):
    return Shop(tmp_path, file)


def suspended(box, script, language="shell"):
    result = box.execute(script, language, run_id="a")
    assert result.pending, str(result)
    return [result.pending[0].approve(MANAGER)]


def files(box):
    return {change.path.removeprefix("/workspace/"): box.files.read(change.path) for change in box.files.changes()}


def test_a_new_process_gets_the_files_and_the_shell_with_which_the_run_began(tmp_path, journal):
    shop = Shop(tmp_path, journal)
    first = shop.box()
    first.execute("mkdir in; cd in; echo 1 >one; name=ann", "shell")
    approvals = suspended(first, f"cat one >two; {WAIT}; echo $name >>two; name=bob; cat two")
    assert files(first) == {"in/one": b"1\n"}
    later = shop.box()
    later.files.write("own", "x")
    assert later.resume("a", approvals).stdout == "1\nann\n"
    assert files(later) == {"in/one": b"1\n", "in/two": b"1\nann\n", "own": b"x"}
    assert later.execute("echo $PWD $name", "shell").stdout == "/workspace/in bob\n"


def test_what_the_sandbox_did_meanwhile_is_kept(shop, caplog):
    box = shop.box(limits=Limits(entries=9))
    box.execute("for name in read gone changed both dropped; do echo old >$name; done", "shell")
    approvals = suspended(box, f"{WAIT}; cat read changed gone; echo run >>both; rm dropped; mkdir -p d; echo run >d/a")
    box.execute("rm gone; echo new >changed; echo new >>both; mkdir d; echo new >d/b; x=1", "shell")
    assert box.resume("a", approvals).stdout == "old\nold\nold\n"
    assert files(box) == {
        "read": b"old\n",
        "changed": b"new\n",
        "both": b"old\nrun\n",
        "both.before-resume": b"old\nnew\n",
        "d/a": b"run\n",
        "d/b": b"new\n",
    }
    assert "/workspace/both.before-resume" in caplog.text
    assert box.execute("touch 8 9", "shell").ok and box.execute("touch 10", "shell").error.kind == "limit"


def test_a_folder_that_the_run_removed_keeps_only_what_was_added_meanwhile(shop):
    box = shop.box()
    box.execute("mkdir queue; echo 1 >queue/done; a=start b=start c=start", "shell")
    approvals = suspended(box, f"{WAIT}; rm -r queue; a=run; d=run")
    box.execute("echo 2 >queue/new; a=other b=other e=other; unset c; f() { echo f; }", "shell")
    assert box.resume("a", approvals).ok and files(box) == {"queue/new": b"2\n"}
    assert box.execute("echo $a $b ${c-unset} $d $e; f", "shell").stdout == "run other unset run other\nf\n"


def test_a_stored_result_says_so_if_its_files_are_elsewhere(shop, caplog):
    box = shop.box()
    box.execute("echo 1 >report; echo made", "shell", run_id="a")
    assert str(box.resume("a")) == "made" and not caplog.text
    assert "files that it wrote are not here" in str(shop.box().resume("a")) and "lacks the files" in caplog.text


def test_a_file_that_a_tool_wrote_is_there_again(shop):
    def note(context: CallContext):
        shop.notes.append("wrote")
        context.sandbox.files.write("report", "text")

    approvals = suspended(shop.box(tools={"note": note}), f"tool note >/dev/null; a=$(cat report); {WAIT}; echo $a")
    later = shop.box(tools={"note": note})
    assert (later.resume("a", approvals).stdout, shop.notes, files(later)) == ("text\n", ["wrote"], {"report": b"text"})


def test_no_run_leans_on_an_earlier_ones_globals(shop):
    box = shop.box()
    box.execute("globalThis.x = 1")
    assert box.execute("return typeof x").value == "undefined"


def test_what_the_script_was_told_of_its_tools_stands_in_the_replay(shop):
    script = f"n=$(tools | wc -l); tool note --text $n >/dev/null; {WAIT}; tools | wc -l"
    approvals = suspended(shop.box(), script)
    fewer = [each for each in policy() if each != MethodCapability("note")]
    assert shop.box(issued(shop.ledger, capabilities=fewer)).resume("a", approvals).stdout == "1\n"
    assert shop.notes == ["2"]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "amounts").write_text("20\n750\n30\n")
    return tmp_path / "data"


PAY_ALL = "for n in $(cat /data/amounts); do tool refund --amount $n >/dev/null; done"


@pytest.mark.parametrize("changed", ["21\n750\n30\n", "20\n751\n30\n", "20\n750\n20\n", "", None])
def test_a_changed_mount_makes_no_call_and_the_error_says_which_calls_stand(shop, data, changed):
    approvals = suspended(shop.box(mounts={"/data": data}), PAY_ALL)
    (data / "amounts").unlink()
    if changed is not None:
        (data / "amounts").write_text(changed)
    later = shop.box(mounts={"/data": data})
    later.files.write("own", "x")
    with pytest.raises(
        Divergence, match=r'mounted file.*These calls stand: call 1, refund with \{"amount":20\} \(ok\)\.'
    ):
        later.resume("a", approvals)
    assert shop.paid == [20] and files(later) == {"own": b"x"}

    (data / "amounts").write_text("20\n750\n30\n")
    (data / "unrelated").write_text("new")
    os.utime(data / "amounts", (0, 0))
    assert later.resume("a", approvals).ok and shop.paid == [20, 750, 30]


def test_what_a_tool_wrote_under_a_mount_is_no_change_of_the_mount(shop, data):
    def note(context: CallContext):
        context.sandbox.files.write("/data/new/amounts", "750")

    options = {"mounts": {"/data": data}, "tools": {"note": note}}
    approvals = suspended(shop.box(**options), "tool note; " + PAY_ALL.replace("/data", "/data/new"))
    assert shop.box(**options).resume("a", approvals).ok and shop.paid == [750]


def test_a_file_that_was_moved_out_of_a_mount_is_the_runs_own(shop, data):
    box = shop.box(mounts={"/data": data})
    box.execute("mv /data/amounts .", "shell")
    approvals = suspended(box, PAY_ALL.replace("/data/", ""))
    assert shop.box(mounts={"/data": data}).resume("a", approvals).ok and shop.paid == [20, 750, 30]


def test_a_script_that_now_makes_other_calls_is_stopped_and_an_upgrade_is_named(shop, data, monkeypatch):
    script = f"tool note --text $(stat -c %Y /data/amounts) >/dev/null; {WAIT}"
    approvals = suspended(shop.box(mounts={"/data": data}), script)
    os.utime(data / "amounts", (5, 5))
    monkeypatch.setattr(cache, "digest", lambda: bytes(16))
    with pytest.raises(Divergence, match=r'call 1 was note .* and now is note with \{"text":"5"\}. Another release'):
        shop.box(mounts={"/data": data}).resume("a", approvals)
    assert shop.paid == [] and len(shop.notes) == 1


def test_a_script_cannot_read_the_journal_through_a_mount(shop, tmp_path):
    box = shop.box(mounts={"/host": tmp_path})
    box.execute("tool note --text secret", "shell")
    assert "secret" not in box.execute("cat /host/runs.db*", "shell").stdout


def test_a_run_may_add_only_so_much_to_its_journal(shop):
    result = shop.box(limits=Limits(recording=20_000)).execute("for (;;) await note({text: 'x'.repeat(1000)})")
    assert result.error.kind == "limit" and "journal" in result.error.message and 10 < len(shop.notes) <= 20


def test_what_the_host_writes_during_a_replay_that_fails_is_kept(shop, data):
    approvals = suspended(shop.box(mounts={"/data": data}), f"echo begun; {PAY_ALL}")
    (data / "amounts").write_text("21\n")
    later = shop.box(mounts={"/data": data})
    later.files.write("own", "x")
    with pytest.raises(Divergence):
        later.resume("a", approvals, on_output=lambda _, text: later.files.write("log", text))
    assert files(later) == {"own": b"x", "log": b"begun\n"}
