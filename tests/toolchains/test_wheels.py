"""pip builds and installs Tenon, into a clean environment outside the checkout."""

import os
import sys
import venv

import pytest

PRODUCT = """
import importlib.metadata, sys, numpy, tenon
assert tenon.__file__.startswith(sys.prefix)
assert tenon.__version__ == importlib.metadata.version("tenon-matrix")
x = numpy.array([[1, 2], [3, 4]], "f")
print(numpy.__version__[0], tenon.matmul(x, x[::-1].T).ravel())
"""
# The other tests have built and run every target, so this needs only one, and no optimisation.
QUICKLY = {
    "CMAKE_ARGS": "-DTENON_CUDA=OFF -DTENON_NATIVE=ON -DTENON_QUICK_BUILD=ON",
    "CXXFLAGS": "-DTENON_NO_FORCED_INLINING",
    "SKBUILD_CMAKE_BUILD_TYPE": "None",
    "PYTHONPATH": "",
}


@pytest.fixture
def python(tmp_path, succeed):
    venv.create(tmp_path / "environment", with_pip=True)

    def run(*arguments):
        program = tmp_path / "environment/bin/python"
        return succeed(program, *arguments, cwd=tmp_path, env=os.environ | QUICKLY)

    return run


@pytest.fixture
def repository(root, tmp_path, succeed, tool):
    """A git repository that holds only the source distribution's files."""
    succeed(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, root)
    (archive,) = tmp_path.glob("tenon_matrix-*.tar.gz")
    folder = tmp_path / "repository"
    folder.mkdir()
    succeed("tar", "--extract", "--file", archive, "--strip-components=1", cwd=folder)
    git = [tool("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in [["init"], ["add", "."], ["commit", "--message=Sources"]]:
        succeed(*git, *command, cwd=folder)
    return folder


def test_a_wheel_from_the_source_distribution_by_a_git_url(
    root, repository, tmp_path, python, succeed
):
    python("-m", "pip", "wheel", "--no-deps", f"git+file://{repository}")
    (wheel,) = tmp_path.glob("tenon_matrix-*.whl")
    # NumPy 1.26 has no wheels for later Pythons.
    for major in [1, 2] if sys.version_info < (3, 13) else [2]:
        python("-m", "pip", "install", wheel, f"numpy=={major}.*")
        assert python("-c", PRODUCT) == f"{major} [11.  5. 25. 11.]\n"
    (package,) = tmp_path.glob("environment/lib/*/site-packages/tenon")
    assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
    consumer = tmp_path / "consumer"
    source = root / "tests/toolchains/consumer"
    succeed("cmake", "-S", source, "-B", consumer, f"-DCMAKE_PREFIX_PATH={package}")
    succeed("cmake", "--build", consumer, "--parallel", "2")
    assert succeed(consumer / "consumer") == "19 22 43 50\n"
