"""How Tenon 0.1.0 wrote format_1.pt. Later releases must load that very file."""

import tenon.torch
import tenon.torch.open3d as ml3d
import tenon.torch.spconv as spconv
import torch

torch.manual_seed(0)
models = {
    "linear": torch.nn.Sequential(tenon.torch.Linear(2, 4, activation="gelu")),
    "spconv": spconv.SparseSequential(
        spconv.SubMConv3d(2, 3, 3, indice_key="fine", algo=spconv.ConvAlgo.Native),
        spconv.SparseConv3d(3, 2, 2, stride=2, indice_key="down"),
        spconv.SparseInverseConv3d(2, 2, 2, indice_key="down"),
        spconv.SparseConvTranspose3d(2, 2, 2),
        spconv.SparseMaxPool3d(2),
        spconv.ToDense(),
    ),
    "continuous": ml3d.layers.ContinuousConv(2, 3, [2, 2, 2], use_dense_layer_for_center=True),
    "grid": ml3d.layers.SparseConv(2, 3, [3, 3, 3]),
    "transposed": ml3d.layers.SparseConvTranspose(2, 3, [3, 3, 3]),
}
features, cells = torch.randn(20, 2), torch.randperm(64)[:20]
sites = torch.stack([0 * cells, cells // 16, cells // 4 % 4, cells % 4], 1).int()
points = sites[:, 1:] + 0.5
inputs = {
    "linear": (features,),
    "spconv": (spconv.SparseConvTensor(features, sites, [4, 4, 4], 1),),
    "continuous": (features, points, points, 3.0),
    "grid": (features, points, points, 1.0),
    "transposed": (features, points, points, 1.0),
}
cases = {
    name: (model, inputs[name], model(*inputs[name]).detach(), model.state_dict())
    for name, model in models.items()
}
torch.save(cases, "format_1.pt")
