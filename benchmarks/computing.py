"""Work inside the guest, against quickjs-rs, the GNU tools and jq."""

from __future__ import annotations

import json
import os
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import quickjs_rs
from race import Race
from tokens import new_authority
from top_products import JAVASCRIPT, SHELL, make_sales

from amla_runner import Sandbox

REFERENCE = Path(__file__).resolve().parents[1] / ".tools" / "reference" / "bin"
ARITHMETIC = "let sum = 0; for (let n = 0; n < 3e6; n++) sum = (sum + n * 7) % 1000003; return sum;"


def javascript(box: Sandbox, sales: bytes, top_three: str) -> Iterator[Race]:
    context = quickjs_rs.Runtime(memory_limit=None).new_context(timeout=600)
    answer = sum(n * 7 for n in range(3_000_000)) % 1000003
    yield Race(
        "JS arithmetic loop",
        "quickjs-rs",
        lambda _: box.execute(ARITHMETIC).value,
        lambda _: context.eval(f"(() => {{ {ARITHMETIC} }})()"),
        answer,
        rounds=9,
    )
    # It has no files, so it gets the text from a host function. Both sides copy the file in on every turn.
    text = sales.decode()
    context.register("read", lambda *_: text)
    yield Race(
        "50 MB CSV in JS",
        "quickjs-rs",
        lambda _: box.execute(JAVASCRIPT).value,
        lambda _: context.eval(f"(fs => {{ {JAVASCRIPT} }})({{readFileSync: read}})"),
        top_three.strip(),
        rounds=5,
    )


def commands(box: Sandbox, folder: str) -> Iterator[Race]:
    def real(script: str) -> str:
        environment = {"PATH": f"{REFERENCE}{os.pathsep}{os.defpath}", "LC_ALL": "C.UTF-8"}
        return subprocess.run(
            ["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True
        ).stdout

    def race(name: str, peer: str, script: str) -> Race:
        if not (answer := real(script)):
            raise SystemExit(f"{name}: the real command printed nothing")
        return Race(name, peer, lambda _: box.execute(script, "shell").stdout, lambda _: real(script), answer, rounds=5)

    yield race(r"50 MB CSV, `awk \| sort \| head`", "GNU", SHELL)
    yield race(r"50 MB CSV, `sort -t, -k4,4n \| md5sum`", "GNU", "sort -t, -k4,4n sales.csv | md5sum")
    yield race(r"50 MB CSV, `cut \| sort \| uniq -c`", "GNU", "cut -d, -f2 sales.csv | sort | uniq -c")
    grouping = "jq -c 'group_by(.product) | map({product: .[0].product, sold: map(.quantity) | add})' orders.json"
    yield race("10 MB JSON, `jq group_by`", "jq 1.8", grouping)


def make_orders() -> bytes:
    chance = random.Random(1)
    orders = [
        {
            "id": n,
            "product": f"product-{chance.randrange(500)}",
            "quantity": chance.randint(1, 20),
            "price": chance.randint(99, 49_999) / 100,
            "tags": ["a", "b"],
        }
        for n in range(108_000)
    ]
    return json.dumps(orders).encode()


def races() -> Iterator[Race]:
    sales, top_three = make_sales(50)
    with Sandbox(authority=new_authority(3)) as box, tempfile.TemporaryDirectory() as folder:
        for name, content in (("sales.csv", sales), ("orders.json", make_orders())):
            box.files.write(name, content)
            Path(folder, name).write_bytes(content)
        yield from javascript(box, sales, top_three)
        yield from commands(box, folder)
