"""Open3D's operators and layers, against their formulas."""

import numpy as np
import pytest
import tenon
import torch
import torch.nn.functional as F
from conv_reference import add_pairs, assert_matches, filter_cells
from hypothesis import given
from hypothesis import strategies as st
from tenon.torch.open3d import layers, ops

MAPS = st.fixed_dictionaries(
    {
        "align_corners": st.booleans(),
        "coordinate_mapping": st.sampled_from(
            ["ball_to_cube_radial", "ball_to_cube_volume_preserving", "identity"]
        ),
        "interpolation": st.sampled_from(["linear", "linear_border", "nearest_neighbor"]),
    }
)


@given(
    seed=st.integers(0, 9999),
    mapping=st.one_of(MAPS, MAPS, MAPS, st.none()),
    size=st.lists(st.sampled_from([3, 4, 2, 1]), min_size=3, max_size=3),
    channels=st.lists(st.sampled_from([4, 1, 7, 37]), min_size=2, max_size=2),
    dtype=st.sampled_from([torch.float32, torch.float64]),
)
def test_each_operator_matches_its_formula(device, seed, mapping, size, channels, dtype):
    """Without a mapping, the sparse forms."""
    torch.manual_seed(seed)
    transposed, normalize, has_a, has_own, has_sums, many_extents, axis_extents = (
        torch.rand(7) < 0.5
    )
    inputs, outputs = 9, 7
    lengths = torch.tensor([0, 40, 1, 3, 0, 5, 2])
    rows, splits = (
        torch.arange(outputs).repeat_interleave(lengths),
        F.pad(lengths.cumsum(0), (1, 0)),
    )
    index = torch.randint(inputs, rows.shape)
    inp_splits = F.pad(index.bincount(minlength=inputs).cumsum(0), (1, 0))

    def some(*shape, present=True):
        return (0.5 + torch.rand(shape if present else (0,))).to(dtype)

    a, sums = some(len(index), present=has_a), some(inputs, present=has_sums)
    own = some(outputs if transposed else inputs, present=has_own)
    scales = a.double() if has_a else torch.ones(len(index), dtype=torch.float64)
    if normalize and transposed:
        scales = scales / (sums if has_sums else inp_splits.diff())[index]
    elif normalize:
        scales = scales / scales.new_zeros(outputs).index_add(0, rows, scales)[rows]
    if has_own:
        scales = scales * own[rows if transposed else index]

    given = {"neighbors_index": index, "neighbors_row_splits": splits, "neighbors_importance": a}
    given["out_importance" if transposed else "inp_importance"] = own
    if transposed:
        given["inp_neighbors_index"] = rows[index.argsort(stable=True)]
        given |= {"inp_neighbors_importance_sum": sums, "inp_neighbors_row_splits": inp_splits}
    if mapping is None:
        taps = torch.randint(np.prod(size), index.shape)
        given["neighbors_kernel_index"] = taps.to(torch.uint8)
        cells = [[(tap, 1)] for tap in taps.tolist()]
    else:
        extents = some(
            (inputs if transposed else outputs) if many_extents else 1, 3 if axis_extents else 1
        )
        sources, targets, offset = some(inputs, 3), some(outputs, 3), some(3) - 1
        targets[1] = sources[index[0]]
        given |= {"inp_positions": sources, "out_positions": targets}
        given |= {"extents": extents, "offset": offset}
        u = (sources.double()[index] - targets[rows]) * (-1 if transposed else 1)
        u = u / (extents[index if transposed else rows] if many_extents else extents)
        cells = [filter_cells(v, size, offset.tolist(), **mapping) for v in u.tolist()]
    terms = [(pair, *cell) for pair, own_cells in enumerate(cells) for cell in own_cells]
    pair, tap, weight = torch.tensor(terms, dtype=torch.float64).view(-1, 3).T
    pair, tap = pair.long(), tap.long()

    name = ("continuous_conv" if mapping else "sparse_conv") + ("_transpose" if transposed else "")
    options = {key: x.to(device) for key, x in given.items()} | (mapping or {})
    assert_matches(
        lambda x, w: getattr(ops, name)(w, inp_features=x, normalize=normalize, **options),
        lambda x, w: add_pairs(x, w, index[pair], tap, rows[pair], outputs, scales[pair] * weight),
        [torch.randn(inputs, channels[0]), torch.randn(*size, *channels)],
        device,
        dtype,
        terms=40 * max(channels),
    )


def example(device="cpu", **changes):
    """One output has no neighbour, and the other two neighbours with no importance."""
    arguments = {
        "filters": torch.ones(2, 2, 2, 1, 1, requires_grad=True),
        "out_positions": torch.zeros(2, 3),
        "extents": torch.ones(1, 1),
        "offset": torch.zeros(3),
        "inp_positions": torch.zeros(2, 3),
        "inp_features": torch.ones(2, 1, requires_grad=True),
        "inp_importance": torch.empty(0),
        "neighbors_index": torch.tensor([0, 1]),
        "neighbors_importance": torch.zeros(2),
        "neighbors_row_splits": torch.tensor([0, 0, 2]),
    }
    return {name: x.to(device) for name, x in arguments.items()} | changes


def test_nothing_is_divided_by_zero(device):
    arguments = example(device)
    out = ops.continuous_conv(**arguments, normalize=True)
    gradients = torch.autograd.grad(out.sum(), (arguments["filters"], arguments["inp_features"]))
    assert out.tolist() == [[0], [0]] and not any(x.any() for x in gradients)


def test_numpy_arrays():
    arguments = {name: x.detach().numpy() for name, x in example().items()}
    arguments |= {"extents": 2, "offset": [0, 0, 0], "neighbors_importance": None}
    result = tenon.continuous_conv(**arguments)
    assert result.dtype == np.float32 and result.tolist() == [[0], [2]]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("neighbors_index", [0, 2], "names point 2"),
        ("neighbors_index", [0, -1], "names point -1"),
        ("neighbors_index", [0, 2**32], "beyond int32"),
        ("neighbors_row_splits", [0, 3, 2], "must rise"),
        ("neighbors_row_splits", [0, 2], "output_positions is 2 x 3, but must be 1 x 3"),
        ("neighbors_row_splits", [], "must start with 0"),
        ("neighbors_importance", [1.0], "pair_importance is 1 x 1"),
        ("extents", [[1.0, 1.0]], "extents is 1 x 2"),
        ("extents", [], "extents is 0"),
        ("offset", [0.0], "offset is 1 x 1"),
        ("inp_features", [[1.0]] * 3, "input_positions"),
        ("filters", [[[1.0]]], r"\[z, y, x, Cin, Cout\]"),
    ],
)
def test_bad_arguments(device, name, value, words):
    with pytest.raises(ValueError, match=words):
        ops.continuous_conv(**example(device, **{name: torch.tensor(value, device=device)}))


@pytest.mark.parametrize("per_output", [False, True])
def test_the_layer_searches_weighs_and_adds(device, per_output):
    torch.manual_seed(0)
    layer = layers.ContinuousConv(
        3,
        5,
        [4, 3, 2],
        activation=torch.tanh,
        bias_initializer=torch.nn.init.normal_,
        window_function=lambda squared: (1 - squared) ** 3,
        radius_search_ignore_query_points=True,
        use_dense_layer_for_center=True,
        name="ignored",
    ).to(device)
    assert set(layer.state_dict()) == {"kernel", "bias", "offset", "dense.weight"}
    points, x = torch.rand(200, 3, device=device), torch.randn(200, 3, device=device)
    extents = 0.4 + torch.rand(200 if per_output else (), device=device) / 4
    out = layer(x, points, points, extents if per_output else extents.item())

    squared = (points[:, None] - points).square().sum(2) / (extents.view(-1, 1) / 2) ** 2
    matches = (squared <= 1) & (squared > 0)
    splits, a = F.pad(matches.sum(1).cumsum(0), (1, 0)), (1 - squared[matches]) ** 3
    index = matches.nonzero()[:, 1]
    assert torch.equal(layer.nns.neighbors_row_splits, splits)
    wanted = ops.continuous_conv(
        layer.kernel, points, extents, None, points, x, None, index, a, splits, True, normalize=True
    )
    wanted = torch.tanh(wanted + layer.bias + x @ layer.dense.weight.T)
    torch.testing.assert_close(out, wanted, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        layer(x, points, points, extents, None, None, index, splits, a), wanted
    )
    (for_bias,) = torch.autograd.grad(out.sum(), layer.bias)
    torch.testing.assert_close(for_bias, (1 - out**2).sum(0))


@pytest.mark.parametrize("k", [2, 3])
def test_the_grid_layers_are_dense_convolutions(device, k):
    torch.manual_seed(0)
    layer, adjoint = (
        kind(2, 2, [k] * 3).double() for kind in (layers.SparseConv, layers.SparseConvTranspose)
    )
    dense = torch.randn(1, 2, 4, 4, 4, dtype=torch.float64)
    positions = (torch.ones(4, 4, 4).nonzero().flip(1) + 0.5).double().to(device) / 4
    x = dense.view(2, -1).T.to(device)
    # An even kernel reaches further upwards.
    padded = F.pad(dense, [(k - 1) // 2, k // 2] * 3)
    wanted = F.conv3d(padded, layer.kernel.permute(4, 3, 0, 1, 2))
    out = layer.to(device)(x, positions, positions, 0.25)
    torch.testing.assert_close(out.cpu(), wanted.view(2, -1).T)
    adjoint.to(device).kernel.data = layer.kernel.data.mT
    y = torch.randn_like(x)
    torch.testing.assert_close((adjoint(y, positions, positions, 0.25) * x).sum(), (out * y).sum())


def test_pieces_add_up_to_the_same_bits_on_every_run(device):
    torch.manual_seed(0)
    points = torch.rand(3000 if device == "cpu" else 30_000, 3, device=device)
    x = torch.randn(len(points), 48, device=device, requires_grad=True)
    layer = layers.ContinuousConv(48, 8, [4, 4, 4], use_bias=False).to(device)

    def run(threads):
        tenon.set_num_threads(threads)
        out = layer(x, points, points, 0.15)
        return out.detach(), *torch.autograd.grad(out, (x, layer.kernel), out.detach())

    try:
        out, for_x, for_kernel = first = run(1)
        assert all(map(torch.equal, first, run(3)))
    finally:
        tenon.set_num_threads(None)
    # The result is linear in each operand.
    for product in for_x * x, for_kernel * layer.kernel:
        torch.testing.assert_close(product.sum(), out.square().sum(), rtol=1e-4, atol=0)
    torch.testing.assert_close(layer(x, points, points[-5:], 0.15), out[-5:])


@pytest.mark.parametrize("extent", [0, -1, np.nan])
def test_an_extent_is_positive(device, extent):
    with torch.device(device):
        points, pairs = torch.zeros(2, 3), (torch.tensor([0, 1]), None, torch.tensor([0, 1, 2]))
        for extents in extent, torch.tensor([[1, 1, 1], [1, extent, 1.0]]):
            with pytest.raises(ValueError, match="extents.*positive"):
                arguments = points, extents, None, points, points, None, *pairs
                tenon.continuous_conv(torch.ones(2, 2, 2, 3, 1), *arguments)


@pytest.mark.parametrize(("taps", "inputs", "outputs"), [(2, 3, 40), (2, 40, 1), (8, 2, 20)])
@pytest.mark.parametrize("normalize", [False, True])
def test_long_rows_are_summed_accurately(device, taps, inputs, outputs, normalize):
    """Two rows name one input 200,000 times. A plain f32 sum is off by 1e-3."""
    count = 200_000
    with torch.device(device):
        x = torch.full((1, inputs), 0.1, requires_grad=True)
        w = torch.ones(taps, taps, taps, inputs, outputs, requires_grad=True)
        splits = torch.tensor([0, 3, count + 3, 2 * count + 3])
        index, importance = torch.zeros(2 * count + 3).int(), torch.full((2 * count + 3,), 0.7)
        places = torch.zeros(3, 3), 1.0, None, torch.full((1, 3), 0.1)
        out = ops.continuous_conv(
            w, *places, x, None, index, importance, splits, normalize=normalize
        )
        out.sum().backward()
        weights = torch.ones(3).double() if normalize else 0.7 * splits.diff().double()
        got = out[:, 0], x.grad[0, 0], w.grad[..., 0, 0].sum()
        wanted = weights * 0.1 * inputs, weights.sum() * outputs, weights.sum() * 0.1
        torch.testing.assert_close(
            [x.detach().double() for x in got], list(wanted), rtol=2e-5, atol=0
        )
