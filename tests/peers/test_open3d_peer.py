"""One model's source and one checkpoint, on Open3D and on Tenon."""

import itertools

import pytest
import tenon.torch.open3d as ours
import torch

theirs = pytest.importorskip("open3d.ml.torch")
EMPTY = torch.empty(0)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same(run, *leaves):
    """The result of run(library), and its gradients."""
    got, wanted = run(ours), run(theirs)
    seed = torch.randn_like(wanted)
    results = [(out, *torch.autograd.grad(out, leaves, seed)) for out in (got, wanted)]
    torch.testing.assert_close(*results, atol=2e-4, rtol=2e-4)


def assert_same_layer(name, options, x, *arguments):
    made = {lib: getattr(lib.layers, name)(3, 5, **options) for lib in (ours, theirs)}
    torch.nn.init.normal_(made[theirs].bias)
    made[ours].load_state_dict(made[theirs].state_dict())
    made[ours].kernel = made[theirs].kernel
    assert_same(lambda lib: made[lib](x, *arguments), x, made[ours].kernel)


@pytest.mark.parametrize(
    "mapping", ["identity", "ball_to_cube_radial", "ball_to_cube_volume_preserving"]
)
@pytest.mark.parametrize("interpolation", ["linear", "linear_border", "nearest_neighbor"])
def test_continuous_layers(mapping, interpolation):
    x = torch.randn(300, 3, requires_grad=True)
    sources, targets = torch.rand(300, 3), torch.rand(100, 3)
    for corners, normalize, per_output in itertools.product([False, True], repeat=3):
        options = {
            "kernel_size": [4, 3, 2],
            "coordinate_mapping": mapping,
            "interpolation": interpolation,
            "align_corners": corners,
            "normalize": normalize,
            "offset": torch.tensor([0.1, -0.2, 0.3]),
            # Open3D's layer fails on a window with an extent for each output.
            "window_function": None if per_output else lambda squared: 1.5 - squared,
        }
        extents = 0.4 + torch.rand(100 if per_output else ()) / 4
        assert_same_layer("ContinuousConv", options, x, sources, targets, extents)


@pytest.mark.parametrize("name", ["SparseConv", "SparseConvTranspose"])
@pytest.mark.parametrize(("k", "normalize"), [(2, False), (3, True), (4, True)])
def test_grid_layers(name, k, normalize):
    sources, targets = (((torch.rand(6, 6, 6) < 0.4).nonzero() + 0.5) * 0.2 for _ in range(2))
    x = torch.randn(len(sources), 3, requires_grad=True)
    options = {"kernel_size": [k] * 3, "normalize": normalize}
    assert_same_layer(name, options, x, sources, targets, 0.2)


@pytest.mark.parametrize("metric", ["L1", "L2", "Linf"])
def test_searches(metric):
    points = torch.rand(500, 3)
    arguments = (
        points,
        points[::2].clone(),
        0.2,
        torch.tensor([0, 200, 500]),
        torch.tensor([0, 100, 250]),
    )

    def pairs(lib):
        index, splits, distance = lib.layers.FixedRadiusSearch(metric, True, True)(*arguments)
        keys, order = (torch.repeat_interleave(splits.diff()) * 500 + index).sort()
        return keys, distance[order], lib.ops.reduce_subarrays_sum(distance, splits), index[:0]

    torch.testing.assert_close(pairs(ours), pairs(theirs))


@pytest.mark.parametrize("normalize", [False, True])
def test_sparse_operators(normalize):
    index, splits = torch.randint(20, (90,)).int(), torch.arange(0, 91, 3)
    # Open3D's filter gradient is wrong if a row has one tap twice.
    taps, a = (torch.arange(90) % 27).byte(), torch.rand(90)
    x, w = torch.randn(20, 3, requires_grad=True), torch.randn(3, 3, 3, 3, 5, requires_grad=True)
    assert_same(
        lambda lib: lib.ops.sparse_conv(w, x, EMPTY, index, taps, a, splits, normalize), x, w
    )

    def transposed(lib):
        back, back_splits, back_a = lib.ops.invert_neighbors_list(20, index, splits, a)
        inputs = back, lib.ops.reduce_subarrays_sum(back_a, back_splits), back_splits
        return lib.ops.sparse_conv_transpose(
            w, EMPTY, x, *inputs, index, taps, a, splits, normalize
        )

    assert_same(transposed, x, w)


@pytest.mark.parametrize("metric", ["L1", "L2"])
@pytest.mark.parametrize("ignores", [False, True])
def test_nearest(metric, ignores):
    points = torch.rand(500, 3)
    queries = points[:250].clone()
    arguments = points, queries, 9, torch.tensor([0, 5, 500]), torch.tensor([0, 100, 250])
    torch.testing.assert_close(
        *(tuple(lib.layers.KNNSearch(metric, ignores, True)(*arguments)) for lib in (ours, theirs))
    )


@pytest.mark.parametrize("axes", [1, 3, 5])
@pytest.mark.parametrize("limits", [(), (2,), (3, 7)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_voxels(axes, limits, dtype):
    points = (torch.rand(3000, axes, dtype=dtype) * 3 - 1).round(decimals=2)
    bounds = (torch.full((axes,), value, dtype=dtype) for value in (0.3, -0.7, 1.555))
    arguments = points, torch.tensor([0, 1000, 3000]), *bounds, *limits
    got, wanted = (lib.ops.voxelize(*arguments) for lib in (ours, theirs))
    torch.testing.assert_close(tuple(got), tuple(wanted), rtol=0, atol=0)
    rows = (
        points[got.voxel_point_indices],
        got.voxel_point_row_splits,
        4,
        -torch.ones(axes).to(dtype),
    )
    assert torch.equal(ours.ops.ragged_to_dense(*rows), theirs.ops.ragged_to_dense(*rows))
