"""Copies and pickles, and what an earlier release saved."""

import copy
import io
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tenon.torch
import tenon.torch.spconv as spconv
import torch

FORMAT_1 = Path(__file__).parent / "stored/format_1.pt"


def through_torch_save(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False, **options)


WAYS = [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), through_torch_save]


@pytest.mark.parametrize("name", ["linear", "spconv", "continuous", "grid", "transposed"])
def test_format_1(name):
    model, inputs, result, state = torch.load(FORMAT_1, weights_only=False)[name]
    torch.testing.assert_close(model(*inputs), result)
    state = copy.deepcopy(state)
    for parameter in model.parameters():
        torch.nn.init.zeros_(parameter)
    model.load_state_dict(state)
    torch.testing.assert_close(model(*inputs), result)


@pytest.mark.parametrize("again", WAYS)
@pytest.mark.parametrize("dtype", ["d", "f", "e", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, "b"])
def test_a_packed_array(again, dtype):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 37, 70)).astype(dtype)
    packed = tenon.pack(b.T)
    expected = tenon.matmul(a, b.T)
    b[...] = 0
    np.testing.assert_array_equal(tenon.matmul(a, again(packed)), expected)


def test_a_pickle_holds_the_values_and_no_tables():
    b = np.float32([[np.inf, -0.0, 1e-40], [np.nan, 1, 2]])
    call, (values,) = tenon.pack(b).__reduce__()
    assert call is tenon.pack and values.tobytes() == b.tobytes()
    coords = np.indices((20, 20, 20), "int32").reshape(3, -1).T
    assert len(pickle.dumps(tenon.NeighbourMap(coords))) < coords.nbytes + 1000


@pytest.mark.parametrize("again", WAYS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8])
def test_a_packed_tensor(device, again, dtype):
    a, b = torch.randint(-4, 5, (2, 37, 70), device=device).to(dtype)
    loaded = again(tenon.pack(b.T))
    assert torch.equal(tenon.matmul(a, loaded), tenon.matmul(a, b.T))


@pytest.mark.parametrize("again", WAYS)
@pytest.mark.parametrize("is_inverted", [False, True])
def test_a_map(device, again, is_inverted):
    torch.manual_seed(0)
    coords = torch.randint(0, 9, (200, 3), device=device).unique(dim=0).int()
    first = tenon.NeighbourMap(coords, (3, 2, 3), "regular", stride=2, padding=1, grid=9)
    first = first.inverted() if is_inverted else first
    coords.zero_()
    second = again(first)
    x, w = torch.randn(first.inputs, 4, device=device), torch.randn(3, 2, 3, 4, 5, device=device)
    assert torch.equal(tenon.sparse_conv(second, x, w), tenon.sparse_conv(first, x, w))
    assert torch.equal(second.output_coords(), first.output_coords())
    assert second.output_grid == first.output_grid


def test_loading_may_choose_another_device(device):
    ones = torch.ones(3, 3, device=device)
    saved = tenon.pack(ones), tenon.NeighbourMap(torch.eye(3, device=device).int())
    packed, sites = through_torch_save(saved, map_location="cpu")
    assert packed.device == "cpu" and not sites.output_coords().is_cuda


@pytest.mark.parametrize("again", WAYS[1:])
def test_a_sparse_tensor_keeps_its_pairs(device, again):
    down = spconv.SparseConv3d(1, 2, 2, stride=2, indice_key="key").to(device)
    up = spconv.SparseInverseConv3d(2, 1, 2, indice_key="key").to(device)
    sites = torch.tensor([[0, 0, 0, 0], [0, 0, 1, 1], [0, 3, 3, 2]], device=device).int()
    with torch.no_grad():
        x = down(spconv.SparseConvTensor(torch.randn(3, 1, device=device), sites, [4, 4, 4], 1))
        assert torch.equal(up(again(x)).features, up(x).features)
