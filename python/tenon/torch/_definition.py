"""Defining a PyTorch operator that every kind of differentiation sees.

torch.library.register_autograd would serve the reverse mode alone, and drop a tangent in silence.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction
from torch.compiler import is_compiling

from tenon._core import are_plain
from tenon.torch._eager import eager

Gradients = tuple[Tensor | None, ...]
_library = torch.library.Library("tenon", "DEF")
_state: Any = torch._C


class Operator:
    """A subclass's methods take the schema's arguments. An optional one defaults to None."""

    schema: str
    kernel: Callable[..., Any]
    quick_kernel: Callable[..., Any] | None = None
    """For an eager call without gradients. It leaves out results that only those need."""
    fake: Callable[..., Any]
    """An empty tensor like the result."""
    gradients: Callable[..., Gradients] | None = None
    """Takes the result's gradient, which arguments need one, and the saved result, first. Of
    several results only the first has a gradient, and they are saved as a list."""
    tangent: Callable[..., Tensor] | None = None
    """Takes the arguments' tangents first."""

    @staticmethod
    def saves_result(*arguments: Any) -> bool:
        return False


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)


def lowered(value: Any, device: str) -> Any:
    """As autocast passes it to a product."""
    is_eligible = (
        isinstance(value, Tensor)
        and value.device.type == device
        and value.dtype in (torch.float32, torch.float16, torch.bfloat16)
    )
    return value.to(torch.get_autocast_dtype(device)) if is_eligible else value


def as_autocast_has_them(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    if _state._is_any_autocast_enabled():
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            arguments = tuple(lowered(value, device) for value in arguments)
    return arguments


def define(parts: type[Operator], *, autocasts: bool = False, replays: bool = True) -> Any:
    """Returns a function that calls the operator, or just its kernel where nothing would notice.

    Without `replays`, the compiler keeps it out of CUDA graphs of its own making.
    """
    name = parts.schema.partition("(")[0]
    tags = [torch.Tag.pt2_compliant_tag, *([] if replays else [torch.Tag.cudagraph_unsafe])]
    _library.define(parts.schema, tags=tuple(tags))
    operator = getattr(torch.ops.tenon, name).default
    _library.impl(name, eager(parts.kernel), "CompositeExplicitAutograd")
    torch.library.register_fake(operator, parts.fake, lib=_library)
    count = len(operator._schema.arguments)
    node = _autograd_node(operator, parts, count)
    _library.impl(name, _autograd_rule(operator, node, count), "Autograd", with_keyset=True)
    for device in ("cpu", "cuda") if autocasts else ():
        _library.impl(name, _autocast_rule(operator, device), f"Autocast{device.upper()}")
    kernel, quick_kernel = parts.kernel, parts.quick_kernel or parts.kernel

    def call(*arguments: Any) -> Any:
        if is_watched(arguments):
            return operator(*arguments)
        if autocasts:
            arguments = as_autocast_has_them(arguments)
        if not (_state.is_grad_enabled() and _state._any_requires_grad(*arguments)):
            return quick_kernel(*arguments)
        absent = [None] * (count - len(arguments))
        return node.apply(partial(kernel, *arguments), *arguments, *absent)

    return call


def is_watched(arguments: tuple[Any, ...]) -> bool:
    """Whether the call must go through the dispatcher, which takes longer than a launch."""
    return bool(
        is_compiling()
        or _state._is_tracing()
        or _state._are_functorch_transforms_active()
        or _state._len_torch_dispatch_stack()
        or _state._is_torch_function_mode_enabled()
        or forward_ad._current_level >= 0
        or not are_plain(arguments)
    )


def _autocast_rule(operator: Any, device: str) -> Callable[..., Any]:
    """As for torch.matmul. torch.library.register_autocast would fix one type for ever."""

    def rule(*arguments: Any) -> Any:
        arguments = tuple(lowered(value, device) for value in arguments)
        with torch.autocast(device, enabled=False):
            return operator(*arguments)

    return rule


def _joined(others: Sequence[Any], tensors: Sequence[Tensor | None]) -> list[Any]:
    return [
        other if tensor is None else tensor for other, tensor in zip(others, tensors, strict=True)
    ]


def _autograd_node(operator: Any, parts: type[Operator], count: int) -> Any:
    """Its `apply` takes a function that computes the result, and then all `count` arguments."""

    def forward(ctx: Any, compute: Callable[[], Any], *arguments: Any) -> Any:
        result = compute()
        results = result if isinstance(result, tuple) else (result,)
        if len(results) > 1 and parts.gradients is not None:
            ctx.mark_non_differentiable(*results[1:])
        tensors = [value if isinstance(value, Tensor) else None for value in arguments]
        ctx.others = [
            value if x is None else None for value, x in zip(arguments, tensors, strict=True)
        ]
        ctx.save_for_backward(*tensors, *(results if parts.saves_result(*arguments) else [None]))
        if forward_ad._current_level >= 0 and parts.tangent is not None:
            ctx.save_for_forward(*tensors)
            ctx.dtype = result.dtype
        ctx.set_materialize_grads(False)
        return result

    def backward(ctx: Any, grad: Tensor | None, *_: Tensor | None) -> Gradients:
        if parts.gradients is None:
            raise NotImplementedError(f"{operator.name()} has no gradient.")
        found: Gradients = ()
        if grad is not None:
            saved = ctx.saved_tensors
            tensors, results = saved[:count], saved[count:]
            result = results[0] if len(results) == 1 else list(results)
            needs = ctx.needs_input_grad[1:]
            found = parts.gradients(grad, needs, result, *_joined(ctx.others, tensors))
        return None, *found, *[None] * (count - len(found))

    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Tensor:
        if parts.tangent is None:
            raise NotImplementedError(f"{operator.name()} has no forward-mode derivative.")
        # An outer forward-mode transform must see this work, but this one must not.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [x if x is None else forward_ad.unpack_dual(x)[0] for x in ctx.saved_tensors]
            return parts.tangent(tangents, *_joined(ctx.others, primals)).to(ctx.dtype)

    steps: list[Callable[..., Any]] = [forward, backward, jvp]
    methods = {step.__name__: staticmethod(step) for step in steps}
    return type(f"Tenon{parts.__name__.lstrip('_')}", (_SingleLevelFunction,), methods)


def _autograd_rule(operator: Any, node: Any, count: int) -> Callable[..., Any]:
    """It works as a built-in operator's does, so torch.func calls it once for each transform."""

    def below_autograd(keys: Any, arguments: Sequence[Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return operator.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

    def rule(keys: Any, *given: Any) -> Any:
        records = torch.is_grad_enabled()
        if forward_ad._current_level < 0 and not (records and torch._C._any_requires_grad(*given)):
            return below_autograd(keys, given)
        arguments = (*given, *[None] * (count - len(given)))
        if not torch._C._are_functorch_transforms_active():
            return node.apply(lambda: below_autograd(keys, given), *arguments)
        pushes_tangents = torch._C._is_fwd_grad_enabled()

        def compute() -> Any:
            # A node's forward turns both modes off, but the outer transforms still need them.
            with torch.set_grad_enabled(records), forward_ad._set_fwd_grad_enabled(pushes_tangents):
                return below_autograd(keys, given)

        with enable_single_level_autograd_function():
            return node.apply(compute, *arguments)

    return rule


def total(*terms: Tensor | None) -> Tensor:
    """The sum of those that exist, of which there is at least one."""
    first, *others = (term for term in terms if term is not None)
    return sum(others, first)
