import json

from amla_caps import MethodCapability
from amla_runner import Sandbox
from tests.policy.toolset import TOOLS

EVERYTHING = [MethodCapability("**")]


def toml(text):
    """Tables on one line: "allow shop/refund; max_calls = 1 | deny ..."."""
    lines = []
    for table in text.split(" | "):
        head, *fields = table.split("; ")
        kind, _, method = head.partition(" ")
        if kind in ("allow", "deny", "ask", "budget"):
            lines += [f"[[{kind}]]", f"method = {json.dumps(method.split(',') if ',' in method else method)}"]
        else:
            lines.append("version = 2" if head == "v2" else f"[{head}]")
        lines += fields
    return "\n".join(lines) + "\n"


def play(calls, capabilities=EVERYTHING, log="log", tools=TOOLS, **options):
    """Makes the calls in a real sandbox, and gives the code of each."""
    script = f"""const codes = [];
        for (const [method, params] of JSON.parse({json.dumps(json.dumps(calls))})) {{
            const tool = method.split("/").reduce((parent, name) => parent[name], tools);
            codes.push(await tool(params).then(() => "ok", error => error.code));
        }}
        return codes;"""
    with Sandbox(capabilities=capabilities, tools=tools, audit=log, **options) as box:
        result = box.execute(script)
    assert result.ok, result.error
    return result.value
