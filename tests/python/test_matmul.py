"""tenon.matmul against NumPy in float64."""

import math
import tracemalloc

import ml_dtypes
import numpy as np
import tenon
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
FLOATS = [np.float64, np.float32, np.float16, BF16]
NUMPYS = [np.float64, np.float32, np.float16, np.int8, np.uint8]
ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf, otypes="d")(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
}
shapes = mutually_broadcastable_shapes(
    signature=np.matmul.signature, max_dims=3, min_side=0, max_side=7
)


@st.composite
def arrays(draw, shape, dtype, layouts="plain turned reversed spaced unaligned swapped frozen"):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    if np.dtype(dtype).kind in "iu":
        values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    else:
        values = np.array(rng.uniform(-1, 1, shape)).astype(dtype)
    layout = draw(st.sampled_from(layouts.split()))
    if not shape:
        return values
    if layout == "turned":
        return np.asfortranarray(values)
    if layout == "reversed":
        return np.flip(np.flip(values).copy())
    if layout == "spaced":
        return np.repeat(values, 3, axis=-1)[..., ::3]
    if layout == "unaligned":
        return np.frombuffer(bytearray(b"\0" + values.tobytes()), dtype, offset=1).reshape(shape)
    if layout == "swapped" and dtype in NUMPYS:
        return values.astype(values.dtype.newbyteorder())
    values.flags.writeable = layout != "frozen"
    return values


def wide(x):
    return np.asarray(x).astype(np.float64)


def assert_rounded(got, exact, dtype):
    assert got.dtype.name == np.dtype(dtype).name
    assert got.shape == np.shape(exact)
    if dtype == np.int32:
        return np.testing.assert_array_equal(got, exact)
    sums = 1e-13 if dtype == np.float64 else 1e-5
    scale = np.max(np.abs(exact), initial=1)
    eps = float(ml_dtypes.finfo(dtype).eps)
    np.testing.assert_allclose(wide(got), exact, rtol=eps, atol=sums * scale)


@given(st.data(), shapes, st.sampled_from([*FLOATS, E4M3, E5M2, np.int8, np.uint8]))
def test_shapes_and_layouts(data, shapes, dtype):
    a, b = (data.draw(arrays(shape, dtype)) for shape in shapes.input_shapes)
    result = dtype if dtype in FLOATS else np.float32 if dtype in (E4M3, E5M2) else np.int32
    assert_rounded(tenon.matmul(a, b), wide(a) @ wide(b), result)


@given(st.data(), st.sampled_from(NUMPYS), st.sampled_from(NUMPYS))
def test_mixed_types_promote_as_in_numpy(data, first, second):
    a, b = data.draw(arrays((5, 2), first)), data.draw(arrays((2, 3), second))
    result = np.result_type(a, b)
    assert_rounded(
        tenon.matmul(a, b), wide(a) @ wide(b), result if result.kind == "f" else np.int32
    )


@given(st.data(), shapes, st.sampled_from(FLOATS), st.sampled_from(list(ACTIVATIONS)))
def test_epilogue(data, shapes, dtype, activation):
    a, b = (data.draw(arrays(shape, dtype)) for shape in shapes.input_shapes)
    c = data.draw(arrays(shapes.result_shape[data.draw(st.integers(0, 2)) :], dtype))
    bias = data.draw(arrays(shapes.result_shape[-1:], dtype))
    got = tenon.matmul(a, b, c=c, alpha=-2, beta=0.5, bias=bias, activation=activation)
    exact = -2 * wide(a) @ wide(b) + 0.5 * wide(c) + wide(bias)
    assert_rounded(got, ACTIVATIONS[activation](exact), dtype)


@given(st.data(), shapes, st.sampled_from(FLOATS))
def test_out(data, shapes, dtype):
    a, b = (data.draw(arrays(shape, np.float32)) for shape in shapes.input_shapes)
    layouts = "plain turned reversed spaced unaligned swapped"
    out = data.draw(arrays(shapes.result_shape, dtype, layouts))
    assert tenon.matmul(a, b, out=out) is out
    narrower = np.float32 if dtype == np.float64 else dtype
    assert_rounded(out.astype(narrower), wide(a) @ wide(b), narrower)


@given(st.integers(0, 40), st.integers(0, 40), st.integers(0, 40))
def test_out_may_overlap_anything(a_at, b_at, out_at):
    memory = np.arange(60.0) % 7
    a, b, out = (memory[at : at + 16].reshape(4, 4) for at in (a_at, b_at, out_at))
    exact = a @ b.T + b
    tenon.matmul(a, b.T, c=b, beta=1, out=out)
    np.testing.assert_array_equal(out, exact)


def test_out_is_an_input():
    x = np.ones((300, 300), np.float32)
    tenon.matmul(x, x, out=x)
    assert (x == 300).all()
    a, b, c = np.ones((3, 300, 300), np.float32)
    tenon.matmul(a, b, c=c, beta=1, out=c)
    assert (c == 301).all()


def test_c_is_not_read_when_beta_is_zero():
    unread = np.full((3, 3), np.nan)
    assert (tenon.matmul(np.eye(3), np.eye(3), c=unread, beta=0) == np.eye(3)).all()


def test_vectors_give_a_scalar_and_lists_are_arrays():
    result = tenon.matmul([1.0, 2.0], [3.0, 4.0])
    assert isinstance(result, np.float64) and result == 11


def test_out_dtype_keeps_the_sums_precision():
    a = np.ones((1, 257), BF16)
    assert tenon.matmul(a, a.T) == 256
    assert tenon.matmul(a, a.T, out_dtype=np.float32) == 257
    bytes_ = np.full((1, 3), 127, np.int8)
    assert tenon.matmul(bytes_, bytes_.T, alpha=0.5, out_dtype="float32") == 3 * 127 * 127 / 2


def test_strided_inputs_are_not_copied():
    a, b = np.ones((2000, 2000), np.float32)[::-2, ::2].T, np.ones((1000, 1), np.float32)
    tracemalloc.start()
    result = tenon.matmul(a, b)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (result == 1000).all() and peak < a.nbytes / 100


@given(st.data(), st.lists(st.tuples(*[st.integers(0, 40)] * 3, st.sampled_from(FLOATS))))
def test_grouped_matmul(data, problems):
    all_a = [data.draw(arrays((m, k), dtype)) for m, _, k, dtype in problems]
    all_b = [data.draw(arrays((k, n), dtype)) for _, n, k, dtype in problems]
    results = tenon.grouped_matmul(all_a, all_b)
    for got, a, b, problem in zip(results, all_a, all_b, problems, strict=True):
        assert_rounded(got, wide(a) @ wide(b), problem[3])


@given(st.data(), st.sampled_from([(), (0,), (9,), (2, 3, 5)]), st.sampled_from(FLOATS))
def test_packed_weights(data, rows, dtype):
    k, n = data.draw(st.tuples(st.integers(0, 50), st.integers(0, 50)))
    a, b = data.draw(arrays((*rows, k), dtype)), data.draw(arrays((k, n), dtype))
    packed = tenon.pack(b)
    assert (packed.shape, packed.dtype, packed.device) == ((k, n), np.dtype(dtype).name, "cpu")
    assert_rounded(tenon.matmul(a, packed), wide(a) @ wide(b), dtype)


class Foreign:
    """An array of a library that Tenon has never heard of."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __array_namespace__(self):
        return Foreign

    @staticmethod
    def from_dlpack(other):
        return Foreign(np.from_dlpack(other))


def test_the_result_is_of_the_first_arguments_library():
    x = np.arange(6.0).reshape(2, 3)
    result = tenon.matmul(Foreign(x), x.T)
    assert isinstance(result, Foreign) and (result.array == x @ x.T).all()
    assert (tenon.matmul(x, Foreign(x.T)) == x @ x.T).all()
