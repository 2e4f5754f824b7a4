"""Bad input gets status 2 and its cause, and what was on disk stays."""

import io
import os
import pickle
import resource
import stat

import numpy as np
import pytest

ONES = np.ones((4, 4), "f4")


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def claiming(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


@pytest.fixture
def refuse(tenon, tmp_path):
    def run(cause, *flags, a=None, b=None, **options):
        (tmp_path / "a.npy").write_bytes(saved(ONES) if a is None else a)
        (tmp_path / "b.npy").write_bytes(saved(ONES) if b is None else b)
        (tmp_path / "d.npy").write_text("precious")
        output = () if "-o" in flags else ("-o", "d.npy")
        result = tenon("gemm", "a.npy", "b.npy", *output, *flags, **options)
        assert result.returncode == 2, result.stderr
        assert cause in result.stderr
        assert (tmp_path / "d.npy").read_text() == "precious"
        assert sorted(os.listdir(tmp_path)) == ["a.npy", "b.npy", "d.npy"]

    return run


BAD_FILES = {
    "is empty": b"",
    "not a .npy file": b"1,2\n3,4\n",
    "zip archive": saved(ONES, np.savez),
    "is a pickle": pickle.dumps(ONES),
    "pickled Python objects": saved(np.array([[{}]])),
    "3-D array of shape (2, 2, 4)": saved(ONES.reshape(2, 2, 4)),
    "1-D array": saved(ONES[0]),
    "0-D array": saved(np.float32(1)),
    "complex numbers": saved(ONES.astype("c8")),
    "booleans": saved(ONES > 0),
    "named fields": saved(np.zeros((4, 4), [("x", "f4")])),
    "version 4.0": b"\x93NUMPY\x04\x00" + saved(ONES)[8:],
    "claims a header": b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
    "needs 16000000000000 bytes": claiming("(1000000000000, 4)"),
    "more than any file holds": claiming("(4611686018427387904, 4)"),
    "not a number from 0": claiming("(-4, 4)"),
    "a comma or ')' is missing": claiming("(4 4)"),
    "it needs 'descr'": with_header("{'shape': (4, 4)}"),
    "a.npy is 4 x 3 and b.npy is 4 x 4": saved(ONES[:, :3]),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files(refuse, cause):
    refuse(cause, a=BAD_FILES[cause])


@pytest.mark.parametrize("length", [3, 7, 9, 40, 128, 191])
def test_truncated_anywhere(refuse, length):
    refuse("b.npy is truncated", b=saved(ONES)[:length])


def test_a_result_that_no_memory_holds(refuse):
    refuse("GB of memory", a=claiming("(4000000000, 0)"), b=claiming("(0, 4000000000)"))


@pytest.mark.parametrize(
    ("cause", "flags"),
    [
        ("cannot open missing.npy", ["--c", "missing.npy"]),
        ("is a directory", ["--c", "."]),
        ("no --c", ["--beta", "1"]),
        ("--alpha", ["--alpha", "x"]),
        ("--type", ["--type", "f8"]),
        ("--threads", ["--threads", "0"]),
        ("names no device", ["--device", "gpu"]),
        ("no device", ["--device", "cuda:99"]),
        ("whole number", ["--type", "i8", "--alpha", "0.5"]),
        ("cannot write nowhere/d.npy", ["-o", "nowhere/d.npy"]),
        ("Is a directory", ["-o", "."]),
    ],
)
def test_bad_flags(refuse, cause, flags):
    refuse(cause, *flags)


def test_values_and_settings_out_of_range(refuse):
    refuse("holds 300, but i8 goes from -128 to 127", "--type", "i8", a=saved(ONES * 300))
    refuse('TENON_ISA is "sse"', env={"TENON_ISA": "sse"})


def test_a_write_that_fails_half_way(refuse):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))

    refuse("cannot write d.npy", preexec_fn=limit)


def test_damaged_headers_never_crash(tenon, tmp_path):
    random = np.random.default_rng(1)
    np.save(tmp_path / "b.npy", ONES)
    for _ in range(150):
        damaged = bytearray(saved(ONES))
        damaged[random.integers(70)] = random.choice(list(b"\0\xff'(),:{}09- "))
        (tmp_path / "a.npy").write_bytes(damaged)
        assert tenon("gemm", "a.npy", "b.npy", "-o", "d.npy").returncode in (0, 2), damaged


def test_headers_from_other_writers(tenon, tmp_path):
    text = '{"shape":(4L,4L,),"fortran_order":False,"descr":"<f4"}\n'
    (tmp_path / "a.npy").write_bytes(with_header(text, ONES.tobytes() + b"more"))
    assert tenon("gemm", "a.npy", "a.npy", "-o", "a.npy").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), 4 * ONES)


def test_pipes(tenon, tmp_path):
    np.save(tmp_path / "b.npy", ONES)
    call = ("gemm", "/dev/stdin", "b.npy", "-o", "/dev/stdout")
    assert tenon(*call, input=saved(ONES), text=False).stdout == saved(4 * ONES)
    assert b"truncated" in tenon(*call, input=claiming("(100000000, 4)"), text=False).stderr


def test_a_link_and_permissions_survive(tenon, tmp_path):
    np.save(tmp_path / "a.npy", ONES)
    target = tmp_path / "résultat final.npy"
    target.touch(0o640)
    (tmp_path / "d.npy").symlink_to(target.name)
    assert tenon("gemm", "a.npy", "a.npy", "-o", "d.npy").returncode == 0
    assert (tmp_path / "d.npy").is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    np.testing.assert_array_equal(np.load(target), 4 * ONES)
