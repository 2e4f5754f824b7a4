// sycl-tla's arguments, run on Tenon's GEMM body.
#pragma once

#include <tuple>
#include <type_traits>

#include "tenon/dropin/cute/tensor.hpp"
#include "tenon/dropin/detail/cutlass_activation.hpp"
#include "tenon/dropin/detail/cutlass_elements.hpp"
#include "tenon/kernels/gemm.hpp"
#include "tenon/pipeline/pipelines.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class C, class D, class Scalar, activation Activation>
struct linear_combination {
  batched_view<const C> c;
  batched_view<D> d;
  Scalar alpha, beta;
  const Scalar *alpha_on_device, *beta_on_device;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& tile) const {
    using real =
        std::common_type_t<typename block_accumulator<Group>::value_type, sum_type<Scalar>>;
    const auto scale = convert<real>(alpha_on_device != nullptr ? *alpha_on_device : alpha);
    const auto weight = convert<real>(beta_on_device != nullptr ? *beta_on_device : beta);
    const batched_view<const C> source = c.of_problem(tile.problem);
    block_store(group, sum, d, [&](real value, index_t row, index_t col) TENON_INLINE_LAMBDA {
      if (weight == 0) return activated<Activation>(scale * value);
      return activated<Activation>(scale * value +
                                   weight * convert<real>(*source.address(row, col)));
    });
  }
};

/// The matrices that a pointer and three strides describe, or their transposes.
template <bool Transposed, class T, class Stride>
auto batch_at(T* first, index_t rows, index_t cols, const Stride& stride) {
  using element =
      std::conditional_t<std::is_const_v<T>, const cutlass_element<T>, cutlass_element<T>>;
  const auto [down, across, between] = stride;
  const matrix_view<element> view(reinterpret_cast<element*>(first), rows, cols, down, across);
  return batched_view<element>{Transposed ? view.transposed() : view, between};
}

template <class Element, class Source>
auto multiplied_like(const Source& source) {
  if constexpr (std::is_same_v<Element, ::cutlass::tfloat32_t>) {
    return as_tf32(source);
  } else {
    return source;
  }
}

template <class Kernel>
void run_cutlass_gemm(const queue& q, const typename Kernel::Arguments& arguments) {
  // Results are written along rows, so a column-major D is computed as Dᵀ = Bᵀ·Aᵀ.
  constexpr bool transposes =
      !std::is_same_v<std::tuple_element_t<1, typename Kernel::StrideD>, ::cute::_1>;
  const auto [m, n, k, count] = ::cute::append<4>(arguments.problem_shape, 1);
  const auto& in = arguments.mainloop;
  const auto& out = arguments.epilogue;
  const auto a =
      multiplied_like<typename Kernel::ElementA>(batch_at<transposes>(in.ptr_A, m, k, in.dA));
  const auto b =
      multiplied_like<typename Kernel::ElementB>(batch_at<!transposes>(in.ptr_B, n, k, in.dB));
  const auto c = batch_at<transposes>(out.ptr_C, m, n, out.dC);
  const auto d = batch_at<transposes>(out.ptr_D, m, n, out.dD);

  using scalar = cutlass_element<decltype(out.thread.alpha)>;
  constexpr bool has_c = !std::is_void_v<typename Kernel::ElementC>;
  const linear_combination<typename decltype(c)::value_type, typename decltype(d)::value_type,
                           scalar, Kernel::CollectiveEpilogue::activation_kind>
      epilogue{c,
               d,
               convert<scalar>(out.thread.alpha),
               has_c ? convert<scalar>(out.thread.beta) : scalar{},
               reinterpret_cast<const scalar*>(out.thread.alpha_ptr),
               has_c ? reinterpret_cast<const scalar*>(out.thread.beta_ptr) : nullptr};
  tile_schedule schedule{d.first.rows, d.first.cols, k, count};
  // Parts of K need scratch memory, and freeing that would make run() wait.
  schedule.splits = 1;
  for_each_tile(q, schedule, transposes ? b : a, transposes ? a : b, gemm_body{epilogue});
}

}  // namespace detail
TENON_END_NAMESPACE
