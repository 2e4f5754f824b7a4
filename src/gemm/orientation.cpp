#include "gemm/orientation.hpp"

#include <cstdlib>

#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/cpu/plan.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Storing an element of D across its rows, in turnings of an operand's element.
constexpr double scattered_store = 8;

double elements_of(const any_view& view) {
  return static_cast<double>(view.rows) * static_cast<double>(view.cols);
}

/// For kernels that read and write along rows, and must first turn an operand that lies otherwise.
double cost_of(const any_view& a, const any_view& b, const any_view& d) {
  const auto turning = [](const any_view& view) {
    return view.rows > 1 && view.cols > 1 && lies_by_columns(view) ? elements_of(view) : 0;
  };
  return turning(a) + turning(b) + scattered_store * turning(d);
}

/// Whether a CPU multiplies B where it is, along K, and A is the smaller.
bool is_product_of_lines(const any_view& a, const any_view& b) {
  return b.row_stride == 1 && a.rows <= b.cols &&
         suits_gemv(a.rows, a.cols * static_cast<index_t>(size_of(a.type)));
}

}  // namespace

bool prefers_transpose(device_kind device, matrix_type type, const any_view& a, const any_view& b,
                       const any_view& d) {
  if (device == device_kind::cpu && is_product_of_lines(a, b)) return false;
  if (device == device_kind::cpu && is_product_of_lines(b.transposed(), a.transposed()))
    return true;
  if (device == device_kind::cpu || (device == device_kind::cuda && type == matrix_type::fp32)) {
    const double straight = cost_of(a, b, d);
    const double transposed = cost_of(b.transposed(), a.transposed(), d.transposed());
    if (straight != transposed) return transposed < straight;
  }
  // Kernels write along rows, and fill their vectors along N.
  return d.rows > 1 && (d.cols == 1 || std::abs(d.row_stride) < std::abs(d.col_stride));
}

}  // namespace detail
TENON_END_NAMESPACE
