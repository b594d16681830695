"""No tool starts after its run has ended, at whichever moment the end comes."""

import asyncio
import contextlib
import itertools
import random
import sqlite3
import threading
import time

import pytest

from amla_caps import SigningKey, Verifier, approve, mint, open_ledger
from amla_runner import Limits, MethodCapability, Sandbox, Tool, _threads, current_call, replay
from tests.postgres import postgres, postgres_url  # noqa: F401
from tests.runner.helpers import EVERYTHING, sandbox

MANAGER = SigningKey.generate()
TIMEOUT = 0.15


class Trial:
    """One run of one call, which is ended from inside one stage of that call's way to its tool."""

    def __init__(self, driver, kind, stage, ending, monkeypatch, folder):
        self.driver, self.stage, self.ending = driver, stage, ending
        self.struck, self.started, self.log = False, [], []
        self.ended = threading.Event()
        trial = self

        class Converting(Tool):
            def _read_parameters(self):
                trial.reach("conversion")
                return super()._read_parameters()

        def plain():
            self.started.append(self.struck)

        async def awaited():
            plain()

        def wrapped():
            self.reach("wrapper")
            return awaited()

        function = {"sync": plain, "async": awaited, "wrapped": wrapped}[kind]
        self.recording = folder / "recording"
        self.box = Sandbox(
            capabilities=[MethodCapability("f", approvers=[MANAGER.public_key], max_calls=5)],
            tools={"f": Converting(function)},
            limits=Limits(timeout=TIMEOUT if ending == "timeout" else 60, approval=0),
            approver=self.approver,
            audit=self.audit,
            record=self.recording,
        )
        authorize, spawn = type(self.box.authority).authorize, _threads.spawn

        def charging(*arguments, **options):
            decision = authorize(*arguments, **options)
            self.reach("ledger")
            return decision

        def spawning(job):
            spawn((lambda: (self.reach("start"), job())) if self.is_charged() else job)

        monkeypatch.setattr(type(self.box.authority), "authorize", charging)
        monkeypatch.setattr(_threads, "spawn", spawning)

    def is_charged(self):
        return any(entry["event"] == "call" and entry["decision"]["allowed"] for entry in self.log)

    def approver(self, request):
        self.reach("approver")
        return approve(MANAGER, request.chain, request.method, request.params)

    def audit(self, entry):
        self.log.append(entry)
        if entry["event"] == "end":
            self.ended.set()
        elif entry["event"] == "call" and entry["decision"]["allowed"]:
            self.reach("audit")
            if self.stage == "task":
                # It is queued on the loop just ahead of the tool's task.
                self.loop.call_soon_threadsafe(self.reach, "task")

    def reach(self, stage):
        if stage != self.stage or self.struck:
            return
        if self.ending == "timeout":
            time.sleep(TIMEOUT)
        elif self.ending == "close":
            self.box.close()
        elif stage == "task":
            self.task.cancel()
        else:
            done = threading.Event()
            self.loop.call_soon_threadsafe(lambda: (self.task.cancel(), done.set()))
            done.wait()
        self.struck = True

    def run(self):
        """The result, unless the caller's task was cancelled."""
        if self.driver == "sync":
            self.loop = _threads.background_loop()
            return self.box.execute("await f()")
        if self.driver == "by hand":
            run = self.box.start("await f()")
            if run.step():
                self.started.append(self.struck)
            return run.result

        async def main():
            self.loop, self.task = asyncio.get_running_loop(), asyncio.create_task(self.box.execute_async("await f()"))
            await asyncio.wait([self.task])
            assert await asyncio.to_thread(self.ended.wait, 30)
            return None if self.task.cancelled() else self.task.result()

        return asyncio.run(main())


def moments():
    for driver, kind in [*itertools.product(["sync", "async"], ["sync", "async", "wrapped"]), ("by hand", "sync")]:
        stages = ["conversion", "approver", "ledger", "audit"] if kind != "wrapped" else ["wrapper"]
        if kind == "async":
            stages.append("task")
        elif (driver, kind) == ("async", "sync"):
            stages.append("start")
        for stage, ending in itertools.product(stages, ["close", "timeout", *["cancel"] * (driver == "async")]):
            yield driver, kind, stage, ending


@pytest.fixture(scope="module", autouse=True)
def compiled():
    sandbox().execute("1")


@pytest.mark.parametrize(("driver", "kind", "stage", "ending"), list(moments()))
def test_no_tool_starts_after_the_end_and_a_charge_shows(driver, kind, stage, ending, monkeypatch, tmp_path):
    trial = Trial(driver, kind, stage, ending, monkeypatch, tmp_path)
    result = trial.run()
    time.sleep(0.01)
    assert trial.started == []
    # On a busy machine a deadline can strike at an earlier stage. All but this assertion hold there too.
    spent = trial.box.authority.remaining()[0].spent
    assert ending == "timeout" or (trial.struck, spent) == (True, stage not in ("conversion", "approver"))
    outcomes = [entry["outcome"] for entry in trial.log if entry["event"] == "outcome"]
    assert len(outcomes) == spent
    assert set(outcomes) <= ({"unstarted", "abandoned"} if kind == "wrapped" else {"unstarted"})
    if result is not None:
        assert result.error.kind == ("timeout" if ending == "timeout" else "cancelled")
        assert [call.outcome for call in result.calls if call.allowed] == outcomes
        assert ("their tools never ran: f" in str(result)) == (outcomes == ["unstarted"])
        assert replay(trial.recording) == [result]


@pytest.mark.parametrize("seed", range(30))
def test_under_a_random_end_the_result_the_log_and_the_budget_say_which_tools_started(seed):
    chance, started, log = random.Random(seed), [], []

    def plain(n: int):
        started.append(n)

    async def awaited(n: int):
        started.append(n)

    box = sandbox([plain, awaited], [MethodCapability("*", max_calls=10**6)], audit=log.append)
    batch = ", ".join(f"{chance.choice(['plain', 'awaited'])}({{n: n++}})" for _ in range(8))
    script = f"let n = 0; for (;;) {{ await Promise.race([{batch}]); if (n > {chance.randrange(400)}) process.exit() }}"
    closer = threading.Timer(chance.uniform(0, 0.03), box.close)

    async def main():
        result = await box.execute_async(script, on_output=lambda *_: closer.start())
        await asyncio.sleep(0.03)
        return result

    script = "console.log(); " + script
    result = asyncio.run(main()) if seed % 3 else box.execute(script, on_output=lambda *_: closer.start())
    closer.join()
    said = sorted(call.params["n"] for call in result.calls if call.allowed and call.outcome != "unstarted")
    # A thread that has been counted as started may still be on its way to the tool's first line.
    for _ in range(500):
        if len(started) < len(said):
            time.sleep(0.01)
    assert sorted(started) == said
    logged = {entry["call"]: entry["outcome"] for entry in log if entry["event"] == "outcome"}
    assert logged == {call.params["n"]: call.outcome for call in result.calls if call.allowed}
    assert box.authority.remaining()[0].spent == len(logged)


def test_a_call_that_could_not_be_logged_is_shown_as_charged_and_unstarted():
    def write(entry):
        if entry["event"] == "call":
            raise OSError("full")

    result = sandbox({"f": lambda: pytest.fail("reached")}, audit=write).execute("await f()")
    assert [(call.outcome, call.allowed) for call in result.calls] == [("unstarted", True)]


def test_a_delegated_run_that_waits_for_a_person_does_not_outlive_its_caller():
    started = []

    def slowly(request):
        time.sleep(0.4)
        return approve(MANAGER, request.chain, request.method, request.params)

    def spawn():
        current_call().delegate([MethodCapability("f", approvers=[MANAGER.public_key])]).execute("await f()")

    box = sandbox({"spawn": spawn, "f": lambda: started.append(1)}, EVERYTHING, {"timeout": 0.3}, approver=slowly)
    assert (box.execute("await spawn()").error.kind, started) == ("timeout", [])


def test_a_slow_approver_does_not_make_other_calls_look_late():
    release = threading.Event()

    def slowly(request):
        time.sleep(1.1)
        release.set()
        time.sleep(0.1)
        return approve(MANAGER, request.chain, request.method, request.params)

    async def free():
        return "free"

    policy = [MethodCapability("free"), MethodCapability("asked", approvers=[MANAGER.public_key])]
    box = sandbox({"free": free, "asked": lambda: "asked"}, policy, {"timeout": 1}, approver=slowly)
    # The task of `free` can begin only when the first deadline has passed.
    _threads.background_loop().call_soon_threadsafe(release.wait, 5)
    with contextlib.closing(box):
        assert box.execute("return await Promise.all([free(), asked()])").value == ["free", "asked"]


@pytest.mark.parametrize("ending", ["close", "timeout", "cancel"])
@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def test_the_wait_for_a_busy_ledger_ends_with_the_run_and_charges_nothing(kind, ending, tmp_path, request):
    place = tmp_path / "ledger" if kind == "sqlite" else request.getfixturevalue("postgres_url")
    root, key, started = SigningKey.generate(), SigningKey.generate(), []
    chain = mint(root, holder=key.public_key, capabilities=[MethodCapability("f", max_calls=5)], ttl=600)
    ledger = open_ledger(place, timeout=20)
    authority = Verifier([root.public_key], ledger=ledger).verify(chain, key)
    authority.authorize("f", {})
    limits = Limits(timeout=0.3 if ending == "timeout" else 60)
    box = Sandbox(authority=authority, tools={"f": lambda: started.append(1)}, limits=limits)

    async def main():
        task = asyncio.create_task(box.execute_async("await f()"))
        await asyncio.sleep(0.3)
        {"close": box.close, "cancel": task.cancel, "timeout": int}[ending]()
        # After `cancel`, only the next run's turn shows that the worker has left the ledger.
        return await asyncio.wait_for(box.execute_async("return 1") if ending == "cancel" else task, 10)

    if kind == "sqlite":
        blocker = sqlite3.connect(place)
        blocker.execute("BEGIN IMMEDIATE")
    else:
        import psycopg

        blocker = psycopg.connect(place)
        for (table,) in blocker.execute("SELECT relid::regclass::text FROM pg_stat_user_tables").fetchall():
            blocker.execute(f"LOCK TABLE {table}")
    with contextlib.closing(blocker):
        result = asyncio.run(main())
    assert (result.error and result.error.kind) == {"close": "cancelled", "timeout": "timeout", "cancel": None}[ending]
    assert (started, authority.remaining()[0].spent) == ([], 1)
    ledger.close()
