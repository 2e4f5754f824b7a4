"""Voxels and searches, against plain NumPy."""

import numpy as np
import pytest
import tenon
import torch
from hypothesis import given
from hypothesis import strategies as st
from tenon.torch.open3d import ops


def cloud(rng, count, dtype, spread=4):
    """On a coarse lattice, so that many distances are exactly a radius."""
    points = (rng.integers(-spread * 4, spread * 4, (count, 3)) / 4).astype(dtype)
    points[rng.random(count) < 0.05, rng.integers(3)] = rng.choice([np.nan, np.inf, -np.inf])
    return points


def test_read_cloud(tmp_path):
    points = np.arange(12, dtype=np.int16).reshape(3, 4)
    np.save(tmp_path / "scan.npy", points)
    read = tenon.read_cloud(tmp_path / "scan.npy").points
    assert read.dtype == np.int16 and read.flags.writeable and np.array_equal(read, points[:, :3])
    assert tenon.voxelize(read, 5).coords.tolist() == [[0, 0, 0], [0, 1, 1], [1, 1, 2]]
    with pytest.raises(FileNotFoundError):
        tenon.read_cloud(tmp_path / "lost.ply")
    (tmp_path / "bad\udcff.ply").write_bytes(b"ply\nformat \xff\n")
    with pytest.raises(ValueError, match="bad"):
        tenon.read_cloud(tmp_path / "bad\udcff.ply")


def test_cells_are_floored(device):
    points = torch.tensor([[0.1, 0, 0], [-0.1, 0, 0]], device=device)
    coords, voxel = tenon.voxelize(points, 0.5)
    assert coords.tolist() == [[-1, 0, 0], [0, 0, 0]] and voxel.tolist() == [1, 0]
    assert (coords.dtype, voxel.dtype) == (torch.int32, torch.int64)
    with pytest.raises(ValueError, match="beyond int32"):
        tenon.voxelize(points, 1e-12)
    with pytest.raises(ValueError, match="positive"):
        tenon.voxelize(points, 0)


@given(
    seed=st.integers(0, 999),
    count=st.sampled_from([100, 40_000, 1, 0]),
    dtype=st.sampled_from(["f4", "f8", "f2"]),
    size=st.sampled_from([0.1, 0.25, 3, 1e-6]),
)
def test_voxels_are_the_distinct_cells(device, seed, count, dtype, size):
    points = cloud(np.random.default_rng(seed), count, dtype)
    coords, voxel = (
        x.cpu().numpy() for x in tenon.voxelize(torch.tensor(points, device=device), size)
    )
    finite = np.isfinite(points).all(1)
    assert np.array_equal(coords[voxel[finite]], np.floor(points[finite].astype(float) / size))
    assert (voxel[~finite] == -1).all() and len(np.unique(voxel[finite])) == len(coords)
    rows = coords.tolist()
    assert all(a < b for a, b in zip(rows, rows[1:], strict=False))


@given(
    seed=st.integers(0, 999),
    counts=st.lists(st.sampled_from([300, 30, 1, 0]), min_size=2, max_size=2),
    dtype=st.sampled_from(["f4", "f8"]),
    metric=st.sampled_from(["L1", "L2", "Linf"]),
    radius=st.sampled_from([0.5, 1.25, 0, 100, None]),
    shift=st.sampled_from([0, 2**18]),
    flags=st.lists(st.booleans(), min_size=3, max_size=3),
)
def test_a_search_finds_every_pair(device, seed, counts, dtype, metric, radius, shift, flags):
    ignores, normalizes, is_batch = flags
    rng = np.random.default_rng(seed)
    points, queries = (cloud(rng, count, dtype, 2) + shift for count in counts)
    radii = (
        rng.choice([0.25, 0.5, 4], len(queries))
        if radius is None
        else np.full(len(queries), radius)
    )
    splits = [[0, *sorted(rng.integers(0, n + 1, 2 * is_batch)), n] for n in counts]
    found = tenon.radius_search(
        torch.tensor(points, device=device),
        torch.tensor(queries, device=device),
        torch.tensor(radii, device=device) if radius is None else radius,
        metric=metric,
        ignore_query_point=ignores,
        return_distances=True,
        normalize_distances=normalizes,
        points_row_splits=splits[0],
        queries_row_splits=splits[1],
    )
    index, row_splits, distance = (x.cpu().numpy() for x in found)

    with np.errstate(invalid="ignore"):
        apart = np.abs(queries[:, None].astype(float) - points)
    wanted = {"L1": apart.sum(2), "L2": (apart**2).sum(2), "Linf": apart.max(2)}[metric]
    bounds = radii[:, None] ** (2 if metric == "L2" else 1)
    clouds = [np.searchsorted(s, np.arange(s[-1]), "right") for s in splits]
    matches = (wanted <= bounds) & (clouds[1][:, None] == clouds[0]) & ~(ignores & (wanted == 0))
    rows = np.repeat(np.arange(len(queries)), np.diff(row_splits))
    assert sorted(zip(rows, index, strict=True)) == list(zip(*matches.nonzero(), strict=True))
    wanted = wanted / np.where(bounds == 0, 1, bounds) if normalizes else wanted
    np.testing.assert_allclose(distance, wanted[rows, index], rtol=1e-6)


def test_lists_are_inverted_and_summed(device):
    with torch.device(device):
        index, splits = torch.tensor([2, 0, 2, 0, 3]), torch.tensor([0, 2, 2, 5])
        inverted = ops.invert_neighbors_list(4, index, splits, torch.arange(10.0).view(5, 2))
        assert inverted.neighbors_index.tolist() == [0, 2, 0, 2, 2]
        assert inverted.neighbors_row_splits.tolist() == [0, 2, 2, 4, 5]
        assert inverted.neighbors_attributes[:, 0].tolist() == [2, 6, 0, 4, 8]
        for dtype in torch.int32, torch.int64, torch.float32, torch.float64, torch.float16:
            sums = ops.reduce_subarrays_sum(index.to(dtype), splits)
            assert sums.dtype == dtype and sums.tolist() == [2, 0, 5]
        with pytest.raises(ValueError, match="names point 3, but there are 3"):
            ops.invert_neighbors_list(3, index, splits, torch.empty(0))
        with pytest.raises(ValueError, match="must rise from 0 to 4"):
            ops.reduce_subarrays_sum(index[:4], splits)
