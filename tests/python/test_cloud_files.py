"""read_cloud's fields and columns. tests/io has the formats' own tests."""

import struct
import sys

import laspy
import numpy as np
import pytest
import tenon

POINTS = [[1.5, 2, 3], [4, 5, 6]]


@pytest.fixture
def read(tmp_path):
    def run(name, contents, columns=None):
        path = tmp_path / name
        if isinstance(contents, np.ndarray):
            np.save(path, contents) if name.endswith(".npy") else contents.tofile(path)
        else:
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tenon.read_cloud(path, columns)

    return run


def test_any_path(tmp_path, read):
    stored = np.arange(12, dtype=np.int16).reshape(3, 4)
    cloud = read("scan.npy", stored)
    assert cloud.points.dtype == cloud.fields["column_3"].dtype == np.int16
    assert cloud.points.flags.writeable and np.array_equal(cloud.points, stored[:, :3])
    with pytest.raises(FileNotFoundError):
        tenon.read_cloud(tmp_path / "lost.ply")
    with pytest.raises(ValueError, match="bad"):
        read("bad\udcff.ply", b"ply\nformat \xff\n")


@pytest.mark.parametrize(
    ("name", "text", "columns", "fields"),
    [
        ("a.csv", "t,Lon,Lat,H\n7,1.5,2,3\n8,4,5,6\n", ["lon", "lat", "h"], {"t": [7, 8]}),
        ("a.csv", "t,Lon,Lat,H\n7,1.5,2,3\n8,4,5,6\n", "s,x,y,z", {"s": [7, 8]}),
        ("a.csv", "z,y,x\n3,2,1.5\n6,5,4\n", "x,y,z", {}),
        ("a.csv", "P1,1.5,2,3\nP2,4,5,6\n", [1, 2, 3], {"column_0": ["P1", "P2"]}),
        ("a.csv", ",0,1,2\n0,1.5,2,3\n1,4,5,6\n", [0, 1, 2], {"column_0": [0, 1]}),
        ("a.csv", ",,\n,1.5,2,3\n,4,5,6\n", None, {}),
        ("a.csv", "x,y,z\nm,m,m\n1.5,2,3\n4,5,6\n", None, {}),
        ("a.csv", "x,y,z,450,550,650\n1.5,2,3,1,1,1\n4,5,6,1,1,1\n", None, None),
        ("a.csv", "x,y,z,i,i\n1.5,2,3,1,2\n4,5,6,3,4\n", None, {"i": [1, 3], "i_4": [2, 4]}),
        ("a.csv", "x,y,z,i\n1.5,2,3,NA\n4,5,6,7\n", None, {"i": [np.nan, 7]}),
        ("a.csv", 'x,y,z,n\n1.5,2,3,"a ""b"", c"\n4,5,6,07\n', None, {"n": ['a "b", c', "07"]}),
        ("a.csv", "x;y;z;i\n1,5;2;3;0,25\n4;5;6;1\n", None, {"i": [0.25, 1]}),
        ("a.csv", 'x,y,z,i\n1.5,2,3,"1,250"\n4,5,6,1\n', None, {"i": ["1,250", "1"]}),
        ("a.tsv", "1,5\t2\t3\n4\t5\t6\n", None, {}),
        ("a.tsv", "1.5\t\t2\t\t3\n4\t\t5\t\t6\n", [0, 2, 4], {}),
        ("a.txt", "1.5 2 3\n4 5 6 old oak\n", None, {"column_3": ["", "old oak"]}),
        ("a.txt", "x y z code\n1.5 2 3 7\n4 5 6 old oak\n", None, {"code": ["7", "old oak"]}),
        ("a.txt", "1.5,2,3 9\n4,5,6 8\n", None, {"column_3": [9, 8]}),
        ("a.txt", "# ID, X, Y, Z, T[]\n1 1.5 2 3 7 7\n2 4 5 6 8 8 8\n", [1, 2, 3], None),
        ("a.asc", "//X,Y,Z,Rf\n2\n1.5,2,3,0.5\n4,5,6,1\n", None, {"Rf": [0.5, 1]}),
        ("a.pts", "1\n1.5 2 3 -9\n1\n4 5 6 -8\n", None, {"intensity": [-9, -8]}),
        (
            "a.xyzn",
            "1.5 2 3 0 0 1\n4 5 6 0 1 0\n",
            None,
            {"nx": [0, 0], "ny": [0, 1], "nz": [1, 0]},
        ),
        ("a.xyzrgb", "1.5 2 3 0 0 1\n4 5 6 0 1 0\n", None, None),
        ("a.txt", "x\ty\tz\tné\n1.5\t2\t3\t🌳\n4\t5\t6\t木\n", None, {"né": ["🌳", "木"]}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text(read, name, text, columns, fields, encoding):
    cloud = read(name, ("\ufeff" + text).encode(encoding), columns)
    assert cloud.points.tolist() == POINTS
    if fields is not None:
        np.testing.assert_equal({name: x.tolist() for name, x in cloud.fields.items()}, fields)


@pytest.mark.parametrize(
    ("text", "columns", "words"),
    [
        ("Seconds,Lon,Lat,H\n0,7.25,46.5,630\n", None, '"Seconds", "Lon", "Lat", "H".*`columns`'),
        ("# t lon lat h\n0 7.25 46.5 630\n", None, '"lon".*`columns`'),
        (",x,y,elevation\n0,1.5,2,3\n", None, "`columns`"),
        ("id,x,y\n0,1.5,2\n", None, "`columns`"),
        ("# ID, X, Y, Z, T[]\n1 1.5 2 3 7 7\n", None, "`columns`"),
        ("0\t1\t2\n1.5\t2\t3\n", None, "pandas.*`columns`"),
        (",0,1,2\n0,1.5,2,3\n", None, "`columns`"),
        ("P1,1.5,2,3\n", None, 'x is "P1".*`columns`'),
        ("name,x,y,z\na,1,2,3\nTotal,1,2,3\n", None, 'line 3: "Total"'),
        ("1,500\t2,000\t3\n", None, "may part thousands"),
        ("1 2 3 4\n5 6 7\n8 9 1 2\n", None, "line 2: it has 3 columns"),
        ("\t2\t3\t7\n4\t5\t6\t8\n", None, "line 2: column 0 .* empty in the first row"),
        (",,3,7,9\n,5,6,8,9\n", None, "line 2: column 1 .*`columns`"),
        ("ncols 3\nnrows 1\n1 2 3\n", None, "raster"),
        ("t,a,b,c\n0,1,2,3\n", "x,y,z", "must pick three"),
        ("t,a,b,c\n0,1,2,3\n", "a,b,d", "must pick three"),
        ("t,a,b,c\n0,1,2,3\n", "a,a,b", "must pick three"),
        ("1,2,3\n", [0, 1, 3], "must pick three"),
        ("1,2,3\n", [], "columns is empty"),
        (b"\xff\xfe1\0\0\xd8 \0", None, "not UTF-16"),
    ],
)
def test_ambiguous_text(read, text, columns, words):
    with pytest.raises(ValueError, match=words):
        read("a.txt", text, columns)


def test_text_keeps_its_digits_whatever_it_declares(read):
    rows = "431000.25 5403188.9 12.5 7\n"
    pcd = "FIELDS x y z i\nSIZE 4 4 4 1\nTYPE F F F U\nPOINTS 1\nDATA ascii\n"
    ply = "".join(f"property float {name}\n" for name in "xyzi")
    faces = "element face 2\nproperty list uchar int v\n"
    ply = f"ply\nformat ascii 1.0\nelement vertex 1\n{ply}{faces}end_header\n"
    for cloud in read("a.pcd", pcd + rows), read("a.ply", ply + rows):
        assert cloud.points.tolist() == [[431000.25, 5403188.9, 12.5]]
        assert cloud.fields["i"].dtype == np.float64


def test_lists_in_a_ply(read):
    head = "".join(f"property short {name}\n" for name in "xyz")
    head += "property list uchar float uv\nproperty list uchar uchar views\n"
    head = f"ply\nformat binary_big_endian 1.0\nelement vertex 2\n{head}end_header\n"
    rows = struct.pack(">3hB2f2B3hB2f3B", 1, 2, 3, 2, 0, 1, 1, 7, 4, 5, 6, 2, 1, 0, 2, 8, 9)
    fields = read("a.ply", head.encode() + rows).fields
    assert fields["uv"].tolist() == [[0, 1], [1, 0]] and fields["uv"].dtype == np.float32
    assert [views.tolist() for views in fields["views"]] == [[7], [8, 9]]


def test_arrays(read):
    parts = [("t", "<i8"), ("Z", ">f4"), ("ok", "?"), ("y", "f4"), ("x", "f4"), ("c", "u1", 3)]
    records = np.zeros(2, np.dtype(parts, align=True))
    records["x"], records["y"], records["Z"] = np.transpose(POINTS)
    records["t"], records["c"] = 2**62 + 1, [7, 8, 9]
    cloud = read("a.npy", records)
    assert cloud.points.tolist() == POINTS and cloud.points.dtype == np.float32
    assert cloud.fields["t"].tolist() == [2**62 + 1] * 2
    assert cloud.fields["c"].tolist() == [[7, 8, 9]] * 2
    assert read("a.npy", np.insert(POINTS, 0, 9, 1), "id,x,y,z").points.tolist() == POINTS
    with pytest.raises(ValueError, match="transposed"):
        read("a.npy", np.zeros((3, 1000)))
    assert read("a.npy", np.zeros((3, 1000)), "x,y,z").points.shape == (3, 3)


@pytest.mark.parametrize("count", [240, 24_000])
@pytest.mark.parametrize("width", range(3, 11))
def test_a_bin_of_another_width_is_refused(read, width, count):
    scales = [6, 4, 2.5, 1, 255, 255, 255, 0.01, 32, 9][:width]
    rows = (np.random.default_rng(width).random((count, width)) * scales).astype("f")
    if width == 4:
        assert np.array_equal(read("a.bin", rows).fields["intensity"], rows[:, 3])
    else:
        with pytest.raises(ValueError, match=f"{width} values a point.*`columns`"):
            read("a.bin", rows)
    assert np.array_equal(read("a.bin", rows, list("xyzabcdefg"[:width])).points, rows[:, :3])
    with pytest.raises(ValueError, match="float64"):
        read("a.bin", rows.astype("d") * 1.1)


def test_a_nuscenes_sweep(read):
    cloud = read("a.PCD.bin", np.c_[POINTS, [40, 17], [0, 1]].astype("f"))
    assert cloud.points.tolist() == POINTS and cloud.fields["ring"].tolist() == [0, 1]


@pytest.mark.parametrize("name", ["a.las", "a.LAZ"])
def test_las(tmp_path, read, monkeypatch, name):
    survey = laspy.create(point_format=7)
    survey.header.offsets, survey.header.scales = [4e5, 5e6, 0], [0.25] * 3
    points = np.add(POINTS, survey.header.offsets)
    survey.x, survey.y, survey.z = points.T
    survey.classification, survey.return_number = np.array([[2, 6], [1, 3]])
    survey.write(tmp_path / name)
    cloud = tenon.read_cloud(tmp_path / name)
    assert np.array_equal(cloud.points, points)
    assert cloud.fields["classification"].tolist() == [2, 6]
    assert cloud.fields["return_number"].tolist() == [1, 3]
    whole = (tmp_path / name).read_bytes()
    for damaged in whole[:-36], whole[:-5], whole[:100], b"", b"x y z":
        with pytest.raises(ValueError, match="cut"):
            read("cut.las", damaged)
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(ImportError, match=r"tenon-matrix\[las\]"):
        tenon.read_cloud(tmp_path / name)
