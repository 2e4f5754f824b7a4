import os
import platform
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def library(build):
    return build / "blas/libtenon_blas.so"


@pytest.fixture(scope="session")
def netlib():
    """Finds a file of Debian's reference BLAS or its testers, or skips the test."""

    def find(name):
        path = Path(f"/usr/lib/{platform.machine()}-linux-gnu/blas", name)
        return path if path.exists() else pytest.skip(f"{path} is missing: install libblas-test")

    return find


@pytest.fixture(scope="session")
def preloaded(library, netlib):
    """An environment with Tenon in front of netlib's BLAS, whichever is the system's default."""
    return os.environ | {
        "LD_PRELOAD": str(library),
        "LD_LIBRARY_PATH": str(netlib("libblas.so.3").parent),
        "TENON_VERBOSE": "1",
    }
