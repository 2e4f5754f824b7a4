"""The library's symbols and header, and its errors in programs that link or preload it."""

import os
from pathlib import Path

import pytest

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def test_only_gemm_is_exported(library, tool, succeed):
    symbols = succeed(tool("nm"), "--dynamic", "--defined-only", "--format=just-symbols", library)
    routines = [f"{p}gemm{form}" for p in ("s", "d", "sb") for form in ("", "_batch_strided")]
    names = {f"cblas_{name}" for name in routines} | {f"{name}_" for name in routines}
    assert set(symbols.split()) == names - {"sbgemm_batch_strided_"}


@pytest.mark.parametrize("language", [["c", "-std=c99"], ["c++", "-std=c++11"]], ids=["c", "c++"])
@pytest.mark.parametrize(
    "headers", [["tenon/blas.h"], ["tenon/blas.h", "cblas.h"], ["cblas.h", "tenon/blas.h"]], ids=str
)
def test_the_header_compiles(root, tool, succeed, language, headers):
    if "cblas.h" in headers and not any(Path("/usr/include").glob("*-linux-gnu/cblas.h")):
        pytest.skip("there is no cblas.h")
    source = "" if "cblas.h" in headers else "#define TENON_NO_CBLAS_H\n"
    source += "".join(f"#include <{header}>\n" for header in headers)
    source += "int f(void) { (void)cblas_dgemm; (void)cblas_sbgemm; return CblasRowMajor; }\n"
    flags = [*WARNINGS, f"-I{root}/include", "-fsyntax-only", "-x", *language]
    assert succeed(tool("gcc"), *flags, "-", input=source) == ""


@pytest.fixture(params=["linked", "preloaded"])
def illegal_calls(request, root, library, netlib, tool, succeed, tmp_path):
    """Builds illegal_calls.c, and returns what it prints for the Fortran and the CBLAS name."""

    def run(*flags):
        linked = request.param == "linked"
        blas = library if linked else netlib("libblas.so.3")
        environment = os.environ if linked else request.getfixturevalue("preloaded")
        source, program = Path(__file__).with_name("illegal_calls.c"), tmp_path / "program"
        paths = [f"-I{root}/include", blas, f"-Wl,-rpath,{blas.parent}"]
        succeed(tool("gcc"), *WARNINGS, *flags, source, *paths, "-o", program)
        return [succeed(program, name, env=environment) for name in ("sgemm_", "cblas_sgemm")]

    return run


def test_without_a_handler_a_call_prints_and_returns(illegal_calls):
    assert illegal_calls() == [
        "c is 7\n ** On entry to SGEMM  parameter number  3 had an illegal value\n",
        "c is 7\nParameter 4 to routine cblas_sgemm was incorrect\n",
    ]


def test_a_lone_xerbla_also_hears_of_cblas_calls(illegal_calls):
    assert illegal_calls("-DOWN_XERBLA") == ["own xerbla: SGEMM  3\nc is 7\n"] * 2
