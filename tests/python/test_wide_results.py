"""Results and addends that are wider than the sums."""

import numpy as np
import pytest
import tenon
import torch
from hypothesis import given
from hypothesis import strategies as st

ONE = np.ones((1, 1), "f")


@given(st.sampled_from(["BB", "bB", "bb"]), st.integers(30_000, 300_000), st.sampled_from("df"))
def test_only_an_int32_wraps(types, depth, result):
    rng = np.random.default_rng(depth)
    ends = [255 if code == "B" else -128 for code in types]
    a = (ends[0] - np.sign(ends[0]) * rng.integers(0, 9, (2, depth))).astype(types[0])
    b = (ends[1] - np.sign(ends[1]) * rng.integers(0, 9, depth)).astype(types[1])
    exact = a.astype("q") @ b.astype("q")
    np.testing.assert_array_equal(tenon.matmul(a, b, out_dtype=result), exact.astype(result))
    np.testing.assert_array_equal(tenon.matmul(a, b), exact.astype("i"))


def test_long_sums_of_tensors(device):
    a = torch.full((3, 70_001), 255, dtype=torch.uint8, device=device)
    for b in (a.T, tenon.pack(a.T)):
        assert (tenon.matmul(a, b, bias=1, out_dtype="float64") == 70_001 * 255**2 + 1).all()
        got = tenon.matmul(a, b, out_dtype="float32")
        torch.testing.assert_close(got, torch.full_like(got, 70_001 * 255**2), rtol=2e-7, atol=0)


@pytest.mark.parametrize(("dtype", "expected"), [("int8", [127, -128]), ("uint8", [255, 0])])
def test_bytes_saturate(dtype, expected):
    a, b = np.int8([[100], [-100]]), np.int8([3])
    assert tenon.matmul(a, b, out_dtype=dtype).tolist() == expected


def test_an_f64_c_keeps_its_bits(device):
    one = torch.ones(1, 1, device=device, dtype=torch.bfloat16)
    total = torch.full((1, 1), 2.0**40, device=device, dtype=torch.float64)
    for _ in range(10):
        tenon.matmul(one, one, c=total, out=total)
    assert total.item() == 2**40 + 10


@pytest.mark.parametrize("wide", [np.float64([2**24 + 1]), np.int64([2**24 + 1]), 2**24 + 1])
@pytest.mark.parametrize("role", ["c", "bias"])
def test_a_wide_addend_is_not_rounded_before_it_is_added(role, wide):
    got = tenon.matmul(-(2**24) * ONE, ONE, **{role: wide})
    assert got.dtype == "f" and got == 1


@given(st.sampled_from([None, "relu", "silu"]), st.booleans(), st.sampled_from([0, 1, 0.1]))
def test_an_f64_result_has_an_f64_epilogue(activation, has_c, alpha):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-4, 5, (2, 3, 5)).astype("e"), rng.integers(-4, 5, (5, 4)).astype("e")
    c, bias = rng.standard_normal((3, 1)), rng.standard_normal(4)
    exact = alpha * (a.astype("d") @ b) + bias + 0.3 * c * has_c
    exact *= {None: 1, "relu": exact > 0, "silu": 1 / (1 + np.exp(-exact))}[activation]
    more = {"c": c, "beta": 0.3} if has_c else {}
    a[0, 0, 0] += np.nan if alpha == 0 else 0
    got = tenon.matmul(a, b, alpha=alpha, bias=bias, activation=activation, out_dtype="d", **more)
    np.testing.assert_allclose(got, exact, rtol=1e-13, atol=1e-15)


def test_beta_is_one_where_there_is_a_c():
    assert tenon.matmul(ONE, ONE, c=100 * ONE) == 101


def test_numbers_as_addends(device):
    one = torch.ones(1, 1, device=device)
    assert tenon.matmul(one, one, c=0.5, bias=1).item() == 2.5
    assert tenon.matmul(one.char(), one.char(), bias=2**30 + 1).item() == 2**30 + 2
    with pytest.raises(TypeError, match="the result is an integer"):
        tenon.matmul(one.char(), one.char(), bias=0.5)
    with pytest.raises(ValueError, match="beyond int32"):
        tenon.matmul(one.char(), one.char(), bias=2**31)


@pytest.mark.parametrize("dtype", "df")
def test_activations_of_minus_infinity(dtype):
    a, b = np.array([[-np.inf]], dtype), np.ones((1, 1), dtype)
    assert not any(tenon.matmul(a, b, activation=name) for name in ("gelu", "gelu_tanh", "silu"))
