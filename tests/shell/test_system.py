"""Where the sandbox is no real system: its warnings, the steps that its clock takes, and the state that it saves."""

import pytest

from amla_runner import Limits, Sandbox, replay
from amla_runner._history import recording, stream
from tests.table import TESTS

SETTINGS = """set -- 'a b' c; umask 027; shopt -s expand_aliases nullglob; shopt -u sourcepath; alias hi='echo hello'
pushd /tmp > /dev/null; RANDOM=5; : $RANDOM; SECONDS=1000; BASH_ARGV0=mine"""
SHOW = """hi "$#" "$1" none* $0 $RANDOM $(( SECONDS >= 1000 )); umask; shopt -p sourcepath; dirs -l"""
SHOWN = "hello 2 a b mine 29338 1\n0027\nshopt -u sourcepath\n/tmp /workspace\n"


@pytest.fixture
def box():
    with Sandbox(capabilities=[]) as box:
        yield box


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("touch f; chmod 444 f; echo a > f", '"/workspace/f" has mode 444'),
        ("touch f; chmod 444 f; echo a | tee f", "mode 444"),
        ("touch f; chmod 200 f; cat f", "mode 200"),
        ("touch f; chmod 200 f; node -e 'fs.readFileSync(\"f\")'", "mode 200"),
        ("mkdir d; chmod 555 d; touch d/f", '"/workspace/d" has mode 555'),
        ("mkdir d; touch d/f; chmod 555 d; rm d/f", "mode 555"),
        ("mkdir d; chmod 300 d; ls d", "mode 300"),
        ("mkdir d; touch d/f; chmod 600 d; cat d/f", "mode 600"),
        ("mkdir d; cd d; rmdir ../d; mkdir /workspace/d", "made anew"),
        ("touch f; test -N f; true", "test -N"),
        ("PATH=/nowhere; seq 1", "seq is found although PATH"),
        ("PATH=/nowhere; command -v seq", "although PATH"),
        ("env PATH=/nowhere seq 1", "although PATH"),
        ("export LC_ALL=en_US.UTF-8", 'LC_ALL: there is no locale "en_US.UTF-8"'),
        ("LANG=de_DE sort < /dev/null", "no locale"),
        ("env LC_COLLATE=de_DE sort < /dev/null", "no locale"),
        ("trap : CHLD", "CHLD"),
        ("name=SECONDS; until (( ${!name} > 0 )); do :; done", "leaves computing out"),
        ("{ bash -c 'sleep 0.5; :'; :; } & sleep 0.1; kill $!", "children go on"),
        ("echo ababc | sed -E 's/(a|ab)\\1*/[&]/'", "first alternative"),
        ("echo aab | sed -E 's/(a*){1,2}b/[\\1]/'", "repeated group"),
        ("awk 'BEGIN { y = x; print typeof(y) }'", "unassigned"),
        ("echo a,b,c > f; file --mime-type f", "few formats"),
        ("echo a | GREP_COLORS=mt=1 grep --color=always a", "GREP_COLORS"),
    ],
)
def test_a_warning_is_given_once_in_each_run_and_cannot_be_silenced(script, cause):
    with Sandbox(capabilities=[]) as box:
        result = box.execute(f"{{ {script}; }} 2> /dev/null", "shell")
        assert result.ok
        (warning,) = result.stderr.splitlines()
        assert warning.startswith("sandbox: warning: ") and cause in warning
        assert box.execute("true", "shell").stderr == ""


@pytest.mark.parametrize(
    "script",
    [
        "mkdir -p d/e o; touch d/e/f; chmod 444 d/e/f; chmod 555 d/e; cp -r d c; cp -a d a; tar c d | tar x -C o",
        "echo a > f; chmod 444 f; sed -i s/a/b/ f; cp f g; cp -f f g; tar cf t f; tar xf t; gzip f; mv g h; rm -f h",
        "echo a > f; file f; [[ 1.2.3 =~ ^([0-9]+\\.)*([0-9]*)?$ ]]; grep -E '(a*)*' f",
        "mkdir d; chmod 0 d; stat d; rmdir d",
        "LC_ALL=C sort < /dev/null; export LANG=C.UTF-8 LC_ALL=; PATH=/nowhere; command -p seq 1; echo",
        "SECONDS=0; set; declare -p SECONDS; echo $(( SECONDS )) > $EPOCHSECONDS; [[ SECONDS -ge 0 ]]; let SECONDS+1",
        "timeout 0.1 bash -c 'bash -c \"sleep 99; :\"; :'; true",
        "(sleep 999; echo never) & sleep 0.1; kill $!",
        "echo abab | grep -E '(a|ab)\\1'",
    ],
)
def test_what_a_real_system_allows_gets_no_warning(box, script):
    result = box.execute(script, "shell")
    assert (result.ok, result.stderr) == (True, "")


def test_a_read_only_file_is_not_writable_by_any_name(tmp_path):
    (tmp_path / "f").write_text("kept")
    with Sandbox(capabilities=[], mounts={"/data": tmp_path}) as box:
        script = "test -w /; echo $?; test -w /tmp; echo $?; { echo a > /dev/stdin; } < /data/f; echo $?; cat /data/f"
        assert box.execute(script, "shell").stdout == "1\n0\n1\nkept"


def test_many_readings_of_the_clock_take_few_steps_and_replay(tmp_path):
    script = "for ((i = 0; i < 200000; i++)); do t=$EPOCHREALTIME; done; echo $t"
    with Sandbox(capabilities=[], limits=Limits(timeout=300), record=tmp_path / "r") as box:
        result = box.execute(script, "shell")
    with open(tmp_path / "r", "rb") as file:
        times = [event[1] for event in stream.read(file, "recording", recording.SHAPES) if event[0] == "step"]
    milliseconds = (times[-1] - times[0]) // 1000
    assert 1000 < len(times) < 1000 + 200000 // 500 + 3 * milliseconds
    assert replay(tmp_path / "r") == [result]


def test_javascript_can_ask_date_without_waiting(box):
    assert box.execute("return require('child_process').execSync('date +%Y').length", "js").value == 5


def test_a_snapshot_keeps_every_setting(box):
    box.execute(SETTINGS, "shell")
    with Sandbox(capabilities=[], snapshot=box.snapshot()) as restored:
        assert restored.execute(SHOW, "shell").stdout == SHOWN


def test_stored_settings_restore():
    with Sandbox(capabilities=[], snapshot=(TESTS / "samples" / "snapshot-v1-settings.cbor").read_bytes()) as box:
        assert box.execute(SHOW, "shell").stdout == SHOWN


def test_a_run_that_is_undone_leaves_every_setting():
    with Sandbox(capabilities=[], limits=Limits(output=1000)) as box:
        box.execute(SETTINGS, "shell")
        assert box.execute("set --; umask 0; shopt -u nullglob; popd; yes", "shell").undone
        assert box.execute(SHOW, "shell").stdout == SHOWN


@pytest.mark.parametrize("change", ["set -- a", "umask 077", "shopt -s extglob", "pushd -n /tmp", "RANDOM=1"])
def test_a_run_that_changes_only_a_setting_is_saved(box, change):
    show = "echo $#; umask; shopt extglob; dirs" + "; echo $RANDOM $RANDOM" * change.startswith("RANDOM")
    box.execute(change, "shell")
    with Sandbox(capabilities=[], snapshot=box.snapshot()) as restored:
        assert restored.execute(show, "shell").stdout == box.execute(show, "shell").stdout


def test_a_folder_that_was_moved_is_saved_where_it_is(box):
    box.execute("mkdir d; cd d; touch f; mv ../d ../e", "shell")
    with Sandbox(capabilities=[], snapshot=box.snapshot()) as restored:
        assert restored.execute("pwd; ls", "shell").stdout == "/workspace/e\nf\n"
