// The Hopper pipeline's tiles, and its layout of shared memory.
#pragma once

#include <type_traits>

#include "tenon/backend/target.hpp"
#include "tenon/matrix/joint_matrix.hpp"
#include "tenon/pipeline/common/chunk_copy.hpp"
#include "tenon/pipeline/common/epilogue_staging.hpp"
#include "tenon/pipeline/hopper/plan.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A slab is lines of 128 swizzled bytes. Longer lines are cut into blocks, which follow one
/// another, each with all the lines.
inline constexpr int line_bytes = 128;
inline constexpr int warpgroup_rows = 64;
inline constexpr int producer_threads = 128;
/// Sums leave by TMA in boxes of one warp's rows.
inline constexpr int result_box_lines = 16;

template <class T>
inline constexpr int per_line = line_bytes / int{sizeof(stored_type<T>)};

TENON_INLINE constexpr int swizzled(int line, int byte) {
  return line * line_bytes + (byte ^ (line & 7) * chunk_bytes);
}

/// Whether a type is multiplied in one orientation only, to which an operand may have to be
/// transposed.
template <class T>
inline constexpr bool has_fixed_major = !is_one_of<T, half, bfloat16, double>;

/// That orientation, or for other types the operand's own.
template <class T>
constexpr bool k_major_on_hopper(bool is_a, bool own) {
  return has_fixed_major<T> ? is_a || !std::is_same_v<T, float> : own;
}

constexpr bool compiler_has_wgmma(matrix_type a, matrix_type b) {
  return TENON_HAS_PTX_8(4) || !is_byte_integer(a) || a == b;
}

template <class Layout>
struct hopper_widths;
template <int Accumulators, class... Axes>
struct hopper_widths<input_layout<Accumulators, Axes...>> {
  /// wgmma's N is a multiple of 64 here, and TMA's boxes have at most 256 lines.
  static constexpr bool suit = (((Axes::outer < 0 || Axes::outer % 64 == 0) &&
                                 width_of(Axes::outer) <= 256 && width_of(Axes::inner) <= 256) &&
                                ...);

  template <class SizeOf>
  static constexpr int largest_streamed(SizeOf size_of, tile_size size) {
    int most = 0;
    ((most =
          max(most,
              Axes::is_streamed ? size_of(size.extent(Axes::outer), size.extent(Axes::inner)) : 0)),
     ...);
    return most;
  }
};

/// A GEMM's slots, each of which has A's slab and then B's.
struct ring_shape {
  int slots, slot_bytes, b_offset;
};

/// Two warpgroups multiply a tile of up to Rows by Cols, and a third loads. With PingPongs, each of
/// the two has whole tiles of its own, and multiplies while the other runs its epilogue.
template <class Spec, int Rows, int Cols, bool AlwaysTakesTurns, bool PingPongs = false>
struct hopper_config {
  using spec = Spec;
  using layout = typename Spec::layout;
  using A = typename Spec::A;
  using B = typename Spec::B;
  using sum = typename Spec::sum;
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;
  static constexpr int consumer_warps = 8;
  static constexpr bool ping_pongs = PingPongs;
  static constexpr int warps_per_tile = PingPongs ? 4 : consumer_warps;

  static constexpr bool on_wgmma = !is_one_of<A, float, double>;
  static constexpr bool promotes_sums =
      is_one_of<first_of<A>, fp8_e4m3, fp8_e5m2> || !std::is_void_v<typename Spec::promotion>;
  static constexpr bool takes_turns =
      on_wgmma && !PingPongs && (AlwaysTakesTurns || promotes_sums || layout::is_row_wise);
  /// Two sets of sums leave few registers, and none for adding up a split K.
  static constexpr bool is_register_bound = promotes_sums && Cols == 256;
  /// Warps that read their own operands take squarer subtiles.
  static constexpr int subtiles_across = on_wgmma ? 1 : Cols / 64;
  static constexpr int subtile_rows = Rows * subtiles_across / warps_per_tile;
  static constexpr int subtile_cols = Cols / subtiles_across;

 private:
  struct slab_bytes {
    constexpr int operator()(int count, int inner) const {
      return count * ceil_div(inner, per_line<A>) * line_bytes;
    }
  };
  static constexpr int results_bytes = consumer_warps * epilogue_staging<sum>::bytes;
  static constexpr int room = (226 << 10) - results_bytes;

  static constexpr int slot_bytes_at(tile_size at) {
    return layout::is_row_wise ? hopper_widths<layout>::largest_streamed(slab_bytes{}, at)
                               : layout::total(slab_bytes{}, at, true);
  }

  static constexpr int slots_at(tile_size at, int buffers) {
    return (room - buffers * layout::total(slab_bytes{}, at, false)) / slot_bytes_at(at);
  }

  /// An accumulator that becomes an A takes half its registers again.
  static constexpr bool holds_whole_rows(tile_size at) {
    return layout::accumulator_cols(at) + at.depth / 2 <= 352 &&
           slots_at(at, 1) >= 2 * layout::streamed_count;
  }

 public:
  static constexpr int depth =
      layout::is_row_wise && holds_whole_rows({Rows, Cols, 128}) ? 128 : per_line<A>;
  static constexpr tile_size size{rows, cols, depth};
  template <int Axis>
  static constexpr int extent = size.extent(Axis);

  /// A GEMM's inputs share a slot of the ring. Where products follow one another, each input has
  /// its own, which is freed as soon as its product is over.
  static constexpr int slots_per_step = layout::is_row_wise ? layout::streamed_count : 1;
  static constexpr int slot_bytes = slot_bytes_at(size);
  static constexpr int resident_bytes = layout::total(slab_bytes{}, size, false);
  /// With two, the next tile's resident inputs arrive during this one.
  static constexpr int resident_buffers = resident_bytes == 0                       ? 0
                                          : slots_at(size, 2) >= 2 * slots_per_step ? 2
                                                                                    : 1;
  static constexpr int slots = min(12, slots_at(size, resident_buffers));
  /// Whether a smaller tile gets more slots in the same memory, to hide as much latency.
  static constexpr bool refits_ring = std::is_same_v<layout, gemm_layout> && on_wgmma;
  static constexpr bool has_narrow_tiles =
      refits_ring && !promotes_sums && (PingPongs || Cols == 256);
  static constexpr int most_slots = refits_ring ? 12 : slots;

  /// For slabs of that many lines, each a multiple of 8.
  static ring_shape ring_for(int a_lines, int b_lines) {
    const int a_bytes = a_lines * line_bytes;
    const int bytes = a_bytes + b_lines * line_bytes;
    return {min(int{most_slots}, slots * slot_bytes / max(1, bytes)), bytes, a_bytes};
  }

  /// A GEMM needs a slot for each warp that loads, or one could mistake a barrier's phase.
  static constexpr bool fits =
      layout::is_row_wise
          ? is_one_of<A, half, bfloat16> && hopper_widths<layout>::suit && holds_whole_rows(size)
          : slots >= 4 && (layout::accumulators == 1 ||
                           layout::accumulators * Cols <= (on_wgmma && !promotes_sums ? 256 : 128));

  /// Otherwise the loading warpgroup gives most of its registers to the others.
  static constexpr bool has_registers_to_spare =
      !layout::is_row_wise && !PingPongs &&
      layout::accumulators * Cols <= (on_wgmma && !promotes_sums ? 128 : 64);

 private:
  struct one {
    constexpr int operator()(int /*count*/, int /*inner*/) const { return 1; }
  };

 public:
  /// Among its step's slots, and -1 for a resident input.
  template <int Input>
  static constexpr int slot_of = !layout::template at<Input>::is_streamed ? -1
                                 : layout::is_row_wise ? layout::total(one{}, size, true, Input)
                                                       : 0;
  /// In its slot or buffer.
  template <int Input, bool Streamed = layout::template at<Input>::is_streamed>
  static constexpr int offset_of =
      Streamed && layout::is_row_wise ? 0 : layout::total(slab_bytes{}, size, Streamed, Input);

  static constexpr int residents_offset = slots * slot_bytes;
  static constexpr int results_offset = residents_offset + resident_buffers * resident_bytes;
  /// A full and an empty barrier for each slot, and then for each buffer.
  static constexpr int barriers_offset = results_offset + results_bytes;
  static constexpr int jobs_offset = barriers_offset + 16 * (most_slots + resident_buffers);
  static constexpr int unread_offset = jobs_offset + most_slots * int{sizeof(tile_job)};
  static constexpr int local_bytes = unread_offset + 4;
};

}  // namespace detail
TENON_END_NAMESPACE
