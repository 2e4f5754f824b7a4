// sycl-tla's GEMM, in the variations that programs make of it.
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/util/command_line.h>
#include <cutlass/util/reference/device/gemm_complex.h>
#include <cutlass/util/reference/device/tensor_compare.h>
#include <cutlass/util/reference/device/tensor_relu.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/epilogue/collective/default_epilogue.hpp>
#include <cutlass/epilogue/collective/xe_epilogue.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/util/initialize_block.hpp>
#include <cutlass/util/packed_stride.hpp>
#include <set>
#include <vector>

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

// These come to the kernel of plain_gemm, so only an activation adds one to compile.
namespace fusion = cutlass::epilogue::fusion;
namespace thread = cutlass::epilogue::thread;
using by_rows = cutlass::gemm::TagToStrideC_t<RowMajor>;
using xe_tile = Shape<_256, _256, _32>;
using fma_tiling = TiledMMAHelper<MMA_Atom<UniversalFMA<float>>, Layout<xe_tile>,
                                  Layout<Shape<_8, _4, _1>, Stride<_4, _1, _0>>>::TiledMMA;
static_assert(std::is_same_v<decltype(tile_shape(fma_tiling())), xe_tile>);

template <class Policy, class Epilogue>
using spelt_out = cutlass::gemm::device::GemmUniversalAdapter<cutlass::gemm::kernel::GemmUniversal<
    Shape<int, int, int, int>,
    cutlass::gemm::collective::CollectiveMma<
        Policy, xe_tile, float, by_rows, float, cutlass::gemm::TagToStrideB_t<RowMajor>, fma_tiling,
        void, void, void, identity, void, void, void, identity>,
    Epilogue>>;

template <class Operation>
using xe_epilogue = cutlass::epilogue::collective::CollectiveEpilogue<
    cutlass::epilogue::IntelXeGeneric, xe_tile, void, float, by_rows, float, by_rows,
    fusion::FusionCallbacks<cutlass::epilogue::IntelXeGeneric, Operation, xe_tile, xe_tile>, void,
    void>;

TEST(cutlass_gemm, takes_collectives_that_are_spelt_out) {
  using namespace cutlass::epilogue;
  using legacy = collective::CollectiveEpilogue<
      IntelXeXMX16, xe_tile, float, by_rows, float, by_rows,
      fusion::FusionCallbacks<IntelXeXMX16, fusion::LinearCombination<float, float>, xe_tile,
                              xe_tile>,
      XE_2D_U32x8x16_LD_N, void, void, XE_2D_U32x8x16_ST_N, void, void>;
  using agnostic =
      collective::DefaultEpilogue<float, by_rows, by_rows, thread::LinearCombination<float, 1>,
                                  cutlass::gemm::EpilogueDefault>;
  using identical = xe_epilogue<fusion::LinCombEltAct<thread::Identity, float, float>>;
  const auto check = [](const auto& gemm) {
    check_product<std::decay_t<decltype(gemm)>, RowMajor, RowMajor, RowMajor, RowMajor>(
        37, 21, 19, 2, -0.5F, 2);
  };
  check(spelt_out<cutlass::gemm::MainloopXeL1Staged<2>, identical>{});
  check(spelt_out<cutlass::gemm::MainloopIntelXeXMX16<2>, legacy>{});
  check(spelt_out<cutlass::gemm::MainloopDeviceAgnostic, agnostic>{});
}

TEST(cutlass_gemm, activates_after_adding_c) {
  using tenon::test::matrix;
  using gemm = spelt_out<cutlass::gemm::MainloopXeL1Staged<2>,
                         xe_epilogue<fusion::LinCombEltAct<thread::ReLU, float, float>>>;
  const matrix<float> a(5, 7, whole_numbers(1)), b(7, 9, whole_numbers(2)),
      c(5, 9, whole_numbers(3));
  sycl::queue q = tenon::sycl_queue(test_queue());
  for (const float beta : {0.0F, 3.0F}) {
    matrix<float> d(5, 9, all(NAN));
    const gemm::Arguments arguments{
        GemmUniversalMode::kGemm,
        {5, 9, 7, 1},
        {a.view().data, {7, {}, 0}, b.view().data, {{}, 9, 0}},
        {{-2, beta}, c.view().data, {9, {}, 0}, d.view().data, {9, {}, 0}}};
    ASSERT_EQ(gemm{}(arguments, nullptr, &q), Status::kSuccess);
    q.wait();
    EXPECT_TRUE(holds(d, [&](index_t row, index_t col) {
      return std::max<double>(0, -2 * product_of(a, b, 7)(row, col) + beta * c(row, col));
    }));
  }
}

template <template <class> class Activation>
void check_activation(double (*exact)(double)) {
  constexpr auto kind =
      xe_epilogue<fusion::LinCombEltAct<Activation, float, float>>::activation_kind;
  for (const float x : {-2.5F, -0.25F, 0.0F, 1.0F, 2.5F}) {
    EXPECT_NEAR(Activation<float>{}(x), exact(x), 1e-6);
    EXPECT_NEAR(tenon::detail::activated<kind>(x), exact(x), 1e-6);
  }
}

TEST(cutlass_activations, follow_their_formulas) {
  check_activation<thread::Identity>([](double x) { return x; });
  check_activation<thread::ReLu>([](double x) { return std::max(x, 0.0); });
  check_activation<thread::SiLu>([](double x) { return x / (1 + std::exp(-x)); });
  check_activation<thread::GELU>([](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; });
  check_activation<thread::GELU_taylor>([](double x) {
    return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
  });
}

using floats = std::vector<float>;
using allocation = cutlass::DeviceAllocation<float>;

allocation on_device(const floats& values) {
  allocation block(values.size());
  block.copy_from_host(values.data());
  return block;
}

floats on_host(const allocation& block) {
  floats values(block.size());
  block.copy_to_host(values.data());
  return values;
}

TEST(cutlass_helpers, allocations_start_at_zero_and_own_their_elements) {
  allocation first = on_device({1, 2, 3});
  const allocation second = first;
  first.reset(2);
  EXPECT_EQ(on_host(first), floats(2));
  EXPECT_EQ(on_host(second), floats({1, 2, 3}));
  EXPECT_EQ(allocation(0).get(), nullptr);
}

TEST(cutlass_helpers, blocks_are_filled_with_whole_numbers_by_seed) {
  const auto filled = [](int seed, auto... bounds) {
    allocation block(70000);
    initialize_block(block, seed, bounds...);
    return on_host(block);
  };
  const floats values = filled(1), bounded = filled(1, 5, 7);
  EXPECT_EQ(std::set(values.begin(), values.end()),
            std::set<float>({-4, -3, -2, -1, 0, 1, 2, 3, 4}));
  EXPECT_EQ(std::set(bounded.begin(), bounded.end()), std::set<float>({5, 6, 7}));
  EXPECT_TRUE(values == filled(1));
  EXPECT_FALSE(values == filled(2));
}

TEST(cutlass_helpers, comparisons_can_fail) {
  using namespace cutlass::reference::device;
  const allocation a = on_device({1, 100, NAN}), b = on_device({1, 101, NAN});
  EXPECT_TRUE(BlockCompareEqual(a.get(), b.get(), 1));
  EXPECT_FALSE(BlockCompareEqual(a.get(), b.get(), 2));
  EXPECT_FALSE(BlockCompareEqual(a.get(), a.get(), 3));
  EXPECT_TRUE(BlockCompareRelativelyEqual(a.get(), b.get(), 2, 0.005F, 1.0F));
  EXPECT_FALSE(BlockCompareRelativelyEqual(a.get(), b.get(), 2, 0.004F, 1.0F));
  EXPECT_FALSE(BlockCompareRelativelyEqual(a.get(), b.get(), 3, 0.005F, 1.0F));
}

TEST(cutlass_helpers, the_reference_follows_layouts_and_batches) {
  using cutlass::TensorRef;
  constexpr auto plain = cutlass::ComplexTransform::kNone;
  // Both problems share B, and each row of D ends in a gap.
  const allocation a = on_device({1, 2, 3, 4, -1, 0, 0, 1}), b = on_device({5, 6, 7, 8});
  const allocation c = on_device({1, 2, 3, 4, 5, 6, 7, 8}), d(12);
  cutlass::reference::device::GemmComplex(
      {2, 2, 2}, 2.0F, TensorRef(a.get(), RowMajor::packed({2, 2})), plain,
      TensorRef(b.get(), ColumnMajor::packed({2, 2})), plain, -1.0F,
      TensorRef(c.get(), RowMajor(2)), TensorRef(d.get(), RowMajor(3)), 0.0F, 2, 4, 0, 4, 6);
  EXPECT_EQ(on_host(d), floats({33, 44, 0, 75, 102, 0, -15, -20, 0, 5, 8, 0}));
  cutlass::reference::device::TensorReLu(
      cutlass::TensorView(d.get(), RowMajor(3), cutlass::make_Coord(4, 1)));
  EXPECT_EQ(on_host(d), floats({33, 44, 0, 75, 102, 0, 0, -20, 0, 5, 8, 0}));
  EXPECT_EQ(RowMajor::packed({3, 5}).stride(0), 5);
  EXPECT_EQ(ColumnMajor::packed({3, 5}).stride(0), 3);
}

TEST(cutlass_helpers, the_command_line_gives_values_and_defaults) {
  const char* words[] = {"program", "--m=3", "--m=12", "--help", "--alpha=-0.5", "--n=many", "k"};
  const cutlass::CommandLine line(7, words);
  const auto value_of = [&](const char* name, auto otherwise) {
    decltype(otherwise) value{};
    line.get_cmd_line_argument(name, value, otherwise);
    return value;
  };
  EXPECT_EQ(value_of("m", 1), 12);
  EXPECT_EQ(value_of("k", 7), 7);
  EXPECT_EQ(value_of("alpha", 1.0F), -0.5F);
  EXPECT_TRUE(value_of("help", false));
  EXPECT_THROW(value_of("n", 1), std::invalid_argument);
  EXPECT_TRUE(line.check_cmd_line_flag("help"));
  EXPECT_FALSE(line.check_cmd_line_flag("k"));
}

}  // namespace
