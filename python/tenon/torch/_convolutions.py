"""The convolutions and pooling, with their gradients."""

from typing import Any

import torch
from torch import Tensor

from tenon import _core
from tenon._arguments import Arguments, cast
from tenon._continuous import Terms
from tenon._libraries import describe, pytorch
from tenon._sparse import NeighbourMap, Sizes, checked_operands, submanifold_map
from tenon.torch import _sparse_operators as operators
from tenon.torch._definition import Gradients, lowered
from tenon.torch._eager import eager
from tenon.torch._operators import check_tensors


def _needs_operators() -> bool:
    """Plain calls and their gradients go round the dispatcher, which is slow from Python."""
    return pytorch().is_recording() or pytorch().in_forward_mode()


def _apply(function: Any, work: Any, *tensors: Tensor | None) -> Tensor:
    """Autograd's bookkeeping takes as long as a small convolution, so inference goes round it."""
    needs_gradient = torch.is_grad_enabled() and any(
        tensor is not None and tensor.requires_grad for tensor in tensors
    )
    result: Tensor = (function.apply if needs_gradient else function.compute)(work, *tensors)
    return result


class _SparseConv(torch.autograd.Function):
    @staticmethod
    def compute(neighbours: NeighbourMap, features: Tensor, weights: Tensor, bias: Any) -> Any:
        return neighbours._compiled.convolve(describe, features, weights, bias, 0)

    @staticmethod
    def forward(
        ctx: Any, neighbours: NeighbourMap, features: Tensor, weights: Tensor, bias: Tensor | None
    ) -> Any:
        ctx.neighbours = neighbours
        ctx.save_for_backward(features, weights)
        return _SparseConv.compute(neighbours, features, weights, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        features, weights = ctx.saved_tensors
        _, needs_features, needs_weights, needs_bias = ctx.needs_input_grad
        if torch.is_grad_enabled() or _needs_operators():
            arguments = features, weights, None, *operators.pairs_of(ctx.neighbours)
            needs = ctx.needs_input_grad[1:]
            return None, *operators.convolution_gradients(grad, needs, None, *arguments)
        pairs, grad = ctx.neighbours._compiled, grad.contiguous()
        for_features = for_weights = None
        if needs_features:
            for_features = pairs.inverted().convolve(describe, grad, weights.mT, None, 0)
        if needs_weights:
            # In the layout of an spconv layer's parameter, autograd need not copy it.
            is_spconvs = weights.movedim(-1, 0).is_contiguous()
            for_weights = (
                torch.empty_like(weights) if is_spconvs else weights.new_empty(weights.shape)
            )
            pairs.weight_gradient(describe, features, grad, for_weights)
        return None, for_features, for_weights, grad.sum(0) if needs_bias else None


class _MaxPool(torch.autograd.Function):
    @staticmethod
    def compute(neighbours: NeighbourMap, features: Tensor) -> Any:
        return neighbours._compiled.pool(describe, features)

    @staticmethod
    def forward(ctx: Any, neighbours: NeighbourMap, features: Tensor) -> Any:
        ctx.neighbours = neighbours
        ctx.save_for_backward(features)
        return _MaxPool.compute(neighbours, features)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (features,) = ctx.saved_tensors
        if torch.is_grad_enabled() or _needs_operators():
            pairs = operators.pairs_of(ctx.neighbours)
            return None, operators.pool_gradient(features, grad, *pairs)
        # The maxima are found again, so that the next layer may change them in place.
        out = _MaxPool.compute(ctx.neighbours, features)
        return None, ctx.neighbours._compiled.pool_gradient(describe, features, out, grad)


class _ListGradients(torch.autograd.Function):
    """Unlike once_differentiable, it refuses also where the result's gradient is a constant."""

    @staticmethod
    def forward(ctx: Any, terms: Terms, needs: tuple[bool, bool], *tensors: Tensor) -> Any:
        features, filters, grad = tensors
        for_features = features.new_empty(features.shape) if needs[0] else None
        for_filters = filters.new_empty(filters.shape) if needs[1] else None
        _core.continuous_gradients(
            describe, terms, features, filters, grad.contiguous(), for_features, for_filters
        )
        return for_features, for_filters

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Gradients:
        raise NotImplementedError("tenon: continuous convolution has no second derivative.")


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
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        needs = ctx.needs_input_grad
        found = _ListGradients.apply(ctx.terms, needs[1:3], *ctx.saved_tensors[:2], grad)
        return None, *found, grad.sum(0) if needs[3] else None


def convolve_sites(
    neighbours: NeighbourMap, features: Tensor, weights: Tensor, bias: Tensor | None
) -> Tensor:
    """For callers that have checked the weights' shape."""
    device = "cuda" if features.is_cuda else "cpu"
    if torch.is_autocast_enabled(device):
        features, weights, bias = (lowered(x, device) for x in (features, weights, bias))
    if _needs_operators():
        result: Tensor = operators.convolve(
            features, weights, bias, *operators.pairs_of(neighbours)
        )
        return result
    return _apply(_SparseConv, neighbours, features, weights, bias)


def convolve_list(terms: Terms, bias: Tensor | None = None) -> Tensor:
    check_tensors(terms.call.call, filters=terms.filters, inp_features=terms.features)
    if pytorch().is_recording():
        raise NotImplementedError(
            f"{terms.call.call}: it does not work under tracing, export or torch.func."
        )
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
    features = call.floats("features", features)
    if _needs_operators():
        result: Tensor = operators.pool(features, *operators.pairs_of(neighbours))
        return result
    return _apply(_MaxPool, neighbours, features)
