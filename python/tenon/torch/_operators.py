"""torch.ops.tenon.matmul and linear, with their shapes and derivatives."""

from typing import Any

import torch
from torch import Tensor

from tenon import _core
from tenon._libraries import name_of_type, pytorch
from tenon._products import number_of_activation
from tenon.torch._definition import Gradients, Operator, define, total

_describe = pytorch().describe_memory


def check_tensors(call: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{call}: {name} is a {type(value).__name__}, but must be a tensor.")
        if value.layout != torch.strided or value.is_nested:
            raise TypeError(f"{call}: {name} is sparse or nested, but must be dense.")


def _fake_matmul(a: Tensor, b: Tensor) -> Tensor:
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(
            f"tenon.matmul: a has shape {tuple(a.shape)} and b has shape {tuple(b.shape)}, "
            "but a needs as many columns as b has rows."
        )
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    cols = b.shape[-1:] if b.ndim > 1 else ()
    dtype = _core.result_type(name_of_type(a.dtype), name_of_type(b.dtype))
    return a.new_empty((*batch, *a.shape[-2:-1], *cols), dtype=getattr(torch, dtype))


def _product_gradients(grad: Tensor, a: Tensor, b: Tensor, needs: tuple[bool, ...]) -> Gradients:
    left, right = a, b
    if b.ndim == 1:
        right, grad = b.unsqueeze(-1), grad.unsqueeze(-1)
    if a.ndim == 1:
        left, grad = a.unsqueeze(0), grad.unsqueeze(-2)
    for_a = for_b = None
    if needs[0]:
        for_a = matmul(grad, right.mT).sum_to_size(left.shape).view(a.shape)
    if needs[1] and right.ndim == 2:
        # The sum over the batch is part of one product, whose result lies as b does.
        left, grad = left.flatten(0, -2), grad.flatten(0, -2)
        for_b = matmul(grad.mT, left).mT if right.mT.is_contiguous() else matmul(left.mT, grad)
        for_b = for_b.squeeze(-1) if b.ndim == 1 else for_b
    elif needs[1]:
        for_b = matmul(left.mT, grad).sum_to_size(b.shape)
    return for_a, for_b


class _Matmul(Operator):
    schema = "matmul(Tensor a, Tensor b) -> Tensor"
    fake = staticmethod(_fake_matmul)

    @staticmethod
    def kernel(a: Tensor, b: Tensor) -> Any:
        return _core.product(_describe, a, b)

    @staticmethod
    def gradients(
        grad: Tensor, needs: tuple[bool, ...], _: None, a: Tensor, b: Tensor
    ) -> Gradients:
        return _product_gradients(grad, a, b, needs)

    @staticmethod
    def tangent(tangents: Gradients, a: Tensor, b: Tensor) -> Tensor:
        of_a, of_b = tangents
        return total(
            None if of_a is None else matmul(of_a, b), None if of_b is None else matmul(a, of_b)
        )


def times_slope(change: Tensor, before: Tensor, activation: str) -> Any:
    """`before` is the activation's input. For ReLU, its output does as well."""
    if activation == "relu":
        return torch.ops.aten.threshold_backward(change, before, 0)
    if activation != "silu":
        form = "tanh" if activation == "gelu_tanh" else "none"
        return torch.ops.aten.gelu_backward(change, before, approximate=form)
    if not torch.is_grad_enabled() and not pytorch().in_forward_mode():
        return torch.ops.aten.silu_backward(change, before)
    # That operator has no derivative of its own.
    gate = before.sigmoid()
    return change * gate * (1 + before * (1 - gate))


class _Linear(Operator):
    schema = (
        "linear(Tensor input, Tensor weight, Tensor? bias=None, str? activation=None) -> Tensor"
    )

    @staticmethod
    def kernel(x: Tensor, weight: Tensor, bias: Any = None, activation: Any = None) -> Any:
        number = 0 if activation is None else number_of_activation("tenon.linear", activation)
        return _core.matmul(
            _describe, x, weight, None, 1.0, 0.0, bias, number, None, None, None, None, 0, True
        )

    @staticmethod
    def fake(x: Tensor, weight: Tensor, bias: Any = None, activation: Any = None) -> Tensor:
        if weight.ndim != 2:
            raise ValueError(f"tenon.linear: weight has {weight.ndim} axes, but needs 2.")
        return _fake_matmul(x, weight.t())

    @staticmethod
    def saves_result(*arguments: Any) -> bool:
        return bool(arguments[3] == "relu")

    @staticmethod
    def gradients(
        grad: Tensor, needs: tuple[bool, ...], result: Tensor | None, *arguments: Any
    ) -> Gradients:
        x, weight, bias, activation = arguments
        if activation is not None:
            # A graph that holds this operator has not stored the activation's input.
            before = linear(x, weight, bias) if result is None else result
            grad = times_slope(grad, before, activation)
        for_x, for_transpose = _product_gradients(grad, x, weight.t(), needs)
        for_weight = None if for_transpose is None else for_transpose.t()
        return for_x, for_weight, grad.sum_to_size(bias.shape) if needs[2] else None

    @staticmethod
    def tangent(tangents: Gradients, x: Tensor, weight: Tensor, bias: Any, activation: Any) -> Any:
        of_x, of_weight, of_bias, _ = tangents
        change = total(
            None if of_x is None else linear(of_x, weight),
            None if of_weight is None else linear(x, of_weight),
            None if of_bias is None else of_bias.expand(*x.shape[:-1], len(weight)).clone(),
        )
        if activation is None:
            return change
        before = linear(x, weight, bias)
        return times_slope(change.to(before.dtype), before, activation)


matmul = define(_Matmul, autocasts=True)
linear = define(_Linear, autocasts=True)
linear_kernel = _Linear.kernel
