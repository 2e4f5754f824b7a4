// Hopper's products of the types that wgmma multiplies.
#pragma once

#include <cstdint>

#include "tenon/pipeline/hopper/shared_slab.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Starts sums = a·b over one stage, plus the old sums if Adds.
template <class A, class B, bool AKMajor, bool BKMajor, bool Adds, int N, class Sum, int Count>
TENON_INLINE void start_wgmma(Sum (&sums)[Count], std::uint32_t a, std::uint32_t b) {
  // Descriptors count 16 bytes. A step along K is 32 bytes of a line, or else 16 lines.
  constexpr int along_line = 32 / 16;
  constexpr int across_lines = 16 * line_bytes / 16;
  hopper::wgmma_fence();
  static_for<line_bytes / 32>([&](auto step) TENON_INLINE_LAMBDA {
    hopper::wgmma<A, B, AKMajor, BKMajor, Adds || decltype(step)::value != 0, N>(
        sums, a + step * (AKMajor ? along_line : across_lines),
        b + step * (BKMajor ? along_line : across_lines));
  });
  hopper::wgmma_commit();
}

/// wgmma gives each warp 16 rows, held just as mma.sync's are.
template <class Config>
struct wgmma_product {
  using A = typename Config::A;
  using B = typename Config::B;
  using sums = fragment<typename Config::sum, warp_map<use::accumulator, 2>, 16, Config::cols>;

  TENON_INLINE static void begin(const hopper_subtile<Config>& /*share*/, sums& total) {
    hopper::pin(total.registers);
  }

  TENON_INLINE static void add(const hopper_subtile<Config>& share, sums& total,
                               const shared_slab& a, const shared_slab& b) {
    *a.in_flight = true;
    if constexpr (Config::cols == 256) {
      if (b.count <= 192) return start<192>(share, total, a, b);
    }
    start<Config::cols>(share, total, a, b);
  }

  TENON_INLINE static void settle(sums& total) {
    hopper::wgmma_wait<0>();
    hopper::pin(total.registers);
  }

 private:
  template <int N>
  TENON_INLINE static void start(const hopper_subtile<Config>& share, sums& total,
                                 const shared_slab& a, const shared_slab& b) {
    const std::uint32_t left = a.descriptor(share.row / block_lines * block_lines);
    const std::uint32_t right = b.descriptor(0);
    if constexpr (has_fixed_major<A>) {
      with_real_types<A, B>(a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
        start_wgmma<typename decltype(x)::type, typename decltype(y)::type, true, true, true, N>(
            total.registers, left, right);
      });
    } else if (a.k_major && b.k_major) {
      start_wgmma<A, B, true, true, true, N>(total.registers, left, right);
    } else if (a.k_major) {
      start_wgmma<A, B, true, false, true, N>(total.registers, left, right);
    } else if (b.k_major) {
      start_wgmma<A, B, false, true, true, N>(total.registers, left, right);
    } else {
      start_wgmma<A, B, false, false, true, N>(total.registers, left, right);
    }
  }
};

/// wgmma keeps only about 14 bits of an fp8 sum, so each stage is summed apart and then added in
/// f32. The other warpgroup fills the pause, if the two take turns. Side by side they would finish,
/// and pause, together.
template <class Config>
class fp8_product {
 public:
  using sums = typename wgmma_product<Config>::sums;

  TENON_INLINE void begin(const hopper_subtile<Config>& share, sums& /*total*/) {
    takes_turns_ = work_item::shuffle(share.job.tile.rows, 0) > block_lines;
    hopper::pin(fresh_);
  }

  /// A stage is left running, so that the step to the next is no part of a pause.
  TENON_INLINE void add(const hopper_subtile<Config>& share, sums& total, const shared_slab& a,
                        const shared_slab& b) {
    *a.in_flight = true;
    const int warpgroup = share.row / block_lines;
    const std::uint32_t left = a.descriptor(warpgroup * block_lines);
    const std::uint32_t right = b.descriptor(0);
    with_real_types<typename Config::A, typename Config::B>(
        a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
          collect(total);
          if (takes_turns_) hopper::wait_for_turn(warpgroup);
          start_wgmma<typename decltype(x)::type, typename decltype(y)::type, true, true, false,
                      Config::cols>(fresh_, left, right);
          if (takes_turns_) hopper::pass_turn_to(1 - warpgroup);
        });
  }

  TENON_INLINE void settle(sums& total) {
    collect(total);
    loosen(total);
  }

 private:
  TENON_INLINE void collect(sums& total) {
    hopper::wgmma_wait<0>();
    hopper::pin(fresh_);
    TENON_UNROLL
    for (int i = 0; i < sums::register_count; ++i) {
      total.registers[i] += fresh_[i];
      work_item::pin(total.registers[i]);
    }
  }

  float fresh_[sums::register_count] = {};
  bool takes_turns_ = false;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
