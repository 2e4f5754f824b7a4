"""clang-tidy on the code that only a SYCL compiler can read."""

from pathlib import Path

import pytest

FOLDERS = ["tests/sycl", "benchmarks/sycl"]
# Too short to be worth the seconds that SYCL's headers take, or in need of CUDA's.
LEFT_OUT = {
    "open_queue.cpp",
    "conv_kernels.cpp",
    "gemm_kernels.cpp",
    "gpu_kernel.cpp",
    "cuda_module.cpp",
}
ROOT = Path(__file__).parent.parent.parent
SOURCES = [path for folder in FOLDERS for path in sorted((ROOT / folder).glob("*.cpp"))]


@pytest.mark.parametrize(
    "source", [path for path in SOURCES if path.name not in LEFT_OUT], ids=lambda path: path.stem
)
def test_clean(root, prefix, icpx, succeed, source):
    if prefix.name != "2025.3":
        pytest.skip("each version of clang-tidy has its own findings")
    includes = [f"-I{root}/{folder}" for folder in ["tests", "benchmarks", "cli"]]
    flags = [*icpx[3:], *includes, "-isystem", prefix / "include", "-std=c++20"]
    as_device = ["-fsycl", "-fsycl-device-only", "-DTENON_SYCL_NATIVE_MATRIX"]
    succeed(prefix / "bin/compiler/clang-tidy", "--quiet", source, "--", *flags, *as_device)
