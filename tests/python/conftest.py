import os
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def device():
    """Where tensors live. A run for a GPU skips, and does not fall back to the CPU."""
    name = os.environ.get("TENON_TEST_DEVICE", "cpu")
    if name != "cpu" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    return name


@pytest.fixture(scope="session")
def python(succeed):
    """Runs a program in a fresh interpreter, which may not hang."""

    def run(program, **environment):
        return succeed(sys.executable, "-c", program, env=os.environ | environment, timeout=300)

    return run


@pytest.fixture
def gpu(device):
    return device if device != "cpu" else pytest.skip("this is for the GPU's run")
