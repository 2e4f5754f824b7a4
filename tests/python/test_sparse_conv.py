"""Sparse convolution through tenon and tenon.torch."""

import math

import ml_dtypes
import numpy as np
import pytest
import tenon
import tenon.torch
import torch
from conv_reference import add_pairs, assert_matches, numbered, site_pairs
from hypothesis import assume, given
from hypothesis import strategies as st

LINE = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 2]], np.int32)
FEATURES = np.array([[1], [10], [100]], np.float32)
WEIGHTS = np.array([1, 2, 3], np.float32).reshape(1, 1, 3, 1, 1)
TYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


@pytest.fixture
def line(device):
    def run(coords=LINE, features=FEATURES, weights=WEIGHTS, **options):
        tensors = (torch.as_tensor(x, device=device) for x in (coords, features, weights))
        return tenon.submanifold_conv(*tensors, **options).flatten().tolist()

    return run


def random_sites(count, grid, batches=None):
    sizes = grid if batches is None else [batches, *grid]
    chosen = torch.randperm(math.prod(sizes))[:count]
    return torch.stack(torch.unravel_index(chosen, sizes), 1).int()


def test_rows_keep_their_order(line):
    assert line() == [32, 321, 210]
    assert line(LINE[[2, 0, 1]], FEATURES[[2, 0, 1]]) == [210, 32, 321]


def test_a_duplicate_is_named(line):
    with pytest.raises(ValueError, match=r"\(0, 0, 1\) is a duplicate, in rows 1 and 3"):
        line(LINE[[0, 1, 2, 1]], FEATURES[[0, 1, 2, 1]])


def test_far_sites_neither_collide_nor_wrap(line):
    moves = [[0, 0, 0], [-5, -5, -1]]
    moves += [
        far * axis for far in (2**16, 2**21, 2**31 - 3, -(2**31)) for axis in np.eye(3, dtype=int)
    ]
    coords = np.concatenate([LINE + np.array(move) for move in moves])
    assert line(coords, np.tile(FEATURES, (len(moves), 1))) == [32, 321, 210] * len(moves)
    with pytest.raises(ValueError, match="2147483648, which is beyond int32"):
        line(LINE + np.array([0, 0, 2**31 - 2]))


def test_the_epilogue(line, device):
    bias = torch.tensor([-100.0], device=device)
    assert line(bias=bias, activation="relu") == [0, 221, 110]


def test_what_is_not_finite_reaches_only_its_neighbours(line):
    features = np.array([[np.inf], [10], [100]], np.float32)
    assert line(features=features) == [np.inf, np.inf, 210]


def test_numpy_arrays_of_any_layout_and_type():
    wide = np.repeat(FEATURES, 4, 1)[::-1, ::2]
    weights = np.concatenate([WEIGHTS, 0 * WEIGHTS], 3).astype(">f8")
    result = tenon.submanifold_conv(np.asfortranarray(LINE[::-1], np.int16), wide, weights)
    assert result.dtype == np.float64 and result.ravel().tolist() == [210, 321, 32]
    narrow = (x.astype(ml_dtypes.bfloat16) for x in (FEATURES, WEIGHTS))
    assert tenon.submanifold_conv(LINE.tolist(), *narrow).ravel().tolist() == [32, 320, 210]


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"coords": LINE[:, :2]}, ValueError, "3 columns"),
        ({"coords": LINE + 0.5}, TypeError, "must hold integers"),
        ({"coords": "scan.ply"}, TypeError, "cannot read coords"),
        ({"features": FEATURES[:2]}, ValueError, "features is 2 x 1, but must be 3 x 1"),
        ({"features": FEATURES[:, 0]}, ValueError, r"shape \(3,\), but needs 2 axes"),
        ({"features": FEATURES.astype(int)}, TypeError, "features is int64"),
        ({"features": np.ones((3, 2), np.float32)}, ValueError, "weights is 1 x 1, but must be 2"),
        ({"weights": WEIGHTS[0]}, ValueError, r"\[kd, kh, kw, Cin, Cout\]"),
        ({"weights": WEIGHTS[:0]}, ValueError, r"kernel is \(0, 1, 3\)"),
        ({"bias": np.ones(2)}, ValueError, "bias is 1 x 2"),
        ({"dilation": 0}, ValueError, "dilation"),
        ({"dilation": (1, 2)}, ValueError, "one size or 3"),
    ],
)
def test_bad_arguments(change, kind, words):
    arguments = {"coords": LINE, "features": FEATURES, "weights": WEIGHTS} | change
    with pytest.raises(kind, match=words):
        tenon.submanifold_conv(**arguments)


def triples(least, most):
    return st.lists(st.integers(least, most), min_size=3, max_size=3)


@given(
    seed=st.integers(0, 999),
    form=st.sampled_from(["submanifold", "regular", "transposed"]),
    inverse=st.booleans(),
    geometry=st.fixed_dictionaries(
        {"stride": triples(1, 3), "padding": triples(0, 2), "dilation": triples(1, 2)}
    ),
    kernel=triples(1, 4),
    count=st.sampled_from([40, 150, 300, 1, 0]),
    batches=st.sampled_from([None, 2]),
    channels=st.lists(st.sampled_from([16, 3, 32, 1, 6, 40, 72, 136]), min_size=2, max_size=2),
    dtype=st.sampled_from(TYPES),
    grid=st.sampled_from([(7, 8, 9), None]),
)
def test_any_form_matches_its_formula(
    device, seed, form, inverse, geometry, kernel, count, batches, channels, dtype, grid
):
    assume(count * math.prod(kernel) * math.prod(channels) < 6e6)
    torch.manual_seed(seed)
    coords = random_sites(count, [7, 8, 9], batches) - (0 if grid else 3)
    if form == "submanifold":
        geometry = {"dilation": geometry["dilation"]}
    pairs, out_grid = site_pairs(coords, kernel, form, grid=grid, **geometry)
    neighbours = tenon.NeighbourMap(coords.to(device), kernel, form, grid=grid, **geometry)
    assert neighbours.pairs == len(pairs) and neighbours.output_grid == (grid and tuple(out_grid))
    assert neighbours.outputs == len({site for _, _, site in pairs})
    inputs, taps, outputs = numbered(pairs, neighbours.output_coords())
    if inverse:
        neighbours, inputs, outputs = neighbours.inverted(), outputs, inputs
        assert torch.equal(neighbours.output_coords().cpu(), coords)
    assert_matches(
        lambda *operands: tenon.torch.sparse_conv(neighbours, *operands),
        lambda x, w, b: add_pairs(x, w, inputs, taps, outputs, neighbours.outputs) + b,
        map(torch.randn, [(neighbours.inputs, channels[0]), (*kernel, *channels), channels[1:]]),
        device,
        dtype,
        terms=len(pairs) + math.prod(kernel) * max(channels),
    )


def pairs_with_duplicates(coords, neighbours, kernel, form, **geometry):
    """Input rows, taps and output rows. A submanifold centre tap joins a row to itself alone."""
    pairs = site_pairs(coords, kernel, form, **geometry)[0]
    rows_at = {}
    for row, site in enumerate(neighbours.output_coords().tolist()):
        rows_at.setdefault(tuple(site), []).append(row)
    sites = list(map(tuple, coords.tolist()))
    found = [
        (i, tap, o)
        for i, tap, site in pairs
        for o in ([i] if form == "submanifold" and site == sites[i] else rows_at[site])
    ]
    return torch.tensor(found, dtype=torch.long).view(-1, 3).T


@given(
    seed=st.integers(0, 999),
    form=st.sampled_from(["submanifold", "regular", "transposed"]),
    inverse=st.booleans(),
    kernel=triples(1, 3),
    count=st.sampled_from([30, 200, 2, 0]),
    side=st.sampled_from([5, 2, 1]),
    channels=st.lists(st.sampled_from([16, 3, 40]), min_size=2, max_size=2),
    dtype=st.sampled_from(TYPES),
)
def test_duplicates_all_add(device, seed, form, inverse, kernel, count, side, channels, dtype):
    assume(count * count < 5000 * side**2)
    torch.manual_seed(seed)
    coords = torch.randint(-2, side - 2, (count, 3))
    geometry = {} if form == "submanifold" else {"stride": [2, 1, 2], "padding": [1, 0, 0]}
    neighbours = tenon.NeighbourMap(
        coords.to(device), kernel, form, allow_duplicates=True, **geometry
    )
    inputs, taps, outputs = pairs_with_duplicates(coords, neighbours, kernel, form, **geometry)
    if inverse:
        neighbours, inputs, outputs = neighbours.inverted(), outputs, inputs
    # Small whole numbers, whose sums over a site are exact in every type.
    shapes = (neighbours.inputs, channels[0]), (*kernel, *channels)
    exact = [torch.randint(-1, 2, shape).double().requires_grad_() for shape in shapes]
    ours = [x.detach().to(device, dtype).requires_grad_() for x in exact]
    rows = outputs[:, None].expand(-1, channels[0])
    largest = torch.zeros(neighbours.outputs, channels[0]).double()
    largest = largest.scatter_reduce(0, rows, exact[0].detach()[inputs], "amax", include_self=False)
    grad = torch.randint(-1, 2, (neighbours.outputs, channels[1])).double()

    got = tenon.torch.sparse_conv(neighbours, *ours)
    wanted = add_pairs(*exact, inputs, taps, outputs, neighbours.outputs)
    got = [got, *torch.autograd.grad(got, ours, grad.to(got))]
    wanted = [wanted, *torch.autograd.grad(wanted, exact, grad)]
    pooled = tenon.torch.sparse_max_pool(neighbours, ours[0])
    got += [pooled, *torch.autograd.grad(pooled.sum(), ours[0])]
    is_largest = (exact[0][inputs] == largest[outputs]).double()
    wanted += [largest, torch.zeros(shapes[0]).double().index_add(0, inputs, is_largest)]
    for a, b in zip(got, wanted, strict=True):
        assert torch.equal(a.detach().cpu(), b.detach().to(dtype))


def test_a_map_drops_nothing_in_silence(device):
    with torch.device(device):
        site, origin = torch.tensor([[-5, 0, 0]]), torch.zeros(1, 3).int()
        down = tenon.NeighbourMap(site, 2, "regular", stride=2)
        assert down.output_coords().tolist() == [[-3, 0, 0]] and down.output_grid is None
        for form in "submanifold", "regular", "transposed":
            with pytest.raises(ValueError, match=r"\(-5, 0, 0\), in row 0, lies outside the grid"):
                tenon.NeighbourMap(site, 2, form, grid=8)
            with pytest.raises(ValueError, match="duplicate"):
                tenon.NeighbourMap(site.repeat(2, 1), 2, form)
        with pytest.raises(ValueError, match="beyond int32"):
            tenon.NeighbourMap(site + 2**30, 2, "transposed", stride=2)
        for ignored in {"stride": 2}, {"padding": 1}:
            with pytest.raises(ValueError, match="takes no stride"):
                tenon.NeighbourMap(origin, 3, **ignored)
        window = tenon.NeighbourMap(torch.tensor(LINE), (1, 1, 3), "regular", grid=(1, 1, 3))
        assert tenon.torch.sparse_max_pool(window, -torch.tensor(FEATURES)).tolist() == [[-1]]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("count", "channels"), [(40_000, (8, 136)), (3000, (144, 160))])
def test_many_tiles_match_a_dense_convolution(device, dtype, count, channels):
    torch.manual_seed(0)
    grid = [40, 40, 40] if count > 3000 else [16, 16, 16]
    coords = random_sites(count, grid)
    sites = coords.long().unbind(1)

    def dense(x, w):
        padded = x.new_zeros(*grid, channels[0]).index_put(sites, x)
        padded = torch.nn.functional.pad(padded, (0, 0, 1, 1, 0, 0, 1, 1))
        at = [(sites[0] + i, sites[1], sites[2] + k) for i in range(3) for k in range(3)]
        return sum(padded[place] @ tap for place, tap in zip(at, w.flatten(0, 2), strict=True))

    assert_matches(
        lambda x, w: tenon.torch.submanifold_conv(coords.to(device), x, w),
        dense,
        [torch.randn(count, channels[0]), torch.randn(3, 1, 3, *channels)],
        device,
        dtype,
        terms=count,
    )


def test_gradcheck(device):
    torch.manual_seed(0)
    neighbours = tenon.NeighbourMap(random_sites(12, [3, 3, 3]).to(device), 2, "regular", grid=3)
    shapes = (12, 2), (2, 2, 2, 2, 3), (3,)
    operands = [
        torch.randn(s, dtype=torch.float64, device=device, requires_grad=True) for s in shapes
    ]
    assert torch.autograd.gradcheck(lambda *x: tenon.torch.sparse_conv(neighbours, *x), operands)
    assert torch.autograd.gradcheck(
        lambda x: tenon.torch.sparse_max_pool(neighbours, x), operands[:1]
    )


@pytest.mark.parametrize("form", ["submanifold", "regular"])
@pytest.mark.parametrize("has_duplicates", [False, True])
def test_every_run_has_the_same_bits(device, form, has_duplicates):
    torch.manual_seed(0)
    coords = random_sites(100_000, [70, 70, 70]).to(device) // (2 if has_duplicates else 1)
    stride = 1 if form == "submanifold" else 2
    x = torch.randn(len(coords), 8, device=device, requires_grad=True)
    w = torch.randn(3, 3, 3, 8, 8, device=device, requires_grad=True)

    def run(threads):
        tenon.set_num_threads(threads)
        neighbours = tenon.NeighbourMap(coords, 3, form, stride=stride, allow_duplicates=True)
        out = tenon.torch.sparse_conv(neighbours, x, w)
        return neighbours.output_coords(), out, *torch.autograd.grad(out, (x, w), out.detach())

    try:
        first = run(1)
        for threads in [2, 3, 5] * 3:
            assert all(map(torch.equal, first, run(threads)))
    finally:
        tenon.set_num_threads(None)


def test_features_beyond_two_gigabytes(device):
    rows = torch.arange(4_300_000, device=device)
    coords = 2 * torch.stack([rows // 65536, rows // 256 % 256, rows % 256], 1).int()
    x = ((rows % 1021)[:, None] + torch.arange(128.0, device=device)).requires_grad_()
    w = torch.zeros(3, 3, 3, 128, 128, device=device)
    w[1, 1, 1] = torch.eye(128)
    out = tenon.torch.submanifold_conv(coords, x, w.requires_grad_())
    assert torch.equal(out, x)
    seed = out.detach().zero_()
    seed[-1] = 1
    for_x, for_w = torch.autograd.grad(out, (x, w), seed)
    assert torch.equal(for_x, seed)
    assert torch.equal(for_w[1, 1, 1], x[-1, :, None].expand(-1, 128))
    assert for_w.count_nonzero() == for_w[1, 1, 1].count_nonzero()


def test_a_map_serves_another_stream(device):
    if device == "cpu":
        pytest.skip("a CPU has no streams")
    coords, x, w = (torch.as_tensor(a, device=device) for a in (LINE, FEATURES, WEIGHTS))
    neighbours = tenon.NeighbourMap(coords, (1, 1, 3))
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        assert tenon.sparse_conv(neighbours, x, w).flatten().tolist() == [32, 321, 210]
