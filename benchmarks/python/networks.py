"""Inference of whole sparse networks: beside spconv on a CPU, and their own kernels on a GPU."""

import argparse
import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tenon.torch
import torch
from convolutions import LIDAR, LIDAR_B, OFFICE
from timing import Report, race
from torch import Tensor, nn


def normalised(spconv: Any, conv: Any) -> Any:
    return spconv.SparseSequential(conv, nn.BatchNorm1d(conv.out_channels), nn.ReLU())


def same_sites(spconv: Any, inputs: int, outputs: int, level: object, kernel: int = 3) -> Any:
    return spconv.SubMConv3d(inputs, outputs, kernel, bias=False, indice_key=f"sites {level}")


class Backbone(nn.Module):
    """In the shape of SECOND's, as OpenPCDet has it."""

    channels = 4

    def __init__(self, spconv: Any) -> None:
        super().__init__()
        convs = [same_sites(spconv, 4, 16, 0), same_sites(spconv, 16, 16, 0)]
        for level, (inputs, width) in enumerate([(16, 32), (32, 64), (64, 64)], 1):
            padding = (0, 1, 1) if level == 3 else 1
            convs.append(spconv.SparseConv3d(inputs, width, 3, 2, padding, bias=False))
            convs += [same_sites(spconv, width, width, level) for _ in range(2)]
        convs.append(spconv.SparseConv3d(64, 128, (3, 1, 1), (2, 1, 1), bias=False))
        self.layers = spconv.SparseSequential(*(normalised(spconv, conv) for conv in convs))

    def forward(self, x: Any) -> Any:
        return self.layers(x)


class Residual(nn.Module):
    def __init__(self, spconv: Any, inputs: int, outputs: int, level: int) -> None:
        super().__init__()
        self.first = normalised(spconv, same_sites(spconv, inputs, outputs, level))
        self.second, self.norm = (
            same_sites(spconv, outputs, outputs, level),
            nn.BatchNorm1d(outputs),
        )
        self.shortcut = spconv.Identity()
        if inputs != outputs:
            narrow = spconv.SubMConv3d(inputs, outputs, 1, bias=False)
            self.shortcut = spconv.SparseSequential(narrow, nn.BatchNorm1d(outputs))

    def forward(self, x: Any) -> Any:
        y = self.second(self.first(x))
        return y.replace_feature((self.norm(y.features) + self.shortcut(x).features).relu())


class UNet(nn.Module):
    """In the shape of MinkowskiNet's 34C, as Pointcept's SpUNet has it."""

    channels = 6

    def __init__(self, spconv: Any) -> None:
        super().__init__()
        self.stem = normalised(spconv, same_sites(spconv, 6, 32, "stem", 5))
        self.down, self.up, self.merge = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        encoder, decoder = [32, 32, 64, 128, 256], [96, 96, 128, 256, 256]
        for level, blocks in enumerate([2, 3, 4, 6]):
            fine, coarse, width = encoder[level], encoder[level + 1], decoder[level]
            down = spconv.SparseConv3d(fine, coarse, 2, 2, bias=False, indice_key=level)
            up = spconv.SparseInverseConv3d(decoder[level + 1], width, 2, level, bias=False)
            after = [Residual(spconv, coarse, coarse, level + 1) for _ in range(blocks)]
            merge = [Residual(spconv, inputs, width, level) for inputs in (width + fine, width)]
            self.down.append(nn.Sequential(normalised(spconv, down), *after))
            self.up.append(normalised(spconv, up))
            self.merge.append(nn.Sequential(*merge))

    def forward(self, x: Any) -> Any:
        skips = [self.stem(x)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up, merge in zip(reversed(self.up), reversed(self.merge), strict=True):
            x = up(x)
            x = merge(x.replace_feature(torch.cat([x.features, skips.pop().features], 1)))
        return x


def batch_of(paths: list[Path], size: Any, height: int | None) -> tuple[Tensor, list[int]]:
    """The sites as z, y, x, and their grid."""
    clouds = []
    for number, path in enumerate(paths):
        cells = tenon.voxelize(tenon.read_cloud(path).points, size).coords[:, ::-1]
        cells = cells - cells.min(0)
        clouds.append(
            np.insert(cells if height is None else cells[cells[:, 0] < height], 0, number, 1)
        )
    sites = np.concatenate(clouds)
    grid = (sites.max(0)[1:] // 16 * 16 + 16).tolist()
    return torch.tensor(sites), grid if height is None else [height + 1, *grid[1:]]


def kernel_seconds(run: Callable[[], object], repeats: int = 5) -> tuple[float, float]:
    """And how often a run waits for the GPU."""
    with torch.profiler.profile() as profile:
        for _ in range(repeats):
            run()
        torch.cuda.synchronize()
    events: Any = profile.events()
    busy = sum(event.device_time for event in events if event.device_type.name == "CUDA")
    waits = sum(event.name == "cudaStreamSynchronize" for event in events)
    return busy / 1e6 / repeats, waits / repeats


def sorted_features(x: Any) -> Tensor:
    features: Tensor = x.features[np.lexsort(x.indices.cpu().numpy().T)]
    return features.float().cpu()


def run_network(report: Report, kind: Any, sites: Tensor, grid: list[int]) -> Any:
    """Reports a CPU's row. For a GPU, returns its name, the wall time and the call."""
    if not report.wants(f"Networks: {kind.__name__}"):
        return None
    device, ours = report.arguments.device, tenon.torch.spconv
    features, net = torch.randn(len(sites), kind.channels), kind(ours)

    def call(spconv: Any, model: Any, features: Tensor, sites: Tensor, batch: int) -> Any:
        return model(spconv.SparseConvTensor(features, sites, grid, batch))

    batch = int(sites[-1, 0]) + 1
    with torch.no_grad():
        # The norms learn the scale of their inputs, or the features would fade away.
        for norm in net.modules():
            if isinstance(norm, nn.BatchNorm1d):
                norm.momentum = 1
        given = features.to(device), sites.to(device), batch
        call(ours, net.to(device), *given)
        wanted = sorted_features(call(ours, net.eval(), *given))
        name = f"{kind.__name__}, {len(sites)} sites"
        if device == "cpu":
            theirs = importlib.import_module("spconv.pytorch")
            peer = kind(theirs).eval()
            peer.load_state_dict(net.state_dict())
            runs = {
                "Tenon": functools.partial(call, ours, net, *given),
                "spconv": functools.partial(call, theirs, peer, *given),
            }
            assert (sorted_features(runs["spconv"]()) - wanted).norm() < 1e-4 * wanted.norm()
            report.add("Networks, one CPU thread", name, race(runs, rounds=3))
            return None
        run = functools.partial(call, ours, net.half(), given[0].half(), *given[1:])
        assert (sorted_features(run()) - wanted).norm() < 5e-2 * wanted.norm()
        return name, race({"Tenon": run}, torch.cuda.synchronize, rounds=15)["Tenon"], run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clouds", type=Path, help="the folder with the scans")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    report = Report(parser)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    folder, batch = report.arguments.clouds, 1 if report.arguments.device == "cpu" else 4
    sweeps = [folder / LIDAR, folder / LIDAR_B] * 2
    timed = [
        run_network(report, Backbone, *batch_of(sweeps[:batch], (0.05, 0.05, 0.1), 40)),
        run_network(report, UNet, *batch_of([folder / OFFICE] * batch, 0.02, None)),
    ]
    # The profiler slows every later launch, so it comes last.
    for name, wall, run in filter(None, timed):
        with torch.no_grad():
            busy, waits = kernel_seconds(run)
        work = f"{name}, {waits:g} waits, wall time {wall / busy:.2f}x its kernels'"
        report.add("Networks, cuda", work, {"wall": wall, "kernels": busy})
    report.finish()


if __name__ == "__main__":
    main()
