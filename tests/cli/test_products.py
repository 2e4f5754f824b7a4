import numpy as np
import pytest

RANDOM = np.random.default_rng(1)
A = RANDOM.integers(0, 9, (13, 21))
B = RANDOM.integers(0, 9, (21, 7))


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize(
    ("stored", "result"),
    [("f8", "f8"), ("f4", "f4"), ("f2", "f4"), ("i1", "i4"), ("u1", "i4")]
    + [(wide, "f8") for wide in ("i2", "i4", "i8", "u2", "u4", "u8")],
)
def test_every_element_type(multiply, stored, result, order):
    d = multiply(A.astype(order + stored), np.asfortranarray(B.astype(order + stored)))
    assert d.dtype == result
    np.testing.assert_array_equal(d, A @ B)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version(multiply, version):
    d = multiply(np.asfortranarray(A, "f4"), B.astype("f4"), version=version)
    np.testing.assert_array_equal(d, A @ B)


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [("f2", "f4", "f4"), ("f8", "f2", "f8"), ("i1", "f2", "f4"), ("f4", "i4", "f8")],
)
def test_mixed_files_take_the_wider_type(multiply, left, right, result):
    d = multiply(A.astype(left), B.astype(right))
    assert d.dtype == result
    np.testing.assert_array_equal(d, A @ B)


def test_bytes_keep_their_signs_and_sums_wrap(multiply):
    k = 70000
    d = multiply(np.full((1, k), 255, "u1"), np.full((k, 1), -128, "i1"))
    assert d.item() == -255 * 128 * k + 2**32


@pytest.mark.parametrize(
    ("kind", "rounded"),
    [
        ("f64", 10.7),
        ("f32", np.float32(10.7)),
        ("tf32", 10.703125),
        ("f16", 10.703125),
        ("bf16", 10.6875),
        ("e4m3", 11),
        ("e5m2", 10),
        ("i8", 11),
        ("u8", 11),
    ],
)
def test_inputs_are_rounded_to_the_type(multiply, kind, rounded):
    d = multiply(np.array([[10.7]]), np.array([[2.0]]), "--type", kind)
    assert d.dtype == {"f64": "f8", "i8": "i4", "u8": "i4"}.get(kind, "f4")
    assert d.item() == 2 * rounded


def test_alpha_beta_and_c(multiply):
    a, b, c = A.astype("f4"), B.astype("f4"), np.asfortranarray(RANDOM.integers(-9, 9, (13, 7)))
    d = multiply(a, b, "--alpha", "-0.5", "--beta", "2", c=c)
    np.testing.assert_array_equal(d, -0.5 * A @ B + 2 * c)
    np.testing.assert_array_equal(multiply(a, b, c=c), A @ B + c)
    np.testing.assert_array_equal(multiply(a, b, "--beta", "0", c=c * np.nan), A @ B)


@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 4), (3, 0, 4), (3, 4, 0)])
def test_empty_matrices(multiply, m, n, k):
    np.testing.assert_array_equal(multiply(np.ones((m, k)), np.ones((k, n))), np.zeros((m, n)))


def test_real_numbers_and_non_finite_ones(multiply):
    a, b = RANDOM.normal(size=(70, 300)).astype("f4"), RANDOM.normal(size=(300, 50)).astype("f4")
    a[3, 4], a[5, 6] = np.nan, np.inf
    np.testing.assert_allclose(multiply(a, b), a.astype("f8") @ b, atol=1e-4)
