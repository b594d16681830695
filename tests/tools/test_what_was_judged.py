"""The tool gets what was judged, whatever defaults, validators and conversions do, for generated tools and calls."""

import dataclasses
import itertools
import random
from decimal import Decimal
from inspect import Parameter, Signature
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, create_model

from amla_runner import CallContext, MethodCapability, Param, Sandbox, Tool

LARGE = 2**60 + 1
NUMBERS = [1, 5, 50, LARGE]
# What a script may write where a number is wanted.
WRITTEN = ["1", "5", "5", "50", f"{LARGE}n", f"{LARGE}", "'5'", "true", "null"]


class Shape:
    """A random set of named fields. `paths` are those of the numbers in it."""

    def __init__(self, rng, depth=0):
        self.rng, self.fields, self.inner, self.paths = rng, {}, {}, []
        for name in rng.sample("abcd", rng.randint(1, 3)):
            if depth < 2 and rng.random() < 0.35:
                shape, is_list = Shape(rng, depth + 1), rng.random() < 0.5
                self.inner[name] = shape, is_list
                self.paths += [f"{name}/{'*/' * is_list}{path}" for path in shape.paths]
            else:
                self.fields[name] = rng.choice([None, "value", "value", "factory"]), rng.choice(NUMBERS)
                self.paths.append(name)

    def annotation(self):
        scaled = Annotated[int, AfterValidator(lambda number: number * 10)]
        return self.rng.choice([int, int, float, Decimal, Any, int | None, scaled])

    def members(self, field):
        """Each member's name, annotation and default. `field` makes a default that has a factory."""
        for name, (shape, is_list) in self.inner.items():
            record = shape.model() if self.rng.random() < 0.6 else shape.dataclass()
            yield name, list[record] if is_list else record, Parameter.empty
        for name, (kind, number) in sorted(self.fields.items(), key=lambda each: each[1][0] is not None):
            factory = field(default_factory=itertools.cycle([number, 50, 1]).__next__)
            yield name, self.annotation(), {None: Parameter.empty, "value": number, "factory": factory}[kind]

    def model(self):
        members = self.members(Field)
        return create_model("M", **{name: (kind, ... if it is Parameter.empty else it) for name, kind, it in members})

    def dataclass(self):
        members = self.members(dataclasses.field)
        return dataclasses.make_dataclass("D", [each[:2] if each[2] is Parameter.empty else each for each in members])

    def schema(self):
        properties = {name: {"default": number} if kind else {} for name, (kind, number) in self.fields.items()}
        for name, (shape, is_list) in self.inner.items():
            properties[name] = {"type": "array", "items": shape.schema()} if is_list else shape.schema()
        required = [*self.inner, *(name for name, (kind, _) in self.fields.items() if not kind)]
        return {"type": "object", "properties": properties, "required": required}

    def filled(self, given):
        """What a server makes of a call: it applies the defaults of its schema itself."""
        whole = {name: number for name, (kind, number) in self.fields.items() if kind} | given
        for name, (shape, is_list) in self.inner.items():
            whole[name] = list(map(shape.filled, given[name])) if is_list else shape.filled(given[name])
        return whole

    def call(self):
        rng = self.rng
        members = [
            f"{name}: {rng.choice(WRITTEN if rng.random() < 0.3 else WRITTEN[:3])}"
            for name, (kind, _) in self.fields.items()
            if not kind or rng.random() < 0.4
        ]
        for name, (shape, is_list) in self.inner.items():
            members.append(f"{name}: [{shape.call()}, {shape.call()}]" if is_list else f"{name}: {shape.call()}")
        return f"{{{', '.join(members)}}}"


def make_tool(shape, got):
    kind = shape.rng.choice(["signature", "signature", "model", "schema"])

    def f(**given):
        if kind == "signature":
            bound = f.__signature__.bind(**given)
            bound.apply_defaults()
            given = bound.arguments
            assert isinstance(given.pop("context"), CallContext)
        got.append(shape.filled(given) if kind == "schema" else given)

    if kind != "signature":
        return Tool(f, schema=shape.model() if kind == "model" else shape.schema())
    members = [*shape.members(Field), ("context", CallContext, Parameter.empty)]
    f.__signature__ = Signature(
        [Parameter(name, Parameter.KEYWORD_ONLY, default=it, annotation=kind) for name, kind, it in members]
    )
    return f


def values_at(value, path):
    if not path:
        return [value]
    if path[0] == "*":
        return [found for item in value for found in values_at(item, path[1:])]
    is_record = isinstance(value, BaseModel) or dataclasses.is_dataclass(value)
    return values_at(getattr(value, path[0]) if is_record else value[path[0]], path[1:])


def test_the_tool_gets_what_was_judged():
    passed = denied = 0
    for seed in range(150):
        rng, got = random.Random(seed), []
        shape = Shape(rng)
        tool, path = make_tool(shape, got), rng.choice(shape.paths)
        wanted = [*rng.sample([1, 5, 10, 50], 3), LARGE]
        rule = Param(path).is_in(wanted)
        allowed = [MethodCapability("f", rule | Param(path).not_exists() if rng.random() < 0.5 else rule)]
        calls = [shape.call() for _ in range(8)] + [shape.call().replace("{", "{context: 1, ", 1)]
        with Sandbox(capabilities=allowed, tools=[tool]) as box:
            outcomes = [
                call.outcome for call in box.execute("".join(f"await f({c}).catch(() => {{}});" for c in calls)).calls
            ]
        assert (len(outcomes), outcomes[-1], outcomes.count("ok")) == (len(calls), "refused", len(got)), seed
        passed, denied = passed + len(got), denied + outcomes.count("denied")
        for given in got:
            # A null was sent as null, which `not_exists` allows.
            assert all(value is None or value in wanted for value in values_at(given, path.split("/"))), seed
            # No integer is near the large one but that one itself, or what a validator made of it.
            integers = [each for at in shape.paths for each in values_at(given, at.split("/")) if type(each) is int]
            assert {each for each in integers if each > 2**53} <= {LARGE, LARGE * 10}, seed
    assert passed > 300 and denied > 100
