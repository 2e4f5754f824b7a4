"""Whole networks under torch.compile, export and CUDA graphs."""

import copy

import pytest
import tenon.torch
import tenon.torch.open3d as ml3d
import tenon.torch.spconv as spconv
import torch
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")
GRID = 8


class LayerUNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = spconv.SubMConv3d(2, 4, 3, indice_key="fine")
        self.inner = spconv.SparseSequential(
            spconv.SparseConv3d(4, 6, 3, stride=2, padding=1, indice_key="down"),
            nn.BatchNorm1d(6),
            nn.ReLU(),
            spconv.SubMConv3d(6, 6, 3, indice_key="coarse"),
            spconv.SparseMaxPool3d(2, indice_key="pool"),
            spconv.SubMConv3d(6, 6, 1),
            spconv.SparseInverseConv3d(6, 6, 2, indice_key="pool"),
            spconv.SparseInverseConv3d(6, 4, 3, indice_key="down"),
        )
        self.last = spconv.SubMConv3d(8, 3, 3, indice_key="fine")

    def run(self, x):
        x = self.first(x)
        y = self.inner(x) + x
        return self.last(y.replace_feature(torch.cat([x.features, y.features], 1)))

    def forward(self, features, sites):
        return self.run(spconv.SparseConvTensor(features, sites, [GRID] * 3, 2)).features


class CallUNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.randn(3, 3, 3, 2, 2) / 4)

    def run(self, features, fine, down, coarse):
        for neighbours in fine, down, coarse, down.inverted(), fine:
            features = tenon.torch.sparse_conv(neighbours, features, self.weights).tanh()
        return features

    def maps(self, sites):
        down = tenon.NeighbourMap(sites, 3, "regular", stride=2, allow_duplicates=True)
        fine = tenon.NeighbourMap(sites, allow_duplicates=True)
        return fine, down, tenon.NeighbourMap(down.output_coords())

    def forward(self, features, sites):
        return self.run(features, *self.maps(sites))


class PointNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = ml3d.layers.ContinuousConv(2, 3, [3, 3, 3], window_function=lambda r: 1.5 - r)
        self.grid = ml3d.layers.SparseConv(3, 2, [3, 3, 3])

    def forward(self, features, sites):
        points = sites[:, 1:] + 0.5
        return self.grid(self.conv(features, points, points, 5.0), points, points, 1.0)


@pytest.fixture(autouse=True)
def fresh_start(device):
    torch.manual_seed(0)
    torch.compiler.reset()


def inputs(count, device):
    """With duplicates."""
    sites = torch.cat([torch.randint(2, (count, 1)), torch.randint(GRID, (count, 3))], 1)
    return torch.randn(count, 2, device=device), sites.int().to(device)


def with_gradients(out, net):
    return out, torch.autograd.grad(out.square().mean(), list(net.parameters()))


@pytest.mark.parametrize("kind", [LayerUNet, CallUNet, PointNet])
@pytest.mark.parametrize("training", [False, True])
def test_one_graph_takes_any_sites(device, kind, training):
    net = kind().to(device).train(training)
    twin = copy.deepcopy(net)
    compiled = torch.compile(twin, fullgraph=True, dynamic=True, backend="aot_eager")
    for count in 150, 300, 40:
        given = inputs(count, device)
        with torch.compiler.set_stance("default" if count == 150 else "fail_on_recompile"):
            got = with_gradients(compiled(*given), twin)
        torch.testing.assert_close(got, with_gradients(net(*given), net), atol=1e-4, rtol=1e-4)


def test_the_default_compiler(device):
    net, given = LayerUNet().to(device).eval(), inputs(150, device)
    with torch.no_grad():
        torch.testing.assert_close(torch.compile(net, fullgraph=True)(*given), net(*given))


@pytest.mark.parametrize("kind", [LayerUNet, CallUNet, PointNet])
def test_a_graph_may_break_anywhere(device, kind):
    net, given = kind().to(device), inputs(150, device)
    torch.testing.assert_close(torch.compile(net, backend="eager")(*given), net(*given))


def test_maps_that_are_made_outside_the_graph(device):
    net = CallUNet().to(device)
    compiled = torch.compile(net.run, fullgraph=True, dynamic=True, backend="aot_eager")
    for count in 150, 300:
        features, sites = inputs(count, device)
        with torch.compiler.set_stance("default" if count == 150 else "fail_on_recompile"):
            torch.testing.assert_close(compiled(features, *net.maps(sites)), net(features, sites))


@pytest.mark.parametrize("kind", [LayerUNet, CallUNet, PointNet])
@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_network_is_saved_whole(device, tmp_path, kind, strict):
    net, rows = kind().to(device).eval(), {0: torch.export.Dim("rows")}
    program = torch.export.export(
        net, inputs(150, device), dynamic_shapes=(rows, rows), strict=strict
    )
    torch.export.save(program, tmp_path / "net.pt2")
    given = inputs(300, device)
    torch.testing.assert_close(
        torch.export.load(tmp_path / "net.pt2").module()(*given), net(*given)
    )


def test_a_network_runs_again_on_its_own_pairs(device):
    net = LayerUNet().to(device).eval()
    x = spconv.SparseConvTensor(*inputs(150, device), [GRID] * 3, 2)
    first = net.run(x)
    x.indice_dict = first.indice_dict
    second = net.run(x)
    assert torch.equal(second.features, first.features) and second.indice_dict is x.indice_dict


def test_a_cuda_graph_holds_a_network_whose_maps_are_ready(gpu):
    net = LayerUNet().to(gpu).eval()
    features, sites = inputs(300, gpu)
    x = spconv.SparseConvTensor(features, sites, [GRID] * 3, 2)
    with torch.no_grad():
        x.indice_dict = net.run(x).indice_dict
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = with_gradients(net.run(x).features, net)
    for _ in range(2):
        features.normal_()
        graph.replay()
        twin = copy.deepcopy(net)
        torch.testing.assert_close(got, with_gradients(twin(features, sites), twin))


def test_only_strided_layers_wait(gpu):
    net, given = LayerUNet().to(gpu).eval(), inputs(300, gpu)
    net(*given)
    with torch.profiler.profile() as profile, torch.no_grad():
        net(*given)
    assert sum(event.name == "cudaStreamSynchronize" for event in profile.events()) == 2
