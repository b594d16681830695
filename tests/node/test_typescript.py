"""TypeScript's lines, errors and files. scripts/typescript.txt compares what it computes with Node."""

import pytest

from amla_runner import Sandbox
from tests import table

TYPES = "interface A {\n  a: `x\ny`;\n}\nenum B {\n  b,\n}\nconst c = (\n  d: A,\n): void =>\n  d;\n"


@pytest.fixture
def box():
    with Sandbox(capabilities=[]) as box:
        yield box


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ("throw new Error('here')", "Error: here"),
        ("(null as any).e", "TypeError"),
        ("const e: number = ;", "SyntaxError: Unexpected token"),
        ("const c = 2", "SyntaxError"),
        ("namespace E { console.log(1) }", "namespaces are not supported"),
        ("@sealed class E {}", "SyntaxError"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_error_has_its_true_line(box, last, words, newline):
    error = box.execute(f"{TYPES}{last}\nconsole.log(2)".replace("\n", newline)).error
    assert (error.line, words in error.message) == (12, True)


@pytest.mark.parametrize("mistake", ["f(a: 1)", "f(f(): 1)", "f(a?)", "f([a: 1])", "f((a: 1))", "new f(1, a: 2)"])
def test_a_named_argument_is_not_dropped_as_a_type(box, mistake):
    result = box.execute(f"function f() {{ console.log('called') }}\nconst a = 0;\n{mistake}")
    assert (result.stdout, result.error.line, "f({ key: value })" in result.error.message) == ("", 3, True)


def test_a_mistake_in_javascript_keeps_the_engines_words(box):
    assert box.execute("1;\nlet a = ;").error.message == box.execute("eval('let a = ;')").error.message


def test_comparisons_that_look_like_types_stay_comparisons(box):
    script = "const [a, b, c] = [1, 2, 3]; return [a<b && c>(b), a < b > (c), 'f<T>(x)', a<b, c > (a)]"
    assert box.execute(script).value == [True, False, "f<T>(x)", True, True]


def test_files_and_the_node_command(box):
    box.files.write("twice.ts", "export type N = number;\nexport const twice = (n: N): N => n * 2;")
    box.files.write("main.ts", "import { twice, N } from './twice';\nconst n: N = 2;\nconsole.log(twice(n));")
    assert box.execute("require('./twice.ts').twice(1)").value == 2
    assert box.execute("node main.ts; node --experimental-strip-types main.ts", "shell").stdout == "4\n4\n"


@pytest.mark.full
def test_a_type_changes_nothing_else_in_a_script():
    cases = [case for case in table.cases("node") if not case.differs and case.file != "typescript"]
    for case in cases[::8]:
        with Sandbox(capabilities=[]) as box:
            for name, content in table.data("node").items():
                box.files.write(name, content)
            result = box.execute(f"{case.script}\n;type Unused = 1")
        assert [result.exit_code, result.stdout] == table.expected("node", case.file)[case.name], case
