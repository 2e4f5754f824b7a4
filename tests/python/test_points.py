"""Voxels and searches, against plain NumPy."""

import os
import signal
import threading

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


def awkward_cloud(rng, kind, count):
    """Their many points share a key of the first curve."""
    points = rng.random((count, 3))
    if kind == "survey":
        points = points * 10 + [431000, 5403188, 12]
        points[::7] = 0
    elif kind == "scales":
        points *= 10.0 ** rng.integers(-12, 12, (count, 1))
    elif kind == "repeats":
        points = points[rng.integers(0, 9, count)]
    elif kind == "outlier":
        points[0], points[1] = np.nan, 1e30
    return points


KINDS = ["even", "survey", "scales", "repeats", "outlier"]


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_clouds(device, kind):
    rng = np.random.default_rng(0)
    points = awkward_cloud(rng, kind, 3000)
    apart = np.nan_to_num(np.abs(points[:, None] - points).max(2), nan=np.inf)
    ranked = np.sort(apart)
    radii = ranked[np.arange(3000), rng.integers(0, 30, 3000)].clip(max=1e40)
    on_device = torch.tensor(points, device=device)
    found = tenon.radius_search(
        on_device, on_device, torch.tensor(radii, device=device), metric="Linf"
    )
    got = np.zeros(apart.shape, int)
    rows = np.repeat(np.arange(3000), found.neighbors_row_splits.diff().cpu())
    np.add.at(got, (rows, found.neighbors_index.cpu()), 1)
    assert np.array_equal(got, apart <= radii[:, None])
    nearest = tenon.knn_search(on_device, on_device, 9, metric="Linf", return_distances=True)
    assert np.array_equal(nearest[2].cpu(), ranked[np.isfinite(points[:, 0]), :9].ravel())


@given(
    seed=st.integers(0, 999),
    counts=st.lists(st.sampled_from([700, 30, 1, 0]), min_size=2, max_size=2),
    dtype=st.sampled_from(["f4", "f8"]),
    metric=st.sampled_from(["L1", "L2", "Linf"]),
    k=st.sampled_from([1, 2, 16, 45, 65, 2**40]),
    ignores=st.booleans(),
    is_batch=st.booleans(),
)
def test_the_nearest_come_in_order(device, seed, counts, dtype, metric, k, ignores, is_batch):
    rng = np.random.default_rng(seed)
    points, queries = (cloud(rng, count, dtype, 1) for count in counts)
    splits = [[0, *sorted(rng.integers(0, n + 1, 2 * is_batch)), n] for n in counts]
    found = tenon.knn_search(
        *(torch.tensor(x, device=device) for x in (points, queries)),
        k,
        metric=metric,
        ignore_query_point=ignores,
        return_distances=True,
        points_row_splits=splits[0],
        queries_row_splits=splits[1],
    )
    index, row_splits, distance = (x.cpu().numpy() for x in found)
    with np.errstate(invalid="ignore"):
        apart = np.abs(queries[:, None].astype(float) - points)
    apart = {"L1": apart.sum(2), "L2": (apart**2).sum(2), "Linf": apart.max(2)}[metric]
    clouds = [np.searchsorted(s, np.arange(s[-1]), "right") for s in splits]
    usable = np.isfinite(apart) & (clouds[1][:, None] == clouds[0]) & ~(ignores & (apart == 0))
    for query, row in enumerate(map(slice, row_splits, row_splits[1:])):
        assert distance[row].tolist() == sorted(apart[query, usable[query]])[:k]
        assert np.array_equal(apart[query, index[row]], distance[row])
        assert usable[query, index[row]].all() and len(set(index[row])) == len(index[row])


def test_bad_searches(device):
    points = torch.rand(5, 3, device=device)
    for radius in -1, np.nan:
        with pytest.raises(ValueError, match="radius is"):
            tenon.radius_search(points, points, radius)
        with pytest.raises(ValueError, match="radius of query 3"):
            tenon.radius_search(points, points, points.new_tensor([1, 0, 1, radius, 1]))
    with pytest.raises(ValueError, match="k is 0"):
        tenon.knn_search(points, points, 0)
    points = torch.rand(50_000, 3, device=device)
    with pytest.raises(ValueError, match=r"fewer than 2\^31"):
        tenon.radius_search(points, points, 2)


def test_a_signal_stops_a_search():
    """Each query is at the centre of a hollow sphere, so it must look at every point."""
    points = np.random.default_rng(0).normal(size=(200_000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            tenon.radius_search(points, np.zeros((3_000_000, 3)), 0.999999)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


def test_a_batch_of_voxels_and_their_means(device):
    torch.manual_seed(0)
    points = torch.randn(3000, 5, dtype=torch.float64, device=device)
    points[5, 1] = torch.nan
    size, splits = [0.5, 1, 2], [0, 1000, 1000, 3000]
    voxels = tenon.voxelize(points, size, points_row_splits=splits)
    clouds = 2 * (torch.arange(3000, device=device) >= 1000)
    cells = torch.cat([clouds[:, None], (points[:, :3] / points.new_tensor(size)).floor()], 1)
    is_finite = cells.isfinite().all(1)
    coords, rows = cells[is_finite].unique(dim=0, return_inverse=True)
    assert torch.equal(voxels.coords, coords.int())
    assert torch.equal(voxels.voxel_of_point[is_finite], rows) and voxels.voxel_of_point[5] == -1

    means = points.new_zeros(len(coords), 5).index_add(0, rows, points.requires_grad_()[is_finite])
    means = means / rows.bincount()[:, None]
    seed = torch.randn_like(means)
    got, wanted = ((x, torch.autograd.grad(x, points, seed)) for x in (voxels.mean(points), means))
    torch.testing.assert_close(got, wanted)
    with pytest.raises(ValueError, match="features has 7 rows"):
        voxels.mean(points[:7])


def test_means_of_arrays():
    voxels = tenon.voxelize(np.zeros((2**20, 3), "f"), 1)
    assert voxels.mean(np.full(2**20, 0.1, "f")).tolist() == [np.float32(0.1)]
    assert voxels.mean(np.full((2**20, 2), 255, "B")).tolist() == [[255, 255]]


def test_open3ds_voxels_and_dense_rows(device):
    with torch.device(device):
        points = torch.tensor([[1.5, 0], [0.5, 1], [9, 0], [1.2, 0.1], [1.1, 0], [0, 0], [2, 2]])
        bounds = torch.ones(2), torch.zeros(2), torch.full((2,), 2.0)
        found = ops.voxelize(points, torch.tensor([0, 5, 7]), *bounds, 2)
        assert [x.tolist() for x in found] == [
            [[1, 0], [0, 1], [0, 0], [2, 2]],
            [0, 3, 1, 5, 6],
            [0, 2, 3, 4, 5],
            [0, 2, 4],
        ]
        first = ops.voxelize(points, torch.tensor([0, 5, 7]), *bounds, max_voxels=1)
        assert first.voxel_point_indices.tolist() == [0, 3, 4, 5]
        dense = ops.ragged_to_dense(torch.arange(5), torch.tensor([0, 1, 1, 5]), 2, torch.tensor(9))
        assert dense.tolist() == [[0, 9], [9, 9], [1, 2]]


def test_pytorchs_default_device_moves_nothing(device):
    points = torch.tensor([[0.1, 0, 0], [0.2, 0, 0], [0.9, 0, 0]], device=device)
    splits = torch.tensor([0, 3], device=device)
    with torch.device("meta"):
        means = tenon.voxelize(points, 0.5).mean(points[:, 0])
        lists = ops.voxelize(points, splits, [0.5] * 3, [0] * 3, [1] * 3)
        dense = ops.ragged_to_dense(points[:, 0], splits, 4, 7.0)
    assert means.tolist() == pytest.approx([0.15, 0.9])
    assert lists.voxel_point_row_splits.tolist() == [0, 2, 3]
    assert dense[0].tolist() == pytest.approx([0.1, 0.2, 0.9, 7])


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
