"""The host's view of the files, and mounted folders."""

import errno
import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amla_runner import Sandbox
from amla_runner._files import HostFolder, mount
from tests.runner.helpers import ENV, output, python_command, sandbox


def test_the_host_and_both_languages_share_one_file_system():
    box = sandbox()
    box.files.write("/workspace/in/a.txt", "é\n")
    output(box, "fs.writeFileSync('/tmp/b', Uint8Array.of(0, 255, 1))")
    output(box, "cat /tmp/b | tee copy > in/piped; mv in out", "shell")
    assert [box.files.read(path) for path in ("copy", "out/piped", "/workspace/out/../out/a.txt")] == [
        b"\0\xff\1"
    ] * 2 + ["é\n".encode()]
    assert (box.files.list(), box.files.list("/")) == (["copy", "out"], ["tmp", "workspace"])
    box.files.remove("out")
    box.files.write("copy", "new")
    assert output(box, "ls; cat copy", "shell") == "copy\nnew"


@pytest.mark.parametrize(
    ("act", "error"),
    [
        (lambda files: files.read("missing"), FileNotFoundError),
        (lambda files: files.remove("missing"), FileNotFoundError),
        (lambda files: files.read("/tmp"), IsADirectoryError),
        (lambda files: files.write("/tmp", ""), IsADirectoryError),
        (lambda files: files.list("file"), NotADirectoryError),
        (lambda files: files.write("file/below", ""), NotADirectoryError),
        (lambda files: files.write("/etc/passwd", ""), PermissionError),
        (lambda files: files.write("../up", ""), PermissionError),
        (lambda files: files.remove("/workspace"), PermissionError),
        (lambda files: files.write("a\0b", ""), OSError),
        (lambda files: files.write("n" * 256, ""), OSError),
        (lambda files: files.write("number", 5), TypeError),
    ],
)
def test_the_hosts_mistakes_raise_the_usual_errors(act, error):
    box = sandbox()
    box.files.write("file", "")
    with pytest.raises(error):
        act(box.files)
    assert box.files.list() == ["file"]


def test_the_limit_counts_what_is_there_now():
    box = sandbox(limits={"files": 1000})
    box.files.write("a", b"x" * 1000)
    with pytest.raises(OSError, match="1,000 bytes") as refusal:
        box.files.write("new/b", "x")
    assert (refusal.value.errno, box.files.list()) == (errno.ENOSPC, ["a"])
    output(box, "mv a b; rm b; head -c 1000 /dev/zero > c; head -c 1000 /dev/zero > c", "shell")
    assert box.execute("echo >> c", "shell").error.kind == "limit"


@pytest.mark.parametrize(
    "act",
    [
        "writeFile('/etc/passwd', '')",
        "writeFile('/x', '')",
        "mkdir('/x')",
        "mkdir('/x/y', {recursive: true})",
        "rename('/tmp', '/workspace/t')",
    ],
)
def test_the_rest_is_read_only(act):
    code, message = sandbox().execute(f"try {{ await fs.{act} }} catch (e) {{ return [e.code, e.message] }}").value
    assert code == "EACCES"
    assert "EACCES" in message


def test_a_tool_can_leave_a_file_for_the_script():
    box = sandbox({"download": lambda: box.files.write("got", "data")})
    assert output(box, "echo mine > own; tool download > /dev/null; cat got", "shell") == "data"
    assert box.files.list() == ["got", "own"]


def test_links_resolve_inside_the_sandbox():
    box = sandbox()
    output(box, "echo x > /tmp/f; ln -s /tmp/f good; ln -s ../../../../etc/passwd out; ln -s loop loop", "shell")
    assert box.files.read("good") == b"x\n"
    with pytest.raises(FileNotFoundError):
        box.files.read("out")
    with pytest.raises(OSError, match="symbolic links"):
        box.files.read("loop")


@pytest.fixture(params=["by descriptor", "by path"])
def folder(request, tmp_path, monkeypatch):
    """A folder to mount, beside a secret. Windows has no descriptors for folders, so its way is tried too."""
    monkeypatch.setattr(mount, "_BY_DESCRIPTOR", request.param == "by descriptor")
    (tmp_path / "data-secret").write_text("secret")
    (tmp_path / "data" / "sub").mkdir(parents=True)
    (tmp_path / "data" / "a.txt").write_text("a\n")
    (tmp_path / "data" / "sub" / "b.txt").write_text("b\n")
    return tmp_path / "data"


def test_writes_to_a_mount_stay_in_the_sandbox_and_can_be_exported(folder, tmp_path):
    box = sandbox(mounts={"/mnt/data": folder})
    output(
        box,
        "cd /mnt/data; echo more >> a.txt; mv sub moved; echo n > moved/new; chmod +x moved/new; ln -s a.txt l",
        "shell",
    )
    assert output(box, "cat a.txt moved/*; ls", "shell").split() == ["a", "more", "b", "n", "a.txt", "l", "moved"]
    assert {path.name: path.read_text() for path in folder.rglob("*.txt")} == {"a.txt": "a\n", "b.txt": "b\n"}
    changes = {"a.txt": "modified", "l": "added", "moved/b.txt": "added", "moved/new": "added", "sub": "removed"}
    assert box.files.changes("/mnt/data") == [(f"/mnt/data/{path}", kind) for path, kind in changes.items()]
    assert len(box.files.export("/mnt/data", tmp_path / "out")) == 3
    exported = {
        path.name: (path.read_text(), path.stat().st_mode & 0o111)
        for path in (tmp_path / "out").rglob("*")
        if not path.is_dir()
    }
    assert exported == {"a.txt": ("a\nmore\n", 0), "b.txt": ("b\n", 0), "new": ("n\n", 0)}
    assert not box.execute("touch /mnt/beside", "shell").ok


def test_a_folder_made_anew_hides_the_mounted_one(folder):
    box = sandbox(mounts={"/data": folder})
    output(box, "rm -r /data/sub; mkdir /data/sub", "shell")
    assert (box.files.list("/data/sub"), box.files.changes()) == ([], [("/data/sub/b.txt", "removed")])


def test_exporting_over_the_mounted_folder_loses_nothing(folder):
    (folder / "a.txt").chmod(0o700)
    box = sandbox(mounts={"/data": folder})
    output(box, "cd /data; cp a.txt old; mv a.txt t; mv sub/b.txt a.txt; mv t sub/b.txt", "shell")
    box.files.export("/data", folder)
    found = {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}
    assert (found, (folder / "a.txt").stat().st_mode & 0o777) == ({"a.txt": "b\n", "b.txt": "a\n", "old": "a\n"}, 0o700)


def test_a_copy_outlives_its_mounted_source_and_a_moved_file_fails_loudly(folder):
    box = sandbox(mounts={"/data": folder})
    output(box, "cp /data/a.txt copy; mv /data/a.txt moved", "shell")
    (folder / "a.txt").write_text("longer now")
    assert box.files.read("copy") == b"a\n"
    assert "Input/output error" in box.execute("cat moved", "shell").stderr


def test_export_follows_no_link_in_its_target(folder, tmp_path):
    (folder / "link").symlink_to(tmp_path)
    box = sandbox()
    box.files.write("a-first", "")
    box.files.write("link/data-secret", "overwritten")
    with pytest.raises(PermissionError, match="is a link"):
        box.files.export("/workspace", folder)
    assert ((tmp_path / "data-secret").read_text(), (folder / "a-first").exists()) == ("secret", False)


def test_a_mount_is_read_lazily_and_does_not_count(folder):
    box = sandbox(mounts={"/data": folder}, limits={"files": 100, "memory": 32 << 20})
    with open(folder / "huge", "wb") as file:
        file.write(b"first\n")
        file.truncate(1 << 33)
    assert output(box, "mv /data/huge /data/moved; head -1 /data/moved", "shell") == "first"
    assert output(box, "return fs.statSync('/data/moved').size") == str(1 << 33)


def test_nothing_leads_out_of_a_mount(folder, tmp_path):
    links = {
        "up": "../data-secret",
        "absolute": tmp_path / "data-secret",
        "parent": "..",
        "via": "up",
        "inside": folder / "sub" / "b.txt",
        "self": ".",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    box = sandbox(mounts={"/data": folder})
    assert box.files.list("/data") == ["a.txt", "inside", "self", "sub"]
    assert output(box, "cat /data/inside /data/self/self/a.txt", "shell") == "b\na"
    for path in ["up", "absolute", "parent/data-secret", "via", "../data-secret", "self/../data-secret", "pipe"]:
        assert box.execute(f"cat /data/{path}", "shell").stdout == ""
        assert output(box, f"return fs.existsSync('/data/{path}')") == "false"
        with pytest.raises(FileNotFoundError):
            box.files.read(f"/data/{path}")


@pytest.mark.parametrize("swapped", ["sub", "sub/b.txt"])
def test_an_entry_that_becomes_a_link_after_it_was_seen_is_not_followed(folder, tmp_path, swapped):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "b.txt").write_text("secret")
    view = HostFolder(folder)
    assert view.read(("sub", "b.txt"), 0, 9) == b"b\n"
    (folder / swapped).rename(folder / "old")
    (folder / swapped).symlink_to(tmp_path / swapped.replace("sub", "outside"))
    assert view.read(("sub", "b.txt"), 0, 9) == b""


def test_a_wrong_mount_is_refused(folder):
    for mounts, error in [
        ({"data": folder}, ValueError),
        ({"/": folder}, ValueError),
        ({"/a/../b": folder}, OSError),
        ({"/d": folder / "missing"}, FileNotFoundError),
        ({"/d": folder / "a.txt"}, NotADirectoryError),
    ]:
        with pytest.raises(error):
            sandbox(mounts=mounts)


PATHS = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/a", "b/a"])
OPERATIONS = st.tuples(
    st.sampled_from(["write", "append", "mkdir", "remove", "rename", "copy", "next run"]), PATHS, PATHS
)
IN_JAVASCRIPT = {
    "write": "fs.writeFileSync(a, b)",
    "append": "fs.appendFileSync(a, b)",
    "mkdir": "fs.mkdirSync(a)",
    "remove": "fs.rmSync(a, {recursive: true})",
    "rename": "fs.renameSync(a, b)",
    "copy": "fs.writeFileSync(b, fs.readFileSync(a))",
}


def on_disk(operation, a, b, text):
    if operation in ("write", "append"):
        with open(a, operation[0]) as file:
            file.write(text)
    elif operation == "remove":
        for path in [*sorted(a.rglob("*"), reverse=True), a]:
            path.rmdir() if path.is_dir() else path.unlink()
    else:
        {"mkdir": a.mkdir, "rename": lambda: a.rename(b), "copy": lambda: b.write_bytes(a.read_bytes())}[operation]()


def contents(files, path):
    try:
        return {name: contents(files, f"{path}/{name}") for name in files.list(path)}
    except NotADirectoryError:
        return files.read(path)


@settings(max_examples=150)
@given(operations=st.lists(OPERATIONS, min_size=4, max_size=20))
def test_the_overlay_agrees_with_a_real_file_system_and_survives_a_snapshot(tmp_path_factory, operations):
    mounted, real = (tmp_path_factory.mktemp("tree") for _ in range(2))
    for root in (mounted, real):
        (root / "d" / "e").mkdir(parents=True)
        (root / "a").write_text("1")
        (root / "d" / "a").write_text("2")
    box, script, expected = sandbox(mounts={"/data": mounted}), "", []
    for operation, a, b in [*operations, ("next run", "", "")]:
        if operation == "next run":
            assert box.execute(f"process.chdir('/data'); const ok = []; {script} return ok").value == expected
            script, expected = "", []
            continue
        script += f"try {{ const a = '{a}', b = '{b}'; {IN_JAVASCRIPT[operation]}; "
        script += "ok.push(true) } catch { ok.push(false) }"
        try:
            on_disk(operation, real / a, real / b, b)
            expected.append(True)
        except OSError:
            expected.append(False)
    wanted = contents(sandbox(mounts={"/data": real}).files, "/data")
    restored = Sandbox(capabilities=[], mounts={"/data": mounted}, snapshot=box.snapshot())
    assert [contents(each.files, "/data") for each in (box, box.fork(), restored)] == [wanted] * 3


STALLED_EXPORT = """
    import sys
    from amla_runner import Files, Sandbox

    def read(files, path, real=Files.read):
        if path.endswith("last"):
            print("stalled", flush=True)
            sys.stdin.readline()
        return real(files, path)

    Files.read = read
    box = Sandbox(capabilities=[])
    for name in ("a", "deep/er/b", "last"):
        box.files.write(name, "theirs")
    box.files.export("/workspace", sys.argv[1])
"""


@pytest.mark.parametrize(("killed", "theirs"), [(True, []), (False, ["a", "b", "last"])])
def test_an_export_clears_the_drafts_of_one_that_was_killed_and_spares_one_that_is_going(tmp_path, killed, theirs):
    box = sandbox()
    box.files.write("ours", "")
    command = [*python_command(STALLED_EXPORT), tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENV) as other:
        assert other.stdout.readline() == b"stalled\n"
        assert len([*tmp_path.rglob(".amla-*")]) >= 3
        if killed:
            other.kill()
            other.wait()
        box.files.export("/workspace", tmp_path)
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == [*theirs, "ours"]
