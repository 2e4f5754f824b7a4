"""Interleaved timing, and a table of ratios that is printed as it fills and saved as JSON."""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

Contestants = Mapping[str, Callable[[], object]]


def race(
    contestants: Contestants,
    wait: Callable[[], None] = lambda: None,
    rounds: int = 9,
    pause: float = 0,
) -> dict[str, float]:
    """Each contestant's median seconds. They warm up, and then take turns.

    In the pause between two, the last one's threads stop spinning.
    """

    def seconds_of(name: str, repeats: int) -> float:
        run = contestants[name]
        wait()
        time.sleep(pause)
        start = time.perf_counter()
        for _ in range(repeats):
            run()
        wait()
        return (time.perf_counter() - start) / repeats

    names = list(contestants)
    for name in names:
        seconds_of(name, 1)
    repeats = {name: max(1, int(0.02 / seconds_of(name, 1))) for name in names}
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        # The order shifts, so that nobody always inherits the same rival's caches.
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            samples[name].append(seconds_of(name, repeats[name]))
    return {name: statistics.median(times) for name, times in samples.items()}


class Report:
    """Adds the options of every benchmark, [--json FILE] [--only TEXT], and parses them all."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--json", type=Path)
        parser.add_argument("--only", default="")
        self.arguments = parser.parse_args()
        self.rows: list[dict[str, Any]] = []

    def wants(self, name: str) -> bool:
        return self.arguments.only in name

    def add(self, suite: str, work: str, seconds: dict[str, float]) -> None:
        """The first contestant is Tenon, and the rest are its peers."""
        ours, *theirs = seconds.values()
        ratio = min(theirs) / ours
        self.rows.append({"suite": suite, "work": work, "ratio": ratio, "seconds": seconds})
        times = ", ".join(f"{name} {1e6 * value:.5g}" for name, value in seconds.items())
        print(f"{suite}: {work}: {ratio:.2f}x  ({times} µs)", flush=True)

    def finish(self) -> None:
        for suite in dict.fromkeys(row["suite"] for row in self.rows):
            ratios = [row["ratio"] for row in self.rows if row["suite"] == suite]
            if len(ratios) > 2:
                mean = statistics.geometric_mean(ratios)
                print(f"{suite}: geometric mean {mean:.2f}x, worst {min(ratios):.2f}x")
                self._print_each_peer(
                    [row["seconds"] for row in self.rows if row["suite"] == suite]
                )
        if self.arguments.json:
            self.arguments.json.write_text(json.dumps(self.rows, indent=1))

    @staticmethod
    def _print_each_peer(rows: list[dict[str, float]]) -> None:
        ours, *peers = rows[0]
        for peer in peers if len(peers) > 1 else []:
            mean = statistics.geometric_mean(row[peer] / row[ours] for row in rows if peer in row)
            print(f"  beside {peer} alone: {mean:.2f}x")
