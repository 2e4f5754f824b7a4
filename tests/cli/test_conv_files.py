"""`tenon conv` answers bad input with status 2 and its cause, and what was on disk stays."""

import io
import resource

import numpy as np
import pytest

CLOUD = "0 0 0\n0.5 0 0\n1 0 0\n5 5 5\n"
COUNTS = [[2], [2], [1]]


@pytest.fixture
def refuse(tenon, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.exists()}

    def run(cause, changes=None, arrays=None, **options):
        flags = {"cloud": "cloud.xyz", "--voxel": 1, "-o": "out.npy", "--coords-out": "cells.npy"}
        (tmp_path / "cloud.xyz").write_text(CLOUD)
        for name in ("out.npy", "cells.npy"):
            (tmp_path / name).write_text("precious")
        for name, shape in (arrays or {}).items():
            np.save(tmp_path / f"{name}.npy", np.ones(shape, "f4"))
            flags[f"--{name}"] = f"{name}.npy"
        flags |= changes or {}
        before = contents()
        cloud = flags.pop("cloud")
        result = tenon("conv", cloud, *(word for pair in flags.items() for word in pair), **options)
        assert result.returncode == 2, result.stderr
        assert cause in result.stderr
        assert contents() == before

    return run


@pytest.mark.parametrize(
    ("cause", "changes"),
    [
        ("cannot open missing.ply", {"cloud": "missing.ply"}),
        ("not a .npy file", {"cloud": "out.npy", "-o": "new.npy"}),
        ("--voxel is 0", {"--voxel": 0}),
        ("--voxel is -1", {"--voxel": -1}),
        ("--voxel is nan", {"--voxel": "nan"}),
        ("--voxel is inf", {"--voxel": "inf"}),
        ("--voxel", {"--voxel": "5cm"}),
        ("int32", {"--voxel": 1e-12}),
        ("no device", {"--device": "cuda:99"}),
        ("cannot write nowhere/out.npy", {"-o": "nowhere/out.npy"}),
        ("cannot write nowhere/cells.npy", {"--coords-out": "nowhere/cells.npy"}),
        ("would overwrite the input cloud.xyz", {"-o": "./cloud.xyz"}),
        ("both name", {"-o": "./cells.npy"}),
        ("both name", {"-o": "./new.npy", "--coords-out": "new.npy"}),
        (".csv cannot be written", {"-o": "out.csv"}),
        ("only -o can be a .ply", {"--coords-out": "cells.ply"}),
    ],
)
def test_bad_flags(refuse, cause, changes):
    refuse(cause, changes)


@pytest.mark.parametrize(
    ("cause", "arrays"),
    [
        ("features.npy has 4 rows, but the cloud's 4 points make 3 voxels", {"features": (4, 2)}),
        ("with --coords-out", {"features": (2,)}),
        ("features are [voxels] or", {"features": (3, 1, 1)}),
        ("at least one channel", {"features": (3, 0)}),
        ("weights are [kd, kh, kw, Cin, Cout]", {"weights": (27, 1, 1)}),
        ("no size of the weights may be 0", {"weights": (3, 0, 3, 1, 1)}),
        ("Cin must be 2", {"features": (3, 2), "weights": (3, 3, 3, 4, 2)}),
        ("taps", {"weights": (21, 21, 21, 1, 1)}),
        ("GB of memory", {"features": (3, 500_000)}),
    ],
)
def test_bad_shapes(refuse, cause, arrays):
    refuse(cause, arrays=arrays)


def test_outputs_behind_links(refuse, tmp_path):
    (tmp_path / "link.npy").symlink_to("features.npy")
    refuse("both name", {"-o": "link.npy", "--coords-out": "features.npy"})
    refuse("would overwrite the input", {"--coords-out": "link.npy"}, {"features": (3,)})


def test_the_first_output_stays_if_the_second_fails(refuse):
    def limit():
        # The result takes 140 bytes, and the voxels 164.
        resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))

    refuse("cannot write cells.npy", preexec_fn=limit)


def test_the_report_keeps_out_of_a_piped_result(tenon, tmp_path):
    (tmp_path / "cloud.xyz").write_text(CLOUD)
    result = tenon("conv", "cloud.xyz", "--voxel", 1, "-o", "/dev/stdout", text=False)
    stream = io.BytesIO(result.stdout)
    assert np.load(stream).tolist() == COUNTS
    assert stream.read() == b""
    assert b"voxels      3" in result.stderr
