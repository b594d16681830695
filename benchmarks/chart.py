"""Draws the ratios as bars on a logarithmic axis, in an SVG that suits light and dark pages."""

from __future__ import annotations

import math
from html import escape

from race import Timing

LEFT, WIDTH, ROW, TOP = 400, 400, 22, 44
LEAST, MOST = 1 / 64, 8
STYLE = """text{font:12px system-ui,sans-serif;fill:#24292f}line{stroke:#d0d7de}
.page{fill:#fff}.faster{fill:#2c7fb8}.slower{fill:#d95f0e}
@media(prefers-color-scheme:dark){text{fill:#e6edf3}line{stroke:#30363d}.page{fill:#0d1117}}"""


def place(ratio: float) -> float:
    return round(LEFT + WIDTH * math.log(min(max(ratio, LEAST), MOST) / LEAST, MOST / LEAST), 1)


def draw(timings: list[Timing]) -> str:
    bottom, right = TOP + ROW * len(timings), LEFT + WIDTH + 60
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {right} {bottom + 10}"><style>{STYLE}</style>',
        '<rect class="page" width="100%" height="100%"/>',
        f'<text x="{LEFT}" y="14">Our time / the peer\'s. Left is faster.</text>',
    ]
    for ratio in (1 / 64, 1 / 16, 1 / 4, 1, 4):
        x, label = place(ratio), f"1/{1 / ratio:g}" if ratio < 1 else f"{ratio:g}"
        parts.append(f'<line x1="{x}" x2="{x}" y1="{TOP - 4}" y2="{bottom}"/>')
        parts.append(f'<text x="{x}" y="{TOP - 8}" text-anchor="middle">{label}</text>')
    for number, timing in enumerate(timings):
        y, race = TOP + ROW * number, timing.race
        label = escape(f"{race.name} vs {race.peer}".replace("`", "").replace("\\", ""))
        verdict = "faster" if timing.ratio <= 1 else "slower"
        start, end = sorted((place(1), place(timing.ratio)))
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 14}" text-anchor="end">{label}</text>',
            f'<rect class="{verdict}" x="{start}" y="{y + 4}" width="{end - start + 1:.1f}" height="13"/>',
            f'<text x="{right - 10}" y="{y + 14}" text-anchor="end">{timing.ratio:.2f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
