"""Awkward and large inputs give the same bytes and status in the guest as through the real commands.

Some real commands need many seconds for 50 MB, so their checksums are kept in a file, which
`python -m tests.shell.test_generated` writes.
"""

import hashlib
import json
import random
from pathlib import Path

import pytest

from amla_runner import Sandbox
from tests.table import run_real

pytestmark = pytest.mark.full

WORDS = ["north", "South", "a b", " padded ", "tab\there", "", "é", "Zürich", "naïve", "10", "9", "-3.5", "2K", "v1.10"]


def rows(seed, words=WORDS, count=60):
    rng = random.Random(seed)
    lines = [",".join(rng.choices(words, k=rng.randrange(5))) for _ in range(count)]
    return "".join(f"{line}\n" * rng.choice([1, 1, 2]) for line in lines)


INPUTS = {
    "empty": b"",
    "one line break": b"\n",
    "plain": rows(1, [*WORDS, "日本語"]).encode(),
    "no last line break": (rows(2) + "north,9").encode(),
    "CRLF": rows(3).replace("\n", "\r\n").encode(),
    "BOM": rows(4).encode("utf-8-sig"),
    "Latin-1": rows(5).encode("latin-1"),
    "NUL": rows(6, [*WORDS, "\0", "a\0b"]).encode(),
    # Longer than any buffer, and with characters that straddle the buffers' edges.
    "huge fields": (rows(7, count=5) + f"north,{'xé' * 50_000},{'7' * 70_000}\n" * 2 + rows(8, count=5)).encode(),
}

# Each reads the file `f`. `g` holds its lines but for the second, and `s` and `t` are those two, sorted.
SCRIPTS = r"""
awk 1 f
awk -F, '{ print NF, $2 }' f
awk -F, -v OFS=';' '{ $1 = NR; print }' f
awk -F, '!seen[$1]++' f
base32 f
base64 f
base64 -w0 f | base64 -d
cat f - f < g
cat -A f
cat -ns f
cmp f g
column -t -s, f
comm s t
cut -b2-5 f
cut -c2-5 f
cut -d, -f2,4- f
cat f | cut -d, -s --complement -f2
diff f g
diff -u --label old --label new f g
envsubst < f
expand -t4 f
fold -w7 f
fold -sb -w9 f
grep -a north f
grep -acv 9 f
grep -aon '[0-9]\+' f
head -n7 f
head -n-7 f
head -c-9 f
hexdump -C f
iconv -f latin1 -t utf-8 f
iconv -f utf-8 -t utf-16 f
join -t, -a1 --nocheck-order s t
jq -R . f
jq -Rc 'split(",")' f
jq -Rsj . f
md5sum f
nl -ba f
numfmt -d, --field=2 --from=si --invalid=ignore < f
od -c f
od -Ax -tx1z -td2 f
paste f g
paste -sd'|' f
rev f
sed '' f
sed 's/north/N/g; 3d' f
sed -n '$p' f
sed -E 's/^([a-z]+),/\1;/' f
sha256sum < f
shuf f | sort
sort f
cat f | sort -t, -k2,2n -k1,1r
sort -fu f
sort -V f
sort -t, -k3h f
sort -z f
split -l7 f part; cat part*
strings f
tac f
tail -n7 f
tail -n+7 f
cat f | tail -c9
tee copy < f; cat copy
tr a-z A-Z < f
tr -ds '\r\0' , < f
unexpand -a -t2 f
uniq -c f
uniq -di -w3 f
wc -lwmcL f
xxd f
xxd -p f | xxd -r -p
""".strip().splitlines()

# The differences that the docs list. They are asserted too, so that the list cannot go stale.
KNOWN = {
    "column -t -s, f": {"NUL"},
    "numfmt -d, --field=2 --from=si --invalid=ignore < f": {"NUL"},
    "jq -Rsj . f": {"Latin-1"},
    "rev f": {"Latin-1"},
}


def companions(content):
    lines = content.split(b"\n")
    fewer = b"\n".join(lines[:1] + lines[2:])
    in_order = [b"".join(line + b"\n" for line in sorted(text.split(b"\n")[:-1])) for text in (content, fewer)]
    return {"f": content, "g": fewer, "s": in_order[0], "t": in_order[1]}


def run_guest(script, files):
    with Sandbox(capabilities=[]) as box:
        for name, content in files.items():
            box.files.write(f"/workspace/{name}", content)
        result = box.execute(f"{{ {script}; }} > /tmp/stdout", language="shell")
        return result.exit_code, box.files.read("/tmp/stdout")


@pytest.mark.parametrize("script", SCRIPTS)
def test_awkward_input(script):
    differing = {}
    for name, content in INPUTS.items():
        files = companions(content)
        ours, real = run_guest(script, files), run_real("shell", script, files)
        if ours != real:
            differing[name] = {"ours": (ours[0], ours[1][:200]), "real": (real[0], real[1][:200])}
    assert set(differing) == KNOWN.get(script, set()), differing


# `f` is a CSV file of 50 MB, sorted by its first field, and `j` is as much JSON.
LARGE_SCRIPTS = r"""
awk -F, '$3 > 2' f
base64 f | base64 -d
cat -n f
cmp f - < f && cat f
column -t -s, f
comm f f
cut -d, -f2- f
diff f /dev/null
envsubst < f
expand f | unexpand -a
fold -w30 f
grep -v Gizmo f
head -n-1 f | tail -n+2
hexdump -C f
iconv -f utf-8 -t latin1 f
join -t, f f
jq -c . j
nl f
numfmt -d, --field=3 --to=si < f
od -An -tx8 f
paste - - < f
rev f
sed s/north/N/ f
sha256sum f
shuf f | sort
sort -t, -k4,4n f
split -C 8M f part; cat part*; rm part*
strings f
tac f
tee copy < f; cat copy; rm copy
tr a-z A-Z < f
uniq -c f
wc f
xxd -p f | xxd -r -p
""".strip().splitlines()
CHECKSUMS = Path(__file__).with_name("large_checksums.json")


def large_files():
    rng, size = random.Random(9), 50_000_000
    products, regions = ["Widget", "Gadget", "Gizmo", "Café set"], ["north", "south", "east", "west"]
    records = [
        (rng.choice(products), rng.randrange(2000), rng.randrange(10**5) / 100, rng.choice(regions), "a\tnote " * 9)
        for _ in range(10_007)
    ]
    tails = [",".join(map(str, record)) for record in records]
    table = "".join(f"{row:07},{tails[row % len(tails)]}\n" for row in range(size // 90)).encode()
    documents = "".join(json.dumps(record) + "\n" for record in records).encode()
    files = {"f": table, "j": documents * (size // len(documents) + 1)}
    assert all(size <= len(content) < size * 1.1 for content in files.values())
    return files


@pytest.fixture(scope="module")
def large_box():
    with Sandbox(capabilities=[]) as box:
        for name, content in large_files().items():
            box.files.write(f"/workspace/{name}", content)
        yield box


@pytest.mark.parametrize("script", LARGE_SCRIPTS)
def test_50_mb_pass_whole_under_default_limits(script, large_box):
    result = large_box.execute(f"{{ {script}; }} | md5sum", language="shell")
    checksum = json.loads(CHECKSUMS.read_text("utf-8"))[script]
    assert (result.stdout, result.stderr, result.error) == (f"{checksum}  -\n", "", None)


def write_checksums():
    files, checksums = large_files(), {}
    for script in LARGE_SCRIPTS:
        _, output = run_real("shell", script, files)
        assert output, script
        checksums[script] = hashlib.md5(output).hexdigest()
    CHECKSUMS.write_text(json.dumps(checksums, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    write_checksums()
