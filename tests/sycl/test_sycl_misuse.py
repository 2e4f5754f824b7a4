"""What the drop-in headers do not cover fails to compile, and says so."""

import pytest

PRELUDE = """
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/epilogue/collective/collective_epilogue.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <sycl/sycl.hpp>
using namespace cutlass;
using namespace sycl::ext::oneapi::experimental::matrix;
using chip = sycl::ext::oneapi::experimental::architecture;
using rows = cutlass::layout::RowMajor;
using cute::Shape;
template <class T = float, class Arch = arch::Agnostic, class Layout = rows,
          class Schedule = gemm::collective::KernelScheduleAuto>
using in = typename gemm::collective::CollectiveBuilder<Arch, arch::OpMultiplyAdd, T, Layout, 4, T,
    rows, 4, float, void, void, void, Schedule>::CollectiveOp;
template <class T = float, class Fusion = epilogue::fusion::LinearCombination<float, float>>
using out = typename epilogue::collective::CollectiveBuilder<arch::Agnostic, arch::OpMultiplyAdd,
    void, void, void, float, float, float, rows, 4, T, rows, 4,
    epilogue::collective::EpilogueScheduleAuto, Fusion>::CollectiveOp;
using steps = gemm::TagToStrideC_t<rows>;
template <class Policy, class T = float, class Transform = cute::identity>
using mma = gemm::collective::CollectiveMma<Policy, void, float, steps, float, steps,
    cute::UniversalFMA<float, T>, void, void, void, Transform, void, void, void, cute::identity>;
template <auto Scale, class Schedule = gemm::EpilogueDefault>
using plain_out = epilogue::collective::DefaultEpilogue<float, steps, steps,
    epilogue::thread::LinearCombination<float, 1, float, float, Scale>, Schedule>;
using scaling = epilogue::thread::ScaleType;
"""
UNIVERSAL = "gemm::kernel::GemmUniversal"

MISTAKES = {
    "does not cover this architecture": "in<float, arch::Sm90> x;",
    "these types: A and B": "in<int8_t> x;",
    "does not cover this layout": "in<float, arch::Agnostic, int> x;",
    "use KernelScheduleAuto": "in<float, arch::Agnostic, rows, int> x;",
    "these types: C, D, alpha": "out<int, epilogue::fusion::LinearCombination<int, float>> x;",
    "does not cover this epilogue": (
        "out<float, epilogue::fusion::LinCombEltAct<epilogue::thread::Clamp, float, float>> x;"
    ),
    "does not cover this rounding": """
        out<float, epilogue::fusion::LinearCombination<float, float, float, float,
                                                       FloatRoundStyle::round_toward_zero>> x;""",
    "that narrows D": "out<float, epilogue::fusion::LinearCombination<half_t, float>> x;",
    "does not cover this scaling": "plain_out<scaling::NoBetaScaling> x;",
    "use gemm::EpilogueDefault": "plain_out<scaling::Default, gemm::EpilogueTransposed> x;",
    "does not cover this CollectiveEpilogue": (
        "epilogue::collective::CollectiveEpilogue<epilogue::IntelXeGenericGroup> x;"
    ),
    "does not cover this main loop": (
        "mma<gemm::MainloopXeL1Staged<2, gemm::KernelXeCooperative>> x;"
    ),
    "does not cover converted operands": "mma<gemm::MainloopDeviceAgnostic, tfloat32_t> x;",
    "does not cover transformed operands": "mma<gemm::MainloopDeviceAgnostic, float, int> x;",
    "does not cover this problem shape": f"{UNIVERSAL}<Shape<int>, in<>, out<>> x;",
    "does not cover this tile scheduler": (
        f"{UNIVERSAL}<Shape<int, int, int>, in<>, out<>, gemm::StreamKScheduler> x;"
    ),
    "does not cover CuTe's tensors": "auto x = cute::make_layout(cute::make_shape(1, 2));",
    "does not cover this header": "\n#include <cutlass/gemm/device/gemm.h>\n",
    "not native on AMX": (
        "matrix_params<chip::intel_cpu_spr, int8_t, int8_t, int, int, 17, 16, 64> x;"
    ),
    "not native on this architecture": (
        "matrix_params<chip::intel_gpu_pvc, int8_t, int8_t, int, int, 9, 16, 32> x;"
    ),
    "A must have as many columns as B": """
        using G = sycl::sub_group;
        void f(G g, joint_matrix<G, float, use::accumulator, 16, 16> c,
               joint_matrix<G, sycl::half, use::a, 16, 8, tenon::layout::row_major> a,
               joint_matrix<G, sycl::half, use::b, 16, 16, tenon::layout::row_major> b) {
          joint_matrix_mad(g, c, a, b, c);
        }""",
}


def test_each_mistake_gives_one_message(errors_of):
    cases = [f"namespace case_{i} {{ {text} }}" for i, text in enumerate(MISTAKES.values())]
    errors = errors_of(PRELUDE + "\n".join(cases))
    assert [sum(words in line for line in errors) for words in MISTAKES] == [1] * len(MISTAKES), (
        errors
    )
    assert len(errors) == len(MISTAKES), errors


@pytest.mark.parametrize(
    "first",
    [
        "sycl/ext/oneapi/matrix/matrix.hpp",
        "sycl/ext/oneapi/experimental/cuda/builtins.hpp",
        "tenon/tenon.hpp",
        "cutlass/util/packed_stride.hpp",
    ],
)
def test_any_header_may_come_first(errors_of, first):
    source = f"#include <{first}>\n#include <sycl/sycl.hpp>\n#include <tenon/tenon.hpp>\n"
    assert errors_of(source, "-Wall", "-Wextra", "-Werror") == []
