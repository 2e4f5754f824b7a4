import os
import subprocess

import numpy as np
import pytest


@pytest.fixture
def tenon(build, tmp_path):
    """Runs the command in the test's own folder."""

    def run(*arguments, env=None, **options):
        command = [build / "tenon", *map(str, arguments)]
        options = {"capture_output": True, "text": True, "timeout": 120} | options
        return subprocess.run(command, cwd=tmp_path, env=os.environ | (env or {}), **options)

    return run


@pytest.fixture
def device(tenon):
    name = os.environ.get("TENON_TEST_DEVICE", "cpu")
    if f'"id": "{name}' not in tenon("info", "--json", check=True).stdout:
        pytest.skip(f"there is no {name} device")
    return name


@pytest.fixture
def multiply(tenon, tmp_path, device):
    def run(a, b, *flags, c=None, version=None):
        for name, array in {"a": a, "b": b, "c": c}.items():
            if array is not None:
                with open(tmp_path / f"{name}.npy", "wb") as file:
                    np.lib.format.write_array(file, array, version=version)
        flags += ("--device", device, "--check") + (() if c is None else ("--c", "c.npy"))
        result = tenon("gemm", "a.npy", "b.npy", "-o", "d.npy", *flags)
        assert result.returncode == 0, result.stderr
        return np.load(tmp_path / "d.npy")

    return run
