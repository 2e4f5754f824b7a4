#include <cstdlib>
#include <optional>

#include "gemm/overlap.hpp"
#include "gemm/problem.hpp"
#include "runtime/message.hpp"

namespace tenon::detail {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  reject("tenon::gemm: ", parts...);
}

std::string shape_of(const any_const_view& view) { return message(view.rows, " x ", view.cols); }

void check_types(const any_const_view& a, const any_const_view& b, const any_const_view& d) {
  using enum matrix_type;
  if (a.type != b.type || (a.type != fp64 && a.type != fp32 && a.type != bf16 && a.type != fp16)) {
    refuse("A is ", name_of(a.type), " and B is ", name_of(b.type),
           ", but both must be f64, f32, bf16 or f16.");
  }
  if (d.type != a.type && (d.type != fp32 || a.type == fp64)) {
    refuse("D is ", name_of(d.type), ", but for ", name_of(a.type), " inputs it must be ",
           name_of(a.type), size_of(a.type) == 2 ? " or f32." : ".");
  }
}

/// Checks what can be known of an operand's memory. An empty operand has none.
std::optional<footprint> check_memory(const queue& q, const char* name,
                                      const any_const_view& view) {
  if (view.rows == 0 || view.cols == 0) return std::nullopt;
  const auto size = static_cast<index_t>(size_of(view.type));
  if (view.data == nullptr) refuse(name, " is ", shape_of(view), ", but its pointer is null.");
  if (!is_aligned(view.data, size_of(view.type))) {
    refuse(name, "'s pointer is not a multiple of ", size, ", the size of its ", name_of(view.type),
           " elements.");
  }
  const auto axis_of = [&](index_t extent, index_t stride) {
    if (extent == 1) return axis{};
    constexpr index_t limit = index_t{1} << 60;
    index_t span = 0;
    if (__builtin_mul_overflow(extent - 1, stride, &span) || span > limit / size ||
        span < -limit / size) {
      refuse(name, " is ", shape_of(view), " with strides ", view.row_stride, " and ",
             view.col_stride, ", which reach beyond any memory.");
    }
    return axis{extent, stride * size};
  };
  if (!device_of(q).can_reach(view.data)) {
    refuse(name, " is in memory that ", q.info().id,
           " cannot reach. Allocate it from the queue, and copy to it.");
  }
  return footprint{reinterpret_cast<std::intptr_t>(view.data),
                   size,
                   {axis_of(view.rows, view.row_stride), axis_of(view.cols, view.col_stride)}};
}

bool same_elements(const any_const_view& c, const any_const_view& d) {
  return c.data == d.data && (c.rows == 1 || c.row_stride == d.row_stride) &&
         (c.cols == 1 || c.col_stride == d.col_stride);
}

}  // namespace

void check_gemm(const queue& q, const any_const_view& a, const any_const_view& b, const any_view& d,
                const gemm_options& options) {
  check_types(a, b, d);
  if (a.rows < 0 || a.cols < 0 || b.cols < 0) {
    refuse("A is ", shape_of(a), " and B is ", shape_of(b), ", but no size may be negative.");
  }
  if (a.cols != b.rows) {
    refuse("A is ", shape_of(a), " and B is ", shape_of(b),
           ", but A needs as many columns as B has rows.");
  }
  if (d.rows != a.rows || d.cols != b.cols) {
    refuse("D is ", shape_of(d), ", but the product of A and B is ", a.rows, " x ", b.cols, ".");
  }
  if (options.beta != 0) {
    if (!options.c)
      refuse("beta is ", options.beta,
             ", but there is no C. To add to D itself, set options.c to D.");
    if (options.c->type != d.type || options.c->rows != d.rows || options.c->cols != d.cols) {
      refuse("C is ", shape_of(*options.c), " ", name_of(options.c->type), ", but must be ",
             shape_of(d), " ", name_of(d.type), ", as D is.");
    }
  }

  const auto result = check_memory(q, "D", d);
  if (!result) return;
  if (overlaps_itself(*result)) {
    refuse("D is ", shape_of(d), " with strides ", d.row_stride, " and ", d.col_stride,
           ", so some of its elements share memory.");
  }
  const auto check_input = [&](const char* name, const any_const_view& input) {
    const auto memory = check_memory(q, name, input);
    if (memory && overlap(*result, *memory)) {
      refuse("D overlaps ", name,
             ". D may be exactly C, but must otherwise have memory of its own.");
    }
  };
  if (options.alpha != 0) {
    check_input("A", a);
    check_input("B", b);
  }
  if (options.beta != 0 && !same_elements(*options.c, d)) check_input("C", *options.c);
}

}  // namespace tenon::detail
