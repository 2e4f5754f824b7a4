"""Draws the performance page's charts from the JSON files of `make bench`."""

import argparse
import json
import re
import statistics
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

Suites = dict[str, list[dict[str, Any]]]

AHEAD, BEHIND, INK = "#2a78b5", "#d9730d", "#222222"
STYLE: Any = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "tenon",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "ytick.left": False,
}
FIXED_SHAPES = r"CPU \w+, \d+ threads?|GPU \w+ suite"


def read_suites(folder: Path) -> Suites:
    suites: Suites = {}
    for name in ("gpu_gemm.json", "cpu_gemm.json"):
        if (folder / name).exists():
            for row in json.loads((folder / name).read_text()):
                suites.setdefault(row["suite"], []).append(row)
    return suites


def matching(suites: Suites, pattern: str) -> Suites:
    return {name: rows for name, rows in suites.items() if re.fullmatch(pattern, name)}


def colour_of(ratio: float) -> str:
    return AHEAD if ratio >= 1 else BEHIND


def set_ratio_axis(axes: Axes, ratios: list[float]) -> None:
    """Logarithmic, so that half as fast and twice as fast are equally far from the line."""
    low, high = min(0.7, min(ratios) / 1.1), max(1.4, max(ratios) * 1.1)
    ticks = [tick for tick in (0.125, 0.25, 0.5, 1, 2, 4, 8) if low <= tick <= high]
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.axvline(1, color=INK, linewidth=0.8)


def draw_summary(suites: Suites) -> Figure:
    """A row for each suite, with a dot for each shape and a mark at their geometric mean."""
    figure = Figure(figsize=(7.5, 1 + 0.27 * len(suites)), layout="constrained")
    axes = figure.subplots()
    labels = []
    for place, (name, rows) in enumerate(suites.items()):
        ratios = [row["ratio"] for row in rows]
        mean = statistics.geometric_mean(ratios)
        colours = [colour_of(ratio) for ratio in ratios]
        axes.scatter(ratios, [place] * len(ratios), 22, colours, alpha=0.55, linewidths=0)
        axes.scatter([mean], [place], 130, INK, marker="|")
        labels.append(f"{name.removesuffix(' suite')}   {mean:.2f}×")
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    set_ratio_axis(axes, [row["ratio"] for rows in suites.values() for row in rows])
    devices = dict.fromkeys(rows[0]["device"] for rows in suites.values())
    axes.set_title("GEMM against the best peer for each shape: " + ", ".join(devices), loc="right")
    axes.set_xlabel(
        "Tenon's speed over the peer's. Dots are shapes, and bars their geometric means."
    )
    return figure


def draw_shapes(suites: Suites) -> Figure:
    """A panel for each suite, with a bar for each shape."""
    shapes = list(dict.fromkeys(row["work"] for rows in suites.values() for row in rows))
    figure = Figure(
        figsize=(1.8 + 1.3 * len(suites), 0.9 + 0.22 * len(shapes)), layout="constrained"
    )
    panels = figure.subplots(1, len(suites), sharey=True, squeeze=False)[0]
    for axes, (name, rows) in zip(panels, suites.items(), strict=True):
        ratios = [row["ratio"] for row in rows]
        axes.barh(
            [shapes.index(row["work"]) for row in rows],
            [ratio - 1 for ratio in ratios],
            left=1,
            color=[colour_of(ratio) for ratio in ratios],
        )
        set_ratio_axis(axes, [row["ratio"] for others in suites.values() for row in others])
        axes.set_title(name[4:].removesuffix(" suite"), fontsize=9)
    panels[0].set_yticks(range(len(shapes)), [shape.split(" N")[0] for shape in shapes])
    panels[0].invert_yaxis()
    figure.supxlabel("Tenon's speed over the best peer's", fontsize=9)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the folder with the JSON files")
    parser.add_argument("charts", type=Path, help="the folder to draw in")
    arguments = parser.parse_args()
    suites = read_suites(arguments.results)
    matplotlib.rcParams.update(STYLE)
    arguments.charts.mkdir(parents=True, exist_ok=True)
    for name, draw, pattern in (
        ("summary", draw_summary, FIXED_SHAPES + "|.* sweep"),
        ("gpu", draw_shapes, r"GPU \w+ suite"),
        ("cpu", draw_shapes, r"CPU \w+, \d+ threads?"),
    ):
        if chosen := matching(suites, pattern):
            path = arguments.charts / f"{name}.svg"
            draw(chosen).savefig(path, metadata={"Date": None, "Creator": None})
            print(f"drew {path}")


if __name__ == "__main__":
    main()
