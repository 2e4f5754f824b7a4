from collections.abc import Callable, Sequence
from typing import Any, final

version: str

@final
class PackedMatrix:
    """A copy of a matrix in its device's fastest form. See `pack`."""

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> str: ...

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
    /,
) -> Any: ...
def grouped_matmul(describe: _Describe, a: tuple[Any, ...], b: tuple[Any, ...], /) -> list[Any]: ...
def pack(describe: _Describe, b: Any, /) -> PackedMatrix: ...
def allocate(shape: Sequence[int], dtype: str, device: int, /) -> Any: ...
def result_type(a: str, b: str, /) -> str: ...
def devices() -> list[tuple[str, str, str, int, int]]: ...
def set_num_threads(count: int, /) -> None: ...
def get_num_threads() -> int: ...
