"""Attention, on the arrays of any library."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon import _core
from tenon._arguments import Arguments, cast, common_float, type_of
from tenon._libraries import describe, is_tensor


class AttentionTerms(NamedTuple):
    """What tenon::attention_operands and attention_options hold, in the compiled part's order."""

    q: Any
    k: Any
    v: Any
    mask: Any = None
    """A boolean one is uint8."""
    query_offsets: Any = None
    key_offsets: Any = None
    causal: bool = False
    scale: float | None = None
    most_queries: int | None = None
    most_keys: int | None = None


def _broadcast_to(array: Any, shape: Sequence[int]) -> Any:
    if tuple(array.shape) == tuple(shape):
        return array
    if is_tensor(array):
        return array.expand(shape)
    return getattr(array, "__array_namespace__", lambda: np)().broadcast_to(array, shape)


def _common_shape(shapes: list[tuple[int, ...]]) -> tuple[int, ...] | None:
    rank = max(len(shape) for shape in shapes)
    common = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if size != 1 and common[axis] != 1 and size != common[axis]:
                return None
            common[axis] = common[axis] if size == 1 else size
    return tuple(common)


def _last_three(array: Any) -> tuple[int, ...]:
    return (1, 1, 1, *array.shape)[-3:]


def with_four_axes(call: str, q: Any, k: Any, v: Any, mask: Any) -> tuple[Any, ...]:
    """The result's shape, and then each array as [batch, heads, rows, columns]."""
    if mask is None and q.ndim == k.ndim == v.ndim == 4:
        # The usual call has nothing to broadcast, and a small one notices the time to find that.
        of_q, of_k, of_v = q.shape, k.shape, v.shape
        if of_q[0] == of_k[0] == of_v[0] and of_q[1] >= of_k[1] == of_v[1]:
            return (*of_q[:3], of_v[3]), q, k, v, None
    operands = q, k, v
    batch = _common_shape([tuple(x.shape[:-3]) for x in operands])
    if batch is None or min(x.ndim for x in operands) < 2:
        raise ValueError(
            f"{call}: q has shape {tuple(q.shape)}, k {tuple(k.shape)} and v {tuple(v.shape)}, but "
            "they must be [..., heads, tokens, width], with leading axes that broadcast."
        )

    def flatten(array: Any, heads: int) -> Any:
        last = (heads if _last_three(array)[0] == 1 else array.shape[-3], *_last_three(array)[1:])
        whole = _broadcast_to(array, (*batch, *last))
        return whole if len(batch) == 1 else whole.reshape(math.prod(batch), *last)

    key_heads = max(_last_three(k)[0], _last_three(v)[0])
    q, k, v = flatten(q, key_heads), flatten(k, key_heads), flatten(v, key_heads)
    shape = (*batch, *q.shape[1:3], v.shape[3])[-max(x.ndim for x in operands) :]
    if mask is None:
        return shape, q, k, v, None
    scores = (*shape[:-1], k.shape[2])
    if _common_shape([tuple(mask.shape), scores]) != scores:
        raise ValueError(
            f"{call}: the mask has shape {tuple(mask.shape)}, which does not broadcast to that of "
            f"the scores, {scores}."
        )
    if math.prod(mask.shape[:-3]) == 1:
        return shape, q, k, v, mask if mask.ndim == 4 else mask.reshape(1, *_last_three(mask))
    return shape, q, k, v, flatten(mask, 1)


def _operands(check: Arguments, q: Any, k: Any, v: Any) -> list[Any]:
    arrays = [check.floats("q", q), check.floats("k", k), check.floats("v", v)]
    dtype = common_float(*arrays)
    return [cast(array, dtype) for array in arrays]


def _mask(check: Arguments, given: Any, dtype: str) -> Any:
    mask = check.array("mask", given)
    if type_of(mask) == "bool":
        return mask.view(sys.modules["torch"].uint8 if is_tensor(mask) else "uint8")
    mask = check.floats("a mask that is not boolean", mask)
    sums = "float64" if dtype == "float64" else "float32"
    return mask if type_of(mask) == dtype else cast(mask, sums)


def options_of(check: Arguments, causal: Any, scale: Any) -> tuple[bool, float | None]:
    if not isinstance(causal, bool | np.bool_):
        raise TypeError(f"{check.call}: causal is a {type(causal).__name__}, not True or False.")
    return bool(causal), None if scale is None else check.number("scale", scale)


def attention(
    q: Any, k: Any, v: Any, *, mask: Any = None, causal: bool = False, scale: float | None = None
) -> Any:
    """Returns softmax(q @ k.T * scale + mask) @ v for each head, and stores no scores.

    Args:
        q: [..., heads, queries, width]. Leading axes broadcast.
        k: [..., key heads, keys, width]. Each serves heads / key heads neighbouring heads of q.
        v: The same, with any width. No width is more than 256.
        mask: Broadcasts to [..., heads, queries, keys]. False hides a key, and floats are added.
            A query that sees no key gets zeros.
        causal: Whether query i sees only the keys up to i.
        scale: 1 / sqrt(width) by default.
    """
    check = Arguments("tenon.attention")
    q, k, v = _operands(check, q, k, v)
    mask = None if mask is None else _mask(check, mask, type_of(q))
    shape, q, k, v, mask = with_four_axes(check.call, q, k, v, mask)
    terms = AttentionTerms(q, k, v, mask, None, None, *options_of(check, causal, scale))
    out = _core.attention(describe, terms)
    return out if len(shape) == 4 else out.reshape(shape)


def offsets_beside(check: Arguments, role: str, given: Any, q: Any) -> Any:
    """As int32. For a tensor, also a tensor on its device."""
    if is_tensor(q) and is_tensor(given) and type_of(given) == "int64":
        # No wait: what is out of range stays so.
        given = given.clamp(-1, 2**31 - 1).int()
    offsets = check.integers(role, given)
    return sys.modules["torch"].as_tensor(offsets, device=q.device) if is_tensor(q) else offsets


def varlen_attention(
    q: Any,
    k: Any,
    v: Any,
    query_offsets: Any,
    key_offsets: Any,
    *,
    causal: bool = False,
    scale: float | None = None,
    most_queries: int | None = None,
    most_keys: int | None = None,
) -> Any:
    """`attention` within each of several sequences, which lie end to end.

    Args:
        q, k, v: [tokens, heads, width].
        query_offsets, key_offsets: Where each sequence starts, and then the number of tokens.
        most_queries, most_keys: At least the longest sequence's. With both, a call on CUDA does not
            wait to read the offsets, and bad ones fail on the device.
    """
    check = Arguments("tenon.varlen_attention")
    q, k, v = _operands(check, q, k, v)
    offsets = (
        offsets_beside(check, "query_offsets", query_offsets, q),
        offsets_beside(check, "key_offsets", key_offsets, q),
    )
    longest = [
        None if given is None else check.sizes(role, given, 1)[0]
        for role, given in (("most_queries", most_queries), ("most_keys", most_keys))
    ]
    causal, scale = options_of(check, causal, scale)
    terms = AttentionTerms(q, k, v, None, *offsets, causal, scale, longest[0], longest[1])
    return _core.attention(describe, terms)
