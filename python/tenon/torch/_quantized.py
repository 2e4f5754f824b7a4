"""A linear layer whose weights are in 4 or 8 bits."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tenon._arguments import Arguments
from tenon._core import QuantizedMatrix
from tenon._products import matmul
from tenon._quantized import Format, bits_of, quantize
from tenon.torch._definition import lowered
from tenon.torch._eager import eager
from tenon.torch._operators import check_tensors, times_slope

_CALL = "tenon.torch.QuantizedLinear"
_VERSION = 1
_STORED = ("layout", "integers", "scales", "zero_points")


class _Product(torch.autograd.Function):
    """The backward pass decodes the weights to a temporary matrix."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Any, weights: QuantizedMatrix, activation: Any) -> Any:
        ctx.weights, ctx.activation = weights, activation
        ctx.save_for_backward(*((x, bias) if activation else ()))
        return matmul(x, weights, bias=bias, activation=activation)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.activation:
            x, bias = ctx.saved_tensors
            grad = times_slope(grad, matmul(x, ctx.weights, bias=bias), ctx.activation)
        needs_x, needs_bias, *_ = ctx.needs_input_grad
        return (
            matmul(grad, ctx.weights.dequantize().T, out_dtype=grad.dtype) if needs_x else None,
            grad.sum_to_size(grad.shape[-1:]) if needs_bias else None,
            None,
            None,
        )


@eager
def _linear(x: Tensor, bias: Any, weights: QuantizedMatrix, activation: Any) -> Any:
    if torch.is_autocast_enabled("cpu"):
        x = lowered(x, "cpu")
    if torch.is_grad_enabled():
        return _Product.apply(x, bias, weights, activation)
    return matmul(x, weights, bias=bias, activation=activation)


class QuantizedLinear(torch.nn.Module):
    """A linear layer on a CPU, with frozen weights from `tenon.quantize`.

    It shares the bias of `linear`, and keeps the activation of a `tenon.torch.Linear`. From a layer
    on the meta device it starts as zeros, ready for `load_state_dict`.
    """

    def __init__(
        self,
        linear: torch.nn.Linear,
        format: Format = "int4",
        group_size: int | None = 128,
        *,
        round_activations: bool = False,
    ) -> None:
        if not isinstance(linear, torch.nn.Linear):
            raise TypeError(f"{_CALL}: linear is a {type(linear).__name__}, not a torch.nn.Linear.")
        bits_of(Arguments(_CALL), format, group_size)
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self.activation = getattr(linear, "activation", None)
        weight: Tensor = linear.weight
        bias = linear.bias
        if weight.is_meta:
            weight = torch.zeros((), device="cpu").expand(weight.shape)
            if bias is not None:
                bias = torch.nn.Parameter(torch.zeros_like(bias, device="cpu"))
        self.register_parameter("bias", bias)
        self.quantized = quantize(weight.T, format, group_size, round_activations=round_activations)

    def forward(self, input: Tensor) -> Tensor:
        check_tensors(_CALL, input=input)
        result: Tensor = _linear(input, self.bias, self.quantized, self.activation)
        return result

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"format={self.quantized.format}, group_size={self.quantized.group_size}"
        )

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        integers, scales, zero_points = (part.T for part in self.quantized.parts())
        bits = 4 if self.quantized.format == "int4" else 8
        if bits == 4:
            integers = torch.nn.functional.pad(integers, (0, self.in_features % 2))
            integers = integers[:, ::2] | integers[:, 1::2] << 4
        numbers = [_VERSION, bits, self.quantized.group_size or 0, self.in_features]
        layout = torch.tensor(numbers, dtype=torch.int64, device="cpu")
        for name, tensor in zip(_STORED, (layout, integers, scales, zero_points), strict=True):
            destination[prefix + name] = tensor.contiguous()

    def _load_from_state_dict(self, state: Any, prefix: str, *others: Any) -> None:
        _metadata, _strict, missing, _unexpected, errors = others
        stored = {name: state.get(prefix + name) for name in _STORED}
        own = {prefix + name for name in _STORED}
        rest = {key: value for key, value in state.items() if key not in own}
        super()._load_from_state_dict(rest, prefix, *others)
        absent = [prefix + name for name, tensor in stored.items() if tensor is None]
        missing += absent
        if absent and len(absent) < len(_STORED):
            errors.append(f"Quantized weights load only as a whole, but {absent} are missing.")
        elif not absent:
            try:
                self.quantized = self._from_stored(stored)
            except (TypeError, ValueError) as problem:
                errors.append(f"In the quantized weights of {prefix[:-1]!r}: {problem}")

    def _from_stored(self, stored: Mapping[str, Tensor]) -> QuantizedMatrix:
        check_tensors(_CALL, **stored)
        layout = stored["layout"].flatten().tolist()
        if len(layout) != 4 or layout[0] != _VERSION or layout[1] not in (4, 8):
            raise ValueError(f"layout is {layout}, but this release reads [1, 4 or 8, group, in].")
        _, bits, group_size, in_features = layout
        integers = stored["integers"].cpu()
        shape = (self.out_features, -(-self.in_features * bits // 8))
        if (in_features, integers.shape, integers.dtype) != (self.in_features, shape, torch.uint8):
            raise ValueError(
                f"integers is {tuple(integers.shape)} of {integers.dtype} for {in_features} "
                f"features, but must be {shape} of torch.uint8 for {self.in_features}."
            )
        if bits == 4:
            integers = torch.stack([integers & 15, integers >> 4], -1).flatten(1)[:, :in_features]
        return quantize(
            integers.T,
            "int4" if bits == 4 else "int8",
            group_size or None,
            stored["scales"].cpu().t(),
            stored["zero_points"].cpu().t(),
            self.quantized.round_activations,
        )
