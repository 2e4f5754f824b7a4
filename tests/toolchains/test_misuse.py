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
BLOCK_BODY = """
struct body {{
  matrix_view<float> d;
  template <class G, class S> void operator()(G& g, const block_tile&, S& stages) const {{
    block_accumulator<G> sum(g);
    for (auto [a, b] : stages) {{ {step} }}
  }}
}};
void f(queue q, matrix_view<half> x) {{
  for_each_tile(q, tile_schedule{{1, 1, 1}}, inputs({inputs}), body{{}});
}}
"""
GEMM_INPUTS = "streamed<axis::m, axis::k>(x), streamed<axis::k, axis::n>(x)"
BLOCK_MISTAKES = {
    "Check their order": "block_mad(g, sum, b, a);",
    "must take (T& sum, index_t row": (
        "block_apply(g, sum, [](float x, index_t, index_t) { return 2 * x; });"
    ),
    "must take (T sum, index_t row": "block_store(g, sum, d, [](float x) { return x; });",
    "takes (group, accumulator, destination, f)": "block_store(g, d, sum);",
    "the axis of b's rows": "block_mad(g, sum, sum, b);",
}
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
    "a slice must lie inside": "C<float, 8, 8> x; joint_matrix_extract<9, 0>(g, c, x);",
    "must take (T&, V)": (
        "joint_vector<C<float>, per::row> v; joint_matrix_broadcast(g, c, v, [](float&) {});"
    ),
    "an atomic operation needs": "short x = 0; atomic_max(&x, 1);",
    "ldg reads a number": "struct s { int x; } x; ldg(&x);",
    "or both 8-bit integers": (
        "gemm(q, matrix_view<int8_t>{}, matrix_view<fp8_e4m3>{}, matrix_view<float>{});"
    ),
    "D must be writable": (
        "gemm(q, matrix_view<float>{}, matrix_view<float>{}, matrix_view<const float>{});"
    ),
}

VECTOR = "joint_vector<C<float>, per::row> v;"
LOST_RESULTS = [
    "joint_matrix_apply(g, c, [](float x) { return x * 2; });",
    "joint_matrix_apply(g, a, [](auto x) { return x * 2; });",
    "joint_matrix_apply(g, c, [](const float& x, size_t row, size_t) { return x * row; });",
    "joint_matrix_apply(g, c, a, [](float x, half y) { return x + y; });",
    "joint_matrix_apply(g, c, fast_exp2);",
    "joint_matrix_broadcast(g, c, v, [](float x, auto top) mutable { return x - top; });",
    "joint_vector_apply(g, v, [](float x) { return 1 / x; });",
    "joint_vector_apply(g, v, v, maximum{});",
]
KEPT_RESULTS = """
joint_matrix_apply(g, c, [&](float x) { *p += x; });
joint_matrix_apply(g, c, [](float& x) { return x *= 2; });
joint_matrix_apply(g, c, [](auto& x) { return x *= 2; });
joint_matrix_apply(g, c, [](auto&& x) { return x *= 2; });
joint_matrix_apply(g, c, [](auto& x, auto row, auto) { return x += row; });
joint_matrix_apply(g, a, c, [](auto x, auto& y) { return y = x; });
joint_matrix_broadcast(g, c, v, [](auto&& x, auto&& top) { return x -= top; });
joint_vector_apply(g, v, v, [](float& x, float y) { return x += y; });
"""


@pytest.fixture(scope="module")
def errors_of(root, tool, succeed, tmp_path_factory):
    prelude = tmp_path_factory.mktemp("misuse") / "prelude.hpp"
    prelude.write_text(PRELUDE)
    command = [tool("g++"), "-std=c++17", f"-I{root / 'include'}"]
    succeed(*command, prelude)

    def compile_body(body, is_whole_file=False):
        source = f'#include "{prelude}"\n' + (
            body if is_whole_file else f"{SIGNATURE} {{ {body} }}"
        )
        call = [*command, "-fsyntax-only", "-x", "c++", "-"]
        output = subprocess.run(call, input=source, capture_output=True, text=True).stderr
        return [line for line in output.splitlines() if "error:" in line]

    return compile_body


def test_correct_use_compiles(errors_of):
    sized = f"matrix_params<{HOPPER}, half, half, float, float, 8, 32, 16>"
    body = f"joint_matrix_mad(g, c, a, b, c); static_assert({sized}::N == 32);"
    assert errors_of(body) == []


def test_a_function_that_writes_or_returns_nothing_compiles(errors_of):
    assert errors_of(VECTOR + KEPT_RESULTS) == []


def test_a_result_that_would_be_ignored_is_refused(errors_of):
    errors = errors_of(VECTOR + "".join(LOST_RESULTS))
    assert len(errors) == len(LOST_RESULTS)
    assert all("tenon: this function takes its element by value" in error for error in errors)


@pytest.mark.parametrize("words", MISTAKES)
def test_one_message(errors_of, words):
    (error,) = errors_of(MISTAKES[words])
    assert "static assertion failed: tenon" in error
    assert words in error.replace("\\'", "'")


@pytest.mark.parametrize("words", BLOCK_MISTAKES)
def test_one_message_in_a_body(errors_of, words):
    source = BLOCK_BODY.format(step=BLOCK_MISTAKES[words], inputs=GEMM_INPUTS)
    (error,) = errors_of(source, is_whole_file=True)
    assert words in error.replace("\\'", "'")


@pytest.mark.parametrize(
    "inputs",
    [
        "streamed<axis::m, axis::k>(x), streamed<axis::k, 512>(x)",
        "resident<axis::m, 2048>(x), streamed<2048, axis::k>(x)",
    ],
)
def test_a_body_that_is_too_large_is_refused(errors_of, inputs):
    (error,) = errors_of(BLOCK_BODY.format(step="", inputs=inputs), is_whole_file=True)
    assert "more registers or local memory than a work-group has" in error
