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


@pytest.fixture(scope="module")
def probe(root, tool, succeed, tmp_path_factory):
    """The PTX of the kernel in tile_probes.cu that has a name."""
    flags = ["-std=c++17", f"-I{root / 'include'}", "-arch=compute_90", "-Werror=all-warnings"]
    ptx = tmp_path_factory.mktemp("probes") / "probes.ptx"
    succeed(tool("nvcc"), *flags, "-ptx", HERE / "tile_probes.cu", "-o", ptx)
    kernels = [text.split("\n}\n")[0] for text in ptx.read_text().split(".entry ")[1:]]
    return lambda name: next(text for text in kernels if name in text.split("(")[0])


def test_tiles_of_one_type_stay_in_registers(probe):
    assert "mma.sync" in probe("one_type") and ".local" not in probe("one_type")


def test_a_promise_of_alignment_leaves_no_test(probe):
    assert "ldmatrix" in probe("with_promise") and "bra" not in probe("with_promise")
    assert "bra" in probe("without_promise")


def test_slices_on_whole_atoms_are_free(probe):
    assert probe("slices").count("cvt.rn.bf16x2.f32") == 4
    assert not re.search("selp|prmt", probe("slices"))
    # Every kernel has one shuffle, for its sub-group's number.
    assert probe("slices").count("shfl") <= 1


def test_a_float_maximum_is_one_instruction(probe):
    # For each of a lane's two rows: seven steps in the lane, and two across lanes.
    assert probe("row_maxima").count("max.NaN.f32") == 18
    assert "selp" not in probe("row_maxima")


def test_atomics_use_the_gpus_instructions(probe, hip):
    names = "add.u32 add.u64 add.f32 add.f64 min.s32 min.u32 max.s64 cas.b64 or.b32"
    for name in names.split():
        assert f"atom.global.{name}" in probe("atomics")
    assembly = hip("gfx942", "--cuda-device-only", "-S", HERE / "tile_probes.cu", "-o", "-")
    for name in ["add", "add_x2", "smin", "umin", "smax_x2", "cmpswap_x2", "or"]:
        assert f"_atomic_{name} " in assembly


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 assembly")
@pytest.mark.parametrize("compiler", ["g++", "nvcc"])
def test_large_cpu_tiles_are_vectorised(root, tool, succeed, tmp_path, compiler):
    source, flags = HERE / "row_loop_probes.cpp", ["-std=c++17", f"-I{root / 'include'}"]
    if compiler == "nvcc":
        # Its host pass rewrites the source, and drops the attributes of lambdas.
        host = tmp_path / "host.ii"
        succeed(
            tool("nvcc"), *flags, "-Xcompiler=-march=haswell", "-x=cu", "-cuda", source, "-o", host
        )
        source = host
    assembly = succeed(tool("g++"), *flags, "-O2", "-march=haswell", "-S", source, "-o", "-")
    assert all(name in assembly for name in ("vmulps", "vaddps", "vdivps"))
    assert not re.search(r"\bv(add|sub|mul|div|max|u?comi|fn?m\w+)ss\b", assembly)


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
    "example", ["product", "ragged_gemm", "quantised_gemm", "fused_mlp", "layer_norm", "attention"]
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
    assert not re.search("gemm|microkernel|pipeline", symbols)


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
