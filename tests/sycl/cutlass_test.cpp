// sycl-tla's GEMM, in the variations that programs make of it.
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/util/packed_stride.hpp>

#include "support/dice.hpp"
#include "support/expect.hpp"

namespace {

using namespace cute;
using cutlass::Status;
using cutlass::gemm::GemmUniversalMode;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;
using tenon::index_t;
using tenon::test::all;
using tenon::test::test_queue;
using tenon::test::whole_numbers;

template <class Input, class LayoutA, class LayoutB, class Source, class LayoutC, class Output,
          class LayoutD, class Tile = Shape<_64, _64, _16>>
using gemm_of = cutlass::gemm::device::GemmUniversalAdapter<cutlass::gemm::kernel::GemmUniversal<
    Shape<int, int, int, int>,
    typename cutlass::gemm::collective::CollectiveBuilder<
        cutlass::arch::Agnostic, cutlass::arch::OpMultiplyAdd, Input, LayoutA, 4, Input, LayoutB, 4,
        float, Tile, Shape<_1, _1, _1>, cutlass::gemm::collective::StageCountAuto,
        cutlass::gemm::collective::KernelScheduleAuto>::CollectiveOp,
    typename cutlass::epilogue::collective::CollectiveBuilder<
        cutlass::arch::Agnostic, cutlass::arch::OpMultiplyAdd, Tile, Shape<_1, _1, _1>,
        cutlass::epilogue::collective::EpilogueTileAuto, float, float, Source, LayoutC, 4, Output,
        LayoutD, 4, cutlass::epilogue::collective::EpilogueScheduleAuto>::CollectiveOp>>;

/// Matrices without gaps, placed by their layout tag and not by the strides under test.
template <class T, class Layout>
struct batch {
  using element = std::conditional_t<std::is_same_v<T, cutlass::tfloat32_t>, float, T>;
  index_t rows, cols;
  tenon::test::matrix<element> all;

  template <class Value>
  batch(int count, int row_count, int col_count, Value value)
      : rows(row_count), cols(col_count), all(count, rows * cols, value) {}

  T* data() const { return reinterpret_cast<T*>(all.view().data); }
  long double operator()(index_t problem, index_t row, index_t col) const {
    return all(problem, std::is_same_v<Layout, RowMajor> ? row * cols + col : col * rows + row);
  }
};

template <class Gemm, class LayoutA, class LayoutB, class LayoutC, class LayoutD>
void check_product(int m, int n, int k, int count, float alpha, float beta) {
  using kernel = typename Gemm::GemmKernel;
  using result = typename Gemm::ElementD;
  const batch<typename Gemm::ElementA, LayoutA> a(count, m, k, whole_numbers(1));
  const batch<typename Gemm::ElementB, LayoutB> b(count, k, n, whole_numbers(2));
  const batch<typename Gemm::ElementC, LayoutC> c(count, m, n, [&](index_t row, index_t col) {
    return beta == 0 ? NAN : whole_numbers(3)(row, col);
  });
  batch<result, LayoutD> d(count, m, n, all(NAN));
  const auto packed = [&](auto kind, int rows, int cols) {
    return cutlass::make_cute_packed_stride(kind, make_shape(rows, cols, count));
  };
  const typename Gemm::Arguments arguments{
      count == 2 ? GemmUniversalMode::kBatched : GemmUniversalMode::kGemm,
      {m, n, k, count},
      {a.data(), packed(typename kernel::StrideA{}, m, k), b.data(),
       packed(typename kernel::StrideB{}, n, k)},
      {{alpha, beta},
       c.data(),
       packed(typename kernel::StrideC{}, m, n),
       d.data(),
       packed(typename kernel::StrideD{}, m, n)}};
  sycl::queue q = tenon::sycl_queue(test_queue());
  ASSERT_EQ(Gemm{}(arguments, nullptr, &q), Status::kSuccess);
  q.wait();
  ASSERT_TRUE(d.all.fetch().gaps_untouched());
  for (index_t i = 0; i < index_t{count} * m * n; ++i) {
    const index_t problem = i / n / m, row = i / n % m, col = i % n;
    long double sum = 0;
    for (index_t j = 0; j < k; ++j) sum += a(problem, row, j) * b(problem, j, col);
    const auto exact =
        static_cast<double>(alpha * sum + (beta == 0 ? 0 : beta * c(problem, row, col)));
    ASSERT_EQ(d(problem, row, col), tenon::convert<double>(tenon::convert<result>(exact)))
        << m << "x" << n << "x" << k << ", problem " << problem << " at " << row << ", " << col;
  }
}

template <class Input, class LayoutA, class LayoutB, class Source, class LayoutC, class Output,
          class LayoutD, class Tile = Shape<_64, _64, _16>>
void check_variation() {
  using gemm = gemm_of<Input, LayoutA, LayoutB, Source, LayoutC, Output, LayoutD, Tile>;
  static_assert(
      std::is_same_v<tuple<typename gemm::LayoutA, typename gemm::LayoutB, typename gemm::LayoutD>,
                     tuple<LayoutA, LayoutB, LayoutD>>);
  tenon::test::dice roll(5);
  const auto size = [&] { return static_cast<int>(roll.size(230)); };
  for (int i = 0; i < 6; ++i) {
    const int m = size(), n = size(), k = i == 5 ? 0 : size();
    check_product<gemm, LayoutA, LayoutB, LayoutC, LayoutD>(m, n, k, 1 + i % 3, i < 2 ? 1 : -0.5F,
                                                            i % 2 * 2.0F);
  }
}

TEST(cutlass_gemm, takes_every_layout) {
  check_variation<float, ColumnMajor, RowMajor, float, RowMajor, float, RowMajor>();
  check_variation<float, RowMajor, RowMajor, float, ColumnMajor, float, RowMajor>();
  check_variation<float, RowMajor, ColumnMajor, float, RowMajor, float, ColumnMajor>();
  check_variation<float, ColumnMajor, ColumnMajor, float, ColumnMajor, float, ColumnMajor,
                  Shape<_16, _16, _8>>();
}

TEST(cutlass_gemm, takes_narrow_types) {
  check_variation<half_t, RowMajor, ColumnMajor, half_t, RowMajor, half_t, RowMajor>();
  check_variation<bfloat16_t, ColumnMajor, RowMajor, float, RowMajor, sycl::ext::oneapi::bfloat16,
                  ColumnMajor, Shape<_256, _128, _32>>();
  check_variation<tfloat32_t, RowMajor, RowMajor, float, RowMajor, float, RowMajor>();
}

using plain_gemm = gemm_of<float, RowMajor, RowMajor, float, RowMajor, float, RowMajor>;

TEST(cutlass_gemm, adds_in_place_with_gaps_and_scalars_on_the_device) {
  using tenon::test::matrix;
  const matrix<float> a(5, 7, {11, 1, 1}, whole_numbers(1)), b(7, 9, {10, 1}, whole_numbers(2));
  const matrix<float> scalars(1, 2, [](index_t, index_t col) { return 2 + col; });
  matrix<float> d(5, 9, {13, 1}, all(1));
  plain_gemm::Arguments arguments{
      GemmUniversalMode::kGemm,
      {5, 9, 7, 1},
      {a.view().data, make_stride(11, _1{}, 0), b.view().data, {{}, 10, 0}},
      {{}, d.view().data, {13, {}, 0}, d.view().data, {13, {}, 0}}};
  arguments.epilogue.thread.alpha_ptr = scalars.view().data;
  arguments.epilogue.thread.beta_ptr = scalars.view().data + 1;
  sycl::queue q = tenon::sycl_queue(test_queue());
  plain_gemm gemm;
  ASSERT_EQ(gemm.initialize(arguments, nullptr, &q), Status::kSuccess);
  ASSERT_EQ(gemm.run(), Status::kSuccess);
  EXPECT_TRUE(
      holds(d, [&](index_t row, index_t col) { return 2 * product_of(a, b, 7)(row, col) + 3; }));
}

TEST(cutlass_gemm, refuses_what_it_cannot_run) {
  float somewhere = 0;
  const auto status_after = [&](auto change) {
    plain_gemm::Arguments arguments{GemmUniversalMode::kGemm,
                                    {1, 1, 1, 1},
                                    {&somewhere, {}, &somewhere, {}},
                                    {{}, nullptr, {}, &somewhere, {}}};
    change(arguments);
    return plain_gemm::can_implement(arguments);
  };
  EXPECT_EQ(status_after([](auto&) {}), Status::kSuccess);
  EXPECT_EQ(status_after([](auto& x) { x.mode = GemmUniversalMode::kArray; }),
            Status::kErrorNotSupported);
  EXPECT_EQ(status_after([](auto& x) { get<2>(x.problem_shape) = -1; }),
            Status::kErrorInvalidProblem);
  EXPECT_EQ(status_after([](auto& x) { x.mainloop.ptr_B = nullptr; }),
            Status::kErrorInvalidProblem);
  EXPECT_EQ(status_after([](auto& x) { x.epilogue.thread.beta = 1; }),
            Status::kErrorInvalidProblem);
  EXPECT_EQ(plain_gemm().run(), Status::kErrorInvalidProblem);
}

}  // namespace
