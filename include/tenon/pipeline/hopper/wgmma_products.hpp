// Hopper's products of the types that wgmma multiplies.
#pragma once

#include <cstdint>

#include "tenon/matrix/joint_matrix.hpp"
#include "tenon/pipeline/hopper/stages.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// The descriptors of a slab of T, for each 32 bytes of its depth.
template <class T, class Slab, bool KMajor>
class slab_descriptors {
  static constexpr int block_bytes =
      (KMajor ? Slab::lines : round_up(Slab::depth, per_line<T>)) * line_bytes;

 public:
  static constexpr int steps = Slab::depth * 4 / per_line<T>;

  /// For the 64 rows of A that a warpgroup takes, or with 0 for all of B.
  TENON_INLINE slab_descriptors(const Slab& slab, int warpgroup)
      : first_(hopper::matrix_descriptor(
            shared_address(work_item::local_memory()) + slab.offset +
                warpgroup * (KMajor ? warpgroup_rows * line_bytes : block_bytes),
            block_bytes)) {}

  /// A descriptor counts 16 bytes. A step is 32 bytes of a K-major line, or else 16 lines.
  TENON_INLINE std::uint32_t at(int step) const {
    return first_ + (KMajor ? step / 4 * block_bytes + step % 4 * 32 : step * 16 * line_bytes) / 16;
  }

 private:
  std::uint32_t first_;
};

/// Which 32 bytes of A's depth meet which of B's: each its own, in order.
struct matching_steps {
  TENON_INLINE static constexpr int count(int steps) { return steps; }
  TENON_INLINE static constexpr int of_a(int i) { return i; }
  TENON_INLINE static constexpr int of_b(int i) { return i; }
};

/// Calls f(constant<count>, start). start(constant<i>, shift) starts the product of the i-th 32
/// bytes of depth, from slabs that lie `shift` bytes on. Together they make sums = a·b on the first
/// N columns, plus the old sums if Adds. The warpgroup has 64 rows for each of its Bands.
template <class A, class B, bool Adds, int N, class Pairs, int Bands, class Sum, int Count,
          class SlabA, class SlabB, class F>
TENON_INLINE void with_wgmma(Sum (&sums)[Count], const SlabA& a, int warpgroup, const SlabB& b,
                             F f) {
  with_orientation<Bands == 1 ? SlabA::known : orientation::k_major>(
      a.k_major, [&](auto a_major) TENON_INLINE_LAMBDA {
        with_orientation<SlabB::known>(b.k_major, [&](auto b_major) TENON_INLINE_LAMBDA {
          using left_major = decltype(a_major);
          using right_major = decltype(b_major);
          const slab_descriptors<A, SlabA, left_major::value> left(a, warpgroup);
          const slab_descriptors<B, SlabB, right_major::value> right(b, 0);
          f(constant<Pairs::count(decltype(right)::steps)>{},
            [&](auto i, int shift) TENON_INLINE_LAMBDA {
              TENON_UNROLL
              for (int band = 0; band < Bands; ++band) {
                hopper::wgmma<A, B, left_major::value, right_major::value,
                              Adds || decltype(i)::value != 0, N, Bands>(
                    sums, left.at(Pairs::of_a(i)) + (shift >> 4),
                    right.at(Pairs::of_b(i)) + (shift >> 4), band);
              }
            });
        });
      });
}

/// An f for with_wgmma that starts them all, as one group.
struct start_all {
  template <class Count, class Start>
  TENON_INLINE void operator()(Count /*count*/, const Start& start) const {
    hopper::wgmma_fence();
    static_for<Count::value>([&](auto i) TENON_INLINE_LAMBDA { start(i, 0); });
    hopper::wgmma_commit();
  }
};

/// wgmma gives each warp 16 rows, held just as mma.sync's are.
template <class Config, int Cols>
struct wgmma_product {
  using A = typename Config::A;
  using B = typename Config::B;
  using sums =
      fragment<typename Config::sum, warp_map<use::accumulator, 2>, Config::subtile_rows, Cols>;
  static constexpr int bands = Config::subtile_rows / 16;
  static constexpr bool has_own_loop = Config::refits_ring && !Config::takes_turns;

  template <class Group>
  TENON_INLINE explicit wgmma_product(const Group& /*group*/) {}
  TENON_INLINE static void begin(sums& total) { hopper::pin(total.registers); }

  template <bool Adds, class Group, class SlabA, class SlabB>
  TENON_INLINE static void add(Group& group, sums& total, const SlabA& a, const SlabB& b) {
    if (!group.stages.is_busy() && Config::layout::is_row_wise) hopper::pin(total.registers);
    group.stages.template begin_product<SlabA, SlabB>();
    with_instruction<Adds>(group, total, a, b, start_all{});
  }

  /// The instruction is chosen once, outside the loop.
  template <class Group>
  TENON_INLINE static bool add_steps(Group& group, sums& total) {
    auto& stages = group.stages;
    if constexpr (std::decay_t<decltype(stages)>::skips) {
      return false;
    } else {
      with_instruction<true>(group, total, stages.template slab<0>(), stages.template slab<1>(),
                             [&](auto count, const auto& start) TENON_INLINE_LAMBDA {
                               stages.template multiply_all<decltype(count)::value>(start);
                             });
      return true;
    }
  }

  /// `a` is the fragment of an accumulator.
  template <bool Adds, class Group, class Factors, class SlabB>
  TENON_INLINE static void add_from_registers(Group& group, sums& total, const Factors& a,
                                              const SlabB& b) {
    // An earlier product may still be reading the registers that this one is about to fill.
    if (group.stages.is_busy()) group.stages.wait_for_products();
    fragment<A, warp_map<use::a, 2>, 16, Factors::cols> left;
    copy_elements(group.item, left, a);
    // This fence keeps the arithmetic on these registers out of the warpgroup's turn.
    hopper::pin(left.registers);
    hopper::pin(total.registers);
    hopper::wgmma_fence();
    group.stages.template begin_product<SlabB>();
    with_orientation<SlabB::known>(b.k_major, [&](auto b_major) TENON_INLINE_LAMBDA {
      using major_of_b = decltype(b_major);
      const slab_descriptors<B, SlabB, major_of_b::value> right(b, 0);
      hopper::wgmma_fence();
      static_for<decltype(right)::steps>([&](auto step) TENON_INLINE_LAMBDA {
        const std::uint32_t* const upper = left.registers + 2 * step;
        const std::uint32_t* const lower = upper + left.atom_cols;
        const std::uint32_t words[] = {upper[0], lower[0], upper[1], lower[1]};
        hopper::wgmma_from_registers<A, major_of_b::value, Adds || decltype(step)::value != 0,
                                     Cols>(total.registers, words, right.at(step));
      });
      hopper::wgmma_commit();
    });
  }

  template <class Group>
  TENON_INLINE static void settle(Group& group, sums& total) {
    group.stages.wait_for_products();
    hopper::pin(total.registers);
  }

 private:
  /// Calls with_wgmma for the slabs' types, and the narrowest instruction that covers B.
  template <bool Adds, class Group, class SlabA, class SlabB, class F>
  TENON_INLINE static void with_instruction(const Group& group, sums& total, const SlabA& a,
                                            const SlabB& b, F f) {
    const auto with = [&](auto width) TENON_INLINE_LAMBDA {
      using n = decltype(width);
      with_real_types<A, B>(a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
        with_wgmma<typename decltype(x)::type, typename decltype(y)::type, Adds, n::value,
                   matching_steps, bands>(total.registers, a,
                                          bands == 1 ? group.row / warpgroup_rows : 0, b, f);
      });
    };
    if constexpr (Config::has_narrow_tiles) {
      constexpr int step = Cols / width_steps;
      if constexpr (Config::ping_pongs) {
        if (b.count <= 4 * step) return with(constant<4 * step>{});
      }
      if (b.count <= 5 * step) return with(constant<5 * step>{});
      if (b.count <= 6 * step) return with(constant<6 * step>{});
      if (b.count <= 7 * step) return with(constant<7 * step>{});
    }
    with(constant<Cols>{});
  }
};

/// Wide stores tie each sum to a register bank. A copy frees the main loop's registers from that.
template <class Sums>
TENON_INLINE void loosen(Sums& total) {
  TENON_UNROLL
  for (int i = 0; i < Sums::register_count; ++i) total.registers[i] += 0.0F;
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
