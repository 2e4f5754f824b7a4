"""`tenon conv` on a device, against NumPy in float64."""

import itertools
import os
import re
from pathlib import Path

import numpy as np
import pytest

POINTS = np.random.default_rng(0).normal(size=(1500, 3)).astype("f4")
SIZE = 0.3
RED = [255, 0, 0]


def cells_of(points, size=SIZE):
    points = points[np.isfinite(points).all(axis=1), :3].astype("f8")
    return np.unique(np.floor(points / size).astype("i4"), axis=0)


CELLS = cells_of(POINTS)


def reference(cells, features, weights):
    row_of = {tuple(cell): row for row, cell in enumerate(cells.tolist())}
    features = features.astype("f8").reshape(len(cells), -1)
    out = np.zeros((len(cells), weights.shape[4]))
    for tap in itertools.product(*map(range, weights.shape[:3])):
        reached = cells + tap - np.array(weights.shape[:3]) // 2
        rows = np.array([row_of.get(tuple(cell), -1) for cell in reached.tolist()])
        out[rows >= 0] += features[rows[rows >= 0]] @ weights[tap].astype("f8")
    return out


def neighbour_counts(cells):
    return reference(cells, np.ones(len(cells)), np.ones((3, 3, 3, 1, 1)))


def read_ply(path):
    header, data = path.read_bytes().split(b"end_header\n", 1)
    assert header.startswith(b"ply\nformat binary_little_endian 1.0\n")
    types, names = zip(*re.findall(r"property (\w+) (\w+)", header.decode()), strict=True)
    assert names == ("x", "y", "z", "red", "green", "blue")
    assert types == (types[0],) * 3 + ("uchar",) * 3
    position = {"float": "<f4", "double": "<f8"}[types[0]]
    vertices = np.frombuffer(data, [("position", position, 3), ("colour", "u1", 3)])
    assert f"element vertex {len(vertices)}\n".encode() in header
    return vertices["position"], vertices["colour"]


@pytest.fixture
def conv(tenon, tmp_path, device):
    """Returns the result, the voxels, and the counts that were printed."""

    def run(cloud=POINTS, size=SIZE, output="out.npy", **arrays):
        if isinstance(cloud, np.ndarray):
            np.save(tmp_path / "cloud.npy", cloud)
            cloud = "cloud.npy"
        flags = ["--voxel", size, "-o", output, "--coords-out", "cells.npy", "--device", device]
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
            flags += [f"--{name}", f"{name}.npy"]
        result = tenon("conv", cloud, *flags)
        assert result.returncode == 0, result.stderr
        steps = re.findall(r"(\w+) +[\d.]+ ms", result.stdout)
        assert steps == ["read", "voxelize", "neighbours", "convolve", "write"]
        counts = re.match(
            r"points +(\d+) \((\d+) not finite\)\nvoxels +(\d+)\npairs +(\d+)\n", result.stdout
        )
        read = np.load if output.endswith(".npy") else read_ply
        cells = np.load(tmp_path / "cells.npy")
        return read(tmp_path / output), cells, tuple(map(int, counts.groups()))

    return run


def test_counts_neighbours_by_default(conv):
    points = np.vstack([[[np.nan, 0, 0], [0, 0, -np.inf]], POINTS]).astype("f4")
    out, cells, counts = conv(points)
    np.testing.assert_array_equal(cells, CELLS, strict=True)
    np.testing.assert_array_equal(out, neighbour_counts(CELLS).astype("f4"), strict=True)
    assert counts == (len(points), 2, len(CELLS), out.sum())


@pytest.mark.parametrize(
    ("shape", "feature_type", "weight_type", "order", "result_type"),
    [
        ((3, 3, 3, 4, 16), "f4", "f4", "C", "f4"),
        ((1, 2, 5, 3, 7), "f4", ">f8", "F", "f8"),
        ((4, 3, 1, 33, 2), "f8", "f2", "C", "f8"),
        ((1, 1, 1, 5, 1), "i8", "i1", "F", "f4"),
    ],
)
def test_features_and_weights(conv, shape, feature_type, weight_type, order, result_type):
    random = np.random.default_rng(1)
    features = random.uniform(-4, 4, (len(CELLS), shape[3])).astype(feature_type, order=order)
    weights = random.uniform(-4, 4, shape).astype(weight_type, order=order)
    out, _, _ = conv(features=features, weights=weights)
    assert (out.dtype, out.shape) == (result_type, (len(CELLS), shape[4]))
    bound = 32 * np.finfo(result_type).eps * reference(CELLS, abs(features), abs(weights))
    assert (abs(out - reference(CELLS, features, weights)) <= bound).all()


@pytest.mark.parametrize("channels", [(), (3,)])
def test_features_alone_are_summed_by_channel(conv, channels):
    features = np.random.default_rng(2).integers(-9, 9, (len(CELLS), *channels)).astype("f8")
    identities = np.tile(np.eye(*channels or [1]), (3, 3, 3, 1, 1))
    expected = reference(CELLS, features, identities)
    np.testing.assert_array_equal(conv(features=features)[0], expected, strict=True)


def test_weights_alone_meet_ones(conv):
    weights = np.random.default_rng(3).integers(-9, 9, (3, 2, 3, 2, 4))
    expected = reference(CELLS, np.ones((len(CELLS), 2)), weights)
    np.testing.assert_array_equal(conv(weights=weights)[0], expected)


@pytest.mark.parametrize("stored", ["f2", "f8", "i1", ">i4", "u2", "i8"])
def test_clouds_of_any_type(conv, stored):
    points = (POINTS * 9 + 50).astype(stored)
    out, cells, _ = conv(points, 2.5)
    np.testing.assert_array_equal(cells, cells_of(points, 2.5))
    np.testing.assert_array_equal(out, neighbour_counts(cells))


@pytest.mark.parametrize("count", [0, 2])
def test_no_finite_points(conv, count):
    points = np.full((count, 3), np.nan)
    out, cells, counts = conv(points)
    assert (out.shape, cells.shape, counts) == ((0, 1), (0, 3), (count, count, 0, 0))
    assert len(conv(points, output="out.ply")[0][0]) == 0


@pytest.mark.parametrize(
    ("scan", "size", "kernel", "expected"),
    [
        ("outdoor_lidar.ply", 0.05, 3, (69792, 0, 28464, 121918)),
        ("outdoor_lidar_b.bin", 0.1, 3, (69088, 0, 15773, 86729)),
        ("indoor_office_rgbd.pcd", 0.01, 3, (307200, 52744, 180936, 1252892)),
        ("object_milk_carton.pcd", 0.005, 3, (13704, 0, 2542, 33890)),
        ("indoor_room_scan.pcd", 0.05, 5, (112586, 0, 27906, 483970)),
    ],
)
def test_real_scans(conv, scan, size, kernel, expected):
    path = Path(os.environ.get("TENON_TEST_DATA", "")).absolute() / "clouds" / scan
    if not path.exists():
        pytest.skip("TENON_TEST_DATA names no folder with clouds/")
    out, _, counts = conv(path, size, weights=np.ones((kernel,) * 3 + (1, 1), "f4"))
    assert counts == expected
    assert out.sum(dtype="f8") == expected[3]


@pytest.mark.parametrize(("origin", "stored"), [(0, "f4"), ([665187, 5648349, 241], "f8")])
def test_ply_has_the_centres_lighter_where_the_result_is_larger(conv, origin, stored):
    (centres, colours), cells, _ = conv(POINTS.astype("f8") + origin, output="out.PLY")
    np.testing.assert_array_equal(centres, ((cells + 0.5) * SIZE).astype(stored), strict=True)
    lightness = colours @ [0.2, 0.7, 0.1]
    steps = np.sign(np.diff(neighbour_counts(cells)[:, 0]))
    np.testing.assert_array_equal(np.sign(np.diff(lightness)), steps)


@pytest.fixture
def colours_of(conv):
    def run(values):
        apart = np.arange(len(values))[:, None] * np.ones(3)
        return conv(apart, output="out.ply", features=np.array(values, "f8"))[0][1].tolist()

    return run


def test_ply_colours_at_the_extremes(colours_of):
    least, middle, most = colours_of([1, 2, 3])
    assert len({*map(tuple, [least, middle, most, RED])}) == 4
    assert colours_of([7, 7]) == [middle, middle]
    assert colours_of([np.nan, -1e308, 0, 1e308, np.inf]) == [RED, least, middle, most, RED]
    assert colours_of([np.nan]) == [RED]
    assert colours_of([[3, -4], [0, 0], [-6, 8]]) == [middle, least, most]


def test_features_are_the_means_of_a_files_fields(tenon, tmp_path, device):
    intensity = np.random.default_rng(4).random(len(POINTS), "f4")
    np.c_[intensity, POINTS[:, ::-1], intensity + 1].tofile(tmp_path / "sweep.bin")
    np.save(tmp_path / "w.npy", np.eye(2).reshape(1, 1, 1, 2, 2))
    flags = "--columns", "Intensity,z,y,x,time", "--fields", "z,intensity", "--weights", "w.npy"
    result = tenon("conv", *flags, "sweep.bin", "--voxel", SIZE, "-o", "o.npy", "--device", device)
    assert result.returncode == 0, result.stderr
    cells, values = np.floor(POINTS.astype("f8") / SIZE), np.c_[POINTS[:, 2], intensity]
    means = [values[(cells == cell).all(1)].mean(0, "f8") for cell in CELLS]
    np.testing.assert_allclose(np.load(tmp_path / "o.npy"), means, rtol=1e-12)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "columns"),
        (["--columns", "E,N,Height"], "Height"),
        (["--columns", "E,N,H", "--fields", "colour"], "colour.*has only.*Code"),
        (["--columns", "1,2,3", "--fields", "code"], "is text"),
        (["--columns", "E,N,H", "--fields", "z", "--features", "f.npy"], "excludes"),
    ],
)
def test_columns_and_fields_that_do_not_fit(tenon, tmp_path, flags, cause):
    (tmp_path / "survey.csv").write_text("Id,E,N,H,Code\n1,2.5,3.5,4.5,kerb\n")
    result = tenon("conv", "survey.csv", "--voxel", 1, "-o", "o.npy", *flags)
    assert result.returncode == 2 and re.search(cause, result.stderr), result.stderr
    assert not (tmp_path / "o.npy").exists()
