"""The gate converts, judges, seeks approval, logs and calls with no guest."""

from tests.runner.helpers import python

PROGRAM = """
    import sys
    from collections import deque
    from amla_caps import Authority, MethodCapability, Param, SigningKey, approve
    from amla_runner._context import Lifetime, Owner, current_call
    from amla_runner._gate.dispatch import Dispatcher
    from amla_runner._gate.gate import Gate, GateConfig
    from amla_runner._gate.jobs import AbandonedThreads
    from amla_runner._history.audit import Audit
    from amla_runner._limits import Limits
    from amla_runner._result import Request
    from amla_runner.tools._toolbox import Toolbox

    async def pay(amount: int):
        return f"{current_call().method} {amount}"

    class Asker:
        def __init__(self, *calls):
            self.requests = deque(Request(number, *call) for number, call in enumerate(calls))
            self.answers = {}
        def started(self, request, method):
            pass
        def pausing(self):
            pass
        def answer(self, number, result):
            self.answers[number] = result.decode()
        def refuse(self, request, method, outcome, code, message):
            self.answers[request.id] = code

    def ask(request):
        return request.params["amount"] < 1000 and approve(manager, request.chain, request.method, request.params)

    manager, log = SigningKey.generate(), []
    authority = Authority.for_capabilities([
        MethodCapability("pay", [Param("amount") <= 100], name="small"),
        MethodCapability("pay", approvers=[manager.public_key], name="large"),
    ])
    config = GateConfig(authority, Toolbox([pay], None), Limits(), AbandonedThreads(), ask, Audit(log.append, None, ()))
    amounts = [b"5", b"500", b"5000", b"[]"]
    asker = Asker(*[("pay", b'{"amount": %b}' % amount) for amount in amounts], ("other", b"{}"))

    run = Lifetime(Owner(authority, None, None), config.limits)
    trail = config.audit.begin(run, "none", "", config.limits.audit)
    calls = Dispatcher(Gate(config, run, trail, by_hand=False), asker)
    run.start_clock()
    while len(asker.answers) < 5:
        run.check()
        if not (calls.approved or asker.requests):
            calls.wait(1)
        elif call := calls.admit_next():
            calls.call_tool(call)
    calls.close()
    trail.close()

    print(*(asker.answers[number] for number in range(5)))
    print(*(entry["decision"]["code"] for entry in log if entry["event"] == "call"))
    print([name for name in sys.modules if name.startswith(("wasmtime", "amla_runner._guest", "amla_runner._sandbox"))])
"""


def test_the_gate_works_and_loads_no_guest():
    assert python(PROGRAM).splitlines() == [
        '"pay 5" "pay 500" approval_required invalid_arguments unknown_tool',
        "allowed approval_required allowed approval_required invalid_arguments unknown_tool",
        "[]",
    ]
