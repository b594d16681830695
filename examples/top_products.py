"""A large sales CSV goes in, and only the top three products by revenue come out: once by shell, once by JavaScript.

    python examples/top_products.py [MEGABYTES]

The default is 50, which fits the default limits. Larger files get limits to match.
"""

import random
import sys
import time
from collections import Counter

from amla_runner import Limits, Sandbox

SHELL = """
awk -F, 'NR > 1 { cents[$2] += $3 * $4 } END { for (p in cents) printf "%.0f %s\\n", cents[p], p }' sales.csv |
  sort -rn | head -3
"""

JAVASCRIPT = """
const cents = new Map();
for (const line of fs.readFileSync('sales.csv', 'utf8').split('\\n').slice(1)) {
  if (!line) continue;
  const [, product, quantity, price] = line.split(',');
  cents.set(product, (cents.get(product) ?? 0) + quantity * price);
}
return [...cents].sort((a, b) => b[1] - a[1]).slice(0, 3).map(([product, sum]) => `${sum} ${product}`).join('\\n');
"""


def make_sales(megabytes: float) -> tuple[bytes, str]:
    """The file, and its top three as Python counts them."""
    chance = random.Random(1)
    regions = ["north", "south", "east", "west"]
    sales = [
        (f"product-{chance.randrange(500):03}", chance.randint(1, 20), chance.randint(99, 49_999))
        for _ in range(49_999)
    ]
    tails = [
        f"{p},{n},{price},{chance.choice(regions)},2030-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}\n"
        for p, n, price in sales
    ]
    picks = chance.choices(range(len(sales)), k=int(megabytes * 1e6 / 45))
    data = bytearray(b"id,product,quantity,cents,region,date\n")
    for start in range(0, len(picks), 100_000):
        data += "".join(
            [f"{n:08},{tails[pick]}" for n, pick in enumerate(picks[start : start + 100_000], start)]
        ).encode()
    cents: Counter[str] = Counter()
    for pick, times in Counter(picks).items():
        product, quantity, price = sales[pick]
        cents[product] += times * quantity * price
    return bytes(data), "".join(f"{total} {product}\n" for product, total in cents.most_common(3))


def main(megabytes: float) -> None:
    data, expected = make_sales(megabytes)
    limits = Limits() if megabytes <= 50 else Limits(timeout=600, memory=4 << 30, files=2 * len(data))
    print(f"sales.csv has {len(data) / 1e6:.0f} MB")
    with Sandbox(capabilities=[], limits=limits) as box:
        box.files.write("sales.csv", data)
        for language, script in (("shell", SHELL), ("javascript", JAVASCRIPT)):
            began = time.perf_counter()
            result = box.execute(script, language)
            print(f"\n{language}, in {time.perf_counter() - began:.1f} s:\n{result}")
            if result.stdout != expected:
                sys.exit(f"but Python counts:\n{expected}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 50)
