"""Tenon's attention in the models of `transformers`."""

from typing import Any

from torch import Tensor, nn

from tenon.torch._attention import scaled_dot_product_attention

# What some models pass, and only their own attention computes.
_UNSUPPORTED = ("softcap", "s_aux", "head_mask", "position_bias")


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    for name in _UNSUPPORTED:
        if options.get(name) is not None:
            raise NotImplementedError(f"This model's attention has {name}, which Tenon's lacks.")
    if is_causal is None:
        is_causal = getattr(module, "is_causal", True)
    # A mask is causal by itself, and one query is the latest token, which sees all keys.
    is_causal = bool(is_causal and attention_mask is None and query.shape[2] > 1)
    out = scaled_dot_product_attention(
        query, key, value, attention_mask, dropout, is_causal, scaling, enable_gqa=True
    )
    return out.transpose(1, 2).contiguous(), None


def register_with_transformers() -> None:
    """After this, a model takes `attn_implementation="tenon"`."""
    from transformers import AttentionInterface, AttentionMaskInterface

    AttentionInterface.register("tenon", _attention)
    AttentionMaskInterface.register("tenon", AttentionMaskInterface()["sdpa"])
