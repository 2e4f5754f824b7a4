"""tenon.torch.load. test_manual.py runs a whole fused kernel on the CPU."""

import re
import tempfile
from pathlib import Path

import pytest
import tenon
import torch
from tenon._compiler import compiled, find_nvcc
from tenon.torch import load

FILL = """
#include <tenon/backend/for_each_index.hpp>
#include <tenon/core/matrix_view.hpp>
#include "offset.hpp"

struct fill {
  tenon::matrix_view<float> out;
  const int* rows;
  float scale;
  TENON_INLINE void operator()(tenon::index_t i) const { out(rows[i], 0) = scale * OFFSET; }
};

void run(const tenon::queue& q, tenon::matrix_view<float> out, const int* rows, short count,
         float scale) {
  tenon::detail::for_each_index(q, count, fill{out, rows, scale});
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A shell would choke on its name."""
    made = tmp_path_factory.mktemp("load") / 'it\'s "a" $(false); é, too'
    made.mkdir()
    (made / "fill.cpp").write_text(FILL)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENON_CACHE_DIR", str(made / "cache"))
        yield made


def load_with(folder, offset):
    (folder / "offset.hpp").write_text(f"#define OFFSET {offset}\n")
    return load(folder / "fill.cpp")


def test_a_changed_header_loads_again_and_an_old_one_is_cached(device, folder):
    out = torch.zeros(3, 2, device=device).T
    rows = torch.tensor([1], dtype=torch.int32, device=device)
    made = []
    for offset in (1, 2, 1):
        load_with(folder, offset)(out, rows, 1, 5)
        assert out.tolist() == [[0, 0, 0], [5 * offset, 0, 0]]
        made.append({path: path.stat().st_mtime_ns for path in (folder / "cache").iterdir()})
    assert len(made[1]) == 2 and made[2] == made[1]
    assert out._version == 3 and rows._version == 0


def test_bad_arguments(folder):
    fill = load_with(folder, 1)
    out, rows = torch.zeros(2, 2), torch.zeros(4, dtype=torch.int32)
    for arguments, words in [
        ((out, rows, 1), "takes 4 arguments, but got 3"),
        ((out.double(), rows, 1, 1), "argument 0 is f64, but must be f32"),
        ((out[0], rows, 1, 1), "argument 0 has 1 axes, but must have 2"),
        ((out, rows[::2], 1, 1), "argument 1 is not contiguous"),
        ((out, 1, 1, 1), "argument 1 is a number"),
        ((out, rows, 1.5, 1), "argument 2 is not an integer"),
        ((out, rows, 2**20, 1), "argument 2 is not an integer"),
        ((out, rows, 1, out), "argument 3 is a tensor"),
        ((out.clone().requires_grad_(), rows, 1, 1), "derivative"),
    ]:
        with pytest.raises(ValueError, match=words):
            fill(*arguments)
    with pytest.raises(TypeError, match="argument 1 is a list"):
        fill(out, [0], 1, 1)
    assert not out.any()


def test_the_compilers_error_arrives_whole(folder):
    with pytest.raises(tenon.CompileError, match=r"(?s)<source>.2.*first_slip.*second_slip"):
        load("void run() {\n  first_slip();\n  second_slip();\n}")
    with pytest.raises(FileNotFoundError, match=r"absent\.cpp"):
        load("absent.cpp")
    assert all(path.suffix == ".so" for path in (folder / "cache").iterdir())


@pytest.mark.skipif(find_nvcc() is None, reason="nvcc was not found")
def test_nvcc_gets_no_path_of_the_users(folder, monkeypatch):
    (folder / "offset.hpp").write_text("#define OFFSET 1\n")
    arguments = FILL.encode(), str(folder / "fill.cpp"), folder, "run", [(9, 0)]
    assert b"sm_90a" in compiled(*arguments).read_bytes()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with pytest.raises(tenon.CompileError, match="Set TMPDIR"):
        compiled(*arguments)


def test_the_headers_are_in_the_package():
    assert Path(tenon.get_include(), "tenon/tenon.hpp").is_file()


def test_the_manuals_kernel_on_a_stream(root, gpu, folder):
    (snippet,) = re.findall(r"```python\n(.*?)```", (root / "docs/load.md").read_text(), re.DOTALL)
    with torch.device(gpu), torch.cuda.stream(torch.cuda.Stream()):
        exec(snippet, {})
