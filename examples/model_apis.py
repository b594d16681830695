"""Agent loops on the plain OpenAI and Anthropic SDKs. Needs the openai and anthropic packages.

The HTTP answers are scripted, so no key or network is needed. Leave out `http_client` and `api_key` for the real APIs.
"""

import json

import httpx2
from anthropic import Anthropic
from openai import OpenAI

from amla_runner import create_sandbox_tool

CODE = {"code": "return (await stock({sku: 'mug'})) + (await stock({sku: 'cup'}))"}
QUESTION = {"role": "user", "content": "How many mugs and cups are there?"}


def stock(sku: str) -> int:
    """How many are in the warehouse."""
    return {"mug": 30, "cup": 12}[sku]


def ask_openai(client, tool):
    messages = [QUESTION]
    while True:
        answer = client.chat.completions.create(model="MODEL", messages=messages, tools=[tool.as_openai_tool()])
        message = answer.choices[0].message
        if not message.tool_calls:
            return message.content
        messages += [message, *map(tool.dispatch, message.tool_calls)]


def ask_anthropic(client, tool):
    messages = [QUESTION]
    while True:
        answer = client.messages.create(
            model="MODEL", max_tokens=999, messages=messages, tools=[tool.as_anthropic_tool()]
        )
        results = [tool.dispatch(block) for block in answer.content if block.type == "tool_use"]
        if not results:
            return answer.content[0].text
        messages += [{"role": "assistant", "content": answer.content}, {"role": "user", "content": results}]


def scripted_model(request):
    """Calls the first tool that it is offered, then repeats the result."""
    sent = json.loads(request.content)
    last, offered = sent["messages"][-1], sent["tools"][0]
    if "input_schema" in offered:
        if last == QUESTION:
            block = {"type": "tool_use", "id": "1", "name": offered["name"], "input": CODE}
        else:
            block = {"type": "text", "text": f"There are {last['content'][0]['content']}."}
        return httpx2.Response(200, json={"type": "message", "role": "assistant", "content": [block]})
    call = {
        "type": "function",
        "id": "1",
        "function": {"name": offered["function"]["name"], "arguments": json.dumps(CODE)},
    }
    message = {"tool_calls": [call]} if last == QUESTION else {"content": f"There are {last['content']}."}
    return httpx2.Response(200, json={"choices": [{"message": {"role": "assistant", **message}}]})


scripted = {"api_key": "none", "http_client": httpx2.Client(transport=httpx2.MockTransport(scripted_model))}
with create_sandbox_tool([stock]) as tool:
    print("OpenAI:", ask_openai(OpenAI(**scripted), tool))
    print("Anthropic:", ask_anthropic(Anthropic(**scripted), tool))
