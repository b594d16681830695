"""Where awk, sed and grep cannot do what they are asked, they say so, and lose nothing."""

import pytest

from amla_runner import Sandbox


@pytest.fixture
def box():
    with Sandbox(capabilities=[]) as box:
        box.files.write("f", "1\n2\n0\n")
        yield box


NESTINGS = {
    "parentheses": lambda n: f"BEGIN {{ print {'(' * n}1{')' * n} }}",
    "calls": lambda n: f"BEGIN {{ print {'int(' * n}1{')' * n} }}",
    "subscripts": lambda n: f"BEGIN {{ a[1] = 1; print {'a[' * n}1{']' * n} }}",
    "blocks": lambda n: f"BEGIN {'{' * n} print 1 {'}' * n}",
    "conditions": lambda n: f"BEGIN {{ {'if (1) ' * n} print 1 }}",
    "assignments": lambda n: f"BEGIN {{ print {'x = ' * n}1 }}",
    "fields": lambda n: f"BEGIN {{ $1 = 1; print {'$' * n}1 }}",
    "products": lambda n: f"BEGIN {{ print 1{' * 1' * 10 * n} }}",
    "conjunctions": lambda n: f"BEGIN {{ print 1{' && 1' * 10 * n} }}",
}


@pytest.mark.parametrize("kind", NESTINGS)
def test_awk_refuses_nesting_that_would_overflow_its_stack(box, kind):
    box.files.write("deep.awk", NESTINGS[kind](190))
    box.files.write("deeper.awk", NESTINGS[kind](20_000))
    result = box.execute("awk -f deep.awk && awk -f deeper.awk", "shell")
    assert (result.stdout, result.exit_code) == ("1\n", 1)
    assert "nested too deeply" in result.stderr
    assert len(result.stderr) < 500


def test_awk_frees_deeply_nested_arrays(box):
    script = "awk 'function nest(a, n) { a[0]; if (n) nest(a[1], n - 1) } BEGIN { nest(x, 100000); delete x; print 1 }'"
    assert box.execute(script, "shell").stdout == "1\n"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("awk -M 'BEGIN { print 2^100 }'", "unsupported option '-M'"),
        ("awk '@include \"x\"'", "not supported"),
        ("awk 'BEGIN { print SYMTAB[1] }'", "SYMTAB is not supported"),
        ("awk 'BEGIN { $(2^31) = 1 }'", "no memory"),
        ("""awk 'BEGIN { print 1 |& "cat"; "cat" |& getline; print 2 |& "cat" }'""", "coprocess"),
        ("""awk 'function c() { getline } BEGIN { a[1]; a[2]; asort(a, b, "c") }'""", "comparison function"),
        ("""awk 'function c() { asort(a, b, "c") } BEGIN { a[1]; a[2]; c() }'""", "nested too deeply"),
        ("""TZ=Nowhere/Town awk 'BEGIN { print strftime("%H") }'""", "unknown time zone"),
        ("sed --debug p f", "unsupported option '--debug'"),
        (r"sed 's/[\x80-\xff]//' f", "LC_ALL=C"),
        ("grep -P '(?R)' f", "recursion is not supported"),
        (f"grep -E '{'(' * 5000}a{')' * 5000}' f", "invalid regular expression"),
    ],
    ids=lambda value: value[:40],
)
def test_what_is_not_supported_is_an_error(box, script, cause):
    result = box.execute(script, "shell")
    assert (result.stdout, result.exit_code in (1, 2)) == ("", True)
    assert cause in result.stderr


@pytest.mark.parametrize("script", ["awk -i inplace '{ print 1 / $1 }' f", "sed -i '3s//x/' f"])
def test_a_failed_edit_leaves_the_file_as_it_was(box, script):
    result = box.execute(f"{script} || cat f", "shell")
    assert result.stdout == "1\n2\n0\n"


@pytest.mark.parametrize("command", ["sed -u ''", "grep --line-buffered y", "awk '{ print; fflush() }'"])
def test_unbuffered_output_is_not_held_back(box, command):
    result = box.execute(f"while echo y; do sleep 0.05; done | {command} | head -1", "shell")
    assert (result.stdout, result.error) == ("y\n", None)
