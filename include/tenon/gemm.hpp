// The compiled library's matrix product. Including this header instantiates no kernel.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "tenon/backend/queue.hpp"
#include "tenon/backend/target.hpp"
#include "tenon/block/dynamic_matrix.hpp"
#include "tenon/gemm_options.hpp"

#ifdef TENON_SYCL_COMPILER
#include "tenon/sycl/gemm.hpp"
#endif

TENON_BEGIN_NAMESPACE

namespace detail {
struct packed_state;

/// gemm's checks of sizes, memory and overlap.
TENON_API void check_fused_gemm(const queue& q, const any_const_view& a, const any_const_view& b,
                                const any_view& d);
}  // namespace detail

/// A copy of B in the form that a device multiplies fastest, for weights that are used again. It
/// never changes, and its copies share its memory.
class TENON_API packed_matrix {
 public:
  /// Complete on return, so that B may be freed, and any queue on that device may use it.
  packed_matrix(const queue& q, const any_const_view& b,
                float_precision precision = float_precision::full);
  // Copied, never moved, so that none is ever empty.
  packed_matrix(const packed_matrix&) = default;
  packed_matrix& operator=(const packed_matrix&) = default;

  index_t rows() const;
  index_t cols() const;
  matrix_type type() const;
  /// The values of B, as rows of type() without gaps. It reads them on the queue that packed them.
  std::vector<std::byte> to_host() const;

  /// It as the B of for_each_tile, on a queue of its device. It must outlive that work.
  template <class T>
  packed_view<T> view(const queue& q) const {
    return {described(q, matrix_type_of<T>)};
  }

  /// For the library's own use.
  const detail::packed_state& state() const { return *state_; }

 protected:
  explicit packed_matrix(std::shared_ptr<const detail::packed_state> state)
      : state_(std::move(state)) {}

 private:
  const dynamic_matrix& described(const queue& q, matrix_type wanted) const;

  std::shared_ptr<const detail::packed_state> state_;
};

/// d = a·b, and whatever the options add, for any sizes and strides.
///
/// A and B are both f64, f32, bf16 or f16, or any two 8-bit integer types, or any two fp8 types.
/// Sums are kept in f32 (f64 for f64, int32 for integers) and rounded once, to D's type. Only an
/// int32 D wraps. An operand scaled by zero is not read.
TENON_API void gemm(const queue& q, const any_const_view& a, const any_const_view& b,
                    const any_view& d, const gemm_options& options = {});

TENON_API void gemm(const queue& q, const any_const_view& a, const packed_matrix& b,
                    const any_view& d, const gemm_options& options = {});

inline namespace TENON_TARGET {

/// The same, with the inputs' types checked at compile time.
template <class A, class B, class D>
void gemm(const queue& q, const matrix_view<A>& a, const matrix_view<B>& b, const matrix_view<D>& d,
          const gemm_options& options = {}) {
  static_assert(detail::multiplies<detail::own_type<A>, detail::own_type<B>>,
                "tenon::gemm: A and B must both be double, float, bfloat16 or half, or both 8-bit "
                "integers, or both fp8.");
  static_assert(!std::is_const_v<D>, "tenon::gemm: D must be writable.");
#ifdef TENON_SYCL_COMPILER
  compile_gemm<A, B>();
#endif
  if constexpr (!std::is_const_v<D>)
    ::tenon::gemm(q, any_const_view(a), any_const_view(b), any_view(d), options);
}

}  // namespace TENON_TARGET

/// Problems of any sizes in one launch. They share their types and `options`, which holds no
/// matrix, batch or index list of its own.
TENON_API void grouped_gemm(const queue& q, const std::vector<gemm_operands>& problems,
                            const gemm_options& options = {});

TENON_END_NAMESPACE
