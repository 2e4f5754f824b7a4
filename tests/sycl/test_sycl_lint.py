"""clang-tidy on the code that only a SYCL compiler can read."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
FOLDERS = ["tests/sycl", "benchmarks/sycl"]
# In need of CUDA's headers.
LEFT_OUT = {"gpu_kernel.cpp", "cuda_module.cpp"}
SOURCES = [path for folder in FOLDERS for path in sorted((ROOT / folder).glob("*.cpp"))]
SECOND_PROGRAM = ROOT / "benchmarks/sycl/gpu.cpp"
# Nearly all the time goes into SYCL's headers, so the files are read as one where they can be.
GROUPS = [
    [path for path in SOURCES if path.name not in LEFT_OUT and path != SECOND_PROGRAM],
    [SECOND_PROGRAM],
]


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group[-1].stem)
def test_clean(root, prefix, icpx, succeed, group):
    if prefix.name != "2025.3":
        pytest.skip("each version of clang-tidy has its own findings")
    includes = [f"-I{root}/{folder}" for folder in ["tests", "benchmarks", "cli"]]
    flags = [*icpx[3:], *includes, "-isystem", prefix / "include", "-std=c++20"]
    flags += [word for path in group[:-1] for word in ["-include", path]]
    as_device = ["-fsycl", "-fsycl-device-only", "-DTENON_SYCL_NATIVE_MATRIX"]
    command = [prefix / "bin/compiler/clang-tidy", "--quiet", "--checks=-*-suspicious-include"]
    succeed(*command, group[-1], "--", *flags, *as_device)
