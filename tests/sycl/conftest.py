import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def prefix():
    return Path(os.environ["TENON_SYCL_PREFIX"])


@pytest.fixture(scope="session")
def icpx(prefix, root):
    """The start of a user's command line."""
    includes = [f"-I{root}/include/tenon/dropin", f"-I{root}/include"]
    return [prefix / "bin/icpx", "-std=c++17", "-fsycl", *includes]


@pytest.fixture(scope="session")
def errors_of(icpx):
    def compile_text(source, *flags):
        command = [*icpx, "-fsycl-device-only", "-fsyntax-only", "-ferror-limit=0", *flags]
        result = subprocess.run(
            [*command, "-x", "c++", "-"], input=source, capture_output=True, text=True
        )
        return [line for line in result.stderr.splitlines() if " error: " in line]

    return compile_text
