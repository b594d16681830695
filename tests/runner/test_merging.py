"""The three-way merge of files, which resumed runs and the gateway's overlapping scripts share."""

import pytest

from amla_runner._files.merging import differs, merge
from amla_runner._sandbox.sandbox import tree_of
from tests.runner.helpers import output, sandbox

START = "mkdir d; echo a >d/a; echo b >d/b; echo f >f"
LIST = "grep -r . . | sed 's|^./||' | sort | xargs"


def merged(ours, theirs, base=None, had_base=True, show=LIST):
    base = base or sandbox()
    output(base, START, "shell")
    our, their = base.fork(), base.fork()
    output(our, ours, "shell"), output(their, theirs, "shell")
    troubles = merge(tree_of(our), tree_of(base), tree_of(their), "x", had_base=had_base, limited=True)
    shown = [" ".join(filter(None, each)).replace("/workspace/", "") for each in troubles]
    return output(our, show, "shell"), shown


@pytest.mark.parametrize(
    ("ours", "theirs", "files", "troubles"),
    [
        ("echo 1 >d/a", "echo 2 >d/b; rm f", "d/a:1 d/b:2", []),
        ("echo 1 >f", "echo 1 >f", "d/a:a d/b:b f:1", []),
        ("echo 1 >f", "touch f", "d/a:a d/b:b f:1", []),
        ("rm -r d", "rm d/a", "f:f", []),
        ("echo 1 >f", "echo 2 >f; echo 3 >f.x", "d/a:a d/b:b f.x1:2 f.x:3 f:1", ["f f.x1"]),
        ("rm f", "echo 2 >f", "d/a:a d/b:b f.x:2", ["f f.x"]),
        ("echo 1 >f", "rm f", "d/a:a d/b:b f:1", ["f"]),
        ("rm -r d", "echo 2 >d/c", "d/c:2 f:f", []),
        ("echo 1 >d/a", "rm -r d", "d/a:1 f:f", ["d"]),
        ("echo 1 >n", "mkdir n; echo 2 >n/c", "d/a:a d/b:b f:f n.x/c:2 n:1", ["n n.x"]),
        ("echo 1 >d/a", "rm -r d; echo 2 >d", "d.x:2 d/a:1 d/b:b f:f", ["d d.x"]),
    ],
)
def test_no_version_is_lost_and_each_clash_is_told(ours, theirs, files, troubles):
    assert merged(ours, theirs) == (files, troubles)


def test_a_side_that_never_had_the_start_removes_nothing_and_keeps_its_names():
    assert merged("rm f", "rm -r d; echo 2 >f", had_base=False) == ("d/a:a d/b:b f:2", [])


def test_modes_and_times_are_carried():
    assert merged("echo 1 >d/a", "chmod 700 d; touch -d @5 f", show="stat -c %a d; stat -c %Y f") == ("700\n5", [])


def test_long_names_that_begin_alike_get_a_place_each():
    write = f"for end in 1 2; do echo $side$end >{'n' * 254}$end; done"
    assert merged(f"side=a; {write}", f"side=b; {write}", show="cat n* | sort | xargs")[0] == "a1 a2 b1 b2"


def test_what_passes_a_limit_is_told_and_the_rest_is_made():
    fill = "printf %0400d 0 >"
    theirs = f"mv f z; {fill}big; echo 2 >small"
    files, [trouble] = merged(f"{fill}own", theirs, sandbox(limits={"files": 700}), show="ls | xargs")
    assert (files, trouble) == ("d own small z", "big the files would pass the limit of 700 bytes")


def test_changes_under_a_mount_are_merged(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("one", "two", "sub/three"):
        (tmp_path / name).write_text("m\n")
    ours, theirs = "cd /data; rm -r one sub", "cd /data; rm two; echo 2 >sub/four"
    assert merged(ours, theirs, sandbox(mounts={"/data": tmp_path}), show=LIST) == ("sub/four:2", [])


def test_a_folder_that_only_a_snapshot_brought_is_kept(tmp_path):
    mounted = sandbox(mounts={"/data": tmp_path})
    mounted.files.write("/data/own", "x")
    ours, theirs = sandbox(), sandbox(snapshot=mounted.snapshot())
    assert not merge(tree_of(ours), tree_of(sandbox()), tree_of(theirs), "x", had_base=False, limited=False)
    assert ours.files.read("/data/own") == b"x"


@pytest.mark.parametrize(("script", "has_changed"), [("cat f", False), ("rm d/a", True), ("chmod 700 d", True)])
def test_whether_there_is_anything_to_carry(script, has_changed):
    base = sandbox()
    output(base, START, "shell")
    output(fork := base.fork(), script, "shell")
    assert differs(tree_of(fork), tree_of(base)) is has_changed
