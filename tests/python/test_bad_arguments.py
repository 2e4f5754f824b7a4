"""Bad arguments name their cause, and none ends the interpreter."""

import contextlib
import datetime

import numpy as np
import pytest
import tenon
from hypothesis import given, settings
from hypothesis import strategies as st

X = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ({"b": X}, ValueError, r"\(2, 3\).*\(2, 3\)"),
        ({"a": np.ones((2, 2, 3)), "b": np.ones((3, 3, 2))}, ValueError, "do not broadcast"),
        ({"a": 1.0}, ValueError, "at least one axis"),
        ({"a": X.astype(bool)}, TypeError, "a is bool"),
        ({"b": X.T.astype(np.complex64)}, TypeError, "b is complex64"),
        ({"a": X.astype(np.int32)}, TypeError, "a is int32"),
        ({"a": X.astype(np.int64)}, TypeError, "a is int64"),
        ({"a": X.astype("M8[s]")}, TypeError, "a is datetime64"),
        ({"a": None}, TypeError, "a.*NoneType"),
        ({"a": "text"}, TypeError, "a.*str"),
        ({"a": [[1.0], [1.0, 2.0]]}, ValueError, "cannot read a"),
        ({"a": np.ma.masked_array(X)}, TypeError, "mask"),
        ({"c": X, "beta": 1}, ValueError, r"c has shape \(2, 3\).*\(2, 2\)"),
        ({"beta": 1}, ValueError, "no c"),
        ({"bias": np.ones(3)}, ValueError, r"bias has shape \(3,\)"),
        ({"alpha": "1"}, TypeError, "alpha is a str"),
        ({"alpha": 1j}, TypeError, "alpha is a complex"),
        ({"activation": "tanh"}, ValueError, "'tanh'"),
        ({"out": np.ones((3, 3))}, ValueError, r"out has shape \(3, 3\)"),
        ({"out": np.broadcast_to(1.0, (2, 2))}, ValueError, "read-only"),
        ({"out": np.ones((2, 2), np.int32)}, TypeError, "float32 cannot be stored as int32"),
        ({"out": [[0, 0], [0, 0]]}, TypeError, "out is a list"),
        ({"out_dtype": "fast"}, TypeError, "'fast'"),
        ({"b": tenon.pack(np.ones((3, 2), np.float16))}, TypeError, "packed as float16"),
    ],
)
def test_matmul_names_the_cause(arguments, kind, words):
    with pytest.raises(kind, match=words):
        tenon.matmul(**{"a": X, "b": X.T} | arguments)


def test_the_other_calls_name_the_cause():
    with pytest.raises(ValueError, match="2 and 1"):
        tenon.grouped_matmul([X, X], [X.T])
    with pytest.raises(ValueError, match=r"product 1.*\(2, 3\)"):
        tenon.grouped_matmul([X, X], [X.T, X])
    with pytest.raises(ValueError, match=r"\(3,\)"):
        tenon.pack(X[0])
    with pytest.raises(ValueError, match="count is 0"):
        tenon.set_num_threads(0)
    with pytest.raises(TypeError):
        tenon.set_num_threads(1.5)


def test_a_result_beyond_any_memory():
    tall = np.broadcast_to(np.float32(1), (2**40, 1))
    with pytest.raises((MemoryError, ValueError)):
        tenon.matmul(tall, tall.T)


class Liar:
    """Claims to speak DLPack."""

    def __init__(self, capsule, device):
        self.__dlpack__ = lambda **_: capsule
        self.__dlpack_device__ = lambda: device

    def __array_namespace__(self):
        return np


def used_capsule():
    capsule = X.__dlpack__()
    np.from_dlpack(Liar(capsule, (1, 0)))
    return capsule


anything = st.one_of(
    st.sampled_from([X, X.T, X[0], X[:0], X[:, :2], X.T.astype("i1"), X.astype(object)]).map(
        np.copy
    ),
    st.sampled_from([None, ..., object(), np.float32, "relu", b"ab", 10**400, 1j, np.ndarray]),
    st.sampled_from([np.zeros(2, "f,f"), np.zeros(2, "V0"), np.zeros((1,) * 32), tenon.pack(X.T)]),
    st.just(tenon.PackedMatrix.__new__(tenon.PackedMatrix)),
    st.builds(
        Liar,
        st.sampled_from([None, 3, used_capsule(), datetime.datetime_CAPI]),
        st.sampled_from([(1, 0), (2, 99), (77, 0), None]),
    ),
    st.floats(),
    st.lists(st.lists(st.floats(), max_size=2), max_size=2),
)
OPTIONS = ["c", "alpha", "beta", "bias", "activation", "out", "out_dtype"]


@pytest.mark.filterwarnings("ignore:nanobind")
@settings(max_examples=600)
@given(anything, anything, st.dictionaries(st.sampled_from(OPTIONS), anything, max_size=2))
def test_anything_gives_a_result_or_a_clear_error(a, b, options):
    for call in (
        lambda: tenon.matmul(a, b, **options),
        lambda: tenon.matmul(X, X.T, **options),
        lambda: tenon.grouped_matmul([a], [b]),
        lambda: tenon.grouped_matmul(a, b),
        lambda: tenon.pack(a),
    ):
        with contextlib.suppress(TypeError, ValueError):
            assert call() is not None
