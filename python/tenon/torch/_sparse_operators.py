"""Sparse convolution as PyTorch operators, for compiling, tracing and all but plain gradients.

A graph can hold only tensors and numbers, so there a map is its input sites, its output sites, its
geometry and whether it is inverted. The operators take those four last. They find the compiled map
by the identity of the outputs' tensor, and build it again if that is a stranger.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from tenon import _core
from tenon._arguments import Arguments
from tenon._libraries import pytorch
from tenon._sparse import FORMS, NeighbourMap, find_map
from tenon.torch._definition import Gradients, Operator, define, total

_MAP = "Tensor inputs, Tensor outputs, SymInt[] geometry, bool inverted"
_describe = pytorch().describe_memory


def _find(inputs: Tensor, outputs: Tensor, geometry: list[int], inverted: bool) -> _core.Map:
    found = find_map(inputs, outputs, geometry)
    return found.inverted() if inverted else found


def _rows(inputs: Tensor, outputs: Tensor, geometry: list[int], inverted: bool) -> int:
    return (inputs if inverted else outputs).shape[0]


def _flipped(pairs: tuple[Any, ...]) -> tuple[Any, ...]:
    return *pairs[:3], not pairs[3]


class _OutputSites(Operator):
    schema = "output_sites(Tensor inputs, SymInt[] geometry) -> Tensor"

    @staticmethod
    def kernel(inputs: Tensor, geometry: list[int]) -> Tensor:
        coords = Arguments("tenon.NeighbourMap").integers("coords", inputs)
        built = _core.build_map(_describe, coords, geometry, None)
        outputs: Tensor = built.output_sites(_describe, coords)
        outputs = (
            outputs
            if inputs.shape[1] == 4
            else outputs[:, 1:].clone(memory_format=torch.contiguous_format)
        )
        pytorch().built_maps[outputs] = built
        return outputs

    @staticmethod
    def fake(inputs: Tensor, geometry: list[int]) -> Tensor:
        keeps_sites = FORMS[geometry[0]] == "submanifold"
        # Batch normalisation asks whether its input is empty, which a graph must know.
        rows = inputs.shape[0] if keeps_sites else torch.library.get_ctx().new_dynamic_size(min=1)
        return inputs.new_empty((rows, inputs.shape[1]), dtype=torch.int32)


class _SparseConv(Operator):
    schema = f"sparse_conv(Tensor features, Tensor weights, Tensor? bias, {_MAP}) -> Tensor"

    @staticmethod
    def kernel(features: Tensor, weights: Tensor, bias: Tensor | None, *pairs: Any) -> Any:
        return _find(*pairs).convolve(_describe, features, weights, bias, 0)

    @staticmethod
    def fake(features: Tensor, weights: Tensor, bias: Tensor | None, *pairs: Any) -> Tensor:
        return features.new_empty((_rows(*pairs), weights.shape[-1]))

    @staticmethod
    def gradients(grad: Tensor, needs: tuple[bool, ...], _: None, *arguments: Any) -> Gradients:
        features, weights, pairs = *arguments[:2], arguments[3:]
        return (
            convolve(grad, weights.mT, None, *_flipped(pairs)) if needs[0] else None,
            weight_gradient(features, grad, *pairs).reshape(weights.shape) if needs[1] else None,
            grad.sum(0) if needs[2] else None,
        )

    @staticmethod
    def tangent(tangents: Gradients, features: Tensor, weights: Tensor, _: Any, *pairs: Any) -> Any:
        of_features, of_weights, of_bias = tangents[:3]
        return total(
            None if of_features is None else convolve(of_features, weights, None, *pairs),
            None if of_weights is None else convolve(features, of_weights, None, *pairs),
            None if of_bias is None else of_bias.repeat(_rows(*pairs), 1),
        )


class _WeightGradient(Operator):
    schema = f"sparse_conv_weight_gradient(Tensor features, Tensor grad, {_MAP}) -> Tensor"

    @staticmethod
    def kernel(features: Tensor, grad: Tensor, *pairs: Any) -> Tensor:
        result = _WeightGradient.fake(features, grad, *pairs)
        _find(*pairs).weight_gradient(_describe, features, grad, result)
        return result

    @staticmethod
    def fake(features: Tensor, grad: Tensor, *pairs: Any) -> Tensor:
        taps = math.prod(pairs[2][1:4])
        return grad.new_empty((taps, features.shape[1], grad.shape[1]))

    @staticmethod
    def gradients(outer: Tensor, needs: tuple[bool, ...], _: None, *arguments: Any) -> Gradients:
        features, grad, pairs = *arguments[:2], arguments[2:]
        return (
            convolve(grad, outer.mT, None, *_flipped(pairs)) if needs[0] else None,
            convolve(features, outer, None, *pairs) if needs[1] else None,
        )

    @staticmethod
    def tangent(tangents: Gradients, features: Tensor, grad: Tensor, *pairs: Any) -> Tensor:
        of_features, of_grad = tangents[:2]
        return total(
            None if of_features is None else weight_gradient(of_features, grad, *pairs),
            None if of_grad is None else weight_gradient(features, of_grad, *pairs),
        )


class _MaxPool(Operator):
    schema = f"sparse_max_pool(Tensor features, {_MAP}) -> Tensor"

    @staticmethod
    def kernel(features: Tensor, *pairs: Any) -> Any:
        return _find(*pairs).pool(_describe, features)

    @staticmethod
    def fake(features: Tensor, *pairs: Any) -> Tensor:
        return features.new_empty((_rows(*pairs), features.shape[1]))

    @staticmethod
    def gradients(grad: Tensor, needs: Any, _: None, features: Tensor, *pairs: Any) -> Gradients:
        return (pool_gradient(features, grad, *pairs),)


class _MaxPoolGradient(Operator):
    schema = f"sparse_max_pool_gradient(Tensor features, Tensor grad, {_MAP}) -> Tensor"

    @staticmethod
    def kernel(features: Tensor, grad: Tensor, *pairs: Any) -> Any:
        built = _find(*pairs)
        return built.pool_gradient(_describe, features, built.pool(_describe, features), grad)

    @staticmethod
    def fake(features: Tensor, grad: Tensor, *pairs: Any) -> Tensor:
        return features.new_empty(features.shape)


output_sites = define(_OutputSites, replays=False)
convolve = define(_SparseConv, replays=False)
weight_gradient = define(_WeightGradient, replays=False)
pool = define(_MaxPool, replays=False)
pool_gradient = define(_MaxPoolGradient, replays=False)
convolution_gradients = _SparseConv.gradients


def _adopt(neighbours: NeighbourMap) -> None:
    """Gives tensors to a map of another library's sites."""
    forwards = neighbours.inverted() if neighbours._is_inverted else neighbours

    def read() -> None:
        sites = [torch.as_tensor(end.output_coords()) for end in (forwards.inverted(), forwards)]
        pytorch().built_maps[sites[1]] = forwards._compiled
        neighbours._sites = tuple(sites)

    # They are constants. Tracers and transforms belong to a thread, so another makes them unseen.
    with ThreadPoolExecutor(1) as unseen:
        unseen.submit(read).result()


def pairs_of(neighbours: NeighbourMap) -> tuple[Any, ...]:
    """The map as the operators' last four arguments."""
    if neighbours._sites is None:
        _adopt(neighbours)
    return *neighbours._sites, neighbours._geometry.numbers(), neighbours._is_inverted
