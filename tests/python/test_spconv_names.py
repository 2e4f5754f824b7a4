"""The rest of spconv's names, and the layers under its own module paths."""

import pytest
import tenon.torch.spconv as spconv
import torch
import torch.nn.functional as F
from test_spconv import occupied, on_device, scattered  # noqa: F401


def test_install(python):
    python("""
import importlib.util, pickle, numpy, pytest, torch
import tenon.torch.spconv as ours
ours.install(), ours.install()

import spconv, spconv.pytorch.conv, cumm.tensorview as tv
from spconv.core import ConvAlgo
from spconv.pytorch import SubMConv4d, functional, ops
from spconv.pytorch.core import IndiceData
from spconv.pytorch.hash import HashTable
from spconv.pytorch.quantization.intrinsic import SpconvReLUNd
from spconv.pytorch.utils import PointToVoxel
from spconv.utils import Point2VoxelCPU3d, rbbox_iou
assert spconv.__version__ == "2.3.8" and importlib.util.find_spec("spconv.pytorch")
assert spconv.pytorch.conv.SubMConv3d is ours.SubMConv3d and ConvAlgo is ours.ConvAlgo
assert spconv.constants.SPCONV_USE_DIRECT_TABLE and issubclass(SubMConv4d, torch.nn.Module)
with pytest.raises(ImportError):
    from spconv.utils import VoxelGenerator
for name in SubMConv4d, HashTable, SpconvReLUNd, rbbox_iou, functional.SubMConvFunction.apply:
    with pytest.raises(NotImplementedError, match="Tenon's spconv has no"):
        name(1, 1, 3)

generator = pickle.loads(pickle.dumps(Point2VoxelCPU3d([1, 1, 1], [0, 0, 0, 4, 4, 4], 3, 9, 2)))
found = generator.point_to_voxel(tv.from_numpy(numpy.float32([[0.5, 1.5, 2.5]])))
assert [x.numpy().tolist() for x in found] == [[[[0.5, 1.5, 2.5], [0, 0, 0]]], [[2, 1, 0]], [1]]
""")


def test_install_comes_first(python):
    python("""
import sys, types, pytest, tenon.torch.spconv
sys.modules["spconv"] = types.ModuleType("spconv")
with pytest.raises(RuntimeError, match="already"):
    tenon.torch.spconv.install()
""")


@pytest.mark.parametrize("name", ["SubMConv3d", "SparseConv3d", "SparseConvTranspose3d"])
def test_indice_pairs_give_the_layers_result(name):
    x, layer = scattered(), getattr(spconv, name)(3, 2, 3, 2, bias=False, indice_key="k").double()
    y = layer(x)
    stored, wanted = y.indice_dict["k"], torch.zeros_like(y.features)
    assert stored.indice_pairs.shape == (2, 27, len(x.indices))
    for tap, count in enumerate(stored.indice_pair_num.tolist()):
        inputs, outputs = stored.indice_pairs[:, tap, :count]
        wanted[outputs] += x.features[inputs] @ layer.weight.flatten(1, 3)[:, tap].T
        assert (stored.indice_pairs[:, tap, count:] == -1).all()
    torch.testing.assert_close(y.features, wanted)


def test_output_padding_and_added_input():
    x = scattered()
    up = spconv.conv.SparseConvolution(3, 3, 2, 3, 2, 1, 1, 1, False, False, 1, True).double()
    wanted = F.conv_transpose3d(x.dense(), up.weight.movedim(-1, 0), None, 2, 1, 1)
    torch.testing.assert_close(up(x).dense(), wanted)
    for layer in spconv.SubMConv3d(3, 3, 3).double(), spconv.SubMConv3d(3, 3, 1).double():
        assert torch.equal(layer(x, add_input=x).features, layer(x).features + x.features)


def test_a_voxel_count_is_saved():
    plain, counting = (spconv.SparseConv3d(3, 3, 2, 2, record_voxel_count=x) for x in (False, True))
    counting.load_state_dict(plain.state_dict())
    rows = len(counting.double()(scattered()).indices)
    counting(scattered((2, 2, 2)))
    assert counting.state_dict()["max_num_voxels_during_training"].tolist() == [rows]
    assert plain.get_max_num_voxels() is None


def test_a_tensors_other_members():
    x = scattered()
    y = spconv.SparseConvTensor(
        x.features, x.indices, torch.tensor([6.0, 7, 8]), torch.tensor(2), x.grid, x.voxel_num
    )
    y._features = -x._features
    assert torch.equal(y.dense(), x.minus().dense()) and y.benchmark_record == {}
    net = spconv.SparseSequential(spconv.SparseBatchNorm(3), spconv.SparseReLU()).double()
    wanted = F.batch_norm(x.features, None, None, training=True).relu()
    torch.testing.assert_close((net(x).features, net(x.features)), (wanted, wanted))
    with pytest.raises(NotImplementedError, match="profiler"):
        spconv.SparseConvTensor(x.features, x.indices, x.spatial_shape, 2, enable_timer=True)


def test_other_pools():
    x = scattered()
    x.features.requires_grad_()
    wanted = F.avg_pool3d(x.dense(), 3, 2, 1) / F.avg_pool3d(occupied(x), 3, 2, 1).clamp(min=1e-9)
    got = spconv.SparseAvgPool3d(3, 2, 1)(x).dense()
    torch.testing.assert_close(
        *((y, torch.autograd.grad(y.square().sum(), x.features)) for y in (got, wanted))
    )
    clouds = [x.features[x.indices[:, 0] == number] for number in range(2)]
    for pool, reduce in (
        (spconv.SparseGlobalAvgPool, torch.mean),
        (spconv.SparseGlobalMaxPool, torch.amax),
    ):
        torch.testing.assert_close(pool()(x), torch.stack([reduce(own, 0) for own in clouds]))


def test_tables():
    x, y = scattered(), scattered()
    both = spconv.ConcatTable().add(spconv.Identity()).add(spconv.SparseReLU())(x)
    assert torch.equal(spconv.JoinTable()(both).features[:, 3:], x.features.relu())
    assert torch.equal(spconv.AddTable()(both).features, x.features + x.features.relu())
    assert torch.equal(spconv.functional.sparse_add(x, y).dense(), x.dense() + y.dense())
    part = x.select_by_index(x.indices[:, 1] > 2)
    assert spconv.tables.AddTableMisaligned()([part, x]).indices is x.indices
