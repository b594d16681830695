"""Taking a large result into a source, in every ledger."""

from amla_caps import MethodCapability, Param, Source
from tests.caps.test_ledgers import make  # noqa: F401
from tests.caps.world import World
from tests.postgres import postgres, postgres_url  # noqa: F401


def test_ten_thousand_values_take_one_write_and_a_look_up_reads_only_its_own_rows(make, monkeypatch):  # noqa: F811
    world, steps = World(make()), []
    rules = MethodCapability("find"), MethodCapability("mail", Param("to").from_source("s")), Source("s", "find", "*")
    agent = world.grant(*rules, ledger=world.ledger.id)
    charge, read = world.ledger._charge, world.ledger._read
    monkeypatch.setattr(world.ledger, "_charge", lambda *given: steps.append("write") or charge(*given))
    monkeypatch.setattr(world.ledger, "_read", lambda keys, *more: steps.append(len(keys)) or read(keys, *more))

    agent.authorize("find").report([f"{n}@a.test" for n in range(10_000)])
    assert steps == [10_001, "write"]
    steps.clear()
    assert [agent.check("mail", {"to": f"{n}@a.test"}).allowed for n in (0, 9_999, 10_000)] == [True, True, False]
    assert steps == [2, 2, 2]
