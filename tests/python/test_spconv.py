"""The layers that stand in for spconv's, against PyTorch's dense ones."""

import copy
import io
from collections import OrderedDict

import pytest
import tenon
import tenon.torch.spconv as spconv
import torch
import torch.nn.functional as F
from tenon.torch.spconv.utils import PointToVoxel
from torch import nn


@pytest.fixture(autouse=True)
def on_device(device):
    torch.manual_seed(0)
    with torch.device(device):
        yield


def scattered(grid=(6, 7, 8), channels=3, dtype=torch.float64):
    values = torch.randn(2, *grid, channels, dtype=dtype)
    return spconv.SparseConvTensor.from_dense(values * (torch.rand(2, *grid, 1) < 0.2))


def occupied(x):
    return x.replace_feature(torch.ones_like(x.features[:, :1])).dense()


def line(dtype=torch.float32):
    indices = torch.tensor([[0, 0, 0, z] for z in range(3)], dtype=torch.int32)
    features = torch.tensor([[1], [10], [100]], dtype=dtype, requires_grad=True)
    layer = spconv.SubMConv3d(1, 1, [1, 1, 3], dtype=dtype)
    layer.load_state_dict(
        {"weight": torch.arange(1, 4).view(1, 1, 1, 3, 1), "bias": torch.zeros(1)}
    )
    return spconv.SparseConvTensor(features, indices, [1, 1, 3], 1), layer


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_each_form_is_a_dense_convolution(ndim):
    def layer(name, *arguments, **options):
        return getattr(spconv, f"{name}{ndim}d")(*arguments, **options).double()

    convolve, transpose = getattr(F, f"conv{ndim}d"), getattr(F, f"conv_transpose{ndim}d")
    x, kernel = scattered((7, 9, 11)[:ndim]), [3, 5, 3][:ndim]

    same = layer("SubMConv", 3, 4, kernel, 2, 7, 2, algo=spconv.ConvAlgo.Native)
    wanted = convolve(x.dense(), same.weight.movedim(-1, 1), same.bias, 1, "same", 2)
    torch.testing.assert_close(same(x).dense(), wanted * occupied(x))

    down = layer("SparseConv", 3, 4, kernel, 2, 1, indice_key="down")
    y = down(x)
    reached = convolve(occupied(x), torch.ones(1, 1, *kernel).double(), None, 2, 1) > 0
    wanted = convolve(x.dense(), down.weight.movedim(-1, 1), down.bias, 2, 1)
    torch.testing.assert_close(y.dense(), wanted * reached)

    for up in (
        layer("SparseConvTranspose", 4, 2, kernel, 2, 1),
        layer("SparseInverseConv", 4, 2, kernel, "down"),
    ):
        z = up(y)
        wanted = transpose(y.dense(), up.weight.movedim(-1, 0), None, 2, 1)
        wanted = wanted + up.bias.view(-1, *[1] * ndim)
        reached = transpose(occupied(y), torch.ones(1, 1, *kernel).double(), None, 2, 1) > 0
        torch.testing.assert_close(z.dense(), wanted * (occupied(x) if up.inverse else reached))
    assert torch.equal(z.indices, x.indices)

    pooled = getattr(spconv, f"SparseMaxPool{ndim}d")(2)(x)
    torch.testing.assert_close(pooled.dense(), getattr(F, f"max_pool{ndim}d")(x.dense().relu(), 2))


def test_every_largest_input_gets_the_gradient():
    x, _ = line()
    x.features = torch.tensor([[2.0, -1], [2, -2], [1, -3]], requires_grad=True)
    out = spconv.SparseMaxPool3d([1, 1, 3])(x).features
    out.sum().backward()
    assert out.tolist() == [[2, 0]] and x.features.grad.tolist() == [[1, 0], [1, 0], [0, 0]]


def test_a_checkpoint_keeps_its_layout():
    x, weight = scattered(), torch.arange(243.0).double().view(3, 3, 3, 3, 3)
    wanted = F.conv3d(x.dense(), weight.movedim(-1, 1), padding=1) * occupied(x)
    state = {"weight": weight}
    for _ in range(2):
        layer, file = spconv.SubMConv3d(3, 3, 3, bias=False).double(), io.BytesIO()
        layer.load_state_dict(state)
        torch.testing.assert_close(layer(x).dense(), wanted)
        torch.save(layer.state_dict(), file)
        state = torch.load(io.BytesIO(file.getvalue()))


def test_one_tap_reads_its_memory_untransposed_unless_it_strides():
    x = scattered()
    for layer in spconv.SubMConv3d(3, 5, 1, 2).double(), spconv.SparseConv3d(3, 5, 1).double():
        torch.testing.assert_close(
            layer(x).features, x.features @ layer.weight.view(3, 5) + layer.bias
        )
    layer = spconv.SparseConv3d(3, 5, 1, 2, bias=False).double()
    torch.testing.assert_close(
        layer(x).dense(), F.conv3d(x.dense(), layer.weight.movedim(-1, 1), None, 2)
    )


def test_the_bias_is_added_once():
    x, layer = line()
    nn.init.constant_(layer.bias, 0.5)
    for mode in (True, False):
        assert layer.train(mode)(x).features.flatten().tolist() == [32.5, 321.5, 210.5]
    with torch.inference_mode():
        assert layer(line()[0]).features.flatten().tolist() == [32.5, 321.5, 210.5]


@pytest.mark.parametrize("autocast", [False, True])
def test_bfloat16_is_rounded_once(device, autocast):
    x, layer = line(torch.float32 if autocast else torch.bfloat16)
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        out = layer(x).features
    assert out.dtype == torch.bfloat16 and out.flatten().tolist() == [32, 320, 210]
    out.sum().backward()
    assert x.features.grad.flatten().tolist() == [3, 6, 5]
    assert layer.weight.grad.flatten().tolist() == [11, 111, 110] and layer.bias.grad == 3


def test_no_sites_and_an_empty_cloud():
    net = spconv.SparseSequential(
        spconv.SubMConv3d(4, 8, 3),
        nn.BatchNorm1d(8),
        spconv.SparseConv3d(8, 8, 2, 2, indice_key=0),
        spconv.SparseInverseConv3d(8, 8, 2, 0),
        spconv.SparseMaxPool3d(2),
        spconv.SubMConv3d(8, 8, 1),
    ).eval()
    out = net(spconv.SparseConvTensor(torch.zeros(0, 4), torch.zeros(0, 4).int(), [4, 4, 4], 1))
    out.features.sum().backward()
    assert out.features.shape == (0, 8) and not net[0].weight.grad.any()

    x = scattered(channels=4, dtype=torch.float32)
    apart = spconv.SparseConvTensor(
        x.features, x.indices * torch.tensor([2, 1, 1, 1]), x.spatial_shape, 3
    )
    assert torch.equal(net(apart).dense()[::2], net(x).dense())


def test_a_key_shares_pairs_and_is_never_stale():
    x = scattered()
    first = spconv.SubMConv3d(3, 3, 3, indice_key="shared").double()
    y = first(x)
    assert x.indice_dict == {} and first(y).find_indice_pair("shared") is y.indice_dict["shared"]
    equal = spconv.SparseConvTensor(
        y.features, y.indices.clone(), y.spatial_shape, 2, indice_dict=y.indice_dict
    )
    assert torch.equal(first(equal).features, first(y).features)
    for other in (
        spconv.SubMConv3d(3, 3, 5, indice_key="shared"),
        spconv.SubMConv3d(3, 3, 3, dilation=2, indice_key="shared"),
        spconv.SparseConv3d(3, 3, 3, indice_key="shared"),
        spconv.SparseInverseConv3d(3, 3, 3, "shared"),
        spconv.SparseMaxPool3d(3, indice_key="shared"),
    ):
        with pytest.raises(ValueError, match="'shared'"):
            other.double()(y)
    with pytest.raises(ValueError, match="'shared'"):
        first(spconv.SparseConv3d(3, 3, 3, padding=1).double()(y))
    y.indices.copy_(y.indices.flip(0))
    with pytest.raises(ValueError, match="other indices than indice_key 'shared'"):
        first(y)


def test_an_inverse_layer_checks_its_partner():
    y = spconv.SparseConv3d(3, 3, 3, 2, indice_key="down").double()(scattered())
    with pytest.raises(ValueError, match=r"kernel_size is \[2, 2, 2\].*'down'"):
        spconv.SparseInverseConv3d(3, 3, 2, "down").double()(y)
    with pytest.raises(ValueError, match="'lost'"):
        spconv.SparseInverseConv3d(3, 3, 3, "lost").double()(y)
    y.indices = y.indices.flip(0)
    with pytest.raises(ValueError, match="other indices"):
        spconv.SparseInverseConv3d(3, 3, 3, "down").double()(y)


def test_containers_and_tensors():
    x, layer = line()
    net = spconv.SparseSequential(OrderedDict(conv=layer), gate=nn.Threshold(100, 0))
    net.add(spconv.ToDense())
    net.add(nn.Flatten(0), "flat")
    assert (
        len(net) == 4
        and net[-4] is layer
        and list(net.state_dict()) == ["conv.weight", "conv.bias"]
    )
    assert copy.deepcopy(net)(x).tolist() == [0, 321, 210]
    assert torch.compile(net, backend="eager")(x).tolist() == [0, 321, 210]
    assert (x + layer(x)).features.flatten().tolist() == [33, 331, 310] and x.spatial_size == 3
    moved = spconv.SparseConvTensor(x.features, x.indices - 1, x.spatial_shape, 1)
    with pytest.raises(ValueError, match="same indices"):
        x + moved
    with pytest.raises(ValueError, match=r"\[-1, -1, -1, -1\] lies outside"):
        moved.dense()
    with pytest.raises(ValueError, match="groups is 2"):
        spconv.SubMConv3d(4, 4, 3, groups=2)


def test_points_to_voxels(device):
    points = torch.rand(500, 4) * 1.4 - 0.2
    points[7] = torch.nan
    gather = PointToVoxel([0.25, 0.5, 0.125], [0, 0, 0, 1, 1, 1], 4, 40, 3, device)
    voxels, cells, counts, voxel_of_point = gather.generate_voxel_with_id(points)
    members = {}
    for point, voxel in zip(points.tolist(), voxel_of_point.tolist(), strict=True):
        cell = point[2] // 0.125, point[1] // 0.5, point[0] // 0.25
        is_kept = all(0 <= part < 1 for part in point[:3]) and (
            cell in members or len(members) < 40
        )
        if is_kept:
            members.setdefault(cell, []).append(point)
        assert voxel == (list(members).index(cell) if is_kept else -1)
    assert cells.dtype == torch.int32 and list(map(tuple, cells.tolist())) == list(members)
    assert counts.tolist() == [min(3, len(own)) for own in members.values()]
    assert voxels.tolist() == [(own + [[0] * 4] * 3)[:3] for own in members.values()]
    assert [x.shape for x in gather(points[:0])] == [(0, 3, 4), (0, 3), (0,)]


def test_a_range_of_half_a_cell_more():
    """In float32, 7.5 / 0.6 is just under 12.5."""
    gather = PointToVoxel([1, 1, 0.6], [0, 0, -3, 4, 4, 4.5], 3, 10, 2)
    cells = gather(torch.tensor([[0.5, 0.5, 0.1], [0.5, 0.5, 4.4]]))[1]
    assert gather.grid_size == [12, 4, 4] and cells.tolist() == [[5, 0, 0]]


def test_many_threads_fill_the_same_voxels():
    points = torch.rand(300_000, 4) * 1.1
    gather = PointToVoxel([0.02] * 3, [0, 0, 0, 1, 1, 1], 4, 90_000, 3)
    try:
        tenon.set_num_threads(1)
        wanted = gather.generate_voxel_with_id(points.cpu(), empty_mean=True)
        tenon.set_num_threads(8)
        got = gather.generate_voxel_with_id(points, empty_mean=True)
    finally:
        tenon.set_num_threads(None)
    torch.testing.assert_close(got, wanted, check_device=False)


def test_rows_that_share_a_site():
    sites = torch.tensor([[0, 1, 1, 1], [0, 1, 1, 2], [0, 1, 1, 1]], dtype=torch.int32)
    x = spconv.SparseConvTensor(torch.tensor([[1.0], [100], [10]]), sites, [4, 4, 4], 1)
    same = spconv.SubMConv3d(1, 1, 3, bias=False)
    down = spconv.SparseConv3d(1, 1, 2, 2, bias=False, indice_key="down")
    up = spconv.SparseInverseConv3d(1, 1, 2, "down", bias=False)
    for layer in same, down, up:
        nn.init.ones_(layer.weight)
    assert same(x).features.ravel().tolist() == [101, 111, 110]
    assert same(same(x)).features.ravel().tolist() == [212, 322, 221]
    assert down(x).features.ravel().tolist() == [11, 100]
    assert up(down(x)).features.ravel().tolist() == [11, 100, 11]
    assert same(up(down(x))).features.ravel().tolist() == [111, 122, 111]
    assert spconv.SparseMaxPool3d(2)(x).features.ravel().tolist() == [10, 100]
    assert spconv.SparseAvgPool3d(4)(x).features.ravel().tolist() == [37]
    assert x.dense()[0, 0, 1, 1].tolist() == [0, 11, 100, 0]


def test_indices_that_change_after_a_layer_made_them():
    y = spconv.SparseConv3d(3, 1, 2, 2).double()(scattered())
    y.indices[1] = y.indices[0]
    fresh = spconv.SparseConvTensor(y.features, y.indices.clone(), y.spatial_shape, 2)
    layer = spconv.SubMConv3d(1, 1, 3).double()
    assert torch.equal(layer(y).features, layer(fresh).features)
    assert torch.equal(y.dense(), fresh.dense())


def test_a_busy_gpu_gives_the_same_bits(gpu):
    """The layer then runs before the host has heard whether there are duplicates."""
    layer = spconv.SubMConv3d(16, 16, 3).half()
    x = scattered((20, 20, 20), 16, torch.float16)
    for indices in x.indices, x.indices // 2:
        wanted = layer(spconv.SparseConvTensor(x.features, indices, [20] * 3, 2)).features
        torch.cuda._sleep(10**8)
        got = layer(spconv.SparseConvTensor(x.features, indices, [20] * 3, 2)).features
        assert not torch.cuda.current_stream().query() and torch.equal(got, wanted)
