// The GEMM body, given a problem's operands. Each target compiles this with its own flags.
#pragma once

#include <type_traits>

#include "targets/entries.hpp"
#include "tenon/block/for_each_tile.hpp"
#include "tenon/kernels/epilogues.hpp"
#include "tenon/kernels/gemm.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

template <class T, class Route>
void run_gemm_as(const queue& q, const gemm_problem& p) {
  using sum = sum_type<T>;
  using epilogue = std::conditional_t<std::is_same_v<T, sum>, linear_combination<sum, T>,
                                      linear_combination<sum, sum, T>>;
  const gemm_body<epilogue> body{{static_cast<sum>(p.alpha), static_cast<sum>(p.beta), p.c, p.d}};
  for_each_tile(q, tile_schedule{p.d.rows, p.d.cols, p.a.cols}, p.a.as<const T>(),
                p.b.as<const T>(), body, Route{});
}

template <class Route>
void run_gemm(const queue& q, const gemm_problem& p) {
  switch (p.a.type) {
    case matrix_type::fp64: return run_gemm_as<double, Route>(q, p);
    case matrix_type::bf16: return run_gemm_as<bfloat16, Route>(q, p);
    case matrix_type::fp16: return run_gemm_as<half, Route>(q, p);
    default: return run_gemm_as<float, Route>(q, p);
  }
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
