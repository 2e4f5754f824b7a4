"""Point clouds from files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
import numpy.typing as npt

from tenon import _core

_Array = npt.NDArray[Any]


@dataclass(frozen=True, eq=False)
class PointCloud:
    points: _Array
    """[N, 3], in the file's order. Points that are not finite stay."""
    fields: dict[str, _Array] = field(default_factory=dict)
    """Every other value of a point, by name: [N], or [N, count]. Text, and lists of unlike
    lengths, are arrays of objects."""


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _as_array(
    type_name: str, width: int, data: bytearray, row_splits: list[int], text: list[bytes]
) -> _Array:
    numbers = np.frombuffer(data, f"{type_name[0]}{int(type_name[1:]) // 8}")
    if width != 0:
        return numbers if width == 1 else numbers.reshape(-1, width)
    lists = [numbers[start:end] for start, end in zip(row_splits, row_splits[1:], strict=False)]
    return np.fromiter(lists or map(_decoded, text), object)


def _read_las(path: str) -> PointCloud:
    advice = "pip install 'tenon-matrix[las]'"
    try:
        laspy = import_module("laspy")
    except ImportError:
        raise ImportError(f"tenon.read_cloud: {path} needs laspy: {advice}") from None
    try:
        with laspy.open(path) as file:
            header = file.header
            if header.are_points_compressed and not laspy.LazBackend.detect_available():
                raise ImportError(f"tenon.read_cloud: {path} needs lazrs: {advice}")
            claimed = header.point_count
            # In pieces, so that memory follows the data and not the header's count.
            pieces = [piece.array for piece in file.chunk_iterator(1 << 20)]
    except (ImportError, OSError, MemoryError):
        raise
    except Exception as problem:
        raise ValueError(f"{path} is damaged, or no LAS file: {problem}") from problem
    stored = np.concatenate([np.empty(0, header.point_format.dtype()), *pieces])
    if len(stored) != claimed:
        raise ValueError(f"{path} is truncated: it has {len(stored)} of its {claimed} points.")
    record = laspy.ScaleAwarePointRecord(stored, header.point_format, header.scales, header.offsets)
    others = [name for name in header.point_format.dimension_names if name not in ("X", "Y", "Z")]
    points = np.stack([record.x, record.y, record.z], 1)
    return PointCloud(points, {name: np.array(record[name]) for name in others})


def read_cloud(
    path: str | bytes | os.PathLike[str], columns: Sequence[str | int] | None = None
) -> PointCloud:
    """Reads .ply, .pcd, .bin, .las, .laz, .npy or text. Binary data keeps its type.

    Args:
        path: Its suffix chooses the format.
        columns: Either picks x, y and z, by the file's names or by positions from 0, or else names
            a point's values in order, with "x", "y" and "z" among them.

    Raises:
        OSError: If there is no such file.
        ValueError: If it is damaged, ambiguous or of another format.
        ImportError: For LAS or LAZ without the extra `tenon-matrix[las]`.
    """
    name = os.fsdecode(path)
    os.stat(name)
    if isinstance(columns, str):
        columns = [column.strip() for column in columns.split(",")]
    names = [] if columns is None else [str(column) for column in columns]
    if columns is not None and not names:
        raise ValueError("tenon.read_cloud: columns is empty, but must give x, y and z.")
    if name.lower().endswith((".las", ".laz")) and not os.path.isdir(name):
        if names and [column.lower() for column in names] != ["x", "y", "z"]:
            raise ValueError(f"{name} says which values are x, y and z, so it takes no `columns`.")
        return _read_las(name)
    encoded = [column.encode(errors="surrogateescape") for column in names]
    points, *others = _core.read_cloud(os.fsencode(name), encoded)
    fields = {_decoded(own): _as_array(*values) for own, *values in others}
    return PointCloud(_as_array(*points[1:]), fields)
