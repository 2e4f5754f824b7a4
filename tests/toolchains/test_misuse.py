"""Each mistake fails to compile with one message, which says what would work."""

import subprocess

import pytest

PRELUDE = """
#include <tenon/tenon.hpp>
using namespace tenon;
template <class T, int Rows = 16, int Cols = 16>
using A = joint_matrix<sub_group, T, use::a, Rows, Cols, layout::row_major>;
template <class T, int Rows = 16, int Cols = 16>
using B = joint_matrix<sub_group, T, use::b, Rows, Cols, layout::row_major>;
template <class T, int Rows = 16, int Cols = 16>
using C = joint_matrix<sub_group, T, use::accumulator, Rows, Cols>;
"""
SIGNATURE = "void f(sub_group g, A<half> a, B<half> b, C<float> c, float* p, half* h, queue q)"
HOPPER = "architecture::nvidia_gpu_sm_90"

MISTAKES = {
    "A must have as many columns as B": "joint_matrix_mad(g, c, A<half, 16, 8>{}, b, c);",
    "a must be a use::a tile": "joint_matrix_mad(g, c, b, a, c);",
    "C and D must have A's rows": "joint_matrix_mad(g, c, A<half, 8>{}, b, c);",
    "A and B must both be": "joint_matrix_mad(g, c, A<bfloat16>{}, b, c);",
    "int32_t for 8-bit": "joint_matrix_mad(g, c, A<int8_t>{}, B<uint8_t>{}, c);",
    "the element type must be": "A<long> x;",
    "needs its layout in its type": "joint_matrix<sub_group, half, use::a, 8, 8> x;",
    "needs a layout after the stride": "joint_matrix_load(g, c, p, 16);",
    "its load or store takes none": "joint_matrix_load(g, a, h, 16, layout::row_major);",
    "pointer to its own element type": "joint_matrix_load(g, a, p, 16);",
    "pointer to const": "joint_matrix_store(g, a, static_cast<const half*>(h), 16);",
    "the function must take (T&)": "joint_matrix_apply(g, a, [](float&) {});",
    "the same rows and columns": "joint_matrix_copy(g, C<float, 8>{}, a);",
    "declared for a tile of another": (
        "joint_vector<C<float, 8>, per::row> v; joint_matrix_reduce(g, c, v, plus{});"
    ),
    "these sizes are not native": f"matrix_params<{HOPPER}, half, half, float, float, 8, 8, 5> x;",
    "no instruction for these types": (
        f"matrix_params<{HOPPER}, float, float, float, float, 8, 8, 8> x;"
    ),
    "ldg reads a number": "struct s { int x; } x; ldg(&x);",
    "or both 8-bit integers": (
        "gemm(q, matrix_view<int8_t>{}, matrix_view<fp8_e4m3>{}, matrix_view<float>{});"
    ),
    "D must be writable": (
        "gemm(q, matrix_view<float>{}, matrix_view<float>{}, matrix_view<const float>{});"
    ),
}


@pytest.fixture(scope="module")
def errors_of(root, tool, succeed, tmp_path_factory):
    prelude = tmp_path_factory.mktemp("misuse") / "prelude.hpp"
    prelude.write_text(PRELUDE)
    command = [tool("g++"), "-std=c++17", f"-I{root / 'include'}"]
    succeed(*command, prelude)

    def compile_body(body):
        source = f'#include "{prelude}"\n{SIGNATURE} {{ {body} }}'
        call = [*command, "-fsyntax-only", "-x", "c++", "-"]
        output = subprocess.run(call, input=source, capture_output=True, text=True).stderr
        return [line for line in output.splitlines() if "error:" in line]

    return compile_body


def test_correct_use_compiles(errors_of):
    sized = f"matrix_params<{HOPPER}, half, half, float, float, 8, 32, 16>"
    body = f"joint_matrix_mad(g, c, a, b, c); static_assert({sized}::N == 32);"
    assert errors_of(body) == []


@pytest.mark.parametrize("words", MISTAKES)
def test_one_message(errors_of, words):
    (error,) = errors_of(MISTAKES[words])
    assert "static assertion failed: tenon" in error
    assert words in error.replace("\\'", "'")
