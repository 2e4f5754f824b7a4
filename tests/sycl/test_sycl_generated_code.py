"""What the compiler makes for hardware that is not at hand."""

from collections import Counter
from pathlib import Path

import pytest

PROBES = Path(__file__).parent / "native_probes.cpp"
BF16, SIGNED = 0x40, 0x3


@pytest.fixture
def spirv_of(icpx, prefix, succeed, tmp_path):
    def compile_file(source, *flags):
        succeed(
            *icpx,
            *flags,
            "-fsycl-device-only",
            "-fsycl-device-obj=spirv",
            source,
            "-o",
            "x.spv",
            cwd=tmp_path,
        )
        succeed(prefix / "bin/compiler/llvm-spirv", "--to-text", "x.spv", cwd=tmp_path)
        return [
            line.split()[1:]
            for line in (tmp_path / "x.spt").read_text().splitlines()[1:]
            if line.strip()
        ]

    return compile_file


def products_in(spirv):
    """How many instructions there are of each M, N, K and operand flags."""
    constants = {words[2]: int(words[3]) for words in spirv if words[0] == "Constant"}
    shapes = {
        words[1]: (constants[words[4]], constants[words[5]])
        for words in spirv
        if words[0] == "TypeCooperativeMatrixKHR"
    }
    types = {
        words[2]: words[1]
        for words in spirv
        if len(words) > 2 and words[1] in shapes and words[0] != "TypeCooperativeMatrixKHR"
    }
    return Counter(
        (*shapes[words[1]], shapes[types[words[3]]][1], int(words[6]))
        for words in spirv
        if words[0] == "CooperativeMatrixMulAddKHR"
    )


XMX16 = {(8, 16, 16, BF16): 8, (8, 16, 32, SIGNED): 2, (8, 16, 16, 0): 1, (8, 16, 8, 0): 1}
XMX8 = {(8, 8, 16, BF16): 16, (8, 8, 32, SIGNED): 4, (8, 8, 16, 0): 2}
AMX = {(16, 16, 32, BF16): 2, (8, 16, 64, SIGNED): 1}


@pytest.mark.parametrize(
    "flags, products",
    [
        ("-DTENON_SYCL_NATIVE_MATRIX", XMX16),
        ("-fsycl-targets=intel_gpu_acm_g10", XMX8),
        ("-fsycl-targets=spir64_x86_64 -march=sapphirerapids", AMX),
    ],
)
def test_native_builds_use_the_hardwares_shapes(spirv_of, flags, products):
    spirv = spirv_of(PROBES, *flags.split())
    assert products_in(spirv) == products
    used = {words[0] for words in spirv}
    assert {"CooperativeMatrixLoadKHR", "CooperativeMatrixStoreKHR"} <= used


def test_a_users_plain_kernel_asks_nothing_special_of_a_device(spirv_of):
    needs = {words[1] for words in spirv_of(PROBES) if words[0] == "Capability"}
    assert "Kernel" in needs
    assert not [name for name in needs if "Matrix" in name or "Asm" in name or name == "Float64"]


@pytest.mark.parametrize("gpu", ["gfx90a", "gfx942"])
def test_amd_builds_use_mfma(icpx, succeed, tmp_path, gpu):
    flags = [f"-fsycl-targets=amd_gpu_{gpu}", "-nogpulib", "-fsycl-device-only"]

    def code_of(name, *more):
        succeed(*icpx, *flags, *more, PROBES.with_name(name), "-o", tmp_path / "x.bc")
        return (tmp_path / "x.bc").read_bytes()

    if gpu == "gfx90a":
        assert b"llvm.amdgcn.mfma.f32.16x16x16f16" in code_of(
            "gemm_kernels.cpp", "-DTENON_TEST_TYPE=tenon::half"
        )
    bytes_at_a_time = b"32.i8" if gpu == "gfx942" else b"16i8"
    assert b"llvm.amdgcn.mfma.i32.16x16x" + bytes_at_a_time in code_of("native_probes.cpp")


def test_nvidia_builds_keep_arrays_of_tiles_in_registers(root, icpx, tool, succeed, tmp_path):
    cuda = Path(tool("nvcc")).resolve().parent.parent
    link = [root / "scripts/link_sycl_for_nvidia.sh", cuda, tmp_path / "kept"]
    source = root / "benchmarks/sycl/gpu_kernel.cpp"
    succeed(
        *link,
        *icpx,
        "-fsycl-targets=nvidia_gpu_sm_80",
        "-w",
        "-shared",
        "-fPIC",
        source,
        cwd=tmp_path,
    )
    ptx = "".join(path.read_text() for path in (tmp_path / "kept").glob("*.ptx"))
    assert "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" in ptx
    assert "wmma" not in ptx
    assert "st.local" not in ptx
