"""Large integers, bytes and error codes, through the real guest and every kind of tool."""

import asyncio
import dataclasses
import enum
import json
from datetime import date
from decimal import Decimal
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple

import pytest
from pydantic import AfterValidator, BaseModel, Field, PlainSerializer

from amla_runner import MethodCapability, Param, Sandbox, Tool, ToolError, replay

ID = 1234567890123456789
BINARY = bytes([0, 255, 1])
EVERYTHING = [MethodCapability("**"), MethodCapability("take")]


def run(script, language="javascript", capabilities=EVERYTHING, **options):
    with Sandbox(capabilities=capabilities, **options) as box:
        return box.execute(script, language)


def taking(annotation, got):
    def take(x):
        got.append(x)

    take.__annotations__["x"] = annotation
    return {"tools": [take]}


def described(schema, got):
    return {"tools": [Tool(lambda x: got.append(x), name="take", schema={"properties": {"x": schema}})]}


def handled(_, got):
    return {"tool_handler": lambda method, params: got.append(params["x"])}


def test_a_large_id_is_the_same_wherever_javascript_takes_it():
    deleted = []
    tools = {"find": lambda: {"id": ID}, "remove": lambda id: deleted.append(id)}
    script = """
        const order = await find();
        await remove({id: order.id});
        await remove(order);
        console.log(`${order.id}`, JSON.stringify(order), JSON.stringify(order, ["id"]));
        console.log(JSON.stringify(order, (key, item) => item), JSON.stringify(order, (key, item) => item.id ?? "x"));
        console.log(JSON.stringify(order, (key, item) => (typeof item === "bigint" ? `#${item}` : item)));
        return [order, order.id];"""
    result = run(script, tools=tools)
    assert (deleted, result.value) == ([ID, ID], [{"id": ID}, ID])
    whole = f'{{"id":{ID}}}'
    assert result.stdout.splitlines()[:3] == [f"{ID} {whole} {whole}", f"{whole} {ID}", f'{{"id":"#{ID}"}}']


def test_only_an_integer_that_a_number_might_round_is_a_bigint():
    values = [2**53 - 1, 2**53, -(2**53), 10**99, 1e22, 2.0**53, 0.1234567890123456, str(ID)]
    result = run("return (await f()).map((each) => typeof each)", tools={"f": lambda: values})
    assert result.value == ["number", "bigint", "bigint", "bigint", "number", "number", "number", "string"]
    assert run("return await f()", tools={"f": lambda: -ID}).value == -ID


def test_the_shell_keeps_a_large_id():
    deleted = []
    tools = {"find": lambda: [{"id": ID}], "remove": lambda id: deleted.append(id)}
    run("tool remove --id $(tool find | jq '.[0].id'); tool find | jq '.[0]' | tool remove", "shell", tools=tools)
    assert deleted == [ID, ID]


class Order(BaseModel):
    id: int


@pytest.mark.parametrize(
    ("kind", "taken", "sent"),
    [
        (taking, int, "n"),
        (taking, int | None, "n"),
        (taking, Any, "n"),
        (taking, dict, "{id: n}"),
        (taking, list[int], "[n]"),
        (taking, set[int], "[n]"),
        (taking, Order, "{id: n}"),
        (taking, NamedTuple("Pair", [("id", int)]), "{id: n}"),
        (described, {"type": "integer"}, "n"),
        (described, {"type": "array", "items": {"type": "integer"}}, "[n]"),
        (described, {}, "n"),
        (handled, None, "n"),
    ],
)
def test_a_number_that_may_have_been_rounded_is_no_integer(kind, taken, sent):
    got = []
    script = f"for (const n of [JSON.parse('{ID}'), {ID}n]) await take({{x: {sent}}}).catch(() => {{}})"
    rounded, exact = run(script, **kind(taken, got)).calls
    assert (rounded.code, "pass a BigInt" in rounded.message, exact.outcome) == ("invalid_arguments", True, "ok")
    assert len(got) == 1 and str(ID) in repr(got)


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        (f"new Number({ID})", "pass a BigInt"),
        (f"{{toJSON: () => Object({ID})}}", "pass a BigInt"),
        (f"new (class extends Number {{}})({ID})", "pass a BigInt"),
        ("new Number(NaN)", "'x' is NaN"),
        ("new Number(-Infinity)", "'x' is -Infinity"),
        ("new Date('never')", "'x' is an invalid Date"),
    ],
)
def test_a_number_in_an_object_is_checked_as_a_plain_one_is(sent, words):
    got = []
    assert words in run(f"await take({{x: {sent}}})", **taking(int | None, got)).error.message
    assert got == []


def test_an_exact_number_in_an_object_is_passed():
    got = []
    run(f"await take({{x: [new Number(5), Object({ID}n), null]}})", **taking(list, got))
    assert got == [[5, ID, None]]


@pytest.mark.parametrize(("kind", "taken"), [(taking, int), (described, {"type": "integer"})])
def test_a_large_float_is_no_integer_in_the_shell_either(kind, taken):
    assert run("tool take --x 1.2345678901234568e18", "shell", **kind(taken, [])).calls[0].code == "invalid_arguments"


@pytest.mark.parametrize(
    ("kind", "taken", "value"),
    [(taking, float, 2e18), (taking, Decimal, Decimal("2e18")), (described, {"type": "number"}, 2e18)],
)
def test_a_large_number_will_do_where_it_need_not_be_whole(kind, taken, value):
    got = []
    assert run("await take({x: 2e18})", **kind(taken, got)).ok
    assert (got, type(got[0])) == ([value], type(value))


@pytest.mark.parametrize(
    ("kind", "taken", "value"),
    [
        (taking, bytes, BINARY),
        (taking, Any, BINARY),
        (taking, str | bytes, BINARY),
        (described, {"type": "string", "format": "binary"}, BINARY),
        (described, {"type": "string", "contentEncoding": "base64"}, "AP8B"),
        (handled, None, BINARY),
    ],
)
def test_bytes_reach_a_tool(kind, taken, value):
    got = []
    script = """
        const view = new Uint8Array([9, 0, 255, 1]).subarray(1);
        for (const x of [Buffer.from(view), view, view.slice().buffer]) await take({x});
        fs.writeFileSync("f", view);
        await shell("tool take --x@=f; cat f | tool take --x@ -");"""
    result = run(script, **kind(taken, got))
    assert got == [value] * 5
    assert [call.params for call in result.calls] == [{"x": {"$bytes": "AP8B"}}] * 5


def test_bytes_reach_a_model_beside_other_types():
    class Upload(BaseModel, strict=True):
        day: date
        parts: list[bytes]

    got = []
    run(
        "await take({x: {day: '2030-01-02', parts: [Buffer.from([255]), 'é', Buffer.alloc(0)]}})", **taking(Upload, got)
    )
    assert got == [Upload(day=date(2030, 1, 2), parts=[b"\xff", "é".encode(), b""])]


@pytest.mark.parametrize(("kind", "taken"), [(taking, str), (taking, int), (described, {"type": "string"})])
def test_bytes_do_not_silently_become_something_else(kind, taken):
    (call,) = run("await take({x: Buffer.from('5')})", **kind(taken, [])).calls
    assert (call.code, "bytes" in call.message) == ("invalid_arguments", True)


def test_rules_and_the_log_see_bytes_as_text_only_if_they_are_text():
    entries = []
    script = r"for (const x of ['a\\xff', Buffer.from('ab'), Buffer.from([97, 255])]) await take({x}).catch(() => {})"
    allowed = [MethodCapability("take", Param("x").starts_with("a"))]
    result = run(script, capabilities=allowed, audit=entries.append, **taking(bytes, []))
    assert [call.outcome for call in result.calls] == ["ok", "ok", "denied"]
    logged = [entry["params"]["x"] for entry in entries if entry["event"] == "call"]
    assert logged == ["a\\xff", "ab", {"$bytes": "Yf8="}]


@dataclasses.dataclass(frozen=True)
class Part:
    data: bytes


class Mail(BaseModel):
    parts: list[Part] = Field(serialization_alias="files")
    token: Annotated[str, PlainSerializer(lambda token: "hidden", when_used="json")] = "secret"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (BINARY, "<Buffer 00 ff 01>"),
        (bytearray(BINARY), "<Buffer 00 ff 01>"),
        ("é".encode(), "'é'"),
        (memoryview(b"a"), "<Buffer 61>"),
        ({"a": [b"\xff", b"ok"], "n": ID}, f"{{ a: [ <Buffer ff>, 'ok' ], n: {ID}n }}"),
        (iter([b"\xff", date(2030, 1, 2)]), "[ <Buffer ff>, '2030-01-02' ]"),
        (
            Mail(parts=[Part(b"\xff"), Part(b"a")]),
            "{ files: [ { data: <Buffer ff> }, { data: 'a' } ], token: 'hidden' }",
        ),
    ],
    ids=lambda each: type(each).__name__,
)
def test_bytes_reach_javascript(value, shown):
    script = "return require('util').inspect(await f(), {breakLength: Infinity})"
    assert run(script, tools={"f": lambda: value}).value == shown


@pytest.mark.parametrize("data", [BINARY, b"text", b"", bytes(range(256)) * 4000], ids=len)
def test_bytes_go_from_tool_to_tool_unchanged(data, tmp_path):
    got = []
    tools = {"give": lambda: data, "take": taking(bytes, got)["tools"][0]}
    with Sandbox(capabilities=EVERYTHING, tools=tools, record=tmp_path / "r") as box:
        results = [
            box.execute("await take({x: await give()})"),
            box.execute("tool give > f; tool take --x@=f", "shell"),
        ]
        assert (got, box.files.read("f")) == ([data, data], data)
    assert replay(tmp_path / "r") == results


def test_the_shell_shows_bytes_inside_a_result():
    script = """tool f | jq -r '.a["$bytes"]' | base64 -d | xxd -p"""
    assert run(script, "shell", tools={"f": lambda: {"a": BINARY}}).stdout == "00ff01\n"


def test_no_data_is_taken_for_bytes():
    marker = "0" * 32
    data = [{"$bytes": "AP8B"}, {"type": "Buffer", "data": [1]}, f"{marker}bAP8B", f"\0{marker}"]
    got = []
    tools = {"give": lambda: [data, BINARY], "take": lambda x: got.append(x)}
    run("await take({x: await give()})", tools=tools)
    assert got == [[data, BINARY]]
    result = run(f"""printf '{{"x": "{marker}bAP8B"}}\\0%s' {marker} | tool take""", "shell", tools=tools)
    assert (result.calls, "NUL" in result.stderr) == ((), True)


def test_bytes_that_a_script_turns_into_text_are_written_as_in_node():
    script = "await take({x: Buffer.from([1])}); return JSON.stringify([Buffer.from([1]), new Uint8Array(1)])"
    assert json.loads(run(script, **taking(Any, [])).value) == [{"type": "Buffer", "data": [1]}, {"0": 0}]
    script = "await take({x: {toJSON: () => JSON.stringify([Buffer.from([1])])}})"
    assert run(script, **taking(Any, [])).calls[0].outcome == "refused"


@pytest.mark.parametrize("options", [{}, taking(list[bytes | int], [])], ids=["no tool", "typed"])
def test_a_run_by_hand_passes_the_same_values(options):
    script = f"""await take({{x: [2 ** 60]}}).catch(() => {{}});
        const [data, id] = await take({{x: [Buffer.from([0, 255, 1]), {ID}n]}}); return [[...data], id]"""
    with Sandbox(capabilities=EVERYTHING, **options) as box, box.start(script) as stepped:
        assert stepped.step().params == {"x": [BINARY, ID]}
        stepped.resume([BINARY, ID])
        assert stepped.result.value == [[0, 255, 1], ID]


class Trouble(enum.Enum):
    GONE = "gone"
    ODD = (1, 2)


@pytest.mark.parametrize(
    ("code", "text"),
    [(404, "404"), (None, "tool_error"), (Trouble.GONE, "gone"), (Trouble.ODD, "ODD"), (HTTPStatus.GONE, "410")],
)
def test_an_errors_code_may_be_of_any_type(code, text, tmp_path):
    def fail(x=None):
        raise ToolError("not found", code=code)

    async def fail_later():
        fail()

    tools = {"f": fail, "g": fail_later, "take": taking(Annotated[int, AfterValidator(fail)], [])["tools"][0]}
    script = "return Promise.all([f(), g(), take({x: 1})].map((call) => call.catch((error) => error.code)))"
    with Sandbox(capabilities=EVERYTHING, tools=tools, audit=tmp_path / "log", record=tmp_path / "r") as box:
        assert box.execute(script).value == asyncio.run(box.execute_async(script)).value == [text] * 3
        with box.start("return f().catch((error) => error.code)") as stepped:
            stepped.fail(ToolError("not found", code=code))
            assert stepped.result.value == text
    assert replay(tmp_path / "r")[0].value == [text] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"tools": {"orders": lambda status="open": "listed"}},
        {"tools": [Tool(lambda: "listed", name="orders", schema={"type": "object"})]},
        {"tool_handler": lambda method, params: "listed"},
    ],
    ids=["optional", "schema", "handler"],
)
@pytest.mark.parametrize("loop", ["LOOP < f", "cat f | LOOP"])
def test_a_tool_that_needs_no_arguments_leaves_a_loop_its_input(options, loop):
    script = """printf '{"a":1}\\n{"b":2}\\nc\\n' > f; """ + loop.replace(
        "LOOP", "while read x; do echo $x; tool orders; done"
    )
    assert run(script, "shell", **options).stdout.split() == ['{"a":1}', "listed", '{"b":2}', "listed", "c", "listed"]


def test_input_that_is_meant_for_a_tool_is_never_ignored():
    script = """{ tool f; } <<< '{"x": 1}'; echo x=2 | tool f"""
    result = run(script, "shell", tools={"f": lambda x=0: x})
    assert (result.stdout, "invalid JSON" in result.stderr) == ("1\n", True)


@pytest.mark.parametrize(
    "script",
    [
        "{ read h; tool f; } < f",
        "cat f | { read h; tool f; }",
        "{ head -1 > /dev/null; tool f; } < f",
        "{ while read h && [[ $h != head ]]; do :; done; tool f; } < f",
        "{ read h; for n in 1; do tool f; done; } < f",
        "echo f | while read name; do { read h; tool f; } < $name; done",
    ],
)
def test_the_rest_of_an_input_that_no_loop_reads_is_the_arguments(script):
    result = run("""printf 'head\\n{"x": 1}\\n' > f; """ + script, "shell", tools={"f": lambda x=0: x})
    assert result.stdout == "1\n"


@pytest.mark.parametrize(
    "script",
    [
        "while true; do read x || break; tool f; done < f",
        "while read x; do for n in 1; do tool f; done; done < f",
        "while read x; do echo $(bash -c 'env tool f'); done < f",
        "while read x; do tool f & done < f; wait",
        "printf 'tool f\\ntool f\\n' | bash",
    ],
)
def test_a_loop_keeps_its_input_however_deep_the_call_is(script):
    result = run("""printf 'head\\n{"x": 1}\\n' > f; """ + script, "shell", tools={"f": lambda x=0: x})
    assert (result.stdout, result.stderr) == ("0\n0\n", "")
