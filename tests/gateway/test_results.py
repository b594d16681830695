"""What a script gets of a result, and of a schema. None of this needs the SDK."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amla_runner import Tool, ToolError, create_sandbox_tool
from amla_runner.tools._mcp import by_name, tool_of
from amla_runner.tools._mcp_results import script_value, without_lone_surrogates

IMAGE = {"type": "image", "data": "AA==", "mimeType": "image/png"}
LINK = {"type": "resource_link", "uri": "file:///a", "name": "a"}


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("wrapped", "blocks", "structured", "value"),
    [
        (None, [text("Late."), IMAGE, LINK], {"a": 1}, {"a": 1, "_content": [text("Late."), IMAGE, LINK]}),
        (None, [text('{"a": 1}'), IMAGE], {"a": 1}, {"a": 1, "_content": [IMAGE]}),
        (None, [text('{"b": 2}')], {"a": 1}, {"a": 1, "_content": [text('{"b": 2}')]}),
        (None, [text("body")], {"content": "body"}, {"content": "body"}),
        (None, [IMAGE], {"content": [IMAGE]}, {"content": [IMAGE]}),
        (None, [IMAGE], {"_content": 1}, {"result": {"_content": 1}, "_content": [IMAGE]}),
        ("array", [text("a"), text("1")], {"result": ["a", [1]]}, ["a", [1]]),
        ("array", [text('{"n": 1}')], {"result": [{"n": 1, "more": None}]}, [{"n": 1, "more": None}]),
        ("array", [], {"result": [1], "next": "b"}, {"result": [1], "next": "b"}),
        ("array", [text("Cut short.")], {"result": [1]}, {"result": [1], "_content": [text("Cut short.")]}),
        ("string", [text('{"v": 1.10}')], {"result": '{"v": 1.10}'}, '{"v": 1.10}'),
        ("string", [text('{"v": 1.10}')], None, '{"v": 1.10}'),
        (None, [text('{"rows": [3.3333333333333333]}')], None, {"rows": [3.3333333333333333]}),
        (None, [text('["\\ud83d"]')], None, ["\ufffd"]),
        (None, [text("[1e999]"), text("[NaN]"), text("[" * 9999)], None, ["[1e999]", "[NaN]", "[" * 9999]),
    ],
    ids=lambda each: "",
)
def test_a_result(wrapped, blocks, structured, value):
    definition = {"outputSchema": {"properties": {"result": {"type": wrapped}}}} if wrapped else {}
    assert script_value({"content": blocks, "structuredContent": structured}, definition) == value


@pytest.mark.parametrize(
    ("blocks", "message"), [([], '{"n": 1}'), ([text("No.")], 'No.\n{"n": 1}'), ([text('{"n":1}')], '{"n":1}')]
)
def test_a_failure_keeps_its_details(blocks, message):
    with pytest.raises(ToolError) as failure:
        script_value({"content": blocks, "structuredContent": {"n": 1}, "isError": True}, {})
    assert str(failure.value) == message


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "ud83d", "é", '"'])).map("".join))
def test_each_lone_surrogate_becomes_one_replacement_character(words):
    expected = words.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert json.loads(without_lone_surrogates(json.dumps(words + ".").encode())) == expected + "."


def test_names_that_would_collide_do_not_depend_on_their_order():
    tools = [{"name": name} for name in ("查询", "删除", "a b", "a_b", "c!", "d.e", "d/e")]
    named = by_name(tools, "s", lambda message: None)
    assert named == by_name(tools[::-1], "s", lambda message: None) and len(named) == len(tools)
    assert [named[name]["name"] for name in ("s.a_b", "s.c_", "s.d.e")] == ["a_b", "c!", "d.e"]


TS = {"type": "object", "properties": {"ts": {"type": "string"}}, "required": ["ts"]}
OWN = {"type": "object", "properties": {"channel": {"type": "string"}}}


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [OWN, TS]},
        OWN | {"allOf": [TS]},
        OWN | {"oneOf": [TS, {"required": ["channel"]}]},
        {"$ref": "#/$defs/a", "$defs": {"a": TS}},
        OWN | {"$ref": "#/$defs/a", "$defs": {"a": TS | {"allOf": [{"$ref": "#"}]}}},
    ],
)
def test_fields_under_the_root_keep_their_types(schema):
    with create_sandbox_tool(Tool(lambda **given: given, name="reply", schema=schema)) as tool:
        assert tool.run("tool reply --ts 1700000000.120000", "shell") == '{"ts":"1700000000.120000"}'
        assert "ts: string" in tool.description.replace("?", "")


def test_null_passes_an_enumeration_whose_types_include_it():
    schema = {"type": "object", "properties": {"unit": {"type": ["string", "null"], "enum": ["c", "f"]}}}
    tool = Tool(lambda unit: unit, name="f", schema=schema)
    assert tool.prepare({"unit": None})[0] == {"unit": None}
    with pytest.raises(ToolError, match="unit"):
        tool.prepare({"unit": "k"})


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "refused"),
    [
        (TEXT, ""),
        ({"anyOf": [TEXT, {"type": "integer"}, {"type": "boolean"}]}, ""),
        ({"anyOf": [TEXT, {"type": "array", "items": TEXT}]}, "list"),
        ({"type": ["string", "null"]}, "null"),
        ({"oneOf": [TEXT, {"$ref": "#/$defs/inner"}]}, "object"),
        ({"allOf": [TEXT, {}]}, ""),
        ({"title": "Anything"}, "list object null"),
    ],
)
def test_text_that_a_server_would_read_as_json_is_refused(schema, refused):
    root = {"allOf": [{"properties": {"to": schema}}], "$defs": {"inner": {"anyOf": [{"type": "object"}]}}}
    tool = tool_of("f", {"name": "f", "inputSchema": root}, lambda **given: None)
    texts = {
        "list": ['["eve"]', "\n [NaN] ", "[" * 9999, f"[{'1' * 9999}]"],
        "object": ['{"a": 1}'],
        "null": ["null", " null\n"],
        "text": ["eve", "[eve]", "nullable", "7", "true", '"eve"', ""],
    }
    for kind, examples in texts.items():
        for words in examples:
            if kind not in refused.split():
                assert tool.prepare({"to": words})[0] == {"to": words}
                continue
            with pytest.raises(ToolError, match="may read as JSON") as failure:
                tool.prepare({"to": words})
            assert failure.value.code == "invalid_arguments"
