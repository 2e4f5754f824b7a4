// TMA's part in loading one input's slabs, for one job.
#pragma once

#include <cstdint>

#include "tenon/pipeline/hopper/arguments.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Config, int Input, class Operand>
class tma_loader {
  using axes = typename Config::layout::template at<Input>;
  static constexpr int width = per_line<typename Config::A>;
  static constexpr int most_count = Config::template extent<axes::outer>;
  /// How many lines of 128 bytes a row of A, or a column of B, fills.
  static constexpr int blocks = ceil_div(Config::template extent<axes::inner>, width);
  static constexpr bool by_layers = Operand::loader == loaded_by::tma_by_layers;
  static constexpr bool by_windows = Operand::loader == loaded_by::tma_by_windows;

 public:
  TENON_INLINE tma_loader(const Operand& from, const tile_job& job)
      : from_(from), problem_(job.tile.problem), layer_(from.tma.layer_for(problem_)) {
    const block_tile& tile = job.tile;
    if constexpr (by_layers) {
      // Each lane keeps one run's layer, so that no step waits for a load.
      const auto lines = problem_of(from.source.lines, problem_);
      if (work_item::lane() * lines.run_length() < job.k_end)
        own_layer_ = lines.layer_of(work_item::lane());
    }
    if constexpr (by_windows) window_ = layer_of_problem(from.tma, from.source.lines, problem_);
    const span outer = span_of<axes::outer>(tile, {0, Config::depth});
    const int box = from_.multicast ? from.count / 2 : from.count;
    const int step = !k_major() ? width : 8;
    // Without a map for the edge, a K-major box is whole or absent.
    total_ = !k_major() || from.has_edge ? (outer.count + step - 1) & -step
             : outer.count > box         ? 2 * box
             : outer.count > 0           ? box
                                         : 0;
    skipped_ = from_.multicast ? hopper::cluster_rank() * box : 0;
    count_ = min(box, total_ - skipped_);
    first_ = static_cast<int>(outer.first) + skipped_;
    map_ = k_major() && count_ < box ? &from.edge : from.tma.map_for(tile.problem);
  }

  /// What arrives in each slab, also from a partner.
  TENON_INLINE int bytes() const { return total_ * blocks * line_bytes; }

  /// The whole warp calls it before each step's load.
  TENON_INLINE void locate([[maybe_unused]] int k) {
    if constexpr (by_layers) {
      const auto lines = problem_of(from_.source.lines, problem_);
      const auto length = static_cast<int>(lines.run_length());
      for (col_ = k - run_ * length; col_ >= length; col_ -= length) ++run_;
      layer_ = run_ < 32 ? work_item::shuffle(own_layer_, run_) : lines.layer_of(run_);
      if (!from_.tma.batched) layer_ = 0;
    }
  }

  /// In as few boxes as the swizzle allows, since each instruction delays the next by tens of
  /// cycles.
  TENON_INLINE void load(std::uint32_t to, std::uint32_t barrier, int k) const {
    if (count_ <= 0) return;
    to += skipped_ * line_bytes;
    const int outer = first_ + (axes::outer == axis::k ? k : 0);
    const int inner = by_layers ? col_ : axes::inner == axis::k ? k : 0;
    if (k_major()) {
      TENON_UNROLL
      for (int i = 0; i < blocks; ++i)
        load_box(to + i * most_count * line_bytes, barrier, inner + i * width, outer);
      return;
    }
    TENON_UNROLL
    for (int done = 0; done < most_count; done += width) {
      if (done >= count_) break;
      load_box(to + done * blocks * line_bytes, barrier, outer + done, inner);
    }
  }

  /// Brings a GEMM's slab to L2. It runs before the kernel may read a source's tables.
  TENON_INLINE void prefetch(int k) const {
    if constexpr (!by_layers) {
      TENON_NO_UNROLL
      for (int done = 0; done < count_; done += k_major() ? most_count : width)
        hopper::tensor_prefetch(*map_, k_major() ? k : first_ + done, k_major() ? first_ : k,
                                layer_);
    }
  }

 private:
  TENON_INLINE bool k_major() const { return is_k_major<Operand::known>(from_.k_major != 0); }

  TENON_INLINE void load_box(std::uint32_t to, std::uint32_t barrier, int offset, int line) const {
    if constexpr (by_windows) {
      hopper::tensor_load(to, *map_, barrier, offset, line, window_);
    } else if (from_.multicast) {
      hopper::tensor_load_to_pair(to, *map_, barrier, offset, line, layer_);
    } else if (from_.passes_once) {
      hopper::tensor_load_once(to, *map_, barrier, offset, line, layer_);
    } else {
      hopper::tensor_load(to, *map_, barrier, offset, line, layer_);
    }
  }

  /// Flags are read from the arguments each time, which spares registers.
  const Operand& from_;
  const tensor_map* map_;
  index_t problem_;
  int layer_, total_, count_, skipped_, first_;
  /// Of a source that picks layers: where the step lies.
  int run_ = 0, col_ = 0, own_layer_ = 0;
  hopper::window_place window_ = {};
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
