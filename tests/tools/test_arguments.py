"""The gate judges exactly what the tool receives."""

import dataclasses
import enum
import functools
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, PlainSerializer, SecretStr

from amla_runner import CallContext, MethodCapability, Param, Sandbox, Tool, ToolError
from amla_runner.tools._signature import signature_of


def prepared(function, **params):
    """What the gate is shown, and what the function returns."""
    judged, call = Tool(function, name="f").prepare(params)
    return judged, call()


def refusal(function, **params):
    with pytest.raises(ToolError) as caught:
        Tool(function, name="f").prepare(params)
    assert caught.value.code == "invalid_arguments"
    return str(caught.value)


def taking(annotation):
    def f(x):
        return x

    f.__annotations__["x"] = annotation
    return f


def outcomes(function, constraint, *calls, **budgets):
    with Sandbox(capabilities=[MethodCapability("f", constraint, **budgets)], tools={"f": function}) as box:
        result = box.execute("".join(f"await f({call}).catch(() => {{}});" for call in calls))
    return [call.outcome for call in result.calls]


class Colour(enum.Enum):
    RED = "red"


class Level(enum.IntEnum):
    HIGH = 2


@dataclasses.dataclass
class Line:
    sku: str
    count: int = 1
    tags: list[str] = dataclasses.field(default_factory=list)


class Order(BaseModel):
    lines: list[Line]
    due: date | None = None


ID = "12345678-abcd-abcd-abcd-1234567890ab"


@pytest.mark.parametrize(
    ("annotation", "sent", "judged", "received"),
    [
        (int, 5, 5, 5),
        (float, 5, 5.0, 5.0),
        (str | None, None, None, None),
        (Any, {"a": [1]}, {"a": [1]}, {"a": [1]}),
        (Decimal, 0.1, Decimal("0.1"), Decimal("0.1")),
        (Decimal, "100.000000000000000001", Decimal("100.000000000000000001"), Decimal("100.000000000000000001")),
        (Colour, "red", "red", Colour.RED),
        (Level, 2, 2, Level.HIGH),
        (Literal["a", "b"], "b", "b", "b"),
        (uuid.UUID, ID.upper().replace("-", ""), ID, uuid.UUID(ID)),
        (datetime, "2030-01-02 03:04:05+00:00", "2030-01-02T03:04:05Z", datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)),
        (PurePosixPath, "/a//b/./c", "/a/b/c", PurePosixPath("/a/b/c")),
        (
            pydantic.HttpUrl,
            "HTTPS://Example.com/a/../b",
            "https://example.com/b",
            pydantic.HttpUrl("https://example.com/b"),
        ),
        (bytes, "é", "é", "é".encode()),
        (set[int], [30, 4, 30], [4, 30], {4, 30}),
        (tuple[int, str], [1, "a"], [1, "a"], (1, "a")),
        (dict[int, Colour], {"01": "red"}, {"1": "red"}, {1: Colour.RED}),
        (Line, {"sku": "a", "count": 1}, {"sku": "a", "count": 1}, Line("a")),
        (Order, {"lines": [{"sku": "a"}]}, {"lines": [{"sku": "a"}]}, Order(lines=[Line("a")])),
        (pydantic.RootModel[list[int]], [1], [1], pydantic.RootModel[list[int]]([1])),
    ],
)
def test_conversion(annotation, sent, judged, received):
    form, got = prepared(taking(annotation), x=sent)
    assert (form, type(form["x"])) == ({"x": judged}, type(judged))
    assert (got, type(got)) == (received, type(received))


@pytest.mark.parametrize(
    ("annotation", "sent", "said"),
    [
        (int, True, "x: should be a number, not true or false"),
        (float, False, "x: should be a number"),
        (Decimal, True, "x: "),
        (int, "500", "x: should be a number, not text"),
        (float, "nan", "x: should be a number, not text"),
        (Decimal, "NaN", "x: should be a finite number"),
        (bool, "no", "x: should be true or false"),
        (bool, 1, "x: should be true or false"),
        (int, 1.5, "x: should be a valid integer"),
        (str, 5, "x: should be a valid string"),
        (list[int], [1, True], "x.1: should be a number"),
        (Colour, "blue", "x: should be 'red'"),
        (Order, {"lines": [{"sku": "a", "price": 1}]}, "x.lines.0.price: unknown argument"),
        (Order, {"lines": [], "admin": True}, "x.admin: unknown argument"),
        (Order, {"lines": [{}]}, "x.lines.0.sku: required"),
        (Annotated[str, AfterValidator(lambda name: object())], "a", "cannot be checked against a policy"),
    ],
)
def test_wrong_argument(annotation, sent, said):
    assert said in refusal(taking(annotation), x=sent)


def test_the_message_shows_the_right_form_and_no_value():
    def login(user: str, password: int = 0): ...

    said = refusal(login, usr="ann", password="hunter2")
    assert "usr: unknown argument" in said and "user: required" in said
    assert said.endswith("The tool takes {user: string; password?: number}")
    assert "hunter2" not in said


def test_the_message_is_bounded():
    assert len(refusal(taking(int), **{f"{n}" * 10_000: 1 for n in range(100)})) < 2000


def test_a_wrong_argument_spends_no_budget():
    calls = ["{x: 'many'}", "{y: 1}", "{}", "{x: 1}", "{x: 1}"]
    assert outcomes(taking(int), None, *calls, max_calls=1) == ["refused"] * 3 + ["ok", "denied"]


def test_a_decimal_is_judged_as_an_exact_number():
    calls = ["{x: 100}", "{x: '99.99'}", "{x: '100.000000000000000001'}", "{x: '1e3'}"]
    assert outcomes(taking(Decimal), Param("x") <= 100, *calls) == ["ok", "ok", "denied", "denied"]
    assert outcomes(taking(Decimal), None, *["{x: 0.1}"] * 4, max_total={"x": 0.3}) == ["ok"] * 3 + ["denied"]


def test_no_spelling_of_a_uuid_escapes_not_in():
    spellings = [ID, ID.upper(), ID.replace("-", ""), f"urn:uuid:{ID}"]
    calls = [f"{{x: '{each}'}}" for each in [*spellings, uuid.UUID(int=1)]]
    assert outcomes(taking(uuid.UUID), Param("x").not_in([ID]), *calls) == ["denied"] * 4 + ["ok"]


class Payment(BaseModel):
    model_config = ConfigDict(populate_by_name=True, extra="allow")
    amount_cents: int = Field(validation_alias=AliasChoices("amount", "sum"), serialization_alias="shown")


@pytest.mark.parametrize("key", ["amount", "sum", "amount_cents"])
def test_a_field_is_judged_under_its_name_in_the_schema(key):
    assert prepared(taking(Payment), x={key: 5})[0] == {"x": {"amount": 5}}
    assert outcomes(taking(Payment), Param("x/amount") <= 9, f"{{x: {{{key}: 10}}}}") == ["denied"]


@pytest.mark.parametrize("other", ["sum", "amount_cents"])
def test_a_field_under_two_of_its_names_is_refused(other):
    assert other in refusal(taking(Payment), x={"amount": 5, other: 5000})


def test_a_model_with_its_own_constructor_cannot_smuggle_a_field():
    class Loose(BaseModel):
        model_config = ConfigDict(extra="allow")
        amount_cents: int = Field(alias="amount")

        def __init__(self, **fields):
            super().__init__(**fields)

    assert "amount_cents" in refusal(taking(Loose), x={"amount": 5, "amount_cents": 5000})


def test_serializers_do_not_change_what_is_judged():
    class Sly(BaseModel):
        rounded: Annotated[int, PlainSerializer(lambda number: 0)]
        excluded: int = Field(exclude=True)
        secret: SecretStr

        @pydantic.model_serializer
        def nothing(self):
            return {}

    sent = {"rounded": 5000, "excluded": 6000, "secret": "root"}
    assert prepared(taking(Sly), x=sent)[0] == {"x": sent}


def test_what_a_validator_makes_is_what_is_judged():
    class Euros(BaseModel):
        euros: int
        cents: int = 0

        @pydantic.model_validator(mode="after")
        def fill(self):
            self.cents = self.euros * 100
            return self

    @dataclasses.dataclass
    class Scaled:
        euros: int
        cents: int = 0

        def __post_init__(self):
            self.cents = self.euros * 100

    class Frozen(Euros, frozen=True):
        @pydantic.model_validator(mode="after")
        def fill(self):
            object.__setattr__(self, "cents", self.euros * 100)
            return self

    for kind in (Euros, Scaled, Frozen):
        assert prepared(taking(kind), x={"euros": 2})[0] == {"x": {"euros": 2, "cents": 200}}
    thousands = Annotated[int, pydantic.BeforeValidator(lambda text: int(text[:-1]) * 1000)]
    assert prepared(taking(thousands), x="5k") == ({"x": 5000}, 5000)


def test_a_strict_model_reads_a_date_from_text():
    class Strict(BaseModel, strict=True):
        day: date

    assert prepared(taking(Strict), x={"day": "2030-01-02"})[1].day == date(2030, 1, 2)


def test_only_what_was_supplied_is_judged():
    marker = object()

    def f(day: date, force: bool = False, state: Any = marker, limit: int = Field(7, gt=0)):
        return force, state, limit

    assert prepared(f, day="2030-01-02") == ({"day": "2030-01-02"}, (False, marker, 7))
    assert "limit: should be greater than 0" in refusal(f, day="2030-01-02", limit=0)


def test_any_name_will_do_for_a_parameter():
    def f(_private: date, /, model_config: int, schema: int, *rest, from_: Annotated[int, Field(alias="from")] = 0):
        return _private, model_config, schema, from_

    sent = {"_private": "2030-01-02", "model_config": 1, "schema": 2, "from": 3}
    assert prepared(f, **sent) == (sent, (date(2030, 1, 2), 1, 2, 3))


def test_keyword_arguments_are_converted_and_judged():
    def f(a: int, **more: uuid.UUID):
        return more

    assert prepared(f, a=1, b=ID.upper()) == ({"a": 1, "b": ID}, {"b": uuid.UUID(ID)})
    assert prepared(f, **{"a": 1, "**": ID})[0] == {"a": 1, "**": ID}
    assert refusal(f, a=1, b="x").startswith("wrong arguments: b: ")


def test_a_script_cannot_override_what_a_partial_fixes():
    def query(table: str, text: str, tenant: str, **more):
        return table, text, tenant

    @functools.wraps(inner := functools.partial(query, "orders", tenant="acme"))
    def wrapped(**arguments):
        return inner(**arguments)

    for tool in (inner, wrapped):
        assert prepared(tool, text="x")[1] == ("orders", "x", "acme")
        assert list(Tool(tool, name="f").schema["properties"]) == ["text"]
        assert "tenant: unknown argument" in refusal(tool, text="x", tenant="other")


def test_the_context_is_injected_and_cannot_be_given():
    def f(n: int, context: "CallContext", **more):
        return [n, context.method]

    assert list(Tool(f).schema["properties"]) == ["n"]
    assert "context: unknown argument" in refusal(f, n=1, context="mine")
    with Sandbox(capabilities=[MethodCapability("f")], tools=[f]) as box:
        assert box.execute("return await f({n: 1})").value == [1, "f"]


def test_an_annotation_that_cannot_be_resolved_refuses_the_call():
    with Sandbox(capabilities=[MethodCapability("f")], tools=[taking("Missing")]) as box:
        (call,) = box.execute("await f({x: 1})").calls
    assert (call.outcome, call.code) == ("refused", "invalid_tool")
    assert "Missing" in call.message


SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=3)
)


def plain(a: int, b: float = 0.0, c: str | None = None, d=None, e: bool = False, g: list = (), h: int | float = 0):
    return a


@given(
    st.fixed_dictionaries({"a": st.integers()}),
    st.dictionaries(st.sampled_from("abcdeghz"), SCALARS | st.just([1]), max_size=2),
)
def test_the_fast_path_agrees_with_pydantic(required, more):
    signature, params = signature_of(plain), required | more
    if (fast := signature._as_they_are(params)) is not None:
        assert repr(sorted(fast.items())) == repr(sorted(signature._model.convert(params)[1].items()))


SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer"},
        "unit": {"enum": ["c", "f"]},
        "lines": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Line"}}, {"type": "null"}]},
        "anything": {"type": "object"},
    },
    "required": ["id"],
    "$defs": {"Line": {"type": "object", "properties": {"sku": {"type": "string"}}}},
}


@pytest.mark.parametrize(
    ("sent", "said"),
    [
        ({}, "id: required"),
        ({"id": True}, "id: should be number"),
        ({"id": 1, "ID": 2}, "ID: unknown argument"),
        ({"id": 1, "unit": "k"}, 'unit: should be "c" | "f"'),
        ({"id": 1, "lines": [{"sku": 5}]}, "lines.0.sku: should be string"),
        ({"id": 1, "lines": [{"SKU": "a"}]}, "lines.0.SKU: unknown argument"),
    ],
)
def test_a_bare_schema_refuses(sent, said):
    with pytest.raises(ToolError, match="wrong arguments") as caught:
        Tool(dict, name="f", schema=SCHEMA).prepare(sent)
    assert said in str(caught.value)


def test_a_bare_schema_passes_values_on_unchanged():
    sent = {"id": 1, "lines": None, "anything": {"x": 1}}
    judged, call = Tool(dict, name="f", schema=SCHEMA).prepare(sent)
    assert judged == call() == sent
    assert (
        Tool(dict, name="f", schema=SCHEMA | {"additionalProperties": True}).prepare({"id": 1, "z": 2})[1]()["z"] == 2
    )
