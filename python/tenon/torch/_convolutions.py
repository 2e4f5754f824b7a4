"""The convolutions and pooling, with their gradients."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from tenon import _core
from tenon._arguments import Arguments, cast
from tenon._continuous import Terms
from tenon._libraries import describe
from tenon._sparse import NeighbourMap, Sizes, checked_operands, submanifold_map
from tenon.torch._eager import eager
from tenon.torch._operators import check_tensors, lowered

_Gradients = tuple[Tensor | None, ...]


def _apply(function: Any, work: Any, *tensors: Tensor | None) -> Tensor:
    """Autograd's bookkeeping takes as long as a small convolution, so inference goes round it."""
    needs_gradient = torch.is_grad_enabled() and any(
        tensor is not None and tensor.requires_grad for tensor in tensors
    )
    result: Tensor = (function.apply if needs_gradient else function.compute)(work, *tensors)
    return result


class _SparseConv(torch.autograd.Function):
    @staticmethod
    def compute(pairs: _core.Map, features: Tensor, weights: Tensor, bias: Tensor | None) -> Any:
        return pairs.convolve(describe, features, weights, bias, 0)

    @staticmethod
    def forward(
        ctx: Any, pairs: _core.Map, features: Tensor, weights: Tensor, bias: Tensor | None
    ) -> Any:
        ctx.pairs = pairs
        ctx.save_for_backward(features, weights)
        return _SparseConv.compute(pairs, features, weights, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> _Gradients:
        features, weights = ctx.saved_tensors
        _, needs_features, needs_weights, needs_bias = ctx.needs_input_grad
        grad = grad.contiguous()
        for_features = for_weights = None
        if needs_features:
            for_features = _SparseConv.compute(ctx.pairs.inverted(), grad, weights.mT, None)
        if needs_weights:
            # In the layout of an spconv layer's parameter, autograd need not copy it.
            is_spconvs = weights.movedim(-1, 0).is_contiguous()
            for_weights = torch.empty_like(weights) if is_spconvs else grad.new_empty(weights.shape)
            ctx.pairs.weight_gradient(describe, features, grad, for_weights)
        return None, for_features, for_weights, grad.sum(0) if needs_bias else None


class _MaxPool(torch.autograd.Function):
    @staticmethod
    def compute(pairs: _core.Map, features: Tensor) -> Any:
        return pairs.pool(describe, features)

    @staticmethod
    def forward(ctx: Any, pairs: _core.Map, features: Tensor) -> Any:
        out = _MaxPool.compute(pairs, features)
        ctx.pairs = pairs
        ctx.save_for_backward(features)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> _Gradients:
        # The maxima are found again, so that the next layer may change them in place.
        (features,) = ctx.saved_tensors
        out = _MaxPool.compute(ctx.pairs, features)
        return None, ctx.pairs.pool_gradient(describe, features, out, grad)


class _ListConv(torch.autograd.Function):
    @staticmethod
    def compute(terms: Terms, features: Tensor, filters: Tensor, bias: Tensor | None) -> Any:
        return _core.continuous_conv(describe, terms, features, filters, bias)

    @staticmethod
    def forward(
        ctx: Any, terms: Terms, features: Tensor, filters: Tensor, bias: Tensor | None
    ) -> Any:
        ctx.terms = terms
        # Saving the terms' tensors makes autograd notice if one is changed.
        others = [value for value in vars(terms).values() if isinstance(value, Tensor)]
        ctx.save_for_backward(features, filters, *others)
        return _ListConv.compute(terms, features, filters, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> _Gradients:
        features, filters = ctx.saved_tensors[:2]
        _, needs_features, needs_filters, needs_bias = ctx.needs_input_grad
        grad = grad.contiguous()
        for_features = grad.new_empty(features.shape) if needs_features else None
        for_filters = grad.new_empty(filters.shape) if needs_filters else None
        _core.continuous_gradients(
            describe, ctx.terms, features, filters, grad, for_features, for_filters
        )
        return None, for_features, for_filters, grad.sum(0) if needs_bias else None


def convolve_sites(
    neighbours: NeighbourMap, features: Tensor, weights: Tensor, bias: Tensor | None
) -> Tensor:
    """For callers that have checked the weights' shape."""
    device = "cuda" if features.is_cuda else "cpu"
    if torch.is_autocast_enabled(device):
        features, weights, bias = (lowered(x, device) for x in (features, weights, bias))
    return _apply(_SparseConv, neighbours._compiled, features, weights, bias)


def convolve_list(terms: Terms, bias: Tensor | None = None) -> Tensor:
    check_tensors(terms.call.call, filters=terms.filters, inp_features=terms.features)
    bias = None if bias is None else cast(bias, terms.dtype)
    result: Tensor = cast(_apply(_ListConv, terms, *terms.take_operands(), bias), terms.result_type)
    return result


@eager
def sparse_conv(
    neighbours: NeighbourMap, features: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    """`tenon.sparse_conv`, with gradients for the features, the weights and the bias."""
    call = Arguments("tenon.torch.sparse_conv")
    check_tensors(call.call, features=features, weights=weights)
    if bias is not None:
        check_tensors(call.call, bias=bias)
    return convolve_sites(neighbours, *checked_operands(call, neighbours, features, weights, bias))


@eager
def submanifold_conv(
    coords: Tensor,
    features: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    dilation: Sizes = 1,
) -> Tensor:
    """`sparse_conv` with a submanifold map of `coords`. Rows keep their order."""
    call = Arguments("tenon.torch.submanifold_conv")
    return sparse_conv(submanifold_map(call, coords, weights, dilation), features, weights, bias)


@eager
def sparse_max_pool(neighbours: NeighbourMap, features: Tensor) -> Tensor:
    """Each output is the largest of its inputs and 0. All that equal it get its whole gradient."""
    call = Arguments("tenon.torch.sparse_max_pool")
    check_tensors(call.call, features=features)
    if not isinstance(neighbours, NeighbourMap):
        raise TypeError(f"{call.call}: the map is a {type(neighbours).__name__}.")
    return _apply(_MaxPool, neighbours._compiled, call.floats("features", features))
