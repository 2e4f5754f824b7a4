"""torch.ops.tenon.matmul and linear, with their shapes, gradients and autocast rules."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import tenon
from tenon import _core
from tenon._libraries import name_of_type

_library = torch.library.Library("tenon", "DEF")
_Gradients = tuple[Tensor | None, ...]


def check_tensors(call: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{call}: {name} is a {type(value).__name__}, but must be a tensor.")
        if value.layout != torch.strided or value.is_nested:
            raise TypeError(f"{call}: {name} is sparse or nested, but must be dense.")


def lowered(value: Any, device: str) -> Any:
    """As autocast passes it to a product."""
    is_eligible = (
        isinstance(value, Tensor)
        and value.device.type == device
        and value.dtype in (torch.float32, torch.float16, torch.bfloat16)
    )
    return value.to(torch.get_autocast_dtype(device)) if is_eligible else value


def _define(schema: str, kernel: Callable[..., Tensor], fake: Callable[..., Tensor]) -> Any:
    name = schema.partition("(")[0]
    torch.library.define(
        f"tenon::{name}", schema[len(name) :], lib=_library, tags=(torch.Tag.pt2_compliant_tag,)
    )
    operator = getattr(torch.ops.tenon, name).default
    torch.library.impl(f"tenon::{name}", "CompositeExplicitAutograd", kernel, lib=_library)
    torch.library.register_fake(operator, fake, lib=_library)
    for device in ("cpu", "cuda"):
        rule = _autocast_rule(operator, device)
        torch.library.impl(f"tenon::{name}", f"Autocast{device.upper()}", rule, lib=_library)
    return operator


def _autocast_rule(operator: Any, device: str) -> Callable[..., Any]:
    """As for torch.matmul. torch.library.register_autocast would fix one type for ever."""

    def rule(*arguments: Any) -> Any:
        arguments = tuple(lowered(value, device) for value in arguments)
        with torch.autocast(device, enabled=False):
            return operator(*arguments)

    return rule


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


def _product_gradients(grad: Tensor, a: Tensor, b: Tensor, needs: tuple[bool, ...]) -> _Gradients:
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


def _save_for_matmul(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _matmul_backward(ctx: Any, grad: Tensor) -> _Gradients:
    a, b = ctx.saved_tensors
    return _product_gradients(grad, a, b, ctx.needs_input_grad)


def _linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: Any = None
) -> Tensor:
    result: Tensor = tenon.matmul(x, weight.t(), bias=bias, activation=activation)
    return result


def _fake_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: Any = None
) -> Tensor:
    return _fake_matmul(x, weight.t())


def _save_for_linear(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, bias, ctx.activation = inputs
    ctx.save_for_backward(x, weight, bias, output if ctx.activation == "relu" else None)


def _through_smooth_activation(grad: Tensor, before: Tensor, activation: str) -> Any:
    if activation != "silu":
        form = "tanh" if activation == "gelu_tanh" else "none"
        return torch.ops.aten.gelu_backward(grad, before, approximate=form)
    if not torch.is_grad_enabled():
        return torch.ops.aten.silu_backward(grad, before)
    # That operator has no derivative of its own.
    gate = before.sigmoid()
    return grad * gate * (1 + before * (1 - gate))


def _linear_backward(ctx: Any, grad: Tensor) -> _Gradients:
    x, weight, bias, output = ctx.saved_tensors
    if ctx.activation == "relu":
        grad = torch.ops.aten.threshold_backward(grad, output, 0)
    elif ctx.activation is not None:
        # The forward pass never stored the activation's input.
        grad = _through_smooth_activation(grad, linear(x, weight, bias), ctx.activation)
    for_x, for_weight = _product_gradients(grad, x, weight.t(), ctx.needs_input_grad)
    needs_bias = bias is not None and ctx.needs_input_grad[2]
    return (
        for_x,
        None if for_weight is None else for_weight.t(),
        grad.sum_to_size(bias.shape) if needs_bias else None,
        None,
    )


matmul = _define("matmul(Tensor a, Tensor b) -> Tensor", tenon.matmul, _fake_matmul)
torch.library.register_autograd(
    matmul, _matmul_backward, setup_context=_save_for_matmul, lib=_library
)

linear = _define(
    "linear(Tensor input, Tensor weight, Tensor? bias=None, str? activation=None) -> Tensor",
    _linear,
    _fake_linear,
)
torch.library.register_autograd(
    linear, _linear_backward, setup_context=_save_for_linear, lib=_library
)
