"""One model's source and one checkpoint, on spconv and on Tenon."""

import pytest
import tenon.torch.spconv as ours
import torch

theirs = pytest.importorskip("spconv.pytorch")
pytest.importorskip("spconv.pytorch.utils")


@pytest.fixture(autouse=True)
def one_thread():
    """On several, spconv's CPU scatter loses updates."""
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def models(spconv, ndim):
    def layer(name, *arguments, **options):
        return getattr(spconv, f"{name}{ndim}d")(*arguments, **options)

    return {
        "submanifold": [
            layer("SubMConv", 3, 5, [3, 5, 1][:ndim], 2, 1, 2, indice_key="same"),
            torch.nn.Tanh(),
            layer("SubMConv", 5, 5, [3, 5, 1][:ndim], dilation=2, indice_key="same"),
        ],
        "one tap": [
            layer("SubMConv", 3, 5, 1),
            layer("SparseConv", 5, 4, 1),
            layer("SparseConv", 4, 6, 1, 2),
        ],
        "regular": [
            layer("SparseConv", 3, 4, 3, [2, 1, 3][:ndim], 1),
            layer("SparseConv", 4, 4, 2, 1, 0, 2),
        ],
        "transposed": [
            layer("SparseConvTranspose", 3, 4, 3, 2, 1),
            layer("SparseConvTranspose", 4, 2, 2, 1, 0, 2),
        ],
        "inverse": [
            layer("SparseConv", 3, 4, 3, 2, 1, indice_key=7),
            layer("SparseInverseConv", 4, 2, 3, 7),
        ],
        "pool": [
            layer("SparseMaxPool", 2, indice_key="p"),
            layer("SparseInverseConv", 3, 2, 2, "p"),
        ],
    }


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("name", models(ours, 3))
def test_layers(name, ndim):
    grid = (11, 12, 13)[:ndim]
    x = torch.randn(2, *grid, 3) * (torch.rand(2, *grid, 1) < 0.2)
    reference, net = (lib.SparseSequential(*models(lib, ndim)[name]) for lib in (theirs, ours))
    net.load_state_dict(reference.state_dict())
    # In training mode, since spconv's CPU code adds no bias otherwise.
    with torch.no_grad():
        wanted = reference(theirs.SparseConvTensor.from_dense(x))
        got = net(ours.SparseConvTensor.from_dense(x))
    assert sorted(got.indices.tolist()) == sorted(wanted.indices.tolist())
    torch.testing.assert_close(got.dense(), wanted.dense())


def test_points_to_voxels():
    points = torch.rand(5000, 4) * 12 - 1
    arguments = [0.7, 1.1, 0.9], [0, 0, 0, 10, 10, 10], 4, 900, 3
    got, wanted = (
        lib.utils.PointToVoxel(*arguments).generate_voxel_with_id(points) for lib in (ours, theirs)
    )
    torch.testing.assert_close(got, wanted, rtol=0, atol=0)
