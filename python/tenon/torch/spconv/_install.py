"""Tenon's layers under spconv's own module names."""

import contextlib
import enum
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Any

import torch

from tenon.torch.spconv import _arrays, core, modules
from tenon.torch.spconv._absent import FOUR_AXES, OWN_KERNELS, absent, absent_names

_VERSION = "2.3.8"
_OWN_MODULES = "conv", "core", "functional", "modules", "ops", "pool", "tables", "utils"
_QUANTISED = """backend_cfg core fake_q fuse_mapping graph interpreter intrinsic intrinsic.modules
    intrinsic.qat intrinsic.qat.modules intrinsic.quantized intrinsic.quantized.conv_relu modules
    qmapping quantized quantized.conv quantized.reference utils"""
# These can be imported, and so can any name from them.
_ABSENT_MODULES = [
    *("algo", "algocore", "benchmark", "build", "core_cc", "debug_utils", "gencode"),
    *("test_utils", "tools", "pytorch.cppcore", "pytorch.hash", "pytorch.interpreter"),
    *("pytorch.spatial", "pytorch.quantization"),
    *(f"pytorch.quantization.{name}" for name in _QUANTISED.split()),
]
_FLAGS_ON = """ALL_WEIGHT_IS_KRSC SPCONV_CPP_INDICE_PAIRS SPCONV_USE_DIRECT_TABLE SPCONV_CPP_GEMM
    SPCONV_DO_SORT"""
_FLAGS_OFF = """EDITABLE_INSTALLED DISABLE_JIT FILTER_HWIO SPCONV_DEBUG_NVRTC_KERNELS
    SPCONV_ALLOW_TF32 SPCONV_DEBUG_CPP_ONLY SPCONV_DEBUG_WEIGHT SPCONV_CPP_INDICE_PAIRS_IGEMM
    SPCONV_FX_TRACE_MODE SPCONV_INT8_DEBUG"""
# They choose among spconv's kernels, so setting one changes nothing.
_CONSTANTS = {
    **dict.fromkeys(_FLAGS_ON.split(), True),
    **dict.fromkeys(_FLAGS_OFF.split(), False),
    **absent_names("AllocKeys PACKAGE_ROOT SPCONV_BWD_SPLITK SPCONV_NVRTC_MODE", OWN_KERNELS),
    "PACKAGE_NAME": "spconv",
    "NDIM_DONT_CARE": 3,
    "SAVED_WEIGHT_LAYOUT": "",
    "SPCONV_DEBUG_SAVE_PATH": "",
    "BOOST_ROOT": None,
    "SPCONV_DIRECT_TABLE_HASH_SIZE_SCALE": 1.1,
}


class AlgoHint(enum.Enum):
    NoHint = 0
    Fowrard = 1
    BackwardInput = 2
    BackwardWeight = 4


def _publish(name: str, module: ModuleType) -> None:
    sys.modules[name] = module
    parent, _, own = name.rpartition(".")
    if parent and not hasattr(sys.modules[parent], own):
        setattr(sys.modules[parent], own, module)


def _make(name: str, /, **members: Any) -> None:
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    module = importlib.util.module_from_spec(spec)
    vars(module).update(members)
    _publish(name, module)


def _make_absent(name: str, /, **members: Any) -> None:
    def find(member: str) -> Any:
        if member.startswith("__") or f"{name}.{member}".removeprefix("spconv.") in _ABSENT_MODULES:
            raise AttributeError(member)
        return absent(f"{name}.{member}")

    _make(name, __getattr__=find, **members)


def install() -> None:
    """Makes `import spconv` give Tenon's layers, in this process and those that it forks.

    Unless cumm is installed, it also supplies what the voxel generators need of that.
    """
    layers = sys.modules[__package__]
    if sys.modules.get("spconv.pytorch") is layers:
        return
    if sys.modules.get("spconv") is not None:
        raise RuntimeError(
            "tenon.torch.spconv.install: spconv has already been imported. Call install() first."
        )
    algorithms = {"ConvAlgo": core.ConvAlgo, "AlgoHint": AlgoHint}
    numbers = [int(part) for part in _VERSION.split(".")]
    _make("spconv", __version__=_VERSION, SPCONV_VERSION_NUMBERS=numbers, **algorithms)
    _make("spconv.__version__", __version__=_VERSION)
    _make_absent("spconv.core", **algorithms)
    _make("spconv.constants", **_CONSTANTS)
    _make_absent("spconv.cppconstants", CPU_ONLY_BUILD=not torch.backends.cuda.is_built())
    _make(
        "spconv.utils",
        nullcontext=contextlib.nullcontext,
        **{f"Point2VoxelCPU{axes}d": _arrays.Point2VoxelCPU for axes in (1, 2, 3)},
        **absent_names("Point2VoxelCPU4d Point2VoxelGPU4d", FOUR_AXES),
        **absent_names("Point2VoxelGPU1d Point2VoxelGPU2d Point2VoxelGPU3d", "use PointToVoxel"),
        **absent_names(
            """BoxOps rbbox_iou rbbox_intersection rbbox_iou_loss non_max_suppression_cpu
            rotate_non_max_suppression_cpu""",
            "it has no operations on boxes",
        ),
    )
    _publish("spconv.pytorch", layers)
    for name in _OWN_MODULES:
        _publish(f"spconv.pytorch.{name}", getattr(layers, name))
    _make("spconv.pytorch.identity", Identity=modules.Identity)
    _make_absent(
        "spconv.pytorch.constants",
        PYTORCH_VERSION=[int(part) for part in torch.__version__.split(".")[:2]] + [0],
        is_amp_enabled=torch.is_autocast_enabled,
    )
    for name in _ABSENT_MODULES:
        _make_absent(f"spconv.{name}")
    if sys.modules.get("cumm") is None and importlib.util.find_spec("cumm") is None:
        _make("cumm")
        _make_absent("cumm.tensorview", Tensor=_arrays.Tensor, from_numpy=_arrays.Tensor)
