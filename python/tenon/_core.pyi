from collections.abc import Callable, Sequence
from typing import Any, Literal, final

version: str

class PackedMatrix:
    """A copy of a matrix in its device's fastest form. See `pack`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> str: ...

@final
class QuantizedMatrix(PackedMatrix):
    """Weights in 4 or 8 bits. See `quantize`."""

    @property
    def format(self) -> Literal["int4", "int8"]: ...
    @property
    def group_size(self) -> int | None: ...
    @property
    def round_activations(self) -> bool: ...
    @property
    def nbytes(self) -> int: ...
    def dequantize(self) -> Any: ...
    def parts(self) -> tuple[Any, Any, Any]: ...

_Describe = Callable[[Any], tuple[Any, ...]]

def matmul(
    describe: _Describe,
    a: Any,
    b: Any,
    c: Any,
    alpha: float,
    beta: float,
    bias: Any,
    activation: int,
    out: Any,
    out_dtype: str | None,
    scale_a: Any = None,
    scale_b: Any = None,
    precision: int = 0,
    transposes_b: bool = False,
    /,
) -> Any: ...
def product(describe: _Describe, a: Any, b: Any, /) -> Any: ...
def activate_and_keep(
    describe: _Describe, x: Any, weight: Any, bias: Any, activation: int, /
) -> tuple[Any, Any] | None: ...
def multiply_by_slope(
    describe: _Describe, change: Any, weight: Any, before: Any, activation: int, /
) -> Any: ...
def multiply_experts(
    describe: _Describe,
    a: Any,
    b: Any,
    offsets: Any,
    bias: Any,
    activation: int,
    scale_a: Any,
    scale_b: Any,
    out_dtype: str | None,
    along_k: bool,
    /,
) -> Any: ...
def grouped_matmul(describe: _Describe, a: tuple[Any, ...], b: tuple[Any, ...], /) -> list[Any]: ...
def pack(describe: _Describe, b: Any, /) -> PackedMatrix: ...
def quantize(
    w: Any, scales: Any, zero_points: Any, bits: int, group_size: int, rounds_activations: bool, /
) -> QuantizedMatrix: ...
def know_numpy(
    library: Any, classes: tuple[type, ...], dtypes: dict[str, Any], empty: Any, /
) -> None: ...
def know_pytorch(
    library: Any, classes: tuple[type, ...], dtypes: dict[str, Any], describe: Any, table: Any, /
) -> None: ...
def are_plain(values: tuple[Any, ...], /) -> bool: ...
def allocate(shape: Sequence[int], dtype: str, device: int, /) -> Any: ...
def address_of(describe: _Describe, block: Any, /) -> int: ...
def result_type(a: str, b: str, /) -> str: ...
def devices() -> list[tuple[str, str, str, int, int]]: ...
def set_num_threads(count: int, /) -> None: ...
def get_num_threads() -> int: ...
def read_cloud(path: bytes, columns: Sequence[bytes], /) -> list[tuple[Any, ...]]: ...
def voxelize(
    describe: _Describe, points: Any, size: Sequence[float], point_splits: Sequence[int], /
) -> tuple[Any, Any]: ...
def voxel_means(describe: _Describe, features: Any, voxel_of_point: Any, voxels: int, /) -> Any: ...
def bin_points(
    describe: _Describe,
    points: Any,
    axes: int,
    low: Sequence[float],
    size: Sequence[float],
    grid: Sequence[int],
    most_voxels: int,
    most_points: int,
    /,
) -> tuple[Any, Any, Any, Any]: ...
def search(
    describe: _Describe,
    points: Any,
    queries: Any,
    k: int | None,
    radius: float,
    radii: Any,
    metric: int,
    ignore_query_point: bool,
    return_distances: bool,
    normalize_distances: bool,
    point_splits: Sequence[int],
    query_splits: Sequence[int],
    is_wide: bool,
    /,
) -> tuple[Any, Any, Any]: ...
def invert_neighbours(
    describe: _Describe, index: Any, row_splits: Any, points: int, /
) -> tuple[Any, Any, Any]: ...
def sum_rows(describe: _Describe, values: Any, row_splits: Any, /) -> Any: ...

@final
class Map:
    @property
    def inputs(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    @property
    def pairs(self) -> int: ...
    @property
    def output_grid(self) -> list[int]: ...
    def inverted(self) -> Map: ...
    def output_sites(self, describe: _Describe, like: Any, /) -> Any: ...
    def table(self, describe: _Describe, like: Any, /) -> Any: ...
    def convolve(
        self, describe: _Describe, features: Any, weights: Any, bias: Any, activation: int, /
    ) -> Any: ...
    def weight_gradient(
        self, describe: _Describe, features: Any, gradient: Any, result: Any, /
    ) -> None: ...
    def pool(self, describe: _Describe, features: Any, /) -> Any: ...
    def pool_gradient(
        self, describe: _Describe, features: Any, out: Any, gradient: Any, /
    ) -> Any: ...

def build_map(
    describe: _Describe, coords: Any, geometry: Sequence[int], earlier: Map | None, /
) -> Map: ...
def continuous_conv(
    describe: _Describe, terms: Any, features: Any, filters: Any, bias: Any, /
) -> Any: ...
def continuous_gradients(
    describe: _Describe,
    terms: Any,
    features: Any,
    filters: Any,
    gradient: Any,
    for_features: Any,
    for_filters: Any,
    /,
) -> None: ...
def attention(describe: _Describe, terms: Any, /) -> Any: ...
def fill_attention(describe: _Describe, terms: Any, out: Any, statistics: Any, /) -> None: ...
def fill_attention_gradients(
    describe: _Describe, terms: Any, out: Any, statistics: Any, gradient: Any, results: Any, /
) -> None: ...
def call_loaded(describe: _Describe, address: int, arguments: tuple[Any, ...], /) -> list[Any]: ...
