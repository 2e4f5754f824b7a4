#include "gemm/small_product.hpp"

#include <cmath>
#include <cstdint>

#include "gemm/overlap.hpp"
#include "gemm/problem.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::uint64_t longest_stride = std::uint64_t{1} << 32;

/// Negative numbers become large ones.
template <class View>
bool is_small(const View& view, std::uintptr_t element_bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(view.data);
  return ((static_cast<std::uint64_t>(view.rows) - 1) |
          (static_cast<std::uint64_t>(view.cols) - 1)) < longest_direct_side &&
         static_cast<std::uint64_t>(view.row_stride | view.col_stride) < longest_stride &&
         address != 0 && (address & (element_bytes - 1)) == 0;
}

template <class View>
byte_range range_of(const View& view, index_t element_bytes) {
  const auto begin = reinterpret_cast<std::intptr_t>(view.data);
  const index_t last = (view.rows - 1) * view.row_stride + (view.cols - 1) * view.col_stride;
  return {begin, begin + (last + 1) * element_bytes};
}

}  // namespace

bool asks_for_products_alone(const gemm_options& options) {
  return options.alpha == 1 && options.beta == 0 &&
         options.pipeline == pipeline_choice::automatic &&
         options.precision == float_precision::full && !options.scale_a && !options.scale_b &&
         !options.bias && options.activation == activation::none &&
         options.clamp_min == -INFINITY && options.clamp_max == INFINITY &&
         options.output_scale == 1 && options.zero_point == 0 && !options.gather_a &&
         !options.scatter_d && options.splits == 0;
}

bool is_small_product(const queue& q, const any_const_view& a, const any_const_view& b,
                      const any_view& d, const gemm_options& options) {
  const int size = a.type == matrix_type::fp32 ? 4 : 8;
  if (!is_small(a, size) || !is_small(b, size) || !is_small(d, size) ||
      (a.type != matrix_type::fp32 && a.type != matrix_type::fp64) || b.type != a.type ||
      d.type != a.type || a.cols != b.rows || d.rows != a.rows || d.cols != b.cols ||
      options.batch.count != 1 || !asks_for_products_alone(options) || q.kind() != device_kind::cpu)
    return false;
  const bool by_rows = d.col_stride == 1 && d.row_stride >= d.cols;
  const bool by_columns = d.row_stride == 1 && d.col_stride >= d.rows;
  if (!by_rows && !by_columns) return false;

  const byte_range result = range_of(d, size);
  const device& cpu = device_of(q);
  const auto is_good_input = [&](const byte_range& input, const void* data) {
    // A GPU's driver takes addresses 2 MiB at a time.
    return are_apart(input, result) &&
           ((input.begin ^ result.begin) >> 21 == 0 || cpu.can_reach(data));
  };
  return is_good_input(range_of(a, size), a.data) && is_good_input(range_of(b, size), b.data) &&
         cpu.can_reach(d.data);
}

// Apart from the tests above, after which g++ takes the code for cold, and copies views by bytes.
[[gnu::noinline]] void run_small_product(const queue& q, const any_const_view& a,
                                         const any_const_view& b, const any_view& d) {
  direct_product product{a, b, d};
  if (const direct_kernel kernel = find_direct_kernel(product)) {
    kernel(product, 0, 1);
  } else if (d.col_stride == 1 && d.row_stride >= d.cols) {
    dispatch_small_gemm(q, a, b, d);
  } else {
    dispatch_small_gemm(q, b.transposed(), a.transposed(), d.transposed());
  }
}

}  // namespace detail
TENON_END_NAMESPACE
