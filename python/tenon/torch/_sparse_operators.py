"""Sparse convolution as PyTorch operators, for tracing, export and all but plain gradients.

A graph can hold only tensors and numbers, so there a map is its input sites, its output sites, its
geometry and whether it is inverted. The operators take those four last.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from tenon import _core
from tenon._arguments import Arguments
from tenon._libraries import pytorch
from tenon._sparse import Geometry, NeighbourMap
from tenon.torch._definition import Gradients, Operator, define, total

_MAP = "Tensor inputs, Tensor outputs, int[] geometry, bool inverted"
_SUBMANIFOLD = 0
_describe = pytorch().describe_memory

# By the output sites, which only these operators ever see.
_built_maps = WeakIdKeyDictionary()


def _build(inputs: Tensor, geometry: list[int]) -> tuple[_core.Map, Tensor]:
    coords = Arguments("tenon.NeighbourMap").integers("coords", inputs)
    return _core.build_map(_describe, coords, *Geometry.from_numbers(geometry)), coords


def _find(inputs: Tensor, outputs: Tensor, geometry: list[int], inverted: bool) -> _core.Map:
    if outputs not in _built_maps:
        _built_maps[outputs] = _build(inputs, geometry)[0]
    found: _core.Map = _built_maps[outputs]
    return found.inverted() if inverted else found


def _rows(inputs: Tensor, outputs: Tensor, geometry: list[int], inverted: bool) -> int:
    return (inputs if inverted else outputs).shape[0]


def _flipped(pairs: tuple[Any, ...]) -> tuple[Any, ...]:
    return *pairs[:3], not pairs[3]


class _OutputSites(Operator):
    schema = "output_sites(Tensor inputs, int[] geometry) -> Tensor"

    @staticmethod
    def kernel(inputs: Tensor, geometry: list[int]) -> Tensor:
        built, coords = _build(inputs, geometry)
        outputs: Tensor = built.output_sites(_describe, coords)
        outputs = outputs if inputs.shape[1] == 4 else outputs[:, 1:].clone()
        _built_maps[outputs] = built
        return outputs

    @staticmethod
    def fake(inputs: Tensor, geometry: list[int]) -> Tensor:
        keeps_sites = geometry[0] == _SUBMANIFOLD
        rows = inputs.shape[0] if keeps_sites else torch.library.get_ctx().new_dynamic_size()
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
        taps = math.prod(Geometry.from_numbers(pairs[2]).kernel_size)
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


_output_sites = define(_OutputSites)
convolve = define(_SparseConv)
weight_gradient = define(_WeightGradient)
pool = define(_MaxPool)
pool_gradient = define(_MaxPoolGradient)
convolution_gradients = _SparseConv.gradients


def record_sites(coords: Tensor, geometry: Geometry) -> tuple[Tensor, Tensor]:
    """The input and output sites of a map that is made while PyTorch records."""
    inputs = coords.clone()
    return inputs, _output_sites(inputs, geometry.numbers())


def _read_sites(neighbours: NeighbourMap) -> tuple[Tensor, Tensor]:
    forwards = neighbours.inverted() if neighbours._is_inverted else neighbours
    inputs = torch.as_tensor(forwards.inverted().output_coords())
    outputs = torch.as_tensor(forwards.output_coords())
    if outputs.is_cuda:
        torch.cuda.current_stream(outputs.device).synchronize()
    _built_maps[outputs] = forwards._compiled
    return inputs, outputs


def sites_of(neighbours: NeighbourMap) -> tuple[Tensor, Tensor]:
    if neighbours._recorded is None:
        # The sites of a map that was made beforehand are constants. Tracers and transforms belong
        # to a thread, so another thread reads them unseen.
        with ThreadPoolExecutor(1) as unseen:
            neighbours._recorded = unseen.submit(_read_sites, neighbours).result()
    sites: tuple[Tensor, Tensor] = neighbours._recorded
    return sites


def pairs_of(neighbours: NeighbourMap) -> tuple[Any, ...]:
    """The map as the operators' last four arguments."""
    return *sites_of(neighbours), neighbours._geometry.numbers(), neighbours._is_inverted
