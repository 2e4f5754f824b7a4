"""However PyTorch differentiates or records a call, it gets the right value or an error."""

import pytest
import tenon.torch
import tenon.torch.open3d as ml3d
import tenon.torch.spconv as spconv
import torch
import torch.nn.functional as F
from torch import func
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

pytestmark = pytest.mark.filterwarnings("ignore")
GRID = 4
REFUSALS = (RuntimeError, ValueError)


def some_sites(count, device, seed=0):
    cells = torch.randperm(GRID**3, generator=torch.Generator().manual_seed(seed))[:count]
    return torch.stack([0 * cells, cells // 16, cells // 4 % 4, cells % 4], 1).int().to(device)


def dense_conv(sites, outputs, stride, x, w, bias):
    """`w` is [3, 3, 3, Cin, Cout], with a padding of 1."""
    shifts = torch.cartesian_prod(*[torch.arange(-1, 2, device=x.device)] * 3)
    reads = (outputs[:, None, None, 1:] * stride + shifts[:, None] == sites[:, 1:]).all(-1)
    return torch.einsum("oti,ic,tcd->od", reads.to(x), x, w.flatten(0, 2)) + bias


def twins(name, device):
    """Tenon's function, PyTorch's, and the shapes of their arguments."""
    sites = some_sites(9, device)
    down = tenon.NeighbourMap(sites, 3, "regular", stride=2, padding=1, grid=GRID)
    outputs = down.output_coords()
    convolved = [(9, 2), (3, 3, 3, 2, 1), (1,)]
    if name == "matmul":
        return tenon.torch.matmul, torch.matmul, [(2, 3, 4), (4, 2)]
    if name == "a map made inside":
        return (
            lambda x, w, bias: tenon.torch.submanifold_conv(sites, x, w, bias),
            lambda *operands: dense_conv(sites, sites, 1, *operands),
            convolved,
        )
    if name == "a map made before":
        return (
            lambda *operands: tenon.torch.sparse_conv(down, *operands),
            lambda *operands: dense_conv(sites, outputs, 2, *operands),
            convolved,
        )
    activate = {"linear": lambda x: x, "relu": F.relu, "gelu": F.gelu, "silu": F.silu}[name]
    return (
        lambda *operands: tenon.torch.linear(*operands, None if name == "linear" else name),
        lambda *operands: activate(F.linear(*operands)),
        [(3, 4), (2, 4), (2,)],
    )


def energy(f):
    return lambda *operands: f(*operands).sin().sum()


def along(f, directions):
    return lambda *operands: func.jvp(f, operands, directions)[1]


def with_duals(f, operands, directions):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(*map(forward_ad.make_dual, operands, directions))).tangent


def with_one_dual(f, operands, directions):
    def of_last(last):
        return f(*operands[:-1], last)

    return with_duals(of_last, operands[-1:], directions[-1:])


def penalty(f, operands, directions):
    operands = [x.clone().requires_grad_() for x in operands]
    slopes = torch.autograd.grad(energy(f)(*operands), operands, create_graph=True)
    return torch.autograd.grad(sum(slope.square().sum() for slope in slopes), operands)


def penalty_under_a_constant_gradient(f, operands, directions):
    x, w, *others = (x.clone().requires_grad_() for x in operands)
    score = f(x, w, *others).sum()
    (slope,) = torch.autograd.grad(score, x, create_graph=True)
    return torch.autograd.grad(score + slope.square().sum(), w)


def duals_through_backward(f, operands, directions):
    def slope(*duals):
        return torch.autograd.grad(energy(f)(*duals), duals[1], create_graph=True)[0]

    return with_duals(slope, [x.clone().requires_grad_() for x in operands], directions)


def recorded_by(record):
    def run(f, operands, directions):
        graph = record(f, operands)
        others = [x.clone().requires_grad_() for x in directions]
        return graph(*others), torch.autograd.grad(energy(graph)(*others), others)

    return run


def jit_trace(f, operands):
    # The latest PyTorch has it only under this name.
    return torch.jit._trace.trace(lambda *arguments: f(*arguments), operands, check_trace=False)


class Wrapped(torch.nn.Module):
    def __init__(self, f):
        super().__init__()
        self.f = f

    def forward(self, *operands):
        return self.f(*operands)


RECORDERS = {
    "jit.trace": jit_trace,
    "make_fx": lambda f, operands: make_fx(lambda *arguments: f(*arguments))(*operands),
    "export": lambda f, operands: torch.export.export(Wrapped(f), operands).module(),
}
USES = {
    "dual tensors": with_duals,
    "one dual tensor": with_one_dual,
    "jvp": lambda f, x, v: along(f, v)(*x),
    "jvp of jvp": lambda f, x, v: along(along(energy(f), v), v)(*x),
    "grad of jvp": lambda f, x, v: func.grad(along(energy(f), v), 1)(*x),
    "grad of grad": lambda f, x, v: func.grad(energy(func.grad(energy(f))), 1)(*x),
    "hessian": lambda f, x, v: func.hessian(energy(f))(*x),
    "vmap": lambda f, x, v: func.vmap(f)(*map(torch.stack, zip(x, v, strict=True))),
    "penalty": penalty,
    "penalty under a constant gradient": penalty_under_a_constant_gradient,
    "duals through backward": duals_through_backward,
} | {name: recorded_by(record) for name, record in RECORDERS.items()}
CALLS = ["matmul", "linear", "relu", "gelu", "silu", "a map made inside", "a map made before"]


def random_like(shapes, device):
    return tuple(torch.randn(shape, dtype=torch.float64, device=device) for shape in shapes)


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", CALLS)
def test_products_and_sparse_convolution(device, name, use):
    torch.manual_seed(0)
    ours, theirs, shapes = twins(name, device)
    if name == "silu" and use != "export":
        # F.silu's own backward lacks a forward derivative.
        theirs = lambda *operands: (y := F.linear(*operands)) * y.sigmoid()  # noqa: E731
    operands, directions = random_like(shapes, device), random_like(shapes, device)
    got = USES[use](ours, operands, directions)
    torch.testing.assert_close(got, USES[use](theirs, operands, directions))


class UNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = spconv.SparseSequential(
            spconv.SubMConv3d(2, 3, 3, indice_key="fine"),
            spconv.SparseConv3d(3, 4, 3, stride=2, padding=1, indice_key="down"),
            torch.nn.Tanh(),
            spconv.SubMConv3d(4, 4, 3),
            spconv.SubMConv3d(4, 4, 1),
            spconv.SparseInverseConv3d(4, 3, 3, indice_key="down"),
            spconv.SubMConv3d(3, 2, 3, indice_key="fine"),
            spconv.SparseMaxPool3d(2),
            spconv.ToDense(),
        )

    def forward(self, features, sites):
        return self.layers(spconv.SparseConvTensor(features, sites, [GRID] * 3, 1))


@pytest.mark.parametrize("way", ["jit.trace", "export"])
def test_a_recorded_network_takes_other_sites(device, way):
    torch.manual_seed(0)
    net = UNet().to(device).requires_grad_(False)
    example = torch.randn(9, 2, device=device), some_sites(9, device)
    if way == "export":
        rows = {0: torch.export.Dim("rows")}
        graph = torch.export.export(net, example, dynamic_shapes=(rows, rows)).module()
    else:
        graph = jit_trace(net, example)
    for count in (9, 30):
        inputs = torch.randn(count, 2, device=device), some_sites(count, device, seed=1)
        torch.testing.assert_close(graph(*inputs), net(*inputs))


def others(name, device):
    """A function of 9 × 2 features."""
    sites = some_sites(9, device)
    points, weights = sites[:, 1:].double(), torch.ones(3, 3, 3, 2, 2, device=device).double()
    layer = ml3d.layers.ContinuousConv(2, 2, [2, 2, 2]).to(device).double()
    found = tenon.radius_search(points, points, 2.0)
    pairs = {"user_neighbors_index": found[0], "user_neighbors_row_splits": found[1]}
    return {
        "matmul": lambda x: tenon.matmul(x, x.T),
        "alpha": lambda x: tenon.matmul(points, points.T, alpha=x[0, 0]),
        "grouped": lambda x: tenon.grouped_matmul([x], [x.T])[0],
        "sparse": lambda x: tenon.submanifold_conv(sites, x, weights),
        "pool": lambda x: tenon.torch.sparse_max_pool(tenon.NeighbourMap(sites), x),
        "continuous": lambda x: layer(x, points, points, 4.0, **pairs),
    }[name]


@pytest.mark.parametrize("name", ["matmul", "alpha", "grouped", "sparse", "pool", "continuous"])
def test_other_calls_are_right_or_refuse(device, name):
    torch.manual_seed(0)
    f = others(name, device)
    x, v = random_like([(9, 2)] * 2, device)

    def slope_of(g):
        return (g(x + 1e-6 * v) - g(x - 1e-6 * v)) / 2e-6

    def gradient(at, create_graph=False):
        at = at if at.requires_grad else at.clone().requires_grad_()
        return torch.autograd.grad(energy(f)(at), at, create_graph=create_graph)[0]

    def second(at):
        at = at.clone().requires_grad_()
        return torch.autograd.grad(gradient(at, True), at, v)[0]

    uses = [
        (lambda: with_duals(f, [x], [v]), lambda: slope_of(f)),
        (lambda: func.jvp(f, (x,), (v,))[1], lambda: slope_of(f)),
        (lambda: second(x), lambda: slope_of(gradient)),
    ]
    for record in RECORDERS.values():
        uses.append((lambda record=record: record(f, (x,))(v), lambda: f(v)))
    for attempt, expected in uses:
        try:
            got = attempt()
        except REFUSALS:
            continue
        torch.testing.assert_close(got, expected(), rtol=1e-5, atol=1e-5)


def test_transforms_of_a_layer_that_searches(device):
    points, x, v = random_like([(30, 3), (30, 2), (30, 2)], device)
    layer = ml3d.layers.ContinuousConv(2, 2, [2, 2, 2], use_bias=False).to(device).double()

    def f(features, places=points):
        return layer(features, places, points, 3.0)

    at = x.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(energy(f)(at), at)
    torch.testing.assert_close(func.grad(energy(f))(x), gradient)
    torch.testing.assert_close(func.jvp(f, (x,), (v,))[1], f(v))
    torch.testing.assert_close(with_duals(f, [x], [v]), f(v))
    torch.testing.assert_close(func.vmap(f)(torch.stack([x, v])), torch.stack([f(x), f(v)]))
    # As in Open3D, positions are constants.
    assert not func.jvp(lambda places: f(x, places), (points,), (points,))[1].any()


def test_a_gradient_that_has_no_memory(device):
    weights = torch.ones(1, 1, 1, 1, 1, device=device, requires_grad=True)
    ones = torch.ones(1, 1, device=device)
    sites = tenon.NeighbourMap(torch.zeros(1, 3, dtype=torch.int32, device=device), 1)
    tenon.torch.sparse_conv(sites, ones, weights).sgn().sum().backward()
    tenon.torch.matmul(ones, weights[0, 0, 0]).sgn().sum().backward()
    assert weights.grad.item() == 0


@pytest.mark.parametrize("name", ["inp_positions", "extents", "neighbors_importance"])
def test_only_open3ds_operator_takes_geometry_as_constant(name):
    arguments = {
        "filters": torch.rand(3, 3, 3, 1, 1),
        "out_positions": torch.zeros(1, 3),
        "extents": torch.ones(1, 1),
        "offset": None,
        "inp_positions": torch.full((1, 3), 0.1),
        "inp_features": torch.ones(1, 1),
        "inp_importance": None,
        "neighbors_index": torch.zeros(1, dtype=torch.int32),
        "neighbors_importance": torch.ones(1),
        "neighbors_row_splits": torch.tensor([0, 1]),
    }
    expected = tenon.torch.continuous_conv(**arguments)
    arguments[name].requires_grad_()
    assert ml3d.ops.continuous_conv(**arguments) == expected
    with pytest.raises(ValueError, match=f"{name} needs a derivative"):
        tenon.torch.continuous_conv(*arguments.values())
