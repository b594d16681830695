"""Runs each workload on us and on a peer, checks every answer, and prints medians and ratios. `make bench` runs it."""

from __future__ import annotations

import argparse
import importlib
import sys
from pathlib import Path

import chart
import race

GROUPS = ["sandboxes", "tokens", "computing", "shell"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--group", choices=GROUPS, action="append", help="only these workloads")
    parser.add_argument("--chart", metavar="FILE", help="also draw the ratios, as SVG")
    args = parser.parse_args()
    sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
    timings = []
    print("| Workload | Ours | Peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
    for group in args.group or GROUPS:
        for each in importlib.import_module(group).races():
            timings.append(timing := race.run(each))
            cells = (
                each.name,
                race.duration(timing.ours),
                each.peer,
                race.duration(timing.theirs),
                f"{timing.ratio:.2f}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)
    if args.chart:
        Path(args.chart).write_text(chart.draw(timings), encoding="utf-8")


if __name__ == "__main__":
    main()
