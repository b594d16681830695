"""The SDK's own Claude Code runs the loop, against a model's API that is scripted here on loopback."""

import asyncio
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, SdkMcpTool, create_sdk_mcp_server, tool

from amla_caps import PolicyError
from amla_runner import Tool, create_sandbox_tool, guarded
from tests.adapters.frameworks.shop import POLICY, SCRIPT, decisions

PAID = []


@tool("refund", "Pays back.", {"amount": int})
async def refund(arguments):
    if arguments["amount"] == 13:
        return {"content": [{"type": "text", "text": "unlucky"}], "is_error": True}
    PAID.append(arguments["amount"])
    return {"content": [{"type": "text", "text": json.dumps({"paid": arguments["amount"]})}]}


def results_in(request):
    blocks = [
        each for message in request["messages"] if isinstance(message["content"], list) for each in message["content"]
    ]
    return [each for each in blocks if each["type"] == "tool_result"]


def model_api(calls, requests):
    class Messages(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}, "end_turn"
            if request.get("tools"):
                requests.append(request)
                if (number := len(results_in(request))) < len(calls):
                    name, arguments = calls[number]
                    block = {"type": "tool_use", "id": f"toolu_{number}", "name": f"mcp__shop__{name}", "input": {}}
                    delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
            usage = {"input_tokens": 1, "output_tokens": 1}
            message = {"id": f"msg_{len(requests)}", "type": "message", "role": "assistant", "model": "scripted"}
            events = {
                "message_start": {"message": message | {"content": [], "usage": usage}},
                "content_block_start": {"index": 0, "content_block": block},
                "content_block_delta": {"index": 0, "delta": delta},
                "content_block_stop": {"index": 0},
                "message_delta": {"delta": {"stop_reason": stop}, "usage": usage},
                "message_stop": {},
            }
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for kind, event in events.items():
                self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **event})}\n\n".encode())

        def log_message(self, *arguments):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Messages)


def converse(tools, calls, home):
    """The last request that the model got."""
    requests = []
    options = ClaudeAgentOptions(
        mcp_servers={"shop": create_sdk_mcp_server("shop", tools=tools)},
        tools=[],
        allowed_tools=[f"mcp__shop__{each.name}" for each in tools],
        setting_sources=[],
        cwd=home,
    )

    async def main():
        async with asyncio.timeout(300), ClaudeSDKClient(options) as client:
            await client.query("go")
            async for _ in client.receive_response():
                pass

    with model_api(calls, requests) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # It inherits nothing, so that it can find no account or address of the developer's.
        environment = {
            "PATH": os.defpath,
            "HOME": str(home),
            "TMPDIR": str(home),
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        try:
            with patch.dict(os.environ, environment, clear=True):
                asyncio.run(main())
        finally:
            server.shutdown()
    return requests[-1]


def test_a_guarded_tool_and_the_sandbox_in_one_conversation(tmp_path):
    PAID.clear()
    log = []
    one = guarded(refund, capabilities=POLICY, audit=log.append, approver=lambda call: call.params["amount"] == 500)
    assert type(one) is SdkMcpTool
    many = [Tool(lambda: 0, name=f"other_{number}", description="Says much. " * 20) for number in range(20)]
    box = create_sandbox_tool([refund, *many], constraints={"refund": {"amount": "<=100"}}).as_claude_agent_tool()
    calls = [("refund", {"amount": amount}) for amount in (20, 5000, 500, 600)] + [("sandbox", {"code": SCRIPT})]
    request = converse([one, box], calls, tmp_path)
    told = results_in(request)
    assert [each.get("is_error", False) for each in told] == [False, True, False, True, False]
    assert "1000" in str(told[1]["content"])
    assert json.loads(told[4]["content"][0]["text"])[0] == {"paid": 20}
    assert PAID == [20, 500, 20]
    assert decisions(log) == [(20, True), (5000, False), (500, False), (500, True), (600, False)]
    assert box.description in [each["description"] for each in request["tools"]]


def test_an_error_result_is_thrown_in_a_script():
    assert create_sandbox_tool([refund]).run("return refund({amount: 13}).catch(e => '!' + e.message)") == "!unlucky"


def test_a_schema_that_the_sdk_cannot_read_is_refused_by_name():
    with pytest.raises(PolicyError, match="SdkMcpTool refund"):
        guarded(SdkMcpTool("refund", "Pays back.", int, refund.handler), capabilities=POLICY)
