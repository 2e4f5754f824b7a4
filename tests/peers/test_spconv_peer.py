"""One model's source and one checkpoint, on spconv and on Tenon."""

import importlib
import inspect
import operator
import random
import subprocess
import sys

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


def random_layers(roll, ndim, is_inside):
    """Each is a name, its arguments and its options."""

    def sizes(*choices):
        return [roll.choice(choices) for _ in range(ndim)]

    kinds = ["SparseConv", "SparseConvTranspose", "SparseMaxPool"] + ["SubMConv"] * is_inside
    kind, kernel = roll.choice(kinds), sizes(1, 2, 3, 4)
    options = {"stride": sizes(1, 2, 3), "padding": sizes(0, 1, 2), "dilation": sizes(1, 1, 2)}
    if kind == "SubMConv":
        kernel = sizes(1, 3, 5)
    elif max(kernel) == 1:
        kernel[0] = 2
    options["indice_key"] = "first"
    if kind == "SparseMaxPool":
        layers = [(f"{kind}{ndim}d", (kernel,), options)]
    elif kind == "SparseConvTranspose" and roll.random() < 0.5:
        options |= {"transposed": True, "output_padding": sizes(0, 1, 2)}
        layers = [("SparseConvolution", (ndim, 3, 3, kernel), options)]
    else:
        layers = [(f"{kind}{ndim}d", (3, 3, kernel), options | {"bias": roll.random() < 0.5})]
    if roll.random() < 0.5:
        layers.append((f"SubMConv{ndim}d", (3, 3, sizes(1, 3)), {}))
    if kind != "SubMConv" and roll.random() < 0.5:
        layers.append((f"SparseInverseConv{ndim}d", (3, 2, kernel, "first"), {}))
    return layers


def by_site(x):
    order = sorted(range(len(x.indices)), key=x.indices.tolist().__getitem__)
    return x.indices[order], x.features[order], list(x.spatial_shape)


def pairs_by_site(stored):
    inputs, outputs = stored.indices.tolist(), stored.out_indices.tolist()
    return sorted(
        (tap, inputs[i], outputs[o])
        for tap, rows in enumerate(stored.indice_pairs.permute(1, 2, 0).tolist())
        for i, o in rows
        if i >= 0
    )


@pytest.mark.parametrize("seed", range(400))
def test_random_layers(seed):
    """Half have sites outside the grid and the batch, on which spconv's SubMConv is erratic."""
    roll = random.Random(seed)
    ndim, margin = roll.randint(1, 3), roll.choice([0, 3])
    grid = [roll.randint(8, 13) for _ in range(ndim)]
    bounds = [(-(margin > 0), 2 + (margin > 0))] + [(-margin, size + margin) for size in grid]
    sites = torch.stack([torch.randint(*bound, (300,)) for bound in bounds], 1).unique(dim=0)
    sites = sites[torch.randperm(len(sites))].int()
    features, layers = torch.randn(len(sites), 3), random_layers(roll, ndim, margin == 0)

    def build(lib):
        names = vars(lib) | vars(lib.conv)
        return lib.SparseSequential(*(names[name](*some, **more) for name, some, more in layers))

    reference, net = build(theirs), build(ours)
    net.load_state_dict(reference.state_dict())
    with torch.no_grad():
        wanted = reference(theirs.SparseConvTensor(features, sites, grid, 2))
        got = net(ours.SparseConvTensor(features, sites, grid, 2))
    torch.testing.assert_close(by_site(got), by_site(wanted))
    assert list(got.indice_dict) == list(wanted.indice_dict)
    for key, stored in got.indice_dict.items():
        assert pairs_by_site(stored) == pairs_by_site(wanted.indice_dict[key])


@pytest.mark.parametrize("seed", range(60))
def test_points_to_voxels(seed):
    roll = random.Random(seed)
    ndim = roll.randint(1, 3)
    points = torch.rand(5000, 4, dtype=roll.choice([torch.float32, torch.float64])) * 12 - 4
    # A quarter of them lie on the cells' faces, to within rounding.
    points[::4] = points[::4].round(decimals=1)
    sizes = [roll.choice([0.1, 0.16, 0.6, 0.7, 4]) for _ in range(ndim)]
    bounds = [-3] * ndim + [roll.choice([1, 4.5, 6.4]) for _ in range(ndim)]
    arguments = sizes, bounds, 4, roll.choice([50, 9000]), roll.randint(1, 5)
    made = [lib.utils.PointToVoxel(*arguments) for lib in (ours, theirs)]
    results = [
        (gather.generate_voxel_with_id(points), gather.grid_size, gather.vsize, gather.coors_range)
        for gather in made
    ]
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_every_public_name_is_there():
    paths = ["", ".core", ".constants", ".utils", ".pytorch"]
    inner = "conv core functional hash identity modules ops pool spatial tables utils"
    lines = ["import tenon.torch.spconv", "tenon.torch.spconv.install()"]
    for path in paths + [f".pytorch.{name}" for name in inner.split()]:
        module = importlib.import_module(f"spconv{path}")
        for name, value in vars(module).items():
            home = getattr(value, "__module__", "") or ""
            is_own = (
                home == module.__name__ or path in ("", ".pytorch") and home.startswith("spconv")
            )
            is_constant = path == ".constants" and name.isupper()
            if not name.startswith("_") and (is_own and callable(value) or is_constant):
                lines.append(f"from spconv{path} import {name}")
    subprocess.run([sys.executable, "-c", "\n".join(lines)], check=True)


@pytest.mark.parametrize(
    "name", ["SparseConvTensor", "conv.SparseConvolution", "pool.SparseMaxPool"]
)
def test_arguments_come_in_the_same_order(name):
    found = [inspect.signature(operator.attrgetter(name)(lib).__init__) for lib in (ours, theirs)]
    assert list(found[0].parameters) == list(found[1].parameters)
