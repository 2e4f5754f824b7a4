"""Trains a small sparse U-Net to tell the surface normals of a scan, and draws the result.

python examples/train_unet.py scan.pcd --voxel 0.05
torchrun --standalone --nproc-per-node=2 examples/train_unet.py scan.pcd --voxel 0.05

The network sees only which voxels are occupied. It needs tqdm and matplotlib.
"""

import argparse
import itertools
import os
from pathlib import Path
from typing import Any

import tenon
import tenon.torch.spconv as spconv
import torch
import torch.distributed as dist
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import trange


class Level(spconv.SparseModule):
    """One resolution of the U, around the coarser ones."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        width, key = widths[0], len(widths)

        def block(layer: spconv.conv.SparseConvolution) -> spconv.SparseSequential:
            return spconv.SparseSequential(layer, nn.LayerNorm(layer.out_channels), nn.ReLU())

        self.before = block(spconv.SubMConv3d(width, width, 3, indice_key=f"same{key}"))
        self.after = block(spconv.SubMConv3d(width, width, 3, indice_key=f"same{key}"))
        self.coarser = None
        if len(widths) > 1:
            self.coarser = spconv.SparseSequential(
                block(spconv.SparseConv3d(width, widths[1], 2, 2, indice_key=f"down{key}")),
                Level(widths[1:]),
                block(spconv.SparseInverseConv3d(widths[1], width, 2, f"down{key}")),
            )

    def forward(self, x: spconv.SparseConvTensor) -> Any:
        x = x + self.before(x)
        return x + self.after(x if self.coarser is None else x + self.coarser(x))


def fitted_normals(cells: Tensor) -> Tensor:
    """The direction in which the voxels around each one vary least."""
    points = cells.double()
    index, splits, _ = tenon.radius_search(points, points, 3.5)
    rows = torch.repeat_interleave(splits.diff())

    def mean(values: Tensor) -> Tensor:
        return torch.segment_reduce(values, "mean", offsets=splits)

    apart = points[index] - mean(points[index])[rows]
    spread = mean(apart[:, :, None] * apart[:, None, :])
    normals: Tensor = torch.linalg.eigh(spread.cpu())[1][:, :, 0].to(cells.device, torch.float32)
    return normals


def predict(model: nn.Module, cells: Tensor) -> Tensor:
    """Returns n·nᵀ for each normal n, which does not depend on its sign."""
    indices = nn.functional.pad(cells - cells.amin(0), (1, 0))
    ones = torch.ones(len(cells), 1, device=cells.device)
    features: Tensor = model(spconv.SparseConvTensor(ones, indices, indices.amax(0)[1:] + 8, 1))
    return features.view(-1, 3, 3)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = spconv.SparseSequential(
            spconv.SubMConv3d(1, 16, 5), Level([16, 32, 48]), nn.Linear(16, 9)
        )

    def forward(self, x: spconv.SparseConvTensor) -> Any:
        return self.layers(x).features


def train(model: nn.Module, cells: Tensor, normals: Tensor, steps: int, is_first: bool) -> None:
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.005, total_steps=steps)
    orders = torch.tensor(list(itertools.permutations(range(3))), device=cells.device)
    progress = trange(steps, disable=not is_first, unit="step")
    for _ in progress:
        # A mirrored and turned piece of the scan.
        centre = cells[torch.randint(len(cells), ())]
        piece = (cells - centre).abs().sum(1).argsort()[:8000]
        axes, signs = orders[torch.randint(6, ())], (torch.randint(2, (3,)) * 2 - 1).to(cells)
        n = normals[piece][:, axes] * signs
        predicted = predict(model, cells[piece][:, axes] * signs)
        loss = (predicted - n[:, :, None] * n[:, None, :]).square().sum((1, 2)).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)


def draw(path: Path, cells: Tensor, panels: dict[str, Tensor]) -> None:
    # Seen from above a corner. The nearer voxels are drawn last.
    view = torch.tensor([[0.8, 0.3, 0.52], [-0.6, 0.4, 0.69], [0, 0.87, -0.5]])
    across, up, depth = (cells.float() @ view).T
    order = depth.argsort(descending=True)
    figure = Figure((14, 6), layout="constrained")
    for axes, (title, normals) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.scatter(across[order], up[order], 3, normals.abs().clamp(max=1)[order], linewidths=0)
        axes.set(title=title, aspect="equal", xticks=[], yticks=[])
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Learn a scan's surface normals.")
    parser.add_argument("cloud", type=Path)
    parser.add_argument("--voxel", type=float, default=0.05)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--picture", type=Path, default=Path("normals.png"))
    arguments = parser.parse_args()

    rank = int(os.environ.get("RANK", 0))
    torch.manual_seed(rank)
    if arguments.device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    try:
        points = torch.tensor(tenon.read_cloud(arguments.cloud).points, device=arguments.device)
        cells = tenon.voxelize(points, arguments.voxel).coords
    except (OSError, ValueError) as problem:
        parser.error(str(problem))
    if len(cells) < 100:
        parser.error(f"the scan has only {len(cells)} voxels. Take a smaller --voxel.")
    normals = fitted_normals(cells)

    network = Network().to(arguments.device)
    model: nn.Module = network
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if arguments.device == "cuda" else "gloo")
        model = nn.parallel.DistributedDataParallel(network)
    # The cells are sorted along x, and the last quarter is kept for the test.
    seen = 3 * len(cells) // 4
    train(model, cells[:seen], normals[:seen], arguments.steps, rank == 0)
    if dist.is_initialized():
        dist.destroy_process_group()
    if rank != 0:
        return

    with torch.no_grad():
        outer, cells, normals = predict(network, cells).cpu(), cells.cpu(), normals.cpu()
    predicted = torch.linalg.eigh(outer + outer.mT)[1][:, :, -1]
    errors = (predicted * normals).sum(1).abs().clamp(max=1).acos().rad2deg()
    print(f"median error on the unseen quarter, in degrees: {errors[seen:].median():.1f}")
    draw(arguments.picture, cells, {"Fitted normals": normals, "The network's": predicted})
    print(f"wrote {arguments.picture}")


if __name__ == "__main__":
    main()
