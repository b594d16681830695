"""What no table script can express: limits, absent commands, state between runs, and other programs' archives."""

import io
import re
import tarfile
import zipfile

import pytest

from amla_runner import Limits, Sandbox
from tests.table import TESTS

KEYWORDS = "! [[ ]] { } case coproc do done elif else esac fi for function if in select then time until while"


@pytest.fixture
def box():
    with Sandbox(capabilities=[]) as box:
        yield box


def output(box, script):
    result = box.execute(script, "shell")
    assert result.ok, (result.stderr, result.error)
    return result.stdout


def documented_commands(*leave_out):
    page = (TESTS.parent / "docs" / "commands.md").read_text("utf-8")
    rows = [
        line for line in page.split("## ")[1].splitlines() if line.startswith("|") and not line.startswith(leave_out)
    ]
    return set(re.findall(r"`(.+?)`", "".join(rows)))


def test_the_docs_list_exactly_the_commands(box):
    names = set(output(box, "compgen -c").split())
    assert names - set(KEYWORDS.split()) == documented_commands()


@pytest.mark.parametrize("name", sorted(documented_commands()))
def test_each_command_has_its_code_in_the_guest(box, name):
    box.files.write("f", "1 2\n")
    for script in (f"{name} < f | head -1", f"{name} f | head -1", f"{name} f g | head -1"):
        error = box.execute(script, "shell").error
        assert error is None or error.kind == "script", error


def test_no_program_ignores_an_unknown_option(box):
    # To `expr` it is a value, and `tool` hands its options on.
    names = " ".join(sorted(documented_commands("| Builtins") - {"expr", "tool"}))
    script = f"for name in {names}; do $name --no-such-option < /dev/null &> /dev/null && echo $name; done; true"
    assert output(box, script) == ""


@pytest.mark.parametrize("name", ["curl", "wget", "http", "sudo", "ps", "df", "uptime", "free", "uname", "mkfifo"])
def test_a_command_that_could_only_pretend_is_absent(box, name):
    result = box.execute(name, "shell")
    assert (result.exit_code, result.stdout) == (127, "")
    assert "command not found" in result.stderr
    assert not box.execute(f"command -v {name}", "shell").ok


def test_curl_points_to_tool(box):
    assert "`tool NAME" in box.execute("curl", "shell").stderr


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("f() { f; }; f", "more than 5000 deep"),
        ("echo {1..10000}{1..1001}", "more than 10000000 words"),
        ("x=x; echo $((x))", "recursion level exceeded"),
        ("touch a; ln a b", "no hard links"),
        ("tool f --a $'\\xe9'", "not UTF-8"),
        ("echo " + "$(" * 5000 + ")" * 5000, "deep"),
    ],
    ids=["functions", "braces", "arithmetic", "hard link", "bytes", "substitutions"],
)
def test_a_limit_is_loud(box, script, cause):
    result = box.execute(script, "shell")
    assert not result.ok
    assert cause in str(result)


def test_a_field_wider_than_any_memory_is_no_crash(box):
    assert box.execute("printf 'a%4294967296d' 1", "shell").error.kind == "memory"


def test_substitutions_recurse_a_thousand_deep(box):
    assert output(box, "f() { (( $1 )) && echo $(( $(f $(($1 - 1))) + 1 )) || echo 0; }; f 1000") == "1000\n"


def test_a_script_of_a_megabyte(box):
    assert output(box, "cat <<END | wc -c\n" + "some $HOME text\n" * 70_000 + "END") == f"{21 * 70_000}\n"


@pytest.mark.full
def test_a_loop_over_100_000_lines():
    with Sandbox(capabilities=[], limits=Limits(timeout=300)) as box:
        script = "seq 100000 > f; while read -r n; do (( sum += n )); done < f; echo $sum"
        assert output(box, script) == "5000050000\n"


@pytest.mark.parametrize("script", ["cat f | wc -l", "wc -l < f", "{ read -r; cat; echo; } < f | cat | wc -l"])
def test_a_file_streams_through_less_memory_than_its_size(script):
    with Sandbox(capabilities=[], limits=Limits(memory=16 << 20)) as box:
        box.files.write("f", b"0123456789abcde\n" * 2_000_000)
        assert output(box, script) == "2000000\n"


def test_the_state_that_an_earlier_release_saved_restores():
    with Sandbox(capabilities=[], snapshot=(TESTS / "samples" / "snapshot-v1-shell.cbor").read_bytes()) as box:
        assert output(box, 'declare -p n u E r a m e ref; echo "$PWD $OLDPWD ${TMPDIR-unset}"; each') == (
            'declare -i n="3"\ndeclare -u u="UP"\ndeclare -x E="é"\ndeclare -r r="fixed"\n'
            'declare -a a=([0]="p" [5]="q r")\ndeclare -A m=(["k 1"]="v" )\ndeclare -a e=()\ndeclare -n ref="n"\n'
            "/workspace/d /workspace unset\n1\n2\n"
        )
        # That release stored an alias with its own helper commands in it.
        assert output(box, "shopt -s expand_aliases\nlines; seq 5 6 | { first; }") == "<1>\n<2>\n7\n5\n"


def test_inputs_that_are_done_with_do_not_pile_up():
    with Sandbox(capabilities=[], limits=Limits(memory=128 << 20, timeout=300)) as box:
        script = "yes | head -c 2000000 > f; seq 100 | while read -r n; do { read -r y; } < f; echo $n; done | wc -l"
        assert output(box, script) == "100\n"


def test_sleep_ends_at_the_deadline_and_leaves_the_earlier_state():
    with Sandbox(capabilities=[], limits=Limits(timeout=2)) as box:
        output(box, "mkdir d; cd d; x=1; a=(p q); count() { seq 2 | while read -r n; do expr $n; done; }")
        assert box.execute("x=2; cd /tmp; unset -f count; sleep 1000", "shell").error.kind == "timeout"
        assert output(box, 'echo $x "${a[1]}" $PWD; count') == "1 q /workspace/d\n1\n2\n"


def test_a_function_is_stored_as_it_was_written(box):
    function = "each() { while read -r n <&3; do expr $n; done 3< <(seq 2); }"
    output(box, function)
    snapshot = box.snapshot()
    assert function.encode() in unpacked(snapshot)
    with Sandbox(capabilities=[], snapshot=snapshot) as restored:
        assert output(restored, "each") == "1\n2\n"


def unpacked(snapshot):
    if not zipfile.is_zipfile(io.BytesIO(snapshot)):
        return snapshot
    with zipfile.ZipFile(io.BytesIO(snapshot)) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize("script", ["mktemp -u", "uuidgen", "echo $RANDOM$RANDOM$RANDOM", "echo $SRANDOM$SRANDOM"])
@pytest.mark.parametrize("form", ["{}", "bash -c '{}'", "xargs sh -c '{}' < /dev/null"])
def test_each_sandbox_has_its_own_random_numbers(box, script, form):
    with Sandbox(capabilities=[]) as other:
        assert output(box, form.format(script)) != output(other, form.format(script))


def test_tree(box):
    drawn = output(box, "mkdir -p d/e; touch d/a d/e/b d/.hidden; tree d; tree -d -L 1 --noreport d")
    assert drawn == "d\n├── a\n└── e\n    └── b\n\n2 directories, 2 files\nd\n└── e\n"


FILES = {"a.csv": b"1,\xff\0\n" * 1000, "d/" + "é" * 70: b"long"}


def tar_of(files, kind=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", format=kind) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("archive", "command"),
    [(tar_of(FILES), "tar xf in"), (tar_of(FILES, tarfile.GNU_FORMAT), "tar xf in"), (zip_of(FILES), "unzip in")],
    ids=["pax", "gnu", "zip"],
)
def test_archives_pass_between_python_and_the_shell(box, archive, command):
    box.files.write("in", archive)
    output(box, f"{command} && tar czf out.tgz a.csv d && zip -rD out.zip a.csv d")
    with tarfile.open(fileobj=io.BytesIO(box.files.read("out.tgz"))) as tar:
        assert {member.name: tar.extractfile(member).read() for member in tar if member.isfile()} == FILES
    with zipfile.ZipFile(io.BytesIO(box.files.read("out.zip"))) as zipped:
        assert {name: zipped.read(name) for name in zipped.namelist()} == FILES


@pytest.mark.parametrize(("pack", "command"), [(tar_of, "tar xf ../in"), (zip_of, "unzip -q ../in")])
def test_a_member_cannot_leave_the_folder(box, pack, command):
    box.files.write("in", pack({"../a": b"", "up/b": b"", "/c": b""}))
    result = box.execute(f"mkdir d; cd d; ln -s .. up; {command}", "shell")
    assert not result.ok
    assert output(box, "find /workspace -type f") == "/workspace/d/c\n/workspace/in\n"


@pytest.mark.parametrize(
    ("archive", "command"), [(tar_of(FILES), "tar xOf"), (zip_of(FILES), "unzip -p")], ids=["tar", "zip"]
)
def test_an_archive_that_is_cut_short_is_an_error(box, archive, command):
    box.files.write("in", archive)
    script = (
        f"for n in $(seq 0 7 {len(archive) - 9}); do head -c $n in > cut; {command} cut &> f && echo $n; done; true"
    )
    assert output(box, script) == ""


@pytest.mark.parametrize(
    "script",
    [
        "x=$'3\\r'; : $(( ${x%$'\\r'} + 1 ))",
        """s='a b'; : $(( ${u:-$(echo "$s" | tr -cd ' ' | wc -c)} ))""",
        'x=a:b; : "${x//[[:space:]:]/}"',
        "shopt -s extglob; x=a.txt; : ${x/%?(.txt)/.md}",
        "x=${u:-$'it\\'s'}",
        "IFS=; a=(a b); for i in ${!a[@]}; do :; done",
        "IFS=$'\\n\\t'; set -- a b c; [[ ${@:2} == *c* ]]",
        "f() { local IFS=,; unset IFS; }; IFS=: f",
        'k=a; echo a >log; grep "$k" log | sort >"$k"',
        "echo : >s; chmod +x s; trap ./s EXIT",
        "a=(1 2) b=(1); : $((a[b[0]])) ${a[${b[0]}]}",
    ],
)
def test_what_only_resembles_a_fault_of_bash_gives_no_warning(script):
    with Sandbox(capabilities=[]) as box:
        result = box.execute(script, "shell")
    assert (result.ok, result.stderr) == (True, "")
