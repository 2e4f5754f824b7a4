"""Sparse and continuous convolution on real scans, beside spconv, Open3D and plain PyTorch."""

import argparse
import functools
import importlib
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import conv_contestants as ways
import numpy as np
import tenon.torch
import torch
from conv_contestants import Contestant, Points, Sites
from timing import Report, race
from torch import Tensor

LIDAR, LIDAR_B = "outdoor_lidar.ply", "outdoor_lidar_b.bin"
OFFICE, ROOM, CARTON = "indoor_office_rgbd.pcd", "indoor_room_scan.pcd", "object_milk_carton.pcd"
# Scan, voxel, form, kernel and channels.
SPARSE = [
    (LIDAR, 0.05, "submanifold", 3, [(4, 16), (16, 16), (32, 32)]),
    (LIDAR_B, 0.1, "submanifold", 3, [(64, 64), (128, 128)]),
    (OFFICE, 0.01, "submanifold", 3, [(32, 32), (64, 64)]),
    (CARTON, 0.005, "submanifold", 3, [(256, 256)]),
    (ROOM, 0.05, "submanifold", 5, [(6, 32), (32, 32)]),
    (OFFICE, 0.02, "regular", 3, [(32, 64)]),
    (OFFICE, 0.02, "inverse", 3, [(64, 32)]),
]
# Scan, voxel, radius and channels.
CONTINUOUS = [(ROOM, 0.05, 0.12, [(4, 32), (64, 64)]), (CARTON, None, 0.005, [(96, 64), (64, 3)])]
PEERS = {
    "spconv": "spconv.pytorch",
    "spconv-triton": "spconv_triton.pytorch",
    "Open3D": "open3d.ml.torch",
}
Maker = Callable[[Tensor], Contestant]


@functools.cache
def say_once(text: str) -> None:
    print(text, flush=True)


def attempt(name: str, work: Callable[[], Any]) -> Any:
    """A peer's failure is reported, and gives None."""
    try:
        return work()
    except Exception as problem:
        if name.startswith("Tenon"):
            raise
        say_once(f"{name} is left out: {type(problem).__name__}: {str(problem).strip()[:150]}")
        return None


class Row:
    """One layer, with random data. Every result is compared with plain PyTorch's in float64."""

    def __init__(self, shape: tuple[int, ...], like: Tensor, reference: Maker, form: str) -> None:
        self.form = form
        self.weight = (torch.randn(shape, device=like.device) / shape[-2] ** 0.5).to(like.dtype)
        exact = reference(self.weight.double().requires_grad_())
        rows = len(
            exact.coarse_sites if form == "inverse" and exact.coarse_sites is not None else like
        )
        self.x = torch.randn(rows, shape[-2], device=like.device).to(like.dtype)
        x = self.x.double().requires_grad_()
        self.out = exact.run(x)
        self.seed = torch.randn_like(self.out).to(like.dtype)
        self.gradients = torch.autograd.grad(self.out, (x, exact.weight), self.seed.double())
        self.out = self.out.detach()
        # On a GPU the inputs rotate, so that none waits in L2.
        self.turns = 1 + 2**26 // self.x.nbytes if like.is_cuda else 1

    def check(self, name: str, got: Tensor, wanted: Tensor) -> None:
        error = float((got.detach() - wanted).norm() / wanted.norm())
        # A pair at the very radius may be lost to rounding.
        if not error < (4e-3 if got.dtype == torch.float16 or self.form == "continuous" else 1e-5):
            assert name != "Tenon", f"Tenon's result is off by {error}"
            say_once(f"{name} is timed, though some of its results are wrong")

    def phases(self, name: str, way: Contestant) -> dict[str, Callable[[], object]]:
        inputs = outputs = slice(None)
        if way.coarse_sites is not None and self.form != "submanifold":
            rank: Any = ways.keys_of(way.coarse_sites).argsort().argsort()
            inputs, outputs = (rank, outputs) if self.form == "inverse" else (inputs, rank)
        features = itertools.cycle(
            [self.x[inputs].clone().requires_grad_() for _ in range(self.turns)]
        )
        seeds = itertools.cycle([self.seed[outputs].clone() for _ in range(min(self.turns, 8))])

        def forward(run: Callable[[Tensor], Tensor]) -> Tensor:
            with torch.no_grad():
                return run(next(features))

        def both(run: Callable[[Tensor], Tensor]) -> tuple[Tensor, ...]:
            x = next(features)
            return torch.autograd.grad(run(x), (x, way.weight), next(seeds))

        self.check(name, forward(way.run), self.out[outputs])
        found: dict[str, Callable[[], object]] = {}
        found["forward"] = lambda: forward(way.run)
        found["forward and backward"] = lambda: both(way.run)
        if self.form != "inverse":
            found["map"] = way.find_pairs
            found["map and forward"] = lambda: forward(way.rerun)
            found["map, forward and backward"] = lambda: both(way.rerun)
        gradients = attempt(f"{name}'s backward pass", lambda: both(way.run))
        if gradients is None:
            return {phase: work for phase, work in found.items() if "backward" not in phase}
        self.check(name, gradients[0], self.gradients[0][inputs])
        is_moved = way.weight.shape != self.weight.shape
        self.check(name, gradients[1].movedim(0, -1 if is_moved else 0), self.gradients[1])
        return found

    def run(self, report: Report, suite: str, work: str, makers: dict[str, Maker]) -> None:
        def enter(name: str) -> Any:
            return self.phases(name, makers[name](self.weight.clone().requires_grad_()))

        entries = {name: attempt(name, functools.partial(enter, name)) or {} for name in makers}
        wait = torch.cuda.synchronize if self.x.is_cuda else lambda: None
        for phase in entries["Tenon"]:
            contestants = {name: own[phase] for name, own in entries.items() if phase in own}
            seconds = race(
                contestants, wait, report.arguments.rounds, 0 if self.x.is_cuda else 0.01
            )
            report.add(f"{suite}, {phase}", work, seconds)


def sparse_rows(report: Report, peers: dict[str, Any], device: str, copies: int) -> None:
    dtype = torch.float32 if device == "cpu" else torch.float16
    suite = f"Sparse, {device}" + (f", {copies} copies" if copies > 1 else "")
    for scan, voxel, form, kernel, layers in SPARSE:
        cells, _ = tenon.voxelize(tenon.read_cloud(report.arguments.clouds / scan).points, voxel)
        cells -= cells.min(0)
        batch = np.concatenate([np.insert(cells, 0, number, 1) for number in range(copies)])
        sites = Sites(
            torch.tensor(batch, device=device), (cells.max(0) + 1).tolist(), copies, kernel, form
        )
        plain = functools.partial(ways.sparse_in_pytorch, sites)
        makers: dict[str, Maker] = {
            "Tenon": functools.partial(ways.sparse_in_layers, tenon.torch.spconv, sites)
        }
        for name, library in peers.items():
            way = ways.sparse_in_open3d if name == "Open3D" else ways.sparse_in_layers
            makers[name] = functools.partial(way, library, sites)
        for channels in layers:
            work = f"{form} {kernel}, {len(cells)} sites, {channels[0]}>{channels[1]}"
            if report.wants(f"{suite}: {work}"):
                like = torch.empty(len(batch), device=device, dtype=dtype)
                row = Row((kernel, kernel, kernel, *channels), like, plain, form)
                row.run(report, suite, work, makers | {"PyTorch": plain})


def continuous_rows(report: Report, peers: dict[str, Any], device: str, copies: int) -> None:
    suite = f"Continuous, {device}" + (f", {copies} copies" if copies > 1 else "")
    for scan, voxel, radius, layers in CONTINUOUS:
        cloud = tenon.read_cloud(report.arguments.clouds / scan).points
        if voxel:
            cloud = cloud[np.unique(tenon.voxelize(cloud, voxel)[1], return_index=True)[1]]
        # The layer takes one cloud, so the copies stand side by side.
        step = np.array([0, 0, np.ptp(cloud[:, 2]) + 4 * radius], np.float32)
        batch = np.concatenate([cloud + number * step for number in range(copies)])
        points = Points(torch.tensor(batch, device=device), radius)
        plain = functools.partial(ways.continuous_in_pytorch, points)
        libraries = {"Tenon": tenon.torch.open3d} | {n: peers[n] for n in peers.keys() & {"Open3D"}}
        makers: dict[str, Maker] = {
            name: functools.partial(ways.continuous_in_layers, library, points)
            for name, library in libraries.items()
        }
        for channels in layers:
            work = f"{len(cloud)} points, {channels[0]}>{channels[1]}"
            if report.wants(f"{suite}: {work}"):
                row = Row((4, 4, 4, *channels), points.positions, plain, "continuous")
                row.run(report, suite, work, makers | {"PyTorch": plain})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clouds", type=Path, help="the folder with the scans")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    report = Report(parser)
    device = report.arguments.device
    torch.manual_seed(0)
    names = ["spconv", "Open3D" if device == "cpu" else "spconv-triton"]
    found = {n: attempt(n, functools.partial(importlib.import_module, PEERS[n])) for n in names}
    peers = {name: library for name, library in found.items() if library}
    for copies in [1] if device == "cpu" else [1, 8]:
        sparse_rows(report, peers, device, copies)
        continuous_rows(report, peers, device, copies)
    report.finish()


if __name__ == "__main__":
    main()
