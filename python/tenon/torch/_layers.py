"""A linear layer, or two with an activation between them, in eager mode.

One autograd node serves both layers, so that the activation and its gradient can each be part of a
product. It also takes the host less time than the operator's general node.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import _SingleLevelFunction

from tenon import _core
from tenon._libraries import pytorch
from tenon._products import ACTIVATIONS
from tenon.torch import _operators
from tenon.torch._definition import Gradients, as_autocast_has_them, is_watched, needs_gradient
from tenon.torch._operators import linear_kernel, times_slope

_UNFUSED: dict[str | None, Callable[[Tensor], Tensor]] = {
    "gelu": torch.nn.functional.gelu,
    "gelu_tanh": partial(torch.nn.functional.gelu, approximate="tanh"),
    "silu": torch.nn.functional.silu,
}
_describe = pytorch().describe_memory
_product = partial(_core.product, _describe)
_state: Any = torch._C


def run_layers(activation: str | None, *tensors: Any) -> Any:
    """Takes the input, a weight and a bias, and then perhaps the second layer's."""
    if is_watched(tensors):
        hidden = _by_operators(activation, *tensors[:3])
        return _operators.linear(hidden, *tensors[3:]) if len(tensors) > 3 else hidden
    tensors = as_autocast_has_them(tensors)
    if _state.is_grad_enabled() and _state._any_requires_grad(*tensors):
        return TenonLayers.apply(activation, *tensors)
    x, weight, bias, *second = tensors
    hidden = linear_kernel(x, weight, bias, activation)
    return linear_kernel(hidden, *second) if second else hidden


def _by_operators(activation: str | None, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    if activation in _UNFUSED and needs_gradient(x, weight, bias):
        # Backward needs the activation's input, and saving it is quicker than recomputing it.
        return _UNFUSED[activation](_operators.linear(x, weight, bias, None))
    return _operators.linear(x, weight, bias, activation)


def _as_rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.unsqueeze(0) if x.ndim == 1 else x.flatten(0, -2)


def _is_16_bit_on_gpu(x: Tensor) -> bool:
    return x.is_cuda and x.itemsize == 2


def _activate(activation: str, x: Tensor, weight: Tensor, bias: Any) -> tuple[Tensor, Tensor]:
    """The activation's input and output. For ReLU, the output stands for both."""
    if activation == "relu":
        after = linear_kernel(x, weight, bias, activation)
        return after, after
    number = ACTIVATIONS.index(activation)
    if _is_16_bit_on_gpu(x) and (
        both := _core.activate_and_keep(_describe, x, weight, bias, number)
    ):
        return both
    before = linear_kernel(x, weight, bias)
    return before, _UNFUSED[activation](before)


def _through_both(
    activation: str, grad: Tensor, weight: Tensor, before: Tensor, is_direct: bool
) -> Any:
    """The gradient of an activation's input, from that of the layer after it."""
    if is_direct and _is_16_bit_on_gpu(grad):
        number = ACTIVATIONS.index(activation)
        if (found := _core.multiply_by_slope(_describe, grad, weight, before, number)) is not None:
            return found
    return times_slope(_operators.matmul(grad, weight).to(before.dtype), before, activation)


def _parameter_gradients(
    product: Callable[..., Any], grad: Tensor, x: Tensor, bias: Any, needs: tuple[bool, ...]
) -> Gradients:
    rows = _as_rows(grad)
    for_weight = product(rows.t(), _as_rows(x)) if needs[0] else None
    if not needs[1]:
        return for_weight, None
    if bias.shape != rows.shape[1:]:
        return for_weight, grad.sum_to_size(bias.shape)
    # There a product reads a large gradient in two thirds of the time that PyTorch's sum takes.
    is_large = _is_16_bit_on_gpu(rows) and rows.numel() >= 1 << 24
    return for_weight, product(rows.new_ones(len(rows)), rows) if is_large else rows.sum(0)


class TenonLayers(_SingleLevelFunction):
    apply: Any

    @staticmethod
    def forward(
        ctx: Any, activation: str | None, x: Tensor, weight: Tensor, bias: Any, *second: Any
    ) -> Any:
        ctx.activation = activation
        if activation is None:
            ctx.save_for_backward(x, weight, bias)
            return linear_kernel(x, weight, bias)
        before, hidden = _activate(activation, x, weight, bias)
        ctx.save_for_backward(x, weight, bias, before, hidden if second else None, *second)
        return linear_kernel(hidden, *second) if second else hidden

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        activation, needs, saved = ctx.activation, ctx.needs_input_grad, ctx.saved_tensors
        is_direct = not (_state.is_grad_enabled() or is_watched((grad, *saved)))
        product = _product if is_direct else _operators.matmul
        x, weight, bias, *rest = saved
        of_second: Gradients = ()
        if activation is not None:
            if _state.is_grad_enabled():
                # What forward kept has no history, and a second derivative needs one.
                rest[0] = _operators.linear(x, weight, bias)
                rest[1] = _UNFUSED.get(activation, torch.relu)(rest[0])
            before, hidden, *second = rest
            if second:
                of_second = _parameter_gradients(product, grad, hidden, second[1], needs[4:])
                if not any(needs[:4]):
                    return None, None, None, None, *of_second
                grad = _through_both(activation, grad, second[0], before, is_direct)
            else:
                grad = times_slope(grad, before, activation)
        for_x = product(grad, weight) if needs[1] else None
        return None, for_x, *_parameter_gradients(product, grad, x, bias, needs[2:]), *of_second
