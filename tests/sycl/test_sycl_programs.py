"""Whole programs, built as their authors would."""

import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
AS_FOR_SYCL_TLA = ["-DCUTLASS_ENABLE_SYCL=1", "-DSYCL_INTEL_TARGET=1"]


@pytest.fixture
def public_programs():
    folder = Path(os.environ.get("TENON_TEST_DATA", "")) / "programs"
    if not folder.is_dir():
        pytest.skip("TENON_TEST_DATA names no folder with programs/")
    return folder


def test_the_first_public_program_builds(public_programs, icpx, succeed, tmp_path):
    succeed(*icpx, *AS_FOR_SYCL_TLA, public_programs / "mre_compile_only.cpp", cwd=tmp_path)
    succeed(tmp_path / "a.out")


def test_the_second_public_program_runs(public_programs, icpx, succeed, tmp_path):
    text = (public_programs / "mre_device_agnostic_fp32_gemm.cpp").read_text()
    (tmp_path / "main.cpp").write_text(text.replace("gpu_selector_v", "default_selector_v"))
    succeed(*icpx, *AS_FOR_SYCL_TLA, "main.cpp", cwd=tmp_path)
    assert succeed(tmp_path / "a.out").startswith("OK")


def test_the_installed_dropin_through_cmake(build, prefix, succeed, tmp_path):
    succeed("cmake", "--install", build, "--prefix", tmp_path / "tenon")
    flags = [f"-DCMAKE_PREFIX_PATH={tmp_path}/tenon", f"-DCMAKE_CXX_COMPILER={prefix}/bin/icpx"]
    succeed("cmake", "-S", HERE / "consumer", "-B", tmp_path / "build", *flags)
    succeed("cmake", "--build", tmp_path / "build")
    assert succeed(tmp_path / "build/consumer") == "4 + 8 * 7 + 7 = 67\n"

    flags.append("-DTENON_SYCL_TARGETS=intel_gpu_bmg_g21;spir64")
    succeed("cmake", "-S", HERE / "consumer", "-B", tmp_path / "named", "-GNinja", *flags)
    commands = succeed("ninja", "-C", tmp_path / "named", "-t", "commands")
    assert commands.count(" -fsycl-targets=intel_gpu_bmg_g21,spir64 ") == 2


def test_a_store_without_a_layout_fails_the_kernel(icpx, succeed, tmp_path):
    (tmp_path / "main.cpp").write_text("""
        #include <sycl/sycl.hpp>
        using namespace sycl::ext::oneapi::experimental::matrix;
        int main(int count, char**) {
          sycl::queue q;
          float* out = sycl::malloc_shared<float>(128, q);
          const layout order = count == 1 ? layout::dynamic : layout::row_major;
          q.parallel_for(sycl::nd_range<1>(16, 16), [=](sycl::nd_item<1> item) {
             joint_matrix<sycl::sub_group, float, use::accumulator, 8, 16> tile;
             joint_matrix_fill(item.get_sub_group(), tile, 1);
             joint_matrix_store(item.get_sub_group(), tile, out, 16, order);
           }).wait_and_throw();
        }""")
    succeed(*icpx, "-DNDEBUG", "main.cpp", cwd=tmp_path)
    succeed(tmp_path / "a.out", "by rows")
    failed = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True)
    assert failed.returncode != 0 and "layout::dynamic does not describe" in failed.stderr


def test_tenons_own_kernels_need_no_library(root, icpx, succeed, tmp_path):
    without_dropin = [word for word in icpx if not str(word).endswith("dropin")]
    succeed(*without_dropin, root / "examples/sycl_queue.cpp", cwd=tmp_path)
    assert "right" in succeed(tmp_path / "a.out")


def test_the_attention_example_runs(root, build, icpx, succeed, tmp_path):
    library = [f"-L{build}/src", f"-Wl,-rpath,{build}/src", "-ltenon"]
    succeed(*icpx, "-O2", "-Werror", root / "examples/attention.cpp", *library, cwd=tmp_path)
    assert "sycl: right" in succeed(tmp_path / "a.out")


def test_files_without_kernels_build_with_any_compiler(root, prefix, icpx, succeed):
    source = "#include <sycl/sycl.hpp>\n#include <tenon/tenon.hpp>\n"
    flags = [*icpx[3:], "-isystem", prefix / "include", "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING"]
    succeed("g++", "-std=c++17", *flags, "-fsyntax-only", "-x", "c++", "-", input=source)
