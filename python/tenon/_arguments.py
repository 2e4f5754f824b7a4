"""Bringing the convolutions' arguments to the types that the compiled part takes."""

import operator
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tenon._libraries import describe, is_tensor, name_of_type

FLOATS = ("float64", "float32", "bfloat16", "float16")


def type_of(array: Any) -> str:
    return name_of_type(array.dtype)


def cast(array: Any, dtype: str) -> Any:
    if type_of(array) == dtype:
        return array
    if is_tensor(array):
        return array.to(getattr(sys.modules["torch"], dtype))
    return describe(array)[0].convert(array, dtype)


def common_float(*arrays: Any) -> str:
    """The narrowest floating type that holds those of the arrays."""
    types = {type_of(array) for array in arrays}
    return types.pop() if len(types) == 1 else "float64" if "float64" in types else "float32"


class Arguments:
    """Those of one call, which its errors name."""

    def __init__(self, call: str) -> None:
        self.call = call

    def array(self, role: str, given: Any) -> Any:
        if is_tensor(given):
            return given
        try:
            return describe(given)[1]
        except (TypeError, ValueError) as problem:
            raise TypeError(f"{self.call}: cannot read {role}: {problem}") from None

    def floats(self, role: str, given: Any) -> Any:
        array = self.array(role, given)
        if type_of(array) not in FLOATS:
            raise TypeError(f"{self.call}: {role} is {type_of(array)}, but must be in {FLOATS}.")
        return array

    def reals(self, role: str, given: Any) -> Any:
        """As float32 or float64, with no gradient. Integers become float64."""
        array = self.array(role, given)
        array = array.detach() if is_tensor(array) else array
        if "int" in type_of(array):
            return cast(array, "float64")
        self.floats(role, array)
        return array if type_of(array) == "float64" else cast(array, "float32")

    def integers(self, role: str, given: Any, dtype: str = "int32") -> Any:
        array = self.array(role, given)
        if type_of(array) == dtype or 0 in array.shape:
            return cast(array, dtype)
        if "int" not in type_of(array):
            raise TypeError(f"{self.call}: {role} is {type_of(array)}, but must hold integers.")
        if is_tensor(array):
            # PyTorch compares few of its unsigned types.
            array = cast(array, "int64")
        limit = 2**31 if dtype == "int32" else 2**63
        for extreme in (int(array.min()), int(array.max())):
            if not -limit <= extreme < limit:
                raise ValueError(f"{self.call}: {role} holds {extreme}, which is beyond {dtype}.")
        return cast(array, dtype)

    def number(self, role: str, given: Any) -> float:
        if isinstance(given, str | bytes) or not hasattr(given, "__float__"):
            raise TypeError(f"{self.call}: {role} is a {type(given).__name__}, not a number.")
        try:
            return float(given.detach() if is_tensor(given) else given)
        except (TypeError, ValueError, OverflowError, RuntimeError) as problem:
            raise ValueError(f"{self.call}: {role} is not one number: {problem}") from None

    def whole_numbers(self, role: str, given: Any) -> list[int]:
        """On the host."""
        values = given.tolist() if hasattr(given, "tolist") else given
        try:
            found = list(map(operator.index, values if isinstance(values, Iterable) else [values]))
        except TypeError:
            raise TypeError(f"{self.call}: {role} is {given!r}, not whole numbers.") from None
        if any(abs(value) >= 2**63 for value in found):
            raise ValueError(f"{self.call}: {role} is {given!r}, which is beyond int64.")
        return found

    def sizes(self, role: str, given: Any, axes: int = 3) -> list[int]:
        """From one for all axes, or one for each."""
        found = self.whole_numbers(role, given)
        if len(found) == 1 and not isinstance(given, Sequence):
            return found * axes
        if len(found) != axes:
            raise ValueError(f"{self.call}: {role} is {given!r}, but must be one size or {axes}.")
        return found

    def choice(self, role: str, given: Any, names: Sequence[str]) -> int:
        if not isinstance(given, str) or given not in names:
            raise ValueError(f"{self.call}: {role} is {given!r}, but must be in {names}.")
        return names.index(given)
