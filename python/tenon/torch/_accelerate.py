"""Moving an existing model onto Tenon's layers."""

from typing import Any, TypeGuard, TypeVar

import torch
from torch import Tensor, nn

from tenon._products import Activation
from tenon.torch._attention import can_attend, scaled_dot_product_attention
from tenon.torch._products import Linear, linear, two_layers
from tenon.torch._transformers import use_where_it_can

_Model = TypeVar("_Model", bound=nn.Module)


def _activation_of(module: nn.Module) -> Activation | None:
    if type(module) is nn.GELU:
        return "gelu_tanh" if module.approximate == "tanh" else "gelu"
    return "relu" if type(module) is nn.ReLU else "silu" if type(module) is nn.SiLU else None


def _is_observed(module: nn.Module) -> bool:
    """Whether calling it does more than its class's `forward`."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in module.__dict__
    )


def _is_bare_linear(module: nn.Module) -> TypeGuard[Linear]:
    return type(module) is Linear and module.activation is None and not _is_observed(module)


class Sequential(nn.Sequential):
    """An activation is fused into the linear layers beside it, unless one of them has a hook."""

    def forward(self, input: Any) -> Any:
        modules = list(self)
        while modules:
            module = modules.pop(0)
            if not (
                modules
                and (activation := _activation_of(modules[0]))
                and _is_bare_linear(module)
                and not _is_observed(modules[0])
                and not nn.modules.module._has_any_global_hook()
            ):
                input = module(input)
                continue
            modules.pop(0)
            # The next layer is left for an activation of its own, if it has one.
            after = modules[0] if modules and not any(map(_activation_of, modules[1:2])) else None
            if after is not None and _is_bare_linear(after):
                input = two_layers(input, module, activation, after)
                modules.pop(0)
            else:
                input = linear(input, module.weight, module.bias, activation)
        return input


class MultiheadAttention(nn.MultiheadAttention):
    """Calls that want the weights, dropout or another thing that Tenon lacks stay PyTorch's."""

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        masks = key_padding_mask, attn_mask
        if (
            need_weights
            or query.is_nested
            or query.ndim != 3
            or self.bias_k is not None
            or self.add_zero_attn
            or not self._qkv_same_embed_dim
            or (is_causal and attn_mask is None)
            or not can_attend(query, self.head_dim, self.dropout * self.training, *masks)
        ):
            options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
            return super().forward(query, key, value, *options)
        weight, bias = self.in_proj_weight, self.in_proj_bias
        if query is key and key is value:
            projected = list(linear(query, weight, bias).chunk(3, -1))
        else:
            biases = [None] * 3 if bias is None else bias.chunk(3)
            projected = list(map(linear, (query, key, value), weight.chunk(3), biases))
        order = (0, 2, 1, 3) if self.batch_first else (1, 2, 0, 3)
        q, k, v = (x.unflatten(-1, (self.num_heads, -1)).permute(order) for x in projected)
        # The flag promises that the mask is the causal one.
        is_causal = is_causal and key_padding_mask is None
        mask = None if is_causal else self._mask(q, *masks)
        out = scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal)
        out = out.transpose(1, 2) if self.batch_first else out.permute(2, 0, 1, 3)
        return linear(out.flatten(2), self.out_proj.weight, self.out_proj.bias), None

    def _mask(self, q: Tensor, of_keys: Tensor | None, of_pairs: Tensor | None) -> Tensor | None:
        """Merges both into one additive mask. In a boolean one, True hides a key."""
        masks = [] if of_keys is None else [of_keys[:, None, None]]
        if of_pairs is not None:
            masks.append(of_pairs if of_pairs.ndim == 2 else of_pairs.unflatten(0, q.shape[:2]))
        added = [
            torch.where(mask, -torch.inf, q.new_zeros(())) if mask.dtype == torch.bool else mask
            for mask in masks
        ]
        return sum(added[1:], added[0]) if added else None


def _has_plain_weights(module: nn.Module) -> bool:
    return all(type(x) is nn.Parameter and x.is_floating_point() for x in module.parameters())


def accelerate(model: _Model) -> _Model:
    """Moves a model's linear layers and attention onto Tenon, in place, and returns it.

    Each module keeps its identity, parameters and hooks, so the `state_dict`, tied weights and
    optimisers are as they were. It takes `nn.Linear`, `nn.MultiheadAttention`, the activations that
    follow a linear layer in an `nn.Sequential`, and the attention of `transformers`. It leaves
    subclasses of those layers alone.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"tenon.torch.accelerate: model is a {type(model).__name__}, not a Module.")
    for module in model.modules():
        if type(module) is nn.Linear and _has_plain_weights(module):
            module.__class__ = Linear
            module.activation = None  # type: ignore[assignment]
        elif type(module) is nn.MultiheadAttention and _has_plain_weights(module):
            module.__class__ = MultiheadAttention
        elif type(module) is nn.Sequential and any(map(_activation_of, module)):
            module.__class__ = Sequential
        elif hasattr(module, "set_attn_implementation"):
            use_where_it_can(module)
    return model
