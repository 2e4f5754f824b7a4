"""Every header compiles alone, without a warning."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

WARNINGS = ["-Wall", "-Wextra", "-Werror"]
COMPILERS = {
    "g++": [*WARNINGS, "-fsyntax-only", "-x", "c++"],
    "clang++-19": [*WARNINGS, "-fsyntax-only", "-x", "c++"],
    "nvcc": ["-Werror=all-warnings", "-Xcompiler=" + ",".join(WARNINGS), "-c", "-x", "cu"]
    + ["-gencode=arch=compute_90a,code=compute_90a"],
}


def is_public(header):
    return len(header.parts) == 2


def for_gpus(path):
    return re.search(r"__CUDA|TENON_(CUDA|GPU|HOPPER|PTX)_", path.read_text())


@pytest.mark.parametrize("standard", ["c++17", "c++20"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_alone(root, tool, succeed, tmp_path, compiler, standard):
    """Each compiler takes all the headers together. As C++17, g++ and nvcc take them singly."""
    include = root / "include"
    command = [tool(compiler), f"-std={standard}", f"-I{include}", *COMPILERS[compiler]]

    def check(header):
        source = tmp_path / "_".join(header.with_suffix(".cpp").parts)
        source.write_text(f"#include <{header}>\n")
        # nvcc's pass for the device reads the host's code too, so the other runs only once.
        only_device = compiler == "nvcc" and header.name != "tenon.hpp"
        flags = ["-ptx" if only_device and flag == "-c" else flag for flag in command]
        succeed(*flags, source, cwd=tmp_path)

    headers = [path.relative_to(include) for path in include.rglob("*.hpp")]
    # These need SYCL's headers, and tests/sycl has them.
    headers = [path for path in headers if "sycl" not in str(path) and "dropin" not in path.parts]
    assert headers
    if standard == "c++20" or compiler == "clang++-19":
        headers = [Path("tenon/tenon.hpp")]
    elif compiler == "nvcc":
        # The others have no branch that g++ leaves out.
        headers = [path for path in headers if is_public(path) or for_gpus(include / path)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(check, headers))
