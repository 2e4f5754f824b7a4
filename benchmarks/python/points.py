"""Searches beside SciPy and voxels beside spconv, on one thread, and the memory of both."""

import argparse
import functools
import importlib
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tenon.torch
import torch
from convolutions import CARTON, LIDAR, LIDAR_B, OFFICE, ROOM
from timing import Report, race

Array = npt.NDArray[Any]
KINDS = ["even", "radius 0", "mixed radii", "a few huge radii", "uneven density", "survey"]


def scipy_tree(points: Array) -> Any:
    return importlib.import_module("scipy.spatial").cKDTree(points)


def finite_points(path: Path) -> Array:
    points = tenon.read_cloud(path).points
    return points[np.isfinite(points).all(1)]


def awkward_search(kind: str, count: int) -> tuple[Array, Any]:
    """Points in random order, and radii that give as many pairs a point at any count."""
    random = np.random.default_rng(0)
    points, spacing = random.random((count, 3)), count ** (-1 / 3)
    if kind == "survey":
        return 1e-3 / spacing * points + [431000, 5403188, 12], 1e-3
    if kind == "uneven density":
        scales = np.where(np.arange(count) % 5 < 2, 1e-3, 10)
        return (points * scales[:, None]).astype("f"), (1.5 * spacing * scales).astype("f")
    radii: Any = 0 if kind == "radius 0" else 1.5 * spacing
    if kind == "mixed radii":
        radii = spacing * random.choice([1e-3, 2], count, p=[0.6, 0.4]).astype("f")
    elif kind == "a few huge radii":
        radii = np.where(np.arange(count) < 4, 2, spacing).astype("f")
    return points.astype("f"), radii


def radius_rows(report: Report) -> None:
    for kind in KINDS:
        if not report.wants(f"Radius search: {kind}"):
            continue
        few, many = awkward_search(kind, 40_000), awkward_search(kind, 400_000)

        def ours(points: Array, radii: Any) -> Any:
            return np.diff(tenon.radius_search(points, points, radii).neighbors_row_splits)

        def theirs(points: Array, radii: Any) -> Any:
            # It only counts, since its lists are Python's.
            return scipy_tree(points).query_ball_point(points, radii, return_length=True)

        # A pair at the very radius may be lost to rounding.
        assert np.mean(ours(*few) != theirs(*few)) < 1e-3
        seconds = race(
            {
                "Tenon": functools.partial(ours, *few),
                "cKDTree": functools.partial(theirs, *few),
                "more": functools.partial(ours, *many),
            },
            rounds=5,
        )
        growth = seconds.pop("more") / seconds["Tenon"]
        report.add("Radius search", f"{kind}, where 10x the points cost {growth:.1f}x", seconds)


def nearest_rows(report: Report) -> None:
    for scan in LIDAR, LIDAR_B, OFFICE, ROOM, CARTON:
        if not report.wants(f"16 nearest: {scan}"):
            continue
        points = finite_points(report.arguments.clouds / scan)

        def ours(points: Array = points) -> Any:
            return tenon.knn_search(points, points, 16, return_distances=True)[2]

        def theirs(points: Array = points) -> Any:
            return scipy_tree(points).query(points, 16)[0]

        np.testing.assert_allclose(np.sqrt(ours()), theirs().ravel(), rtol=1e-5)
        report.add("16 nearest", scan, race({"Tenon": ours, "cKDTree": theirs}, rounds=3))


def voxel_rows(report: Report) -> None:
    sweep = finite_points(report.arguments.clouds / LIDAR)
    points = torch.tensor(np.c_[sweep, np.ones(len(sweep))], dtype=torch.float32)
    settings = {
        "SECOND": ([0.05, 0.05, 0.1], [-35.2, -40, -3, 35.2, 40, 1], 4, 40_000, 5),
        "CenterPoint": ([0.075, 0.075, 0.2], [-54, -54, -5, 54, 54, 3], 4, 120_000, 10),
        "PointPillars": ([0.16, 0.16, 4], [-34.56, -39.68, -3, 34.56, 39.68, 1], 4, 16_000, 32),
    }
    libraries = {"Tenon": "tenon.torch.spconv.utils", "spconv": "spconv.pytorch.utils"}
    for name, arguments in settings.items():
        for order, cloud in ("in order", points), ("shuffled", points[torch.randperm(len(points))]):
            if not report.wants(f"PointToVoxel: {name}, {order}"):
                continue
            ways = {
                who: functools.partial(
                    importlib.import_module(path).PointToVoxel(*arguments), cloud
                )
                for who, path in libraries.items()
            }
            torch.testing.assert_close(ways["Tenon"](), ways["spconv"](), rtol=0, atol=0)
            report.add("PointToVoxel", f"{name}, {order}", race(ways))


def _resident(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _measure_peak(work: Callable[[], Any]) -> tuple[int, int]:
    Path("/proc/self/clear_refs").write_text("5")
    before, result = _resident("VmRSS"), work()
    arrays = result if isinstance(result, tuple) else []
    return _resident("VmHWM") - before, sum(array.nbytes for array in arrays)


def peak_bytes(work: Callable[[], Any]) -> tuple[int, int]:
    """And those of its arrays. A fresh process has no freed memory to reuse."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure_peak, work).result()


def memory_rows(report: Report) -> None:
    cells = tenon.voxelize(finite_points(report.arguments.clouds / LIDAR), 0.05).coords
    for stride in 1, 2:
        work = functools.partial(tenon.NeighbourMap, cells, 7, "regular", stride=stride, padding=3)
        peak = peak_bytes(work)[0]
        print(f"Memory: a 7^3 map of {len(cells)} voxels, stride {stride}: {peak >> 20} MiB")
    points = finite_points(report.arguments.clouds / OFFICE)
    searches = {
        "radius 0.05": functools.partial(tenon.radius_search, points, points, 0.05),
        "k 64": functools.partial(tenon.knn_search, points, points, 64),
    }
    for name, search in searches.items():
        peak, result = peak_bytes(search)
        print(f"Memory: a search with {name}: {peak / result:.2f}x its {result >> 20} MiB")
    points, start = np.random.default_rng(0).random((10**6, 3), "f"), time.perf_counter()
    for radius in 0.085, 2:
        try:
            tenon.radius_search(points, points, radius)
        except ValueError:
            print(f"2^31 pairs at radius {radius}: refused in {time.perf_counter() - start:.1f} s")
        start = time.perf_counter()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clouds", type=Path, help="the folder with the scans")
    report = Report(parser)
    tenon.set_num_threads(1)
    torch.set_num_threads(1)
    radius_rows(report)
    nearest_rows(report)
    voxel_rows(report)
    if report.wants("Memory"):
        memory_rows(report)
    report.finish()


if __name__ == "__main__":
    main()
