// Codes on Hopper: two warpgroups each decode a panel for wgmma, and three warps fill a ring. One
// brings the activations by TMA, and one for each panel its codes and scales.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/pipeline/common/float_parts.hpp"
#include "tenon/pipeline/decoding/product.hpp"
#include "tenon/pipeline/hopper/tma_store.hpp"
#include "tenon/pipeline/hopper/wgmma_products.hpp"

#ifdef TENON_CUDA_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Shared memory holds the warps' staging memory, and then the slots. A slot has the activations'
/// blocks, and then each panel's words and scales. Its two barriers lie just before it.
struct code_ring {
  static constexpr int most_slots = 16;
  static constexpr int barrier_bytes = 16;

  /// Of the activations: the lines in a box, and how far apart the blocks are.
  int lines, blocks, block_bytes;
  int words_bytes, panel_bytes;
  /// k >> group_bits is its group.
  int group_bits;
  int first_slot, slot_bytes, end;

  TENON_INLINE int panel_offset(int panel) const {
    return blocks * block_bytes + panel * panel_bytes;
  }
};

/// The parts of a split K are the work-groups of a cluster. Each sub-group's sums are added up by
/// one of them, from the others' shared memory.
struct cluster_split_k {
  int splits;

  template <int Run, int Together, class Item, class ForEach>
  TENON_INLINE bool combine(const Item& /*item*/, const tile_job& job, int subtile,
                            ForEach /*for_each*/) const {
    return adder_of(subtile) == job.part;
  }
  TENON_INLINE int adder_of(int subtile) const { return (subtile % 4 * 2 + subtile / 4) % splits; }
};

template <class A, int Rows, bool MaySplit, class Schedule, class Outputs, class Body>
struct hopper_decoding {
  static constexpr bool in_parts = std::is_same_v<A, float>;
  using factor = std::conditional_t<in_parts, bfloat16, A>;
  static constexpr int rows = Rows;
  static constexpr bool may_split = MaySplit;
  static constexpr bool has_narrow_tiles = false;
  /// A few rows wait for memory and for latencies, which a second work-group hides.
  static constexpr int resident_groups = Rows == 32 && !in_parts ? 2 : 1;
  static constexpr bool is_persistent = Rows != 32;
  /// Only with many rows are the products long enough to hide the other warpgroup's decoding.
  static constexpr bool takes_turns = Rows == 128;
  /// How many of a warpgroup's warps have rows in the epilogue.
  static constexpr int staged_warps = min(4, Rows / 16);

  tensor_map a;
  tma_matrix output_maps[max(1, Outputs::size)];
  bool a_is_batched;
  code_ring ring;
  code_matrix codes;
  tiling<Schedule> tiles;
  /// Unused with ranges.
  job_order order;
  cluster_split_k splits;
  Outputs outputs;
  Body body;
};

#ifdef TENON_HOPPER_PASS

/// A place in the ring.
class code_slot {
 public:
  TENON_INLINE explicit code_slot(const code_ring& ring) : ring_(ring), offset_(ring.first_slot) {}

  TENON_INLINE static std::uint32_t address(int offset) {
    return shared_address(work_item::local_memory()) + offset;
  }
  TENON_INLINE static std::uint32_t full(int offset) { return address(offset) - 16; }
  TENON_INLINE static std::uint32_t empty(int offset) { return address(offset) - 8; }

  TENON_INLINE int offset() const { return offset_; }
  TENON_INLINE void wait_until_full() const { hopper::barrier_wait(full(offset_), parity_); }
  TENON_INLINE void wait_until_empty() const { hopper::barrier_wait(empty(offset_), parity_ ^ 1); }
  TENON_INLINE void advance() {
    if ((offset_ += ring_.slot_bytes) == ring_.end) offset_ = ring_.first_slot, parity_ ^= 1;
  }

 private:
  const code_ring& ring_;
  int offset_, parity_ = 0;
};

template <class Arguments>
class hopper_code_stages : public stage_range<hopper_code_stages<Arguments>, gemm_layout> {
  using T = typename Arguments::factor;

 public:
  TENON_INLINE hopper_code_stages(const Arguments& arguments, const tile_job& job, code_slot& at,
                                  int warp)
      : arguments_(arguments),
        at_(at),
        warpgroup_(warp / 4),
        own_words_(arguments.ring.panel_offset(warpgroup_) +
                   (warp % 4 * 32 + work_item::lane()) * int{sizeof(lane_words)}),
        block_(in_register(arguments.ring.block_bytes / 16)),
        k_(in_register(static_cast<int>(job.k_begin))),
        end_(in_register(static_cast<int>(job.k_end))) {
    const int scales = arguments.ring.panel_offset(warpgroup_) + arguments.ring.words_bytes;
    const int col = first_decoded_col(warp, work_item::lane());
    own_scales_ = scales + col * int{sizeof(float)};
    own_zero_points_ = scales + int{offsetof(code_matrix::panel_scales, zero_points)} + col;
    work_item::pin(own_words_);
    work_item::pin(own_scales_);
    work_item::pin(own_zero_points_);
  }

  TENON_INLINE bool done() const { return k_ >= end_; }
  TENON_INLINE block_step step() const { return {k_, min(decoding_depth, end_ - k_)}; }
  TENON_INLINE void begin_step() {
    at_.wait_until_full();
    has_waited_ = false;
  }
  template <int Input>
  TENON_INLINE static step_token<gemm_layout::at<Input>> slab() {
    return {};
  }

  /// The slot is held until the next wait, since a product may still be reading it.
  TENON_INLINE void advance() {
    if (!has_waited_) wait_for_products();
    held_ = at_.offset();
    at_.advance();
    k_ += decoding_depth;
  }

  template <int Count>
  TENON_INLINE void wait_for(float (&sums)[Count]) {
    wait_for_products();
    hopper::pin(sums);
  }

  /// Frees what is left, also of a loop that the body left early.
  TENON_INLINE void drain() {
    wait_for_products();
    TENON_NO_UNROLL
    while (!done()) {
      begin_step();
      advance();
      wait_for_products();
    }
  }

  TENON_INLINE lane_words words(int block) const {
    return read_aligned<lane_words>(slot() + own_words_ + block * 4 * code_matrix::panel_cols * 4);
  }

  TENON_INLINE lane_scales scales_at(int k) const {
    const std::byte* const group =
        slot() + (k >> arguments_.ring.group_bits) * int{sizeof(code_matrix::panel_scales)};
    return {read_aligned<aligned_array<float, 2>>(group + own_scales_),
            read_aligned<std::uint16_t>(group + own_zero_points_)};
  }

  template <int Count, int Steps>
  TENON_INLINE void multiply(float (&sums)[Count], std::uint32_t (&weights)[Steps][4],
                             int k) const {
    const std::uint32_t first = hopper::matrix_descriptor(at_.address(at_.offset()), 1024);
    int block = block_;
    // Or nvcc keeps each of the offsets in a register.
    if constexpr (Arguments::in_parts) work_item::pin(block);
    TENON_UNROLL
    for (auto& four : weights) hopper::pin(four);
    if constexpr (Arguments::takes_turns) hopper::finish_and_wait_for_turn(warpgroup_);
    hopper::wgmma_fence();
    static_for<(Arguments::in_parts ? 3 : 1) * Steps>([&](auto i) TENON_INLINE_LAMBDA {
      const int step = i % Steps;
      // The low parts of floats come first.
      const int offset = Arguments::in_parts
                             ? (k / 16 + step) * block + (2 - i / Steps) * 2
                             : (k / 64 + step / 4) * block + (k % 64 / 16 + step % 4) * 2;
      hopper::wgmma_from_registers<T, true, decltype(i)::value != 0, Arguments::rows>(
          sums, weights[step], first + offset);
    });
    hopper::wgmma_commit();
    if constexpr (Arguments::takes_turns) hopper::pass_turn_to(1 - warpgroup_);
  }

  TENON_INLINE float* staging(int warp) const {
    return reinterpret_cast<float*>(work_item::local_memory() +
                                    (warpgroup_ * Arguments::staged_warps + warp) *
                                        epilogue_staging<float>::bytes);
  }

  TENON_INLINE int parts() const { return arguments_.splits.splits; }

  /// Also for the other parts' warps, if there are any.
  TENON_INLINE void panel_barrier(int parts, bool follows_writes) const {
    if (parts == 1) return hopper::warpgroup_barrier(warpgroup_);
    follows_writes ? hopper::cluster_barrier() : hopper::relaxed_cluster_barrier();
  }

  TENON_INLINE bool adds_up(int warp, const tile_job& job) const {
    return arguments_.splits.adder_of(warp) == job.part;
  }
  TENON_INLINE static const float* in_part(int part, const float* staging) {
    return static_cast<const float*>(__cluster_map_shared_rank(staging, part));
  }

  template <int Index>
  TENON_INLINE static auto output(const Arguments& arguments, const block_tile& tile, int end) {
    return mapped_output<Index>(arguments, tile, end);
  }

 private:
  TENON_INLINE const std::byte* slot() const { return work_item::local_memory() + at_.offset(); }

  TENON_INLINE void wait_for_products() {
    hopper::wgmma_wait<0>();
    work_item::sub_group_barrier();
    if (work_item::lane() == 0 && held_ != 0) hopper::barrier_arrive(code_slot::empty(held_));
    held_ = 0;
    has_waited_ = true;
  }

  const Arguments& arguments_;
  code_slot& at_;
  int warpgroup_;
  /// In a slot.
  int own_words_, own_scales_, own_zero_points_;
  /// From one block of the activations to the next, in a descriptor's units.
  int block_;
  int k_, end_;
  /// The offset of the slot that is yet to be freed, or 0.
  int held_ = 0;
  bool has_waited_ = false;
};

/// Calls f(job) for each of this work-group's. Every warp works them out for itself.
template <class Arguments, class F>
TENON_INLINE void for_each_code_job(const Arguments& arguments, F f) {
  const auto count = static_cast<int>(arguments.tiles.job_count());
  auto number = static_cast<int>(blockIdx.x);
  TENON_NO_UNROLL
  do {
    const tile_job job = has_ranges(arguments.tiles.schedule) ? arguments.tiles.job(number, 16)
                                                              : arguments.order.job(number);
    if (!job.empty()) f(job);
  } while (Arguments::is_persistent && (number += static_cast<int>(gridDim.x)) < count);
}

/// Calls load(slot's address, barrier, steps so far, depth) for each step of a job, in one thread.
template <class Load>
TENON_INLINE void fill_code_slots(code_slot& at, const tile_job& job, Load load) {
  const int length = in_register(static_cast<int>(job.k_end - job.k_begin));
  TENON_NO_UNROLL
  for (int step = 0; step * decoding_depth < length; ++step, at.advance()) {
    at.wait_until_empty();
    if (hopper::elect_one()) {
      load(at.address(at.offset()), at.full(at.offset()), step,
           min(decoding_depth, length - step * decoding_depth));
    }
  }
}

template <class Arguments>
TENON_INLINE void load_activations(const Arguments& arguments, code_slot& at, const tile_job& job) {
  constexpr int blocks = Arguments::in_parts ? 2 * part_stretch : 2;
  const code_ring& ring = arguments.ring;
  const int row = in_register(static_cast<int>(job.tile.row));
  const int layer = in_register(arguments.a_is_batched ? static_cast<int>(job.tile.problem) : 0);
  const int first = in_register(static_cast<int>(job.k_begin) / 2 * blocks);
  fill_code_slots(at, job, [&](std::uint32_t to, std::uint32_t full, int step, int /*depth*/) {
    hopper::barrier_expect(full, blocks * ring.lines * line_bytes);
    TENON_UNROLL
    for (int i = 0; i < blocks; ++i)
      hopper::tensor_load(to + i * ring.block_bytes, arguments.a, full,
                          first + 64 * (step * blocks + i), row, layer);
  });
}

/// Beyond the last panel it loads that one again, for sums that nobody reads.
template <class Arguments>
TENON_INLINE void load_panel(const Arguments& arguments, code_slot& at, const tile_job& job,
                             int panel) {
  const code_ring& ring = arguments.ring;
  const code_matrix& codes = arguments.codes;
  const index_t number = job.tile.problem * codes.problem_panels +
                         min(job.tile.col / codes.panel_cols + panel, codes.panel_count() - 1);
  const std::uint32_t* const words =
      codes.words + number * codes.line_count() * codes.panel_cols + job.k_begin * 2 * codes.bits;
  const code_matrix::panel_scales* const groups =
      codes.groups + number * (((codes.rows - 1) >> ring.group_bits) + 1) +
      (job.k_begin >> ring.group_bits);
  const int offset = in_register(ring.panel_offset(panel));
  fill_code_slots(at, job, [&](std::uint32_t to, std::uint32_t full, int step, int depth) {
    // A row of the panel has 8 bytes for each bit of a code.
    const int words_bytes = (((depth - 1) | (code_matrix::depth_step - 1)) + 1) * 8 * codes.bits;
    const int scales_bytes = (((depth - 1) >> ring.group_bits) + 1) * int{sizeof(*groups)};
    hopper::barrier_expect(full, words_bytes + scales_bytes);
    hopper::bulk_load(to + offset, words + index_t{step} * (ring.words_bytes >> 2), words_bytes,
                      full);
    hopper::bulk_load(to + offset + ring.words_bytes,
                      groups + (step * decoding_depth >> ring.group_bits), scales_bytes, full);
  });
}

template <class T, int Rows, bool MaySplit, class... Parts>
TENON_INLINE void run(const hopper_decoding<T, Rows, MaySplit, Parts...>& arguments) {
  using Arguments = hopper_decoding<T, Rows, MaySplit, Parts...>;
  constexpr int consumer_warps = 8;
  constexpr bool shares = Arguments::resident_groups == 2;
  const work_item item;
  const int warp = item.sub_group_index();
  const int slot = arguments.ring.first_slot + item.lane() * arguments.ring.slot_bytes;
  if (warp == 0 && slot < arguments.ring.end) {
    hopper::barrier_init(code_slot::full(slot), 3);
    hopper::barrier_init(code_slot::empty(slot), consumer_warps);
    hopper::barrier_init_fence();
  } else if (warp == consumer_warps && item.lane() == 0) {
    hopper::prefetch_map(arguments.a);
  }
  hopper::work_group_barrier();
  code_slot at(arguments.ring);
  if (warp >= consumer_warps) {
    hopper::release_registers<shares ? 32 : 40>();
    const int panel = warp - consumer_warps - 1;
    if (panel == 2) return;
    // The codes never change, so they are loaded while the kernel before still runs.
    if (panel < 0 || has_ranges(arguments.tiles.schedule)) hopper::wait_for_earlier_kernel();
    for_each_code_job(arguments, [&](const tile_job& job) TENON_INLINE_LAMBDA {
      panel < 0 ? load_activations(arguments, at, job) : load_panel(arguments, at, job, panel);
    });
  } else {
    hopper::claim_registers<shares ? 104 : 232>();
    if (Arguments::takes_turns && warp >= 4) hopper::pass_turn_to(0);
    if (has_ranges(arguments.tiles.schedule)) hopper::wait_for_earlier_kernel();
    for_each_code_job(arguments, [&](const tile_job& job) TENON_INLINE_LAMBDA {
      hopper_code_stages<Arguments> stages(arguments, job, at, warp);
      // As late as can be, so that the set-up overlaps the kernel before.
      hopper::wait_for_earlier_kernel();
      work_item::let_next_kernel_start();
      decoding_group<Arguments, decltype(stages), tma_store<>>::run(arguments, item, job, stages);
      stages.drain();
    });
    tma_store<>::settle();
  }
}

#endif

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
