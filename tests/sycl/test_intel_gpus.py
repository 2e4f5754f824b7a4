"""Tenon's kernels through Intel's GPU compiler. Those marked `thorough` are left out of CI."""

import functools
import os
from pathlib import Path

import pytest
from xe_code import ALCHEMIST, BATTLEMAGE, PONTE_VECCHIO, TIGER_LAKE, XMX16, Assembly, Kernel

HERE = Path(__file__).parent
NATIVE, NATIVE_8 = "-DTENON_SYCL_NATIVE_MATRIX", "-DTENON_SYCL_NATIVE_MATRIX=xmx8"
PREFETCH = r"load_block2d.* null"
thorough = pytest.mark.thorough
EVERY_GPU = [
    BATTLEMAGE,
    *(pytest.param(name, marks=thorough) for name in [*XMX16[1:], ALCHEMIST, TIGER_LAKE]),
]
WITH_TARGETS = [BATTLEMAGE, pytest.param(PONTE_VECCHIO, marks=thorough)]

HAS_OCLOC = Path(os.environ.get("TENON_OCLOC", "")).is_file()
pytestmark = pytest.mark.skipif(not HAS_OCLOC, reason="TENON_OCLOC names no file")


@pytest.fixture(scope="session")
def kernels_of(root, icpx, prefix, succeed, tmp_path_factory):
    @functools.cache
    def build(source, *flags, dropin=True):
        folder = tmp_path_factory.mktemp(Path(source).stem)
        command = [word for word in icpx if dropin or not str(word).endswith("dropin")]
        command += ["-std=c++20", "-O2", "-Xarch_host", "-O0", "-shared", "-fPIC"]
        command += ["-fsycl-device-code-split=per_kernel", f"-I{root}/tests", f"-I{root}/cli"]
        succeed(*command, *flags, HERE / source, "-o", "all.so", cwd=folder)
        succeed(prefix / "bin/compiler/clang-offload-extract", "--stem=image", "all.so", cwd=folder)
        images = map(Kernel, sorted(folder.glob("image.*")))
        return [image for image in images if not image.is_library()]

    return build


def the_one(kernels, *texts):
    (found,) = [kernel for kernel in kernels if all(map(kernel.has, texts))]
    return found


def runs_on(kernel, device):
    """Whether a queue of that GPU can launch a kernel of a plain build."""
    if kernel.has("sycl_cpu_entry") or (kernel.has("_IB_") and device == TIGER_LAKE):
        return False
    return not kernel.has("_IB_") or kernel.has("sub_group16") == (device in XMX16)


def test_a_plain_launch_has_an_entry_with_xmx_and_one_without(kernels_of):
    kernels = kernels_of("launch_probes.cpp")
    assert len(kernels) == 4
    native = the_one(kernels, "_IB_")
    assert native.has("xmx_twin_entry") and not native.has("not_inlined")
    code = native.compiled_for(BATTLEMAGE)
    assert code.count("dpas") == 2 and code.count("load_block2d") and code.count("store_block2d")


@pytest.mark.parametrize(
    ("target", "element"),
    [
        ("bmg_g21", "precision::tf32"),
        pytest.param("pvc", "bfloat16", marks=thorough),
        pytest.param("acm_g10", "half", marks=thorough),
    ],
)
def test_a_named_gpu_keeps_the_kernels_for_its_xmx(
    target, element, icpx, succeed, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(Path(os.environ["TENON_OCLOC"]).parent), prepend=os.pathsep)
    monkeypatch.setenv("IGC_ShaderDumpEnable", "1")
    monkeypatch.setenv("IGC_DumpToCustomDir", str(tmp_path))
    command = [*icpx, "-std=c++20", "-O2", "-Xarch_host", "-O0", "-shared", "-fPIC"]
    command += [f"-fsycl-targets=intel_gpu_{target}", f"-DTENON_TEST_TYPE=tenon::{element}"]
    succeed(*command, HERE / "gemm_kernels.cpp", "-o", "all.so", cwd=tmp_path)
    texts = [path.read_text() for path in tmp_path.glob("*.asm")]
    assert any("xmx_entry" in text and Assembly(text).count("dpas") for text in texts)


@pytest.mark.parametrize("device", WITH_TARGETS)
def test_the_gemms_main_loop(kernels_of, device):
    kernels = kernels_of("gemm_kernels.cpp", "-DTENON_TEST_TYPE=tenon::bfloat16")
    code = the_one(kernels, "xe_config").compiled_for(device)
    loop = code.main_loop()
    assert code.count("dpas", loop) == 32 and code.count(PREFETCH, loop) == 2
    assert code.count(r"\b(load|store)\.", loop) == 0
    # For Ponte Vecchio, the compiler puts idle moves after block loads.
    assert code.instructions_for_each_dpas() <= (3.2 if device == BATTLEMAGE else 4.5)
    assert code.spill_bytes <= 2560


def test_a_plain_gemm_uses_alchemists_xmx(kernels_of):
    kernels = kernels_of("gemm_kernels.cpp", "-DTENON_TEST_TYPE=tenon::bfloat16")
    assert the_one(kernels, "sub_group_fdpas").compiled_for(ALCHEMIST).count("dpas")


@pytest.mark.parametrize("device", EVERY_GPU)
def test_users_kernels_compile_natively(kernels_of, device):
    if device == TIGER_LAKE:
        pytest.skip("it has no XMX")
    for kernel in kernels_of("shape_probes.cpp", NATIVE_8 if device == ALCHEMIST else NATIVE):
        is_emulated = device == ALCHEMIST and kernel.has("tf32")
        assert kernel.compiled_for(device).count("dpas") or is_emulated


@pytest.mark.parametrize("device", EVERY_GPU)
def test_users_kernels_compile_emulated(kernels_of, device):
    for kernel in kernels_of("shape_probes.cpp", "-DTENON_TEST_ONE_SHAPE"):
        assert kernel.compiled_for(device).count("dpas") == 0


def test_checked_calls_prefetches_and_hints_reach_their_instructions(kernels_of):
    code = the_one(kernels_of("shape_probes.cpp", NATIVE), "hinted").compiled_for(BATTLEMAGE)
    path = code.aligned_path()
    assert code.count(r"load_block2d\.ugm\.d16\.a64\.uc\.uc", path) == 1
    assert code.count("store_block2d", path) == 1
    assert code.count(PREFETCH) == 1


@thorough
@pytest.mark.parametrize("device", [BATTLEMAGE, PONTE_VECCHIO])
def test_the_aligned_path_beside_dpcpps(kernels_of, device):
    def length(*flags, dropin):
        (kernel,) = kernels_of("shape_probes.cpp", "-DTENON_TEST_ONE_SHAPE", *flags, dropin=dropin)
        return len(kernel.compiled_for(device).aligned_path())

    assert length(NATIVE, dropin=True) <= 2 * length(dropin=False)


LAUNCHED = [
    *(
        ("gemm_kernels.cpp", f"-DTENON_TEST_TYPE={name}")
        for name in ["tenon::bfloat16", "tenon::half", "tenon::precision::tf32", "std::int8_t"]
    ),
    ("conv_kernels.cpp",),
    ("../../examples/attention.cpp",),
]


@thorough
@pytest.mark.parametrize("device", [*XMX16, ALCHEMIST, TIGER_LAKE])
@pytest.mark.parametrize("program", LAUNCHED, ids=" ".join)
def test_tenons_own_kernels(kernels_of, program, device):
    kernels = [kernel for kernel in kernels_of(*program) if runs_on(kernel, device)]
    for kernel in kernels:
        assert bool(kernel.compiled_for(device).count("dpas")) == kernel.has("dpas")
    lacks_xmx = device == TIGER_LAKE or (device == ALCHEMIST and "tf32" in program[-1])
    assert any(kernel.has("dpas") for kernel in kernels) != lacks_xmx


@thorough
@pytest.mark.parametrize("device", [*XMX16, ALCHEMIST, TIGER_LAKE])
@pytest.mark.parametrize("form", ["launched", "native", "emulated"])
def test_the_conformance_kernels(kernels_of, form, device):
    if form == "native" and device == TIGER_LAKE:
        pytest.skip("it has no XMX")
    flags = ["-DTENON_TEST_BACKEND=any", "-DTENON_TEST_ARCHITECTURE=sycl_emulated"]
    flags += [] if form == "launched" else ["-DTENON_TEST_SYCL"]
    flags += [NATIVE_8 if device == ALCHEMIST else NATIVE] if form == "native" else []
    for kernel in kernels_of("../matrix/conformance/kernels.cpp", *flags):
        lacks_double = device in (ALCHEMIST, TIGER_LAKE) and kernel.uses_double()
        if runs_on(kernel, device) and not lacks_double:
            kernel.compiled_for(device)
