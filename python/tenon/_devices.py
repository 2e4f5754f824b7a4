"""The devices, and the CPU's threads."""

import operator
from dataclasses import dataclass

from tenon import _core

_MOST_THREADS = 1024


@dataclass(frozen=True)
class Device:
    """A processor that Tenon can use."""

    id: str
    """Such as "cpu" or "cuda:0"."""
    name: str
    instruction_set: str
    compute_units: int
    """A CPU's default threads, or a GPU's multiprocessors."""
    memory_bytes: int


def devices() -> list[Device]:
    """The CPU, and then each GPU that answers."""
    return [Device(*facts) for facts in _core.devices()]


def set_num_threads(count: int | None) -> None:
    """Sets the threads of every later CPU product in this process. None restores the default.

    The default is `TENON_NUM_THREADS`, or else as many as the process may use. For tensors it is
    at most `torch.get_num_threads()`. Results do not depend on the number.
    """
    if count is not None and not 1 <= operator.index(count) <= _MOST_THREADS:
        raise ValueError(
            f"tenon.set_num_threads: count is {count}, but must be from 1 to {_MOST_THREADS}."
        )
    _core.set_num_threads(0 if count is None else operator.index(count))


def get_num_threads() -> int:
    """The most threads that a CPU product takes."""
    return _core.get_num_threads()
