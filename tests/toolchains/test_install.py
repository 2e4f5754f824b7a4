"""The three ways in which a program takes Tenon, each from outside the checkout."""

import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def prefix(build, succeed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", build, "--prefix", folder / "first")
    # An installation can be moved.
    return (folder / "first").rename(folder / "second")


@pytest.fixture
def consumer(tmp_path):
    return shutil.copytree(Path(__file__).parent / "consumer", tmp_path / "consumer")


def test_the_installed_command(prefix, succeed):
    assert "cpu:" in succeed(prefix / "bin/tenon", "info")


def test_without_cmake(prefix, consumer, succeed):
    paths = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    succeed("g++", "main.cpp", *paths, "-ltenon", "-fopenmp", cwd=consumer)
    assert succeed(consumer / "a.out") == "19 22 43 50\n"


def test_the_blas_library_preloads_by_its_path_alone(prefix, succeed):
    environment = os.environ | {"LD_PRELOAD": str(prefix / "lib/libtenon_blas.so")}
    assert f"{prefix}/lib/libtenon.so" in succeed("cat", "/proc/self/maps", env=environment)


@pytest.mark.parametrize("way", ["find_package", "add_subdirectory"])
def test_with_cmake(root, prefix, consumer, succeed, way):
    flags = {
        "find_package": [f"-DCMAKE_PREFIX_PATH={prefix}"],
        "add_subdirectory": [f"-DTENON_SOURCE={root}", "-DTENON_CUDA=OFF", "-DTENON_NATIVE=ON"],
    }
    # The other tests have run the optimised library.
    quickly = ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_CXX_FLAGS=-DTENON_NO_FORCED_INLINING"]
    quickly.append("-DTENON_QUICK_BUILD=ON")
    succeed("cmake", "-S", consumer, "-B", consumer / "build", *flags[way], *quickly)
    succeed("cmake", "--build", consumer / "build", "--parallel", "2")
    assert succeed(consumer / "build/consumer") == "19 22 43 50\n"
    assert succeed(consumer / "build/blas_consumer") == "19 22 43 50\n"
