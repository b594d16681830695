"""Mounts and exports keep away from the keys, ledgers and logs that amla itself uses."""

import contextlib
import os
import signal
import subprocess
import threading

import pytest

from amla_caps import MethodCapability, SigningKey, Verifier, mint, open_ledger
from amla_caps.client import IssuerClient
from amla_caps.issuer import create_app
from amla_runner._files import HostFolder
from tests.runner.helpers import ENV, amla, output, python, python_command, sandbox


def counted(ledger, calls=100):
    root, holder = SigningKey(b"r" * 32), SigningKey(b"h" * 32)
    chain = mint(
        root,
        holder=holder.public_key,
        capabilities=[MethodCapability("pay", max_calls=calls)],
        ttl=600,
        ledger=ledger.id,
    )
    return Verifier([root.public_key], ledger=ledger).verify(chain, holder)


SPENDER = """
    import sys
    from amla_caps import Chain, SigningKey, Verifier, open_ledger
    from amla_runner import Sandbox

    folder, token, script = sys.argv[1:]
    with open_ledger(f"{folder}/ledger.db") as ledger:
        verifier = Verifier([SigningKey(b"r" * 32).public_key], ledger=ledger)
        authority = verifier.verify(Chain.from_text(token), SigningKey(b"h" * 32))
        paid = []
        box = Sandbox(authority=authority, tools={"pay": lambda: paid.append(1)}, mounts={"/data": folder})
        for line in sys.stdin:
            box.execute(f"{script}; for n in $(seq {int(line)}); do tool pay; done", "shell")
            print(len(paid), flush=True)
"""


def test_a_script_that_reads_the_ledgers_folder_does_not_split_the_budget(tmp_path):
    with open_ledger(tmp_path / "ledger.db") as ledger:
        token = counted(ledger).chain.to_text()
    os.link(tmp_path / "ledger.db", tmp_path / "notes.txt")
    command = [*python_command(SPENDER), tmp_path, token, "grep -r TODO /data"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENV) as reader:
        print(10, file=reader.stdin, flush=True)
        assert reader.stdout.readline() == "10\n"
        # The last process to leave a database deletes its write-ahead log. This one must see that it is not the last.
        others = int(python(SPENDER, tmp_path, token, "true", input="10\n"))
        print(40, file=reader.stdin, flush=True)
        assert reader.stdout.readline() == "50\n"
        others += int(python(SPENDER, tmp_path, token, "true", input="100\n"))
        paid = int(reader.communicate("100\n", timeout=60)[0])
    assert paid + others == 100


def a_ledger(folder, stack):
    counted(stack.enter_context(open_ledger(folder / "own"))).authorize("pay", {})


def an_audit_log(folder, stack):
    output(stack.enter_context(sandbox(audit=folder / "own")), "return 1")


def a_recording(folder, stack):
    output(stack.enter_context(sandbox(record=folder / "own")), "return 1")


def a_saved_key(folder, stack):
    SigningKey.generate().save(folder / "own")


def a_loaded_key(folder, stack):
    (folder / "own").write_text(SigningKey.generate().to_pem())
    SigningKey.load(folder / "own")


def a_credential(folder, stack):
    (folder / "own").write_text("amla_key_secret")
    stack.enter_context(IssuerClient("http://127.0.0.1:1", folder / "own"))


def hard_link(path):
    os.link(path, path.with_name(f"{path.name}.txt"))


def symbolic_link(path):
    path.with_name(f"{path.name}.txt").symlink_to(path)


def rename(path):
    path.rename(path.parent / "below" / f"{path.name}.txt")


@pytest.mark.parametrize("disguise", [str, hard_link, symbolic_link, rename])
@pytest.mark.parametrize("use", [a_ledger, an_audit_log, a_recording, a_saved_key, a_loaded_key, a_credential])
def test_no_name_shows_reads_or_overwrites_a_file_in_use(tmp_path, use, disguise):
    (tmp_path / "below").mkdir()
    (tmp_path / "plain").write_text("plain")
    box = sandbox(mounts={"/data": tmp_path})
    with contextlib.ExitStack() as stack:
        use(tmp_path, stack)
        for path in [*tmp_path.glob("own*")]:
            disguise(path)
        assert output(box, "cd /data; find . | sort", "shell").split() == [".", "./below", "./plain"]
        names = [path.relative_to(tmp_path) for path in tmp_path.rglob("own*")]
        assert names
        for name in names:
            assert output(box, f"return fs.existsSync('/data/{name}')") == "false"
            assert HostFolder(tmp_path).read(name.parts, 0, 9) == b""
            writer = sandbox()
            writer.files.write(name, "forged")
            writer.files.write("a-first", "")
            with pytest.raises(PermissionError):
                writer.files.export("/workspace", tmp_path)
        assert not (tmp_path / "a-first").exists()


@pytest.mark.parametrize("use", [a_ledger, an_audit_log, a_recording])
def test_a_closed_ledger_or_log_is_an_ordinary_file(tmp_path, use):
    with contextlib.ExitStack() as stack:
        use(tmp_path, stack)
        in_use = [*stack._exit_callbacks]  # Closing must be enough, with no help from the garbage collector.
    assert in_use
    assert sandbox(mounts={"/data": tmp_path}).files.read("/data/own") == (tmp_path / "own").read_bytes()


def test_side_files_are_covered_before_they_exist(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "ledger.db").symlink_to("real/counts")
    box = sandbox(mounts={"/data": tmp_path / "real"})
    with open_ledger(tmp_path / "ledger.db"):
        box.files.write("counts-journal", "forged")
        with pytest.raises(PermissionError, match="amla is using"):
            box.files.export("/workspace", tmp_path / "real")
        assert len(box.files.export("/workspace", tmp_path / "elsewhere")) == 1
        (tmp_path / "real" / "counts-journal").touch()
        os.link(tmp_path / "real" / "counts-journal", tmp_path / "real" / "a-link")
        assert HostFolder(tmp_path / "real").stat(("a-link",)) is None
        assert box.files.list("/data") == []


def test_an_issuers_database_and_keys_are_hidden(tmp_path):
    python("import sys; from amla_caps.issuer import init_folder; init_folder(sys.argv[1])", tmp_path / "issuer")
    app = create_app(tmp_path / "issuer")
    shown = output(sandbox(mounts={"/data": tmp_path / "issuer"}), "find /data -type f", "shell").split()
    del app
    assert shown == ["/data/policy.toml"]


def test_the_command_line_hides_the_keys_that_it_is_given(tmp_path):
    root, holder = SigningKey.generate(), SigningKey.generate()
    root.save(tmp_path / "root.pem"), holder.save(tmp_path / "holder.pem")
    (tmp_path / "token").write_text(
        mint(root, holder=holder.public_key, capabilities=[MethodCapability("*")], ttl=600).to_text()
    )
    (tmp_path / "list.sh").write_text("ls /data")
    flags = "--token token --key holder.pem --root root.pem --ledger ledger.db --audit log --record run --mount /data=."
    assert amla("run", "list.sh", *flags.split(), cwd=tmp_path).stdout.split() == ["list.sh", "token"]


def test_a_rotated_credential_is_hidden_before_it_is_next_read(tmp_path):
    """This is how Kubernetes replaces a token."""
    for version in ("old", "new"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "token").write_text(f"amla_key_{version}")
    (tmp_path / "data").symlink_to("old")
    with IssuerClient("http://127.0.0.1:1", tmp_path / "data" / "token"):
        (tmp_path / "data").unlink()
        (tmp_path / "data").symlink_to("new")
        assert output(sandbox(mounts={"/data": tmp_path}), "find /data -type f", "shell") == ""


def test_a_stranger_with_a_keys_name_or_its_old_inode_is_shown(tmp_path):
    (tmp_path / "data").mkdir()
    SigningKey.generate().save(tmp_path / "key")
    # To a process, a deleted file whose inode is used again looks just like this.
    (tmp_path / "key").rename(tmp_path / "data" / "key")
    (tmp_path / "data" / "key").write_text("a report")
    assert sandbox(mounts={"/data": tmp_path / "data"}).files.read("/data/key") == b"a report"


@pytest.mark.parametrize("swapped_in", [False, True])
def test_a_ledger_keeps_its_locks_even_if_it_takes_a_files_place_as_that_is_opened(tmp_path, monkeypatch, swapped_in):
    def is_locked():
        program = "import fcntl, sys\ntry: fcntl.lockf(open(sys.argv[1], 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
        return python(program + "except OSError: print('locked')", tmp_path / "own") == "locked"

    def swap_and_open(name, *flags, real=os.open, **where):
        if name == "plain":
            os.link(tmp_path / "own", tmp_path / "link")
            os.replace(tmp_path / "link", tmp_path / "plain")
        return real(name, *flags, **where)

    (tmp_path / "plain").write_text("plain")
    with contextlib.ExitStack() as stack:
        a_ledger(tmp_path, stack)
        monkeypatch.setattr(os, "open", swap_and_open)
        assert HostFolder(tmp_path).read(("plain" if swapped_in else "own",), 0, 9) == b""
        assert is_locked()


def test_only_the_latest_secrets_are_remembered(tmp_path, monkeypatch):
    from amla_caps._wire import own_files

    monkeypatch.setattr(own_files, "_secrets", {})
    monkeypatch.setattr(own_files, "MAX_SECRETS", 2)
    for name in "ab":
        SigningKey.generate().save(tmp_path / name)
    SigningKey.load(tmp_path / "a")
    SigningKey.generate().save(tmp_path / "c")
    assert sandbox(mounts={"/data": tmp_path}).files.list("/data") == ["b"]


def test_a_child_that_is_forked_during_a_check_still_hides_them(tmp_path):
    from amla_caps._wire import own_files

    SigningKey.generate().save(tmp_path / "key")
    held, forked = threading.Event(), threading.Event()

    def check_slowly():
        with own_files._lock:
            held.set()
            forked.wait()

    threading.Thread(target=check_slowly).start()
    held.wait()
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        os._exit(HostFolder(tmp_path).list(()) != {})
    forked.set()
    assert os.waitpid(child, 0)[1] == 0
