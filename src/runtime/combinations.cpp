#include "tenon/backend/combinations.hpp"

#include <array>

#include "tenon/backend/tile_shapes.hpp"

namespace tenon {

std::vector<combination> matrix_combinations(const device_info& device) {
  using enum matrix_type;
  constexpr auto type_sets = std::to_array<std::array<matrix_type, 4>>({
      {bf16, bf16, fp32, fp32},         {bf16, bf16, bf16, bf16},
      {bf16, bf16, bf16, fp32},         {bf16, bf16, fp32, bf16},
      {fp16, fp16, fp32, fp32},         {fp16, fp16, fp16, fp16},
      {fp16, fp16, fp16, fp32},         {fp16, fp16, fp32, fp16},
      {tf32, tf32, fp32, fp32},         {fp32, fp32, fp32, fp32},
      {fp64, fp64, fp64, fp64},         {sint8, sint8, sint32, sint32},
      {sint8, uint8, sint32, sint32},   {uint8, sint8, sint32, sint32},
      {uint8, uint8, sint32, sint32},   {fp8_e4m3, fp8_e4m3, fp32, fp32},
      {fp8_e4m3, fp8_e5m2, fp32, fp32}, {fp8_e5m2, fp8_e4m3, fp32, fp32},
      {fp8_e5m2, fp8_e5m2, fp32, fp32},
  });
  std::vector<combination> list;
  for (const tile_support support : {tile_support::native, tile_support::emulated}) {
    for (const auto& [a, b, c, d] : type_sets) {
      const detail::tile_facts facts = detail::facts_of(device.arch, a);
      if (facts.native != (support == tile_support::native)) continue;
      const detail::tile_shape most = facts.ranged ? facts.best : detail::tile_shape{};
      const detail::tile_shape fixed = facts.ranged ? detail::tile_shape{} : facts.best;
      list.push_back({most.m, most.n, most.k, fixed.m, fixed.n, fixed.k, a, b, c, d, support});
    }
  }
  return list;
}

}  // namespace tenon
