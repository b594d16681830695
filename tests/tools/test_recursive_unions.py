"""A small argument cannot make pydantic try the members of a recursive union without end."""

import dataclasses
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, model_validator
from typing_extensions import TypedDict

from amla_runner import Tool, ToolError

checked = []


class Test(BaseModel):
    __test__ = False
    op: Literal["is"]
    value: int

    @model_validator(mode="before")
    @classmethod
    def note(cls, given):
        checked.append(1)
        return given


class And(BaseModel, validate_by_name=True):
    op: Literal["and"]
    of: "list[And | Or | Test]" = Field(alias="Of")


class Or(BaseModel, validate_by_name=True):
    op: Literal["or"]
    of: "list[And | Or | Test]" = Field(alias="Of")


class AndDict(TypedDict):
    op: Literal["and"]
    of: "tuple[AndDict | OrClass | Test, ...] | None"


@dataclasses.dataclass
class OrClass:
    op: Literal["or"]
    of: "tuple[AndDict | OrClass | Test, ...] | None"


class TaggedAnd(BaseModel):
    op: Literal["and"]
    of: "list[Tagged]"
    note: int | str = 0


class TaggedOr(TaggedAnd):
    op: Literal["or"]


Tagged = Annotated[TaggedAnd | TaggedOr | Test, Field(discriminator="op")]


def models(where: And | Or | Test):
    return where.op


def others(where: AndDict | OrClass | Test):
    return where.op


def tagged(where: Tagged):
    return where.op


def nested(depth, value=1, key="of"):
    where = {"op": "is", "value": value}
    for _ in range(depth):
        where = {"op": "or", key: [where]}
    return {"where": where}


@pytest.mark.parametrize(("function", "key"), [(models, "of"), (models, "Of"), (others, "of")])
def test_work_that_doubles_with_each_level_is_refused_before_it_is_done(function, key):
    checked.clear()
    for depth in (15, 30):
        with pytest.raises(ToolError, match="nested too deeply") as refusal:
            Tool(function).prepare(nested(depth, key=key))
    assert (refusal.value.code, checked) == ("invalid_arguments", [])


@pytest.mark.parametrize("function", [models, others])
def test_an_ordinary_filter_is_converted_or_told_its_mistake(function):
    assert Tool(function).prepare(nested(10))[1]() == "or"
    with pytest.raises(ToolError, match="should be 'and'"):
        Tool(function).prepare(nested(3, value="x"))


def test_a_union_with_a_discriminator_may_be_nested_deeply():
    assert Tool(tagged).prepare(nested(30))[1]() == "or"


def test_a_wide_filter_is_not_taken_for_a_deep_one():
    tests = [{"op": "is", "value": value} for value in range(6_000)]
    assert Tool(models).prepare({"where": {"op": "or", "of": tests}})[1]() == "or"
