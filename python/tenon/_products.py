"""Matrix products."""

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, cast

from tenon import _core
from tenon._arguments import Arguments
from tenon._core import PackedMatrix
from tenon._libraries import describe, is_array, is_tensor, name_of_type, pytorch

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]
# In the order of tenon::activation.
ACTIVATIONS = (None, "relu", "gelu", "gelu_tanh", "silu")
Precision = Literal["full", "tf32", "split"]
# In the order of tenon::float_precision.
PRECISIONS = ("full", "tf32", "split")
_Function = TypeVar("_Function", bound=Callable[..., Any])


def number_of_activation(call: str, activation: object) -> int:
    if activation is not None and not isinstance(activation, str):
        raise TypeError(f"{call}: activation is a {type(activation).__name__}, but must be a name.")
    if activation not in ACTIVATIONS:
        raise ValueError(f"{call}: activation is {activation!r}, but must be in {ACTIVATIONS}.")
    return ACTIVATIONS.index(activation)


def _as_float(name: str, value: Any) -> float:
    is_real = hasattr(value, "__float__") and "complex" not in str(getattr(value, "dtype", ""))
    if not is_real or isinstance(value, str | bytes):
        raise TypeError(f"tenon.matmul: {name} is a {type(value).__name__}, not a real number.")
    if is_tensor(value) and (pytorch().is_recording() or pytorch().is_differentiated(value)):
        raise ValueError(f"tenon.matmul: {name} is a tensor that PyTorch tracks. Pass a number.")
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError, RuntimeError) as problem:
        raise ValueError(f"tenon.matmul: {name} is not one float: {problem}") from None


def _as_output(out: Any) -> Any:
    if isinstance(out, tuple) and len(out) == 1:
        (out,) = out
    if not is_array(out):
        raise TypeError(f"tenon.matmul: out is a {type(out).__name__}, but must be an array.")
    return out


def _quick_without_options(general: _Function) -> _Function:
    """Filling in the defaults would take a fifth of a small product's time."""

    @functools.wraps(general)
    def call(a: Any, b: Any, **options: Any) -> Any:
        return general(a, b, **options) if options else _core.product(describe, a, b)

    return cast(_Function, call)


@_quick_without_options
def matmul(
    a: Any,
    b: Any,
    *,
    c: Any = None,
    alpha: float = 1.0,
    beta: float | None = None,
    bias: Any = None,
    activation: Activation | None = None,
    out: Any = None,
    out_dtype: Any = None,
    scale_a: Any = None,
    scale_b: Any = None,
    precision: Precision = "full",
) -> Any:
    """Returns activation(alpha * (a @ b) + beta * c + bias), rounded once.

    Shapes, broadcasting and mixed types follow `numpy.matmul`. The result is of the library and on
    the device of `a`. On CUDA tensors the work goes to PyTorch's current stream.

    Args:
        a: An array of float64, float32, float16, bfloat16, fp8, int8 or uint8, with any strides.
        b: The same, or a matrix from `pack` or `quantize`.
        c: Broadcasts to the result. It is read only if `beta` is not 0.
        alpha: Multiplies the product.
        beta: Multiplies `c`. It is 1 by default.
        bias: A number, or an array that broadcasts to the result.
        activation: "relu", "gelu", "gelu_tanh" or "silu".
        out: Takes the result, and is returned. It may overlap any input.
        out_dtype: The result's type. By default it is that of `out` or of the inputs, but int32
            for 8-bit integers and float32 for fp8. Only int32 wraps: int8 and uint8 saturate.
        scale_a: Multiplies a matrix `a`: a number, or of shape (M, 1). For fp8 it may also have a
            column for each 128 of K, and a row for each 128 of M.
        scale_b: The same for `b`: a number, or (1, N), or for fp8 by blocks.
        precision: How float32 is multiplied on a GPU. "tf32" keeps 11 bits. "split" is as accurate
            as "full", and faster for large products on Hopper.

    Raises:
        TypeError: For bool, complex, wider integers, and what is no array.
        ValueError: For shapes or devices that do not fit each other.
    """
    if beta is None:
        beta = 0.0 if c is None else 1.0
    result = _core.matmul(
        describe,
        a,
        b,
        c,
        alpha if type(alpha) is float else _as_float("alpha", alpha),
        beta if type(beta) is float else _as_float("beta", beta),
        bias,
        0 if activation is None else number_of_activation("tenon.matmul", activation),
        None if out is None else _as_output(out),
        None if out_dtype is None else name_of_type(out_dtype),
        scale_a,
        scale_b,
        0
        if precision == "full"
        else Arguments("tenon.matmul").choice("precision", precision, PRECISIONS),
    )
    if out is not None and is_tensor(result) and not result.is_inference():
        # So that autograd notices if it had saved the old values.
        sys.modules["torch"].autograd.graph.increment_version(result)
    return result


def grouped_matmul(
    list_of_a: Any,
    list_of_b: Any,
    *,
    offsets: Any = None,
    bias: Any = None,
    activation: Activation | None = None,
    out_dtype: Any = None,
    scale_a: Any = None,
    scale_b: Any = None,
) -> Any:
    """Multiplies matrices of many sizes in one launch. All are on one device.

    Given two lists, it returns [a @ b for each pair], with the types of `matmul`.

    With `offsets` it takes x, of shape (rows, K), and w, of shape (experts, K, N) or quantized from
    that. It returns (rows, N), in which each expert has multiplied its own rows. On a GPU it never
    waits, so a graph can capture it.

    Args:
        list_of_a: The matrices, or x.
        list_of_b: As many, or w.
        offsets: Where each expert's rows end, as int32 or int64. They ascend to `rows`, which only
            a CPU checks. On a GPU, rows after the last become zeros.
        bias: Of shape (experts, N) or (N,).
        activation: As for `matmul`.
        out_dtype: The same.
        scale_a: As for `matmul`, but with a row for each of x's.
        scale_b: As for `matmul`, after an axis of experts.
    """
    call = "tenon.grouped_matmul"
    if offsets is not None:
        number = number_of_activation(call, activation)
        dtype = None if out_dtype is None else name_of_type(out_dtype)
        return _core.multiply_experts(
            describe, list_of_a, list_of_b, offsets, bias, number, scale_a, scale_b, dtype, False
        )
    if any(given is not None for given in (bias, activation, out_dtype, scale_a, scale_b)):
        raise TypeError(f"{call}: a bias, an activation, out_dtype and scales all need offsets.")
    for name, matrices in (("list_of_a", list_of_a), ("list_of_b", list_of_b)):
        if not isinstance(matrices, Iterable):
            kind = type(matrices).__name__
            raise TypeError(f"{call}: {name} is a {kind}, but must be a list.")
    return _core.grouped_matmul(describe, tuple(list_of_a), tuple(list_of_b))


def pack(b: Any) -> PackedMatrix:
    """Copies a (K, N) matrix to the form that its device multiplies fastest, for `matmul`'s `b`.

    It suits weights that are used again. Later changes to `b` do not reach the copy.
    """
    return _core.pack(describe, b)


# A pickled matrix names this function, so it must have its public name.
pack.__module__ = "tenon"
