"""Sparse convolution and pooling, with their gradients."""

from typing import Any

import torch
from torch import Tensor

from tenon._arguments import Arguments
from tenon._libraries import pytorch
from tenon._sparse import NeighbourMap, Sizes, checked_operands, submanifold_map
from tenon.torch import _sparse_operators as operators
from tenon.torch._definition import Gradients, lowered
from tenon.torch._eager import eager
from tenon.torch._operators import check_tensors

_library = pytorch()
_describe = _library.describe_memory


def needs_operators() -> bool:
    """Plain calls and their gradients go round the dispatcher, which is slow from Python."""
    is_compiling = torch.compiler.is_dynamo_compiling()
    return is_compiling or _library.is_recording() or _library.in_forward_mode()


@eager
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
        return neighbours._compiled.convolve(_describe, features, weights, bias, 0)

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
        if torch.is_grad_enabled() or needs_operators():
            arguments = features, weights, None, *operators.pairs_of(ctx.neighbours)
            needs = ctx.needs_input_grad[1:]
            return None, *operators.convolution_gradients(grad, needs, None, *arguments)
        pairs, grad = ctx.neighbours._compiled, grad.contiguous()
        for_features = for_weights = None
        if needs_features:
            for_features = pairs.inverted().convolve(_describe, grad, weights.mT, None, 0)
        if needs_weights:
            # In the layout of an spconv layer's parameter, autograd need not copy it.
            is_spconvs = weights.movedim(-1, 0).is_contiguous()
            for_weights = (
                torch.empty_like(weights) if is_spconvs else weights.new_empty(weights.shape)
            )
            pairs.weight_gradient(_describe, features, grad, for_weights)
        return None, for_features, for_weights, grad.sum(0) if needs_bias else None


class _MaxPool(torch.autograd.Function):
    @staticmethod
    def compute(neighbours: NeighbourMap, features: Tensor) -> Any:
        return neighbours._compiled.pool(_describe, features)

    @staticmethod
    def forward(ctx: Any, neighbours: NeighbourMap, features: Tensor) -> Any:
        ctx.neighbours = neighbours
        ctx.save_for_backward(features)
        return _MaxPool.compute(neighbours, features)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (features,) = ctx.saved_tensors
        if torch.is_grad_enabled() or needs_operators():
            pairs = operators.pairs_of(ctx.neighbours)
            return None, operators.pool_gradient(features, grad, *pairs)
        # The maxima are found again, so that the next layer may change them in place.
        out = _MaxPool.compute(ctx.neighbours, features)
        return None, ctx.neighbours._compiled.pool_gradient(_describe, features, out, grad)


def convolve_sites(
    neighbours: NeighbourMap, features: Tensor, weights: Tensor, bias: Tensor | None
) -> Tensor:
    """For callers that have checked the weights' shape."""
    device = "cuda" if features.is_cuda else "cpu"
    if torch.is_autocast_enabled(device):
        features, weights, bias = (lowered(x, device) for x in (features, weights, bias))
    if needs_operators():
        result: Tensor = operators.convolve(
            features, weights, bias, *operators.pairs_of(neighbours)
        )
        return result
    return _apply(_SparseConv, neighbours, features, weights, bias)


def sparse_conv(
    neighbours: NeighbourMap, features: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    """`tenon.sparse_conv`, with gradients for the features, the weights and the bias."""
    call = Arguments("tenon.torch.sparse_conv")
    check_tensors(call.call, features=features, weights=weights)
    if bias is not None:
        check_tensors(call.call, bias=bias)
    return convolve_sites(neighbours, *checked_operands(call, neighbours, features, weights, bias))


def submanifold_conv(
    coords: Tensor,
    features: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    dilation: Sizes = 1,
    allow_duplicates: bool = False,
) -> Tensor:
    """`sparse_conv` with a submanifold map of `coords`. Rows keep their order."""
    call = Arguments("tenon.torch.submanifold_conv")
    neighbours = submanifold_map(call, coords, weights, dilation, allow_duplicates)
    return sparse_conv(neighbours, features, weights, bias)


def sparse_max_pool(neighbours: NeighbourMap, features: Tensor) -> Tensor:
    """Each output is the largest of its inputs. All that equal it get its whole gradient."""
    call = Arguments("tenon.torch.sparse_max_pool")
    check_tensors(call.call, features=features)
    if not isinstance(neighbours, NeighbourMap):
        raise TypeError(f"{call.call}: the map is a {type(neighbours).__name__}.")
    features = call.floats("features", features)
    if needs_operators():
        result: Tensor = operators.pool(features, *operators.pairs_of(neighbours))
        return result
    return _apply(_MaxPool, neighbours, features)
