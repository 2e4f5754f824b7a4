// The run-time query: which tile products a device has instructions for.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "tenon/backend/queue.hpp"
#include "tenon/backend/tile_shapes.hpp"
#include "tenon/core/matrix_type.hpp"

TENON_BEGIN_NAMESPACE

enum class tile_support : int { native, emulated };

/// A good tile shape for some types. The max_ sizes give ranges from 1, and are 0 where the size is
/// fixed; the plain sizes are 0 where there is a range.
struct combination {
  std::size_t max_msize, max_nsize, max_ksize;
  std::size_t msize, nsize, ksize;
  matrix_type atype, btype, ctype, dtype;
  tile_support support;
};

/// Never empty: every set of types that tiles accept is listed, native or emulated.
inline std::vector<combination> matrix_combinations(const device_info& device) {
  using type = matrix_type;
  std::vector<std::array<type, 4>> type_sets;
  for (const type narrow : {type::bf16, type::fp16}) {
    type_sets.insert(type_sets.end(), {{narrow, narrow, type::fp32, type::fp32},
                                       {narrow, narrow, narrow, narrow},
                                       {narrow, narrow, narrow, type::fp32},
                                       {narrow, narrow, type::fp32, narrow}});
  }
  type_sets.insert(type_sets.end(), {{type::tf32, type::tf32, type::fp32, type::fp32},
                                     {type::fp32, type::fp32, type::fp32, type::fp32},
                                     {type::fp64, type::fp64, type::fp64, type::fp64}});
  const auto add_pairs = [&](type first, type second, type sum) {
    for (const type a : {first, second}) {
      for (const type b : {first, second}) type_sets.push_back({a, b, sum, sum});
    }
  };
  add_pairs(type::sint8, type::uint8, type::sint32);
  add_pairs(type::fp8_e4m3, type::fp8_e5m2, type::fp32);

  std::vector<combination> list;
  for (const tile_support support : {tile_support::native, tile_support::emulated}) {
    for (const auto& [a, b, c, d] : type_sets) {
      const detail::tile_facts facts = detail::facts_of(device.arch, a);
      if (facts.native != (support == tile_support::native)) continue;
      if (a == type::fp64 && !device.has_double) continue;
      const detail::tile_shape most = facts.ranged ? facts.best : detail::tile_shape{};
      const detail::tile_shape fixed = facts.ranged ? detail::tile_shape{} : facts.best;
      list.push_back({most.m, most.n, most.k, fixed.m, fixed.n, fixed.k, a, b, c, d, support});
    }
  }
  return list;
}

inline std::vector<combination> matrix_combinations(const queue& q) {
  return matrix_combinations(q.info());
}

TENON_END_NAMESPACE
