"""Where the sandbox is no real system: its warnings, the steps that its clock takes, and the state that it saves."""

import time

import pytest

from amla_caps import MethodCapability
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
        ("export LC_ALL=en_US.UTF-8; ls", 'there is no locale "en_US.UTF-8"'),
        ("touch a B; LANG=en_US.UTF-8; echo *", "no locale"),
        ("LANG=en_US.UTF-8; [[ B < a ]]", "no locale"),
        ("LANG=en_US.UTF-8 date", "no locale"),
        ("LC_TIME=de_DE.UTF-8; printf '%(%B)T'", "no locale"),
        ("LC_NUMERIC=de_DE.UTF-8; printf %.1f 1", "no locale"),
        ('LANG=en_US.UTF-8; printf "%\'d" 1000', "no locale"),
        ("LANG=de_DE; x=é; echo ${#x}", "no locale"),
        ("echo é | LANG=de_DE wc -m", "no locale"),
        ("mkdir d; chmod 0 d; cd d", "mode 000"),
        ("mkdir d; chmod 0 d; env -C d true", "mode 000"),
        ("chmod 700 /workspace", "mode for this run only"),
        ("touch /tmp", "time for this run only"),
        ("timeout 0.2 node -e 'for (let i = 0; i < 3e7; i++);'; true", "node ran past its timeout"),
        ("echo xa | grep -oE '(x|xa?)\\1?' > /dev/null", "first alternative"),
        ("LANG=de_DE sort < /dev/null", "no locale"),
        ("env LC_COLLATE=de_DE sort < /dev/null", "no locale"),
        ("declare -in r=a", "drop this name reference"),
        ("declare -n r=a; declare -a r[1]=x", "drop this name reference"),
        ("trap : CHLD", "CHLD"),
        ("shopt -u promptvars", "only a part"),
        ("BASH_COMPAT=51", "no effect"),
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
        "(set -o posix; set); n=1 printf 'n=%s' 3; pre=; case a in \"${pre%/}\"*) esac",
        "(set -e; trap 'rm -f t' EXIT; run() { eval \"$1\"; }; eval run false); true",
        "set -u; trap : EXIT; f() { : $none; }; f 2> /dev/null | cat",
        "cat <(if :; then trap : EXIT; fi); a=(1 2); [[ $[a[1]] -eq 2 ]]",
        "while read n; do sleep 0 & wait; done < <(seq 3)",
        "LC_ALL=C sort < /dev/null; export LANG=C.UTF-8 LC_ALL=; PATH=/nowhere; command -p seq 1; echo",
        "SECONDS=0; set; declare -p SECONDS; echo $(( SECONDS )) > $EPOCHSECONDS; [[ SECONDS -ge 0 ]]; let SECONDS+1",
        "timeout 0.1 bash -c 'bash -c \"sleep 99; :\"; :'; true",
        "(sleep 999; echo never) & sleep 0.1; kill $!",
        "echo abab | grep -E '(a|ab)\\1'",
        r"""echo "a 'b' c" | grep -oE "('|\").*\1" """,
        "PATH=/x; type -t echo; command -v printf",
        "for LANG in python rust; do echo $LANG | sort; done",
        "export LC_ALL=C LANG=en_US.UTF-8; ls; date",
        "export LANG=en_US.UTF-8; seq 3 | grep 1 | wc -m; printf '%.1f %(%F)T' 1; date +%s; [ B '<' a ]",
        "umask 222; seq 3 | tee g; awk 'BEGIN { print > \"h\" }'; seq 3 | sed -n 'w i'; sort -o j g",
        "mkdir d; chmod 0 d; [ -d d/ ]; ls -ld d; stat -c %h d; chmod 755 d/",
        "export SECONDS EPOCHSECONDS; ls",
        "mkdir -p s/d; touch s/f; cp -a s/. .; cp -rp s/. /tmp/; chmod -R u+w . /tmp",
        "while :; do date > f; ls | wc -l > g; /bin/sleep 0.01; done & sleep 0.1; kill $!",
        "{ bash -c 'sleep 0.2; :'; :; } & sleep 0.1; kill $!; sleep 0.6",
        "s=/bin/sleep; for c in '$s 999' 'env sleep 999' 'x=$($s 999)' '($s 999)' '$s 999 | cat'\n"
        'do eval "{ $c; echo never; } &"; sleep 0.1; kill $!; done',
    ],
)
def test_what_a_real_system_allows_gets_no_warning(box, script):
    result = box.execute(script, "shell")
    assert (result.ok, result.stderr) == (True, "")


@pytest.fixture(scope="module")
def busy():
    """A function that computes for well over the quarter of a second that is let pass, with no turn for any other."""
    turns = 1_000_000
    while True:
        function = f"busy() {{ awk 'BEGIN {{ while (i < {turns}) i++ }}'; }}"
        with Sandbox(capabilities=[]) as box:
            if float(box.execute(f"{function}; TIMEFORMAT=%R; time busy", "shell").stderr) > 0.7:
                return function
        turns *= 2


@pytest.mark.parametrize(
    "script",
    [
        "(sleep .1; sleep .1; echo a) & (sleep .4; echo b) & sleep .01; busy; wait",
        "(sleep .1; echo a) & sleep .01; busy; echo b",
        "sleep .01; (sleep .1; echo a) & busy; echo b",
        "(date; date; sleep .1; echo a) & busy; echo b",
        "busy & sleep .1; echo b",
        "(sleep .1; echo a) & sleep .01; busy; kill $!",
        "sleep .01; read -t .1 x < <(busy; echo x)",
        "node -e 'setTimeout(() => {}, 100)' & sleep .01; busy",
    ],
)
def test_a_process_that_wakes_late_behind_a_busy_one_says_so(box, busy, script):
    assert "woke late" in box.execute(f"{busy}; {script}", "shell").stderr


@pytest.mark.parametrize(
    "script",
    [
        "sleep 99 & busy; kill $!",
        "busy; sleep .1 & cat /dev/null; wait",
        "(busy; sleep .1) & wait",
        "busy & cat /dev/null & wait; sleep .1",
        "sleep .1 & tool slow",
    ],
)
def test_a_busy_process_that_makes_none_late_gives_no_warning(busy, script):
    with Sandbox(capabilities=[MethodCapability("slow")], tools={"slow": lambda: time.sleep(1)}) as box:
        result = box.execute(f"{busy}; {script}", "shell")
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


def test_a_busy_process_beside_a_timer_takes_few_steps_and_replays(tmp_path):
    script = "timeout 0.3 yes > /dev/null; timeout 0.3 bash -c 'while :; do cat /dev/null; ((n++)); done'; echo $?"
    with Sandbox(capabilities=[], record=tmp_path / "r") as box:
        result = box.execute(script, "shell")
    with open(tmp_path / "r", "rb") as file:
        times = [event[1] for event in stream.read(file, "recording", recording.SHAPES) if event[0] == "step"]
    assert result.stdout == "124\n"
    assert len(times) < 300 + 10 * (times[-1] - times[0]) // 1000
    assert replay(tmp_path / "r") == [result]


def test_only_the_owner_s_permission_lets_a_file_run(box):
    script = "echo true > s; chmod 655 s; ./s; echo $?; PATH=.:$PATH s; echo $?; find s -executable"
    assert box.execute(script, "shell").stdout == "126\n126\n"


def test_the_read_only_part_keeps_its_modes_and_times(tmp_path):
    with Sandbox(capabilities=[], mounts={"/mnt/data": tmp_path}) as box:
        script = "for d in / /mnt /mnt/data; do chmod u+w $d; echo $?; touch $d; echo $?; done"
        assert box.execute(script, "shell").stdout.split() == ["1", "1", "1", "1", "0", "0"]


def test_the_first_folder_keeps_a_time_that_comes_with_its_entries(box):
    box.execute("mkdir s; touch s/f; touch -d 2001-01-01 s; cp -a s/. .", "shell")
    assert box.execute("date -r . +%Y", "shell").stdout == "2001\n"


def test_a_locale_warns_in_the_run_that_uses_it(box):
    assert box.execute("export LANG=en_US.UTF-8", "shell").stderr == ""
    assert "no locale" in box.execute("ls", "shell").stderr


def test_the_umask_reaches_the_other_languages(box):
    box.execute("umask 077", "shell")
    script = "fs.writeFileSync('j', ''); fs.mkdirSync('k', {mode: 0o777}); return (await shell('umask')).stdout"
    assert box.execute(script, "js").value == "0077\n"
    assert box.execute("open('p', 'w').close()", "python").ok
    assert box.execute("stat -c %a j k p", "shell").stdout == "600\n700\n600\n"


def test_a_saved_process_id_names_no_job_of_a_fork(box):
    box.execute("true & echo $! > pid", "shell")
    with box.fork() as fork:
        assert fork.execute("sleep 0.05 & kill $(< pid); wait $!", "shell").ok


@pytest.mark.parametrize("runs", [["cd l", "ln -sfn b /workspace/l"], ["cd l; ln -sfn b /workspace/l"]])
def test_a_folder_that_was_reached_by_a_link_is_saved_as_itself(box, runs):
    box.execute("mkdir a b; touch a/1 b/2; ln -s a l", "shell")
    for script in runs:
        box.execute(script, "shell")
        with Sandbox(capabilities=[], snapshot=box.snapshot()) as restored:
            assert restored.execute("ln -sfn b /workspace/l; ls", "shell").stdout == "1\n"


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
