"""Draws the SVG plots of docs/performance.md, with the standard library alone. The benchmarks call
it with their figures, and write the result into build/bench."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Figures = dict[bool, list[list[float]]]  # by flash, KV heads and positions
COLOURS = "#d55e00", "#e69f00", "#009e73", "#56b4e9", "#0033a0"
SIDE, TOP = 250, 40


def text(x: float, y: float, words: object, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def line(points: list[tuple[float, float]], colour: str, dashes: str = "none") -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.6" stroke-dasharray="{dashes}"/>'


def panel(left: int, title: str, kv_heads: Sequence[int], figures: Figures) -> list[str]:
    def place(ratio: float, gain: float) -> tuple[float, float]:
        return left + SIDE * math.log(ratio, 12), TOP + SIDE * (1 - math.log(gain / 0.8, 20))

    ratios = [12 // n for n in kv_heads]
    parts = [
        text(left + SIDE / 2, 22, title),
        text(left + SIDE / 2, TOP + SIDE + 36, "KV heads, for 12 query heads"),
    ]
    for ratio in ratios:
        x, y = place(ratio, ratio)
        parts += [
            line([(left, y), (left + SIDE, y)], "#e5e5e5"),
            text(left - 8, y + 4, f"{ratio}x", "end"),
            text(x, TOP + SIDE + 18, 12 // ratio),
        ]
    parts.append(line([place(1, 1), place(12, 12)], "#000", "1 3"))
    for flash, rows in figures.items():
        for colour, column in zip(COLOURS, zip(*rows, strict=True), strict=True):
            points = [
                place(ratio, column[0] / value) for ratio, value in zip(ratios, column, strict=True)
            ]
            parts.append(line(points, colour, "none" if flash else "5 4"))
    return parts


def draw(kv_heads: Sequence[int], positions: Sequence[int], read: Figures, taken: Figures) -> str:
    parts = panel(45, "Fewer bytes read, as counted", kv_heads, read) + panel(
        355, "Less time for a token", kv_heads, taken
    )
    legend = [
        (f"{n:,} positions", colour, "none") for n, colour in zip(positions, COLOURS, strict=True)
    ]
    legend += [
        ("flash: true", "#555", "none"),
        ("flash: false", "#555", "5 4"),
        ("ideal", "#000", "1 3"),
    ]
    return picture(parts, legend)


def picture(parts: list[str], legend: list[tuple[str, str, str]]) -> str:
    for number, (words, colour, dashes) in enumerate(legend):
        y = TOP + 24 + 24 * number
        parts += [line([(630, y), (658, y)], colour, dashes), text(666, y + 4, words, "start")]
    head = '<svg xmlns="http://www.w3.org/2000/svg" width="790" height="340" font-family="sans-serif" font-size="13">'
    return "\n".join([head, '<rect width="790" height="340" fill="#fff"/>', *parts, "</svg>\n"])


def draw_clients(counts: Sequence[int], figures: list[list[float]]) -> str:
    """For each count: needlegen's throughput and latency, and then llama.cpp's."""
    parts, legend = [], [("needlegen", COLOURS[4], "none"), ("llama.cpp", COLOURS[0], "none")]
    columns = list(zip(*figures, strict=True))
    for which, title in enumerate(("Tokens a second", "Seconds for an answer")):
        left, top = 45 + 310 * which, max(max(column) for column in columns[which::2])
        places = [left + SIDE * math.log(count, counts[-1]) for count in counts]
        parts += [
            text(left + SIDE / 2, 22, title),
            text(left + SIDE / 2, TOP + SIDE + 36, "Clients"),
        ]
        parts += [text(x, TOP + SIDE + 18, count) for x, count in zip(places, counts, strict=True)]
        for quarter in range(5):
            y = TOP + SIDE * (1 - quarter / 4)
            parts.append(line([(left, y), (left + SIDE, y)], "#e5e5e5"))
            parts.append(text(left - 8, y + 4, f"{top * quarter / 4:.3g}", "end"))
        for (_, colour, _), column in zip(legend, columns[which::2], strict=True):
            heights = (TOP + SIDE * (1 - value / top) for value in column)
            parts.append(line(list(zip(places, heights, strict=True)), colour))
    return picture(parts, legend)


class Point(NamedTuple):
    engine: str
    label: str
    megabytes: float
    divergence: float


def sizes_panel(left: int, title: str, points: list[Point], colours: dict[str, str]) -> list[str]:
    least, most = (f(point.megabytes for point in points) for f in (min, max))
    margin, top = (most - least) / 4, 1.1 * max(point.divergence for point in points)

    def place(megabytes: float, divergence: float) -> tuple[float, float]:
        across = (megabytes - least + margin) / (most - least + 2 * margin)
        return left + SIDE * across, TOP + SIDE * (1 - divergence / top)

    parts = [
        text(left + SIDE / 2, 22, f"{title}: KL divergence"),
        text(left + SIDE / 2, TOP + SIDE + 36, "MB"),
    ]
    for quarter in range(5):
        x, y = place(least + (most - least) * quarter / 4, top * quarter / 4)
        parts.append(line([(left, y), (left + SIDE, y)], "#e5e5e5"))
        parts.append(text(left - 6, y + 4, f"{top * quarter / 4:.3f}", "end"))
        parts.append(text(x, TOP + SIDE + 18, f"{least + (most - least) * quarter / 4:.0f}"))
    own = sorted(place(*point[2:]) for point in points if point.engine == "needlegen")
    parts.append(line(own, colours["needlegen"]))
    for point in points:
        x, y = place(*point[2:])
        parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colours[point.engine]}"/>')
        parts += [text(x, y - 9, point.label)] * (point.engine != "needlegen")
    return parts


def draw_sizes(panels: dict[str, list[Point]]) -> str:
    colours = {"needlegen": COLOURS[4], "llama.cpp": COLOURS[0]}
    parts = [
        part
        for which, (title, points) in enumerate(panels.items())
        for part in sizes_panel(50 + 310 * which, title, points, colours)
    ]
    return picture(parts, [(engine, colour, "none") for engine, colour in colours.items()])


def draw_learning(
    ticks: Sequence[int], sizes: Sequence[int], curves: dict[str, list[float]]
) -> str:
    """Each curve has a percentage for each of the sizes, which are some or all of the ticks."""
    left, width = 55, 540

    def place(size: int, percent: float) -> tuple[float, float]:
        across = math.log(size / ticks[0], ticks[-1] / ticks[0])
        return left + width * across, TOP + SIDE * (1 - percent / 100)

    parts = [
        text(left + width / 2, 22, "Requests that the trained model gets right"),
        text(left + width / 2, TOP + SIDE + 36, "Examples"),
    ]
    parts += [text(place(size, 0)[0], TOP + SIDE + 18, f"{size:,}") for size in ticks]
    for percent in range(0, 101, 20):
        parts.append(line([place(ticks[0], percent), place(ticks[-1], percent)], "#e5e5e5"))
        parts.append(text(left - 8, place(ticks[0], percent)[1] + 4, f"{percent}%", "end"))
    legend = list(zip(curves, (COLOURS[4], COLOURS[2]), ("none", "none"), strict=True))
    for title, colour, _ in legend:
        points = [place(*point) for point in zip(sizes, curves[title], strict=True)]
        parts.append(line(points, colour))
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"/>' for x, y in points]
    return picture(parts, legend)
