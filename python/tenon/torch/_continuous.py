"""Continuous convolution under Tenon's own name."""

import functools
import inspect
from typing import Any

from torch import Tensor

from tenon._libraries import pytorch
from tenon.torch.open3d import ops

_NAMES = list(inspect.signature(ops.continuous_conv).parameters)
_library = pytorch()


@functools.wraps(ops.continuous_conv)
def continuous_conv(*arguments: Any, **options: Any) -> Tensor:
    # Open3D's operator takes these as constants, and its models rely on that.
    for name, value in (*zip(_NAMES, arguments, strict=False), *options.items()):
        is_constant = name not in ("filters", "inp_features") and isinstance(value, Tensor)
        if is_constant and _library.is_differentiated(value):
            raise ValueError(
                f"tenon.torch.continuous_conv: {name} needs a derivative, but only the filters and "
                "the features get one. Detach it."
            )
    return ops.continuous_conv(*arguments, **options)
