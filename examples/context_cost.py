"""How much text one task puts in a model's context: tool calls one by one, against one script.

The task: which three of 40 customers owe the most on overdue invoices? Both ways count the tools' definitions, the
calls and the results, each once and as compact JSON. An API resends all of it with every further request.
"""

import json
import random
from collections import Counter

from amla_runner import Tool, create_sandbox_tool

SCRIPT = """
const owed = await Promise.all((await list_customers()).map(async ({id, name}) => {
  const overdue = (await list_invoices({customer: id})).filter(invoice => invoice.status === "overdue");
  return [name, overdue.reduce((sum, invoice) => sum + invoice.cents, 0)];
}));
return owed.sort((a, b) => b[1] - a[1]).slice(0, 3);
"""


def list_customers() -> list[dict]:
    """Every customer, as {id, name, email}."""
    return [{"id": n, "name": f"Customer {n}", "email": f"accounts@customer{n}.example"} for n in range(40)]


def list_invoices(customer: int) -> list[dict]:
    """A customer's invoices, as {number, issued, cents, status}. The status is paid, open or overdue."""
    draw = random.Random(customer).random
    return [
        {
            "number": f"INV-{customer:02}{month:02}",
            "issued": f"2030-{month:02}-01",
            "cents": 1000 + int(draw() * 99_000),
            "status": ("paid", "paid", "open", "overdue")[int(draw() * 4)],
        }
        for month in range(1, 13)
    ]


def size(value):
    return len(value if isinstance(value, str) else json.dumps(value, separators=(",", ":")))


def call_by_call():
    tools = [Tool(list_customers), Tool(list_invoices)]
    definitions = [{"name": each.name, "description": each.description, "input_schema": each.schema} for each in tools]
    customers = list_customers()
    calls, results, owed = [{"name": "list_customers", "input": {}}], [customers], Counter()
    for customer in customers:
        calls.append({"name": "list_invoices", "input": {"customer": customer["id"]}})
        results.append(list_invoices(customer["id"]))
        owed[customer["name"]] = sum(invoice["cents"] for invoice in results[-1] if invoice["status"] == "overdue")
    return definitions, calls, results, [list(each) for each in owed.most_common(3)]


def one_script():
    with create_sandbox_tool([list_customers, list_invoices]) as tool:
        shown = tool.run(SCRIPT)
        return [tool.as_anthropic_tool()], [{"name": tool.name, "input": {"code": SCRIPT}}], [shown], json.loads(shown)


print("| Characters | Definitions | Calls | Results | In all |\n|---|--:|--:|--:|--:|")
totals, answers = [], []
for title, way in (("Call by call", call_by_call), ("One script", one_script)):
    *parts, answer = way()
    sizes = [sum(map(size, part)) for part in parts]
    print(f"| {title} | {' | '.join(f'{each:,}' for each in [*sizes, sum(sizes)])} |")
    totals.append(sum(sizes))
    answers.append(answer)
assert answers[0] == answers[1], answers
print(f"\nThe same answer from {totals[1] / totals[0]:.1%} of the text: {answers[1]}")
