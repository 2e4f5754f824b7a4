"""The two ways in which pip takes Tenon, each into a clean environment outside the checkout."""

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
# The other tests have built and run every target, so these need only one, and no optimisation.
QUICKLY = {
    "CMAKE_ARGS": "-DTENON_CUDA=OFF -DTENON_NATIVE=ON",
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


def test_a_wheel_from_the_source_distribution(root, tmp_path, succeed, python):
    # By default this builds the wheel from the source distribution.
    succeed(sys.executable, "-m", "build", "--outdir", tmp_path, root, env=os.environ | QUICKLY)
    (wheel,) = tmp_path.glob("tenon_matrix-*.whl")
    # NumPy 1.26 has no wheels for later Pythons.
    major = 1 if sys.version_info < (3, 13) else 2
    python("-m", "pip", "install", wheel, f"numpy=={major}.*")
    assert python("-c", PRODUCT) == f"{major} [11.  5. 25. 11.]\n"
    (package,) = tmp_path.glob("environment/lib/*/site-packages/tenon")
    assert (package / "py.typed").exists() and (package / "_core.pyi").exists()


def test_from_a_git_url(root, python):
    if not (root / ".git").exists():
        pytest.skip("this is no git checkout")
    python("-m", "pip", "install", f"git+file://{root}")
    assert python("-c", PRODUCT) == "2 [11.  5. 25. 11.]\n"
