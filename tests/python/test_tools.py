"""Tool calls from Python pass the same gate, and wait unless they are awaited."""

import asyncio
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from amla_runner import MethodCapability, Param, SandboxTool, ToolError
from tests.runner.helpers import output, sandbox


def fail():
    raise ToolError("out of stock", code="stock")


def shop(**options):
    tools = {"shop.refund": lambda amount: {"refunded": amount}, "shop.fail": fail}
    allowed = [MethodCapability("shop/refund", [Param("amount") <= 50]), MethodCapability("shop/fail")]
    return sandbox(tools, allowed, **options)


@pytest.mark.parametrize(
    "code",
    [
        "shop.refund(amount=40)",
        "shop.refund({'amount': 40})",
        "tools['shop'].refund(amount=40)",
        "await shop.refund(amount=40)",
        "import decimal\nshop.refund(amount=decimal.Decimal('40.00'))",
        "max([40], key=lambda n: len(x := shop.refund(amount=n)) and globals().update(r=x) or 0)\nr",
        "import asyncio\nasync def main(): return shop.refund(amount=40)\nasyncio.run(main())",
        "import asyncio\nawait asyncio.to_thread(shop.refund, amount=40)",
        "import asyncio\nawait asyncio.wait_for(shop.refund(amount=40), 60)",
        "def refund(): return shop.refund(amount=40)\nawait refund()",
        "def refund(): return shop.refund(amount=40)\nimport asyncio\nrefund()",
        "open('m.py', 'w').write('async def f(): return await shop.refund(amount=40)')\nimport m\nawait m.f()",
        "from concurrent.futures import *\nThreadPoolExecutor().submit(shop.refund, amount=40).result()",
        "import subprocess, json\njson.loads(subprocess.getoutput('tool shop.refund --amount 40'))",
    ],
)
def test_a_call_gives_its_result(code):
    result = shop().execute(code, "python")
    assert (result.value, result.stderr, [call.params for call in result.calls]) == (
        {"refunded": 40},
        "",
        [{"amount": 40}],
    )


def test_a_command_calls_tools_in_a_pipeline():
    code = "seq 2 | python3 -c 'import sys\nfor n in sys.stdin: print(shop.refund(amount=int(n))[\"refunded\"])' | tac"
    assert output(shop(), code, "shell") == "2\n1"


def test_a_denial_and_a_failure_can_be_caught():
    code = """\
for call in (lambda: shop.refund(amount=400), shop.fail, shop.refnd):
    try: call()
    except Denied as error: print("denied", error.code)
    except ToolError as error: print(error.code, "did you mean" in str(error))"""
    assert output(shop(), code, "python").split("\n") == [
        "denied constraint_failed",
        "stock False",
        "unknown_tool True",
    ]


@pytest.mark.parametrize("call", ["shop.refund(amount=400)", "await shop.refund(amount=400)"])
def test_an_uncaught_denial_is_the_runs_error(call):
    result = shop().execute(f"x = 1\n{call}", "python")
    assert (result.error.kind, result.error.line, result.calls[0].outcome) == ("denied", 2, "denied")


def test_a_script_cannot_invent_a_denial():
    assert shop().execute("raise Denied('no')", "python").error.kind == "script"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("40", "keyword arguments"),
        ("amount=float('nan')", "not JSON compliant"),
        ("amount=object()", "cannot be sent"),
        ("amount=__import__('decimal').Decimal(1) / 3", "round it"),
    ],
)
def test_an_argument_that_would_change_is_refused(arguments, words):
    result = shop().execute(f"shop.refund({arguments})", "python")
    assert (words in result.error.message, result.calls) == (True, ())


def test_bytes_and_large_values_pass_exactly():
    def echo(data: bytes, number: int, text: str):
        return {"data": data, "number": number, "text": text}

    code = "sent = dict(data=bytes(range(256)), number=2**63 - 1, text='é\\0' * 200_000)\necho(**sent) == sent"
    assert sandbox([echo]).execute(code, "python").value is True


@pytest.mark.parametrize(
    "code",
    [
        "await asyncio.gather(meet(n=0), meet(n=1), meet(n=2))",
        "await asyncio.gather(*(meet(n=n) for n in range(3)))",
        "calls = [meet(n=n) for n in range(3)]\nawait asyncio.gather(*calls)",
        "calls = []\nfor n in range(3): calls.append(meet(n=n))\nawait asyncio.gather(*calls)",
        "calls = {n: meet(n=n) for n in range(3)}\nawait asyncio.gather(*calls.values())",
        "async def one(n): return await meet(n=n)\nawait asyncio.gather(*map(one, range(3)))",
        "async def via(_, c): return await c\nawait asyncio.gather(*[via(0, meet(n=n)) for n in range(3)])",
        "def one(n): return meet(n=n)\nawait asyncio.gather(*[one(n) for n in numbers()])",
        "ns = numbers()\nasync def main(): return await asyncio.gather(*[meet(n=n) for n in ns])\nasyncio.run(main())",
        "async with asyncio.TaskGroup() as g: s = [g.create_task(meet(n=n)) for n in (0, 1, 2)]\n[await t for t in s]",
    ],
)
def test_awaited_calls_run_together(code):
    barrier = asyncio.Barrier(3)

    async def meet(n: int):
        await barrier.wait()
        return n

    result = sandbox({"meet": meet, "numbers": lambda: [0, 1, 2]}).execute(f"import asyncio\n{code}", "python")
    assert (result.value, result.stderr) == ([0, 1, 2], "")


@pytest.mark.parametrize(
    ("code", "most"),
    [
        ("calls = [count() for _ in range(6)]\nfor call in calls: await call", 1),
        ("calls = [count() for _ in range(6)]\nfor n in (0, 3): await asyncio.gather(*calls[n : n + 3])", 3),
        (
            "room = asyncio.Semaphore(2)\nasync def one(call):\n  async with room: await call\n"
            "await asyncio.gather(*[one(count()) for _ in range(6)])",
            2,
        ),
    ],
)
def test_a_script_bounds_how_many_calls_run_at_once(code, most):
    barrier, running, seen = asyncio.Barrier(most), [], []

    async def count():
        running.append(None)
        await barrier.wait()
        await asyncio.sleep(0.01)
        seen.append(len(running))
        running.pop()

    output(sandbox([count]), f"import asyncio\n{code}", "python")
    assert (len(seen), max(seen)) == (6, most)


@pytest.mark.parametrize(
    "code",
    [
        "r = shop.refund(amount=1)\nfirst = r['refunded']\nr = shop.refund(amount=2)\n[first, (await r)['refunded']]",
        "r = shop.refund(amount=1)\nasync def f(x): return x['refunded']\n[await f(r), 2]",
        "class A: pass\na = A(); a.calls = [shop.refund(amount=n) for n in (1, 2)]\n"
        "[r['refunded'] for r in await asyncio.gather(*a.calls)]",
        "d = {'a': shop.refund(amount=1), 'b': shop.refund(amount=2)}\n"
        "[(await d['a'])['refunded'], d['b']['refunded']]",
        "r = shop.refund(amount=1)\nfirst = r['refunded'] if r else 0\nif asyncio.iscoroutine(r): await r\n[first, 2]",
        "d = dict(a=shop.refund(amount=1))\n[(await d['a'])['refunded'], 2]",
        "def safe(n):\n  try: return shop.refund(amount=n)\n  except Denied: return {'refunded': 2}\n"
        "[r['refunded'] for r in await asyncio.gather(safe(1), safe(99))]",
    ],
)
def test_plain_and_awaited_calls_can_be_mixed(code):
    result = shop().execute(f"import asyncio\n{code}", "python")
    assert (result.value, result.stderr) == ([1, 2], "")


def test_awaiting_a_value_is_an_error_where_no_tool_gave_one():
    assert "can't be used in 'await'" in shop().execute("await {}", "python").error.message


def test_a_call_that_is_never_awaited_is_not_made_and_is_told():
    result = shop().execute("calls = [shop.refund(amount=n) for n in (1, 2)]\nfor c in calls: await c; break", "python")
    assert (len(result.calls), "shop.refund was never awaited" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "code",
    [
        "jobs = {n: shop.refund(amount=n) for n in (1, 2)}\nawait jobs[1]",
        "jobs = [shop.refund(amount=n) for n in (1, 2)]\nawait jobs[0]",
        "jobs = []\ndef add(n): jobs.append(shop.refund(amount=n))\nadd(1); add(2)\nawait asyncio.gather(*jobs[:1])",
        "jobs = defaultdict(list)\nfor n in (1, 2): jobs[n].append(shop.refund(amount=n))\nawait jobs[1][0]",
        "jobs = deque(shop.refund(amount=n) for n in (1, 2))\nawait jobs.popleft()",
        "async def main():\n  jobs = [shop.refund(amount=n) for n in (1, 2)]\n"
        "  async def first(): await jobs[0]\n  await first()\nawait main()",
        "async def first(*calls):\n  async def one(call): await call\n  for call in calls: return await one(call)\n"
        "await first(shop.refund(amount=1), shop.refund(amount=2))",
    ],
)
def test_of_calls_that_are_kept_to_be_awaited_only_the_awaited_are_made(code):
    result = shop().execute(f"import asyncio\nfrom collections import *\n{code}", "python")
    assert (result.error, [call.params["amount"] for call in result.calls]) == (None, [1])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            "async def f(): shop.refund(amount=1); await asyncio.sleep(9); shop.refund(amount=2)\n"
            "for _ in 'ab': asyncio.create_task(f())\nawait asyncio.sleep(0)",
            "2 unfinished task(s) of f were cancelled",
        ),
        ("with ThreadPoolExecutor() as pool: pool.map(shop.refund, [1, 2])", "takes keyword arguments"),
        ("task = asyncio.create_task(asyncio.sleep(9))\nawait asyncio.sleep(0)\ntask.cancel()", ""),
    ],
)
def test_work_that_a_script_leaves_undone_is_told(code, words):
    result = shop().execute(f"import asyncio\nfrom concurrent.futures import *\n{code}\n0", "python")
    assert result.ok and (words in result.stderr if words else not result.stderr)


@pytest.mark.parametrize(
    "code",
    [
        "with ThreadPoolExecutor() as pool: pool.submit(shop.refund, amount=99)",
        "with ThreadPoolExecutor() as pool: pool.map(lambda n: shop.refund(amount=n), [1, 99])",
        "task = asyncio.create_task(shop.refund(amount=99))\nawait asyncio.sleep(0.05)",
        "asyncio.create_task(shop.refund(amount=99))\nawait asyncio.sleep(0)",
        "async with asyncio.TaskGroup() as group: group.create_task(shop.refund(amount=99))",
    ],
)
def test_a_denial_that_the_script_never_looks_at_fails_the_run(code):
    box = shop()
    assert box.execute(f"import asyncio\nfrom concurrent.futures import *\n{code}\n0", "python").error.kind == "denied"
    assert box.execute("1", "python").ok


def test_importing_a_tool_says_that_it_needs_none():
    assert "tools need no import" in shop().execute("import shop", "python").error.message


def test_a_model_is_told_which_language_its_script_ran_as():
    assert 'pass "language": "python"' in SandboxTool(shop()).run("import json\nprint(1)")
    assert 'pass "language": "javascript"' in SandboxTool(shop(), default_language="python").run("const a = 1")
    assert "language" not in SandboxTool(shop(), default_language="python").run("print(1 / 0)")


def test_gather_can_return_the_errors():
    code = "import asyncio\nrs = await asyncio.gather(shop.fail(), shop.refund(amount=99), return_exceptions=True)"
    assert shop().execute(f"{code}\n[type(r).__name__ for r in rs]", "python").value == ["ToolError", "Denied"]


def test_a_script_can_give_up_on_a_call():
    release = threading.Event()

    async def hang():
        await asyncio.to_thread(release.wait)

    code = "import asyncio\ntry: await asyncio.wait_for(hang(), 0.01)\nexcept TimeoutError: print('late')"
    try:
        assert output(sandbox([hang]), code, "python") == "late"
    finally:
        release.set()


def test_calls_are_answered_by_hand():
    run = shop().start("shop.refund(amount=1) + await shop.refund(amount=2)", "python")
    while call := run.step():
        run.resume(call.params["amount"] * 10)
    assert run.result.value == 30


class Line(BaseModel):
    sku: str
    note: str | None = None


def test_the_description_declares_tools_in_the_default_language():
    def order(lines: list[Line], speed: Literal["slow", "fast"] = "slow", n: Annotated[int, Field(ge=1)] = 1) -> dict:
        """Places an order."""

    tools = {"shop.order": order, "calendar.list": lambda: 1, "open": lambda path: 2, "mail.import": lambda: 3}
    box = sandbox(tools)
    tool = SandboxTool(box, default_language="python")
    assert (
        "# Places an order.\nshop.order(lines: list[{'sku': str, 'note': NotRequired[str | None]}], "
        "speed: Annotated[Literal['slow', 'fast'], 'default \"slow\"'] = ..., "
        "n: Annotated[int, '>= 1, default 1'] = ...) -> dict[str, Any]"
    ) in tool.description
    calls = ["tools.calendar.list()", "tools.open(path='a')", 'mail["import"]()']
    assert all(f"\n{call.partition('(')[0]}(" in tool.description for call in calls)
    assert tool.run(f"import calendar\nprint({', '.join(calls)})") == "1 2 3"
    assert "Promise<" in SandboxTool(box).description
    assert "python" in tool.schema["properties"]["language"]["enum"]
