"""The products as PyTorch operators, for autograd, autocast, torch.compile and CUDA graphs."""

from typing import cast

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tenon._core import QuantizedMatrix
from tenon._products import Activation, number_of_activation
from tenon.torch import _experts, _operators
from tenon.torch._layers import run_layers
from tenon.torch._operators import check_tensors
from tenon.torch._quantized import quantized_product


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Returns a @ b, with the shapes and types of `tenon.matmul`."""
    check_tensors("tenon.torch.matmul", a=a, b=b)
    result: Tensor = _operators.matmul(a, b)
    return result


def linear(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, activation: Activation | None = None
) -> Tensor:
    """Returns activation(input @ weight.T + bias).

    Args:
        input: Of shape (..., in_features).
        weight: Of shape (out_features, in_features).
        bias: Of shape (out_features,).
        activation: "relu", "gelu", "gelu_tanh" or "silu".
    """
    are_tensors = isinstance(input, Tensor) and isinstance(weight, Tensor)
    if not are_tensors or not (bias is None or isinstance(bias, Tensor)) or is_compiling():
        _check_linear(input, weight, bias)
    if activation is not None:
        number_of_activation("tenon.torch.linear", activation)
    try:
        result: Tensor = run_layers(activation, input, weight, bias)
    except (TypeError, ValueError, RuntimeError):
        # The kernel makes the same checks, so these are run only for their wording.
        _check_linear(input, weight, bias)
        raise
    return result


def _check_linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    call = "tenon.torch.linear"
    check_tensors(call, input=input, weight=weight)
    if bias is not None:
        check_tensors(call, bias=bias)
    if weight.ndim != 2 or input.ndim == 0 or input.shape[-1] != weight.shape[1]:
        raise ValueError(
            f"{call}: input has shape {tuple(input.shape)} and weight has shape "
            f"{tuple(weight.shape)}, but they must be (..., in) and (out, in)."
        ) from None


def grouped_matmul(
    x: Tensor,
    w: Tensor | QuantizedMatrix,
    offsets: Tensor,
    bias: Tensor | None = None,
    activation: Activation | None = None,
) -> Tensor:
    """`tenon.grouped_matmul` with offsets, and with gradients for x, the bias and a tensor w."""
    call = _experts.CALL
    check_tensors(call, x=x, offsets=offsets)
    if bias is not None:
        check_tensors(call, bias=bias)
    number_of_activation(call, activation)
    if isinstance(w, QuantizedMatrix):
        return cast(Tensor, quantized_product(x, bias, w, activation, offsets))
    check_tensors(call, w=w)
    if (x.ndim, w.ndim, offsets.ndim) != (2, 3, 1) or w.shape[:2] != (*offsets.shape, x.shape[1]):
        raise ValueError(
            f"{call}: x, w and offsets have shapes {tuple(x.shape)}, {tuple(w.shape)} and "
            f"{tuple(offsets.shape)}, but must be (rows, K), (experts, K, N) and (experts,)."
        )
    result: Tensor = _experts.by_rows(x, w, offsets, bias, activation)
    return result


class Linear(torch.nn.Linear):
    """`torch.nn.Linear` on `linear`. Each loads the state of the other."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        activation: Activation | None = None,
    ) -> None:
        number_of_activation("tenon.torch.Linear", activation)
        super().__init__(in_features, out_features, bias, device, dtype)
        self.activation = activation

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias, self.activation)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, activation={self.activation}"


def two_layers(input: Tensor, first: Linear, activation: Activation, second: Linear) -> Tensor:
    """second(activation(first(input))), without their hooks."""
    weight, bias = second.weight, second.bias
    if (
        not isinstance(input, Tensor)
        or weight.shape[1:] != first.weight.shape[:1]
        or is_compiling()
    ):
        return linear(linear(input, first.weight, first.bias, activation), weight, bias)
    try:
        result: Tensor = run_layers(activation, input, first.weight, first.bias, weight, bias)
    except (TypeError, ValueError, RuntimeError):
        _check_linear(input, first.weight, first.bias)
        raise
    return result
