import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SKIPPED = 77


def pytest_collection_modifyitems(items):
    """A run for a GPU leaves out the tests that need none, which would pass in its name."""
    if os.environ.get("TENON_TEST_DEVICE", "cpu") != "cpu":
        items[:] = [item for item in items if "device" in item.fixturenames]


def pytest_sessionfinish(session, exitstatus):
    """Where nothing could run, CTest must show a skip and not a pass."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus == 0 and not reporter.stats.get("passed"):
        session.exitstatus = SKIPPED


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return Path(os.environ["TENON_BUILD"])


@pytest.fixture(scope="session")
def tool():
    """Finds a program, or skips the test."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def succeed():
    """Runs a command that must succeed, and returns all that it printed."""

    def run(*command, **options):
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run
