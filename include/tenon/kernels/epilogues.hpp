// The library's epilogue. Its options are run-time values, so that one kernel serves them all.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/multiply.hpp"
#include "tenon/block/accumulator.hpp"
#include "tenon/block/either.hpp"
#include "tenon/block/general_matrix.hpp"
#include "tenon/core/activation.hpp"
#include "tenon/kernels/activations.hpp"

namespace tenon::detail {

/// The matrices of an epilogue, each of D's shape. Vectors and scalars have strides of 0.
struct epilogue_matrices {
  general_matrix d;
  general_matrix factors[2] = {};  ///< Of float.
  general_matrix addends[2] = {};
  int factor_count = 0;
  int addend_count = 0;
};

template <class Value>
struct epilogue_scalars {
  Value alpha;
  Value weights[2];
  Value least, most;
  Value output_scale;
};

/// d = output_scale·clamp(activation(alpha·factors·sum + weights·addends)) + zero_point, in float
/// or double. For a D of int32, it is in integers, which wrap.
template <class Sum>
struct fused_epilogue {
  using real = std::conditional_t<std::is_same_v<Sum, double>, double, float>;

  epilogue_matrices matrices;
  epilogue_scalars<real> reals;
  epilogue_scalars<std::int32_t> integers;
  tenon::activation activation;
  bool clamps;
  int zero_point;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& tile) const {
    const general_matrix d = matrices.d.of_problem(tile.problem);
    const index_t problem = tile.problem;
    block_for_each_patch(group, sum, in_fours(d.first), [&](auto& patch) TENON_INLINE_LAMBDA {
      if constexpr (std::is_integral_v<Sum>) {
        if (d.first.type == matrix_type::sint32) return finish_integers(patch, problem, d);
      }
      auto values = patch.template converted<real>();
      combine_inputs(values, problem);
      activate(values);
      store(values, d);
    });
  }

 private:
  TENON_INLINE static bool in_fours(const any_view& d) {
    return d.col_stride == 1 && d.row_stride % 4 == 0;
  }

  template <class Patch>
  TENON_INLINE void finish_integers(Patch& patch, index_t problem, const general_matrix& d) const {
    if (const Sum alpha = integers.alpha; alpha != 1)
      patch.apply([alpha](Sum& x) { x = multiply_add(x, alpha, 0); });
    TENON_NO_UNROLL
    for (int i = 0; i < matrices.addend_count; ++i) {
      patch.combine(
          general_view<const Sum>{matrices.addends[i].of_problem(problem)},
          [weight = integers.weights[i]](Sum& x, Sum y) { x = multiply_add(weight, y, x); });
    }
    if (activation == tenon::activation::relu) patch.apply([](Sum& x) { x = relu(x); });
    if (clamps) limit(patch, integers.least, integers.most);
    patch.store(general_view<Sum>{d}, [](Sum x) { return x; });
  }

  template <class Patch>
  TENON_INLINE void combine_inputs(Patch& patch, index_t problem) const {
    if (reals.alpha != 1) scale(patch, reals.alpha);
    TENON_NO_UNROLL
    for (int i = 0; i < matrices.factor_count; ++i) {
      patch.combine(general_view<const float>{matrices.factors[i].of_problem(problem)},
                    [](real& x, float y) { x *= y; });
    }
    TENON_NO_UNROLL
    for (int i = 0; i < matrices.addend_count; ++i) {
      const general_matrix addend = matrices.addends[i].of_problem(problem);
      const auto add = [&, weight = reals.weights[i]](auto tag) TENON_INLINE_LAMBDA {
        using T = typename decltype(tag)::type;
        patch.combine(general_view<const T>{addend},
                      [weight](real& x, T y) { x += weight * convert<real>(y); });
      };
      if constexpr (std::is_same_v<Sum, double>) {
        with_type<double, float>(addend.first.type, add);
      } else if constexpr (std::is_integral_v<Sum>) {
        with_type<float, bfloat16, half, std::int32_t, std::int8_t, std::uint8_t>(addend.first.type,
                                                                                  add);
      } else {
        with_type<float, bfloat16, half>(addend.first.type, add);
      }
    }
  }

  template <class Patch>
  TENON_INLINE void activate(Patch& patch) const {
    if (activation == tenon::activation::gelu) {
      patch.apply([](real& x) TENON_INLINE_LAMBDA { x = gelu(x); });
    } else if (activation == tenon::activation::relu) {
      patch.apply([](real& x) TENON_INLINE_LAMBDA { x = relu(x); });
    } else if (activation == tenon::activation::gelu_tanh) {
      patch.apply([](real& x) TENON_INLINE_LAMBDA { x = gelu_tanh(x); });
    } else if (activation == tenon::activation::silu) {
      patch.apply([](real& x) TENON_INLINE_LAMBDA { x = silu(x); });
    }
    if (clamps) limit(patch, reals.least, reals.most);
    if (reals.output_scale != 1) scale(patch, reals.output_scale);
  }

  template <class Patch>
  TENON_INLINE void store(Patch& patch, const general_matrix& d) const {
    const matrix_type type = d.first.type;
    const auto store_as = [&](auto tag) TENON_INLINE_LAMBDA {
      patch.store(general_view<typename decltype(tag)::type>{d}, [](real x) { return x; });
    };
    if constexpr (std::is_same_v<Sum, double>) {
      with_type<double, float>(type, store_as);
    } else if (type == matrix_type::bf16 || type == matrix_type::fp16 ||
               type == matrix_type::fp32) {
      with_type<bfloat16, half, float>(type, store_as);
    } else if (type == matrix_type::fp8_e4m3 || type == matrix_type::fp8_e5m2) {
      const float largest = type == matrix_type::fp8_e4m3 ? 448.0F : 57344.0F;
      limit(patch, -largest, largest);
      with_type<fp8_e4m3, fp8_e5m2>(type, store_as);
    } else {
      const int least = (type == matrix_type::sint8 ? -128 : 0) - zero_point;
      limit(patch, static_cast<float>(least), static_cast<float>(least + 255));
      patch.store(general_view<std::uint8_t>{d}, [zero = zero_point](float x) TENON_INLINE_LAMBDA {
        return static_cast<std::uint8_t>(nearest_integer(select(std::isnan(x), 0.0F, x)) + zero);
      });
    }
  }

  template <class Patch>
  TENON_INLINE static void scale(Patch& patch, real factor) {
    patch.apply([factor](real& x) { x *= factor; });
  }

  template <class Patch, class Value>
  TENON_INLINE static void limit(Patch& patch, Value least, Value most) {
    patch.apply([least, most](Value& x) TENON_INLINE_LAMBDA { x = clamp(x, least, most); });
  }

  /// Calls f(type_tag<T>) for the T that `type` names, which is one of these.
  template <class First, class... Others, class F>
  TENON_INLINE static void with_type([[maybe_unused]] matrix_type type, F& f) {
    if constexpr (sizeof...(Others) != 0) {
      if (type != matrix_type_of<First>) return with_type<Others...>(type, f);
    }
    f(type_tag<First>{});
  }
};

}  // namespace tenon::detail
