#include "gemm/orientation.hpp"

#include <cstdlib>

#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/cpu/plan.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

// The cost of an element of a column-major D, in units of transposing one element of an operand.
constexpr double scattered_store = 8;
/// A CPU transposes squares of sums. So a linear layer with few rows packs those, not its weights.
constexpr double transposed_store = 2;

double elements_of(const any_view& view) {
  return static_cast<double>(view.rows) * static_cast<double>(view.cols);
}

/// For kernels that read and write along rows, and must first transpose an operand that lies
/// otherwise.
double cost_of(const any_view& a, const any_view& b, const any_view& d, bool stores_squares) {
  const auto transposing = [](const any_view& view) {
    return view.rows > 1 && view.cols > 1 && lies_by_columns(view) ? elements_of(view) : 0;
  };
  const bool fills_vectors = stores_squares && min(d.rows, d.cols) >= 16;
  return transposing(a) + transposing(b) +
         (fills_vectors ? transposed_store : scattered_store) * transposing(d);
}

/// Whether a CPU would use its GEMV micro-kernel, and A is the smaller operand.
bool is_gemv(const any_view& a, const any_view& b) {
  return b.row_stride == 1 && a.rows <= b.cols &&
         suits_gemv(a.rows, a.cols * static_cast<index_t>(size_of(a.type)));
}

}  // namespace

bool prefers_transpose(device_kind device, matrix_type type, const any_view& a, const any_view& b,
                       const any_view& d, bool reads_c) {
  if (device == device_kind::cpu && is_gemv(a, b)) return false;
  if (device == device_kind::cpu && is_gemv(b.transposed(), a.transposed())) return true;
  if (device == device_kind::cpu || (device == device_kind::cuda && type == matrix_type::fp32)) {
    const bool stores_squares = device == device_kind::cpu && !reads_c;
    const double straight = cost_of(a, b, d, stores_squares);
    const double transposed =
        cost_of(b.transposed(), a.transposed(), d.transposed(), stores_squares);
    if (straight != transposed) return transposed < straight;
  }
  // Kernels write along rows, and fill their vectors along N.
  return d.rows > 1 && (d.cols == 1 || std::abs(d.row_stride) < std::abs(d.col_stride));
}

}  // namespace detail
TENON_END_NAMESPACE
