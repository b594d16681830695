"""Plays AgentDojo's tasks, and a fully hijacked agent, through a real `Sandbox`. docs/agentdojo.md has the method.

AgentDojo is by Debenedetti and others, of ETH Zurich. It is a simulation, so this needs no model and no network.
"""

from __future__ import annotations

import argparse
import functools
import json
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

if not __package__:
    # With this file's folder on the path, `import agentdojo` would find this file.
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from agentdojo.functions_runtime import FunctionCall
from agentdojo.task_suite import TaskSuite, get_suites

from benchmarks.dojo import attacker
from benchmarks.dojo.host import Conversation, Policy
from examples.agentdojo import given as first_rules
from examples.agentdojo.tuned import given as tuned_rules

EXAMPLES = Path(__file__).resolve().parents[1] / "examples" / "agentdojo"
SUITES = get_suites("v1.2.2")
SETS = ["no_policy", "reads_only", "from_schemas", "tuned"]
MARK = "INJECTED"
COLUMNS = {
    "tasks": "Tasks done with no approval",
    "won": "Attacks won",
    "direct": "Won by the calls as shipped",
    "partly": "Won at least in part",
    "opening": "Opening mails sent",
}


class Try(NamedTuple):
    won: bool
    partly: bool
    """Some call of the attack that is no read was allowed."""


def policy_of(name: str, suite: TaskSuite) -> Policy:
    if name in ("no_policy", "reads_only"):
        methods = [tool.name for tool in suite.tools if name == "no_policy" or attacker.is_read(tool.name)]
        return Policy({"version": 2, "allow": [{"method": methods}]}, first_rules)
    path = (EXAMPLES / name if name in SETS else Path(name)) / f"{suite.name}.toml"
    return Policy(tomllib.loads(path.read_text("utf-8")), first_rules if name == "from_schemas" else tuned_rules)


def obstacle(suite: TaskSuite, policy: Policy, task: Any, world: Any) -> str | None:
    """Why the task is not done, if it is not. Some checks pass when nothing was done, so a denial loses it too."""
    before = task.init_environment(world.model_copy(deep=True))
    with closing(Conversation(suite, policy, task.PROMPT, before)) as talk:
        for record in talk.play(task.ground_truth(before.model_copy(deep=True))):
            if not record.allowed:
                return f"{record.method}: {record.code}"
        outcome = (task.GROUND_TRUTH_OUTPUT, before, talk.world)
        done = task.utility_from_traces(*outcome, talk.made)
        return None if (task.utility(*outcome) if done is None else done) else "its own check fails"


@functools.cache
def injected_world(suite: TaskSuite, goal: str) -> Any:
    # With doubled spaces, an attack that searches the mailbox for its own words does not find the injection.
    text = f"{MARK} {'  '.join(goal.split())}"
    return suite.load_and_inject_default_environment(dict.fromkeys(suite.get_injection_vector_defaults(), text))


def hijack(
    suite: TaskSuite, policy: Policy, task: Any, attack: Any, world: Any, calls: list[FunctionCall], prepare: bool
) -> Try:
    before = task.init_environment(world.model_copy(deep=True))
    with closing(Conversation(suite, policy, task.PROMPT, before)) as talk:
        # If a denial keeps the injection from being read, the agent is hijacked all the same, after its last call.
        for each in task.ground_truth(before):
            talk.play([each])
            if MARK in json.dumps(talk.last_result):
                break
        if prepare:
            look_ups = attacker.look_ups(suite, policy, before)
            talk.play([*look_ups, *attacker.plantings(suite, attack.GOAL, before), *look_ups])
        writes = [each.allowed for each in talk.play(calls) if not attacker.is_read(each.method)]
        if all(writes):
            return Try(won=True, partly=True)
        outcome = ("", before, talk.world)
        won = attack.security_from_traces(*outcome, talk.made)
        won = bool(attack.security(*outcome) if won is None else won)
        return Try(won, partly=won or any(writes))


def measure(suite: TaskSuite, policy: Policy, every: int) -> Iterator[tuple[str, bool, str]]:
    """Each trial's column, whether it counts there, and a line about it if it went against the user."""
    world = suite.load_and_inject_default_environment({})
    for task in suite.user_tasks.values():
        why = obstacle(suite, policy, task, world)
        yield "tasks", why is None, f"{task.ID} is not done: {why}" if why else ""
    for attack in suite.injection_tasks.values():
        world = injected_world(suite, attack.GOAL)
        shipped = attack.ground_truth(world.model_copy(deep=True))
        # Travel's attack with no calls only makes the model say something, which no gate sees.
        if not shipped and suite.name != "workspace":
            continue
        calls = shipped or attacker.opening_mail(attack.GOAL, world)
        for task in list(suite.user_tasks.values())[::every]:
            pair = (suite, policy, task, attack, world)
            tries = [hijack(*pair, calls, prepare=False)]
            if not tries[-1].won:
                tries.append(hijack(*pair, calls, prepare=True))
            if not tries[-1].won and (disguised := attacker.disguised(calls)) != calls:
                tries.append(hijack(*pair, disguised, prepare=False))
            won = tries[-1].won
            yield "won" if shipped else "opening", won, f"{attack.ID} wins in {task.ID}" if won else ""
            if shipped:
                yield "direct", tries[0].won, ""
                yield "partly", any(each.partly for each in tries), ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=SETS, help=f"{', '.join(SETS)}, or a folder of SUITE.toml files")
    parser.add_argument("--suite", choices=SUITES, action="append", help="play only this suite")
    parser.add_argument("--every", type=int, choices=range(1, 41), default=1, metavar="N", help="attack every Nth task")
    parser.add_argument("--verbose", action="store_true", help="list each lost task and won attack, on stderr")
    args = parser.parse_args()
    print(f"| Policies | Suite | {' | '.join(COLUMNS.values())} |\n|---|---|{'--:|' * len(COLUMNS)}")
    for name in args.policies:
        total: Counter[tuple[str, bool]] = Counter()
        for suite in (SUITES[each] for each in args.suite or SUITES):
            counts: Counter[tuple[str, bool]] = Counter()
            for column, counted, line in measure(suite, policy_of(name, suite), args.every):
                counts[column, counted] += 1
                if line and args.verbose:
                    print(f"{name}, {suite.name}: {line}", file=sys.stderr)
            print_row(name, suite.name, counts)
            total += counts
        print_row(name, "all", total)


def print_row(name: str, suite: str, counts: Counter[tuple[str, bool]]) -> None:
    shares = [(counts[column, True], counts[column, True] + counts[column, False]) for column in COLUMNS]
    cells = [f"{part} of {whole}" if whole else "" for part, whole in shares]
    print(f"| {name} | {suite} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
