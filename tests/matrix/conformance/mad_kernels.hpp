// Products: every set of types at the architecture's own shape, and the shapes that programs use.
#pragma once

#include <type_traits>

#include "matrix/conformance/runner.hpp"

namespace tenon::test::TENON_TEST_BACKEND {

template <class A, class B, class C, class D>
struct mad_kernel {
  mad_call call;

  TENON_DEVICE void operator()(group sg, std::byte* /*local*/) const {
    typename A::template on<group> a;
    typename B::template on<group> b;
    typename C::template on<group> c;
    typename D::template on<group> d;
    joint_matrix_load(sg, a, pointer_to(static_cast<const typename A::element*>(call.a)),
                      call.a_stride);
    joint_matrix_load(sg, b, pointer_to(static_cast<const typename B::element*>(call.b)),
                      call.b_stride);
    joint_matrix_load(sg, c, pointer_to(static_cast<const typename C::element*>(call.c)), C::cols,
                      layout::row_major);
    if constexpr (std::is_same_v<C, D>) {
      if (call.in_place) d = c;
      joint_matrix_mad(sg, d, a, b, call.in_place ? d : c);
    } else {
      joint_matrix_mad(sg, d, a, b, c);
    }
    auto* const own = static_cast<typename D::element*>(call.d) + number_of(sg) * D::rows * D::cols;
    joint_matrix_store(sg, d, pointer_to(own), D::cols, layout::row_major);
  }
};

constexpr layout by_rows = layout::row_major;
constexpr layout by_cols = layout::col_major;
constexpr layout packed = layout::ext_intel_packed;

template <class Ta, class Tb, class Tc, class Td, int M, int N, int K, layout LayoutA = by_rows,
          layout LayoutB = by_rows>
void add_mad(backend_suite& suite) {
  using A = tile_kind<Ta, use::a, M, K, LayoutA>;
  using B = tile_kind<Tb, use::b, K, N, LayoutB>;
  using C = tile_kind<Tc, use::accumulator, M, N>;
  using D = tile_kind<Td, use::accumulator, M, N>;
  suite.mads.push_back({{A::spec(), B::spec(), C::spec(), D::spec()}, [](const mad_call& call) {
                          run(mad_kernel<A, B, C, D>{call}, mad_sub_groups);
                        }});
}

template <class Ta, class Tb, class Tc, class Td = Tc>
void add_best_mad(backend_suite& suite) {
  using best = matrix_params<architecture::TENON_TEST_ARCHITECTURE, Ta, Tb, Tc, Td>;
  add_mad<Ta, Tb, Tc, Td, best::M, best::N, best::K>(suite);
}

template <class T, int M, int N, int K, layout LayoutA = by_rows, layout LayoutB = by_rows>
void add_shape(backend_suite& suite) {
  using sum = detail::sum_type<detail::operand_type<T>>;
  add_mad<T, T, sum, sum, M, N, K, LayoutA, LayoutB>(suite);
}

template <class First, class Second, class Sum>
void add_four_pairs(backend_suite& suite) {
  add_best_mad<First, First, Sum>(suite);
  add_best_mad<First, Second, Sum>(suite);
  add_best_mad<Second, First, Sum>(suite);
  add_best_mad<Second, Second, Sum>(suite);
}

template <class T>
void add_four_accumulators(backend_suite& suite) {
  add_best_mad<T, T, float, float>(suite);
  add_best_mad<T, T, float, T>(suite);
  add_best_mad<T, T, T, float>(suite);
  add_best_mad<T, T, T, T>(suite);
}

inline void add_all_mads(backend_suite& suite) {
  using precision::tf32;
  add_best_mad<double, double, double>(suite);
  add_best_mad<float, float, float>(suite);
  add_best_mad<tf32, tf32, float>(suite);
  add_four_accumulators<half>(suite);
  add_four_accumulators<bfloat16>(suite);
  add_four_pairs<std::int8_t, std::uint8_t, std::int32_t>(suite);
  add_four_pairs<fp8_e4m3, fp8_e5m2, float>(suite);

  // NVIDIA's shapes, the first in every pair of layouts.
  add_shape<bfloat16, 16, 16, 16, by_rows, by_rows>(suite);
  add_shape<bfloat16, 16, 16, 16, by_rows, by_cols>(suite);
  add_shape<bfloat16, 16, 16, 16, by_rows, packed>(suite);
  add_shape<bfloat16, 16, 16, 16, by_cols, by_rows>(suite);
  add_shape<bfloat16, 16, 16, 16, by_cols, by_cols>(suite);
  add_shape<bfloat16, 16, 16, 16, by_cols, packed>(suite);
  add_shape<half, 8, 32, 16, by_cols>(suite);
  add_shape<std::int8_t, 32, 8, 16, by_rows, by_cols>(suite);
  add_mad<std::uint8_t, std::int8_t, std::int32_t, std::int32_t, 16, 16, 16>(suite);
  add_mad<std::int8_t, std::uint8_t, std::int32_t, std::int32_t, 8, 32, 16>(suite);
  add_shape<tf32, 16, 16, 8, by_cols>(suite);
  add_shape<double, 8, 8, 4, by_rows, by_cols>(suite);
  // AMD's.
  add_shape<half, 32, 32, 8>(suite);
  add_shape<double, 16, 16, 4, by_cols>(suite);
  // AMX's.
  add_shape<std::uint16_t, 7, 13, 32, by_rows, packed>(suite);
  add_shape<std::uint8_t, 16, 1, 64, by_rows, packed>(suite);
  // XMX's.
  add_shape<std::int8_t, 8, 8, 32, by_rows, packed>(suite);
  add_shape<std::uint8_t, 3, 16, 16>(suite);
  add_shape<tf32, 8, 16, 8>(suite);
  add_shape<half, 1, 64, 16, by_rows, packed>(suite);
  add_shape<half, 1, 64, 32>(suite);
  add_shape<bfloat16, 32, 64, 16, by_rows, packed>(suite);
  add_shape<bfloat16, 32, 64, 32>(suite);
  add_shape<half, 32, 32, 16>(suite);
  add_shape<bfloat16, 32, 32, 32, by_rows, packed>(suite);
  // Nobody's.
  add_shape<float, 1, 1, 1>(suite);
  add_shape<float, 17, 35, 5, by_cols, by_cols>(suite);
  add_shape<bfloat16, 19, 21, 37>(suite);
  add_shape<std::int8_t, 5, 19, 71, by_cols, packed>(suite);
  add_shape<fp8_e4m3, 9, 3, 13>(suite);
  add_shape<double, 19, 5, 7>(suite);
}

}  // namespace tenon::test::TENON_TEST_BACKEND
