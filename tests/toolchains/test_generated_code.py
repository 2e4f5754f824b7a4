"""What each compiler makes of the headers, for the targets that cannot run here too."""

import platform
import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def ptx_of(root, tool, succeed, tmp_path):
    def run(source, *flags):
        command = [tool("nvcc"), "-std=c++17", f"-I{root / 'include'}", "-x", "cu", "-ptx"]
        succeed(*command, *flags, source, "-o", tmp_path / "code.ptx")
        return (tmp_path / "code.ptx").read_text()

    return run


@pytest.fixture
def hip(root, tool, succeed):
    if not Path("/usr/include/hip/hip_runtime.h").exists():
        pytest.skip("libamdhip64-dev is not installed")
    command = [tool("clang++-19"), "-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror"]
    command += ["--rocm-path=/usr", "-nogpulib", f"-I{root / 'include'}", f"-I{root / 'tests'}"]
    return lambda gpu, *flags: succeed(*command, f"--offload-arch={gpu}", "-x", "hip", *flags)


def test_ldg_is_read_only_and_reads_just_its_bytes(ptx_of):
    kernels = ptx_of(HERE / "ldg_probes.cu", "-arch=compute_90").split(".entry ")[1:]
    assert len(kernels) == 18 * 7
    for kernel in kernels:
        name = kernel.split("(")[0]
        wanted, alignment = map(int, re.search(r"Li(\d+)ELi(\d+)EEv", name).groups())
        loads = re.findall(r"\bld\.(?!param)(\S+)", kernel)
        sizes = []
        for form in loads:
            parts = re.fullmatch(r"global\.nc\.(?:v(\d)\.)?[busf](\d+)", form)
            assert parts, (name, form)
            sizes.append(int(parts[1] or 1) * int(parts[2]) // 8)
        assert sum(sizes) == wanted and max(sizes) <= alignment, name
        if wanted == alignment:
            assert len(loads) == max(1, wanted // 16), name
        if re.search(r"probeIN5tenon\dv\d+_\d+12narrow_float", name):
            assert not re.search(r"\b(cvt\.|prmt|shl|shr)", kernel), name


@pytest.mark.parametrize(
    ("gpu", "instructions"),
    [
        ("gfx90a", "f32_16x16x16f16 f32_16x16x16bf16_1k f32_16x16x4f32 i32_16x16x16i8"),
        ("gfx942", "f32_16x16x16_f16 f32_16x16x16_bf16 f32_16x16x8_xf32 i32_16x16x32_i8"),
    ],
)
def test_the_conformance_kernels_use_mfma(root, hip, gpu, instructions):
    names = ["-DTENON_TEST_BACKEND=hip", f"-DTENON_TEST_ARCHITECTURE=amd_gpu_{gpu}"]
    if gpu == "gfx90a":
        # The two generations share all else.
        names.append("-DTENON_TEST_ONLY_MADS")
    source = root / "tests/matrix/conformance/kernels.cpp"
    assembly = hip(gpu, "--cuda-device-only", "-S", *names, source, "-o", "-")
    for name in [*instructions.split(), "f64_16x16x4"]:
        assert f"v_mfma_{name}" in assembly


@pytest.mark.parametrize(
    "example", ["product", "ragged_gemm", "quantised_gemm", "fused_mlp", "layer_norm"]
)
def test_the_examples_compile_for_hip(root, hip, example):
    assembly = hip("gfx942", "--cuda-device-only", "-S", root / f"examples/{example}.cpp", "-o-")
    assert ("ds_bpermute" if example == "layer_norm" else "v_mfma") in assembly


def test_a_hip_program_links_and_runs_its_cpu_half(root, build, hip, tool, succeed, tmp_path):
    tool("lld-19")
    program, library = tmp_path / "program", build / "src"
    hip("gfx90a", "-c", root / "examples/embedding_layer.cpp", "-o", f"{program}.o")
    link = [f"-L{library}", f"-Wl,-rpath,{library}", "-ltenon", "-lamdhip64"]
    succeed(tool("g++"), f"{program}.o", *link, "-o", program)
    assert "cpu: right" in succeed(program)


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_other_detail_namespaces_on_the_cpu(root, tool, succeed, tmp_path, compiler):
    flags = ["-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror", f"-I{root / 'include'}"]
    succeed(tool(compiler), *flags, "-c", HERE / "namespaces.cpp", "-o", tmp_path / "kernel.o")
    symbols = succeed("nm", "-C", tmp_path / "kernel.o")
    # A tile kernel alone brings none of the GEMM with it.
    assert "cpu_launcher::launch" in symbols or "run_on_threads" in symbols
    assert not re.search("gemm|engine|pipeline", symbols)


def test_other_detail_namespaces_on_cuda(ptx_of):
    assert "mma.sync.aligned.m8n8k4" in ptx_of(HERE / "namespaces.cpp", "-arch=compute_80")


def test_other_detail_namespaces_on_hip(hip):
    assembly = hip("gfx942", "--cuda-device-only", "-S", HERE / "namespaces.cpp", "-o", "-")
    assert "v_mfma_f64" in assembly


def test_nvcc_without_flags_emulates(root, ptx_of):
    assert "shfl.sync" in ptx_of(root / "examples/product.cpp", "-arch=compute_75")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 build")
@pytest.mark.parametrize(("cpu", "target"), [("Nehalem", "portable"), ("Haswell", "avx2")])
@pytest.mark.parametrize("kind", ["f32", "bf16"])
def test_one_binary_serves_older_cpus(build, tool, succeed, cpu, target, kind):
    call = [build / "tenon", "bench", "--device", "cpu", "--type", kind, "--shape", "90x70x50"]
    assert re.search(f"{target} .* checked", succeed(tool("qemu-x86_64"), "-cpu", cpu, *call))
