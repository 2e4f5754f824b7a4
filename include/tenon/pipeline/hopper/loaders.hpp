// The two ways in which an operand reaches a Hopper stage: by TMA, and by threads.
#pragma once

#include <cstdint>

#include "tenon/pipeline/common/chunk_copy.hpp"
#include "tenon/pipeline/hopper/layout.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

inline constexpr int producer_threads = 128;

/// TMA's part in loading up to Count rows of A or columns of B, for one job.
template <int Count, int Depth, class Operand>
class tma_loader {
 public:
  TENON_INLINE tma_loader(const Operand& from, index_t problem, index_t first, int count)
      : from_(from), layer_(from.engine.layer_for(problem)) {
    const int box = from_.shared ? from.count / 2 : from.count;
    const int step = !from_.k_major ? Depth : 8;
    // Without a map for the edge, a box along K is whole or absent.
    total_ = !from_.k_major || from.has_edge ? (count + step - 1) & -step
             : count > box                   ? 2 * box
             : count > 0                     ? box
                                             : 0;
    skipped_ = from_.shared ? hopper::cluster_rank() * box : 0;
    count_ = min(box, total_ - skipped_);
    first_ = static_cast<int>(first) + skipped_;
    map_ = from_.k_major && count_ < box ? &from.edge : from.engine.map_for(problem);
  }

  /// What arrives in each stage, also from a partner.
  TENON_INLINE int bytes() const { return total_ * line_bytes; }

  /// Lines along K are one box, since each instruction delays the next by tens of cycles.
  TENON_INLINE void load(std::uint32_t to, std::uint32_t barrier, int k) const {
    if (count_ <= 0) return;
    to += skipped_ * line_bytes;
    if (from_.k_major) return load_box(to, barrier, k, first_);
    TENON_UNROLL
    for (int done = 0; done < Count; done += Depth) {
      if (done >= count_) break;
      load_box(to + done * line_bytes, barrier, first_ + done, k);
    }
  }

  TENON_INLINE void prefetch(int k) const {
    TENON_NO_UNROLL
    for (int done = 0; done < count_; done += from_.k_major ? Count : Depth)
      hopper::tensor_prefetch(*map_, from_.k_major ? k : first_ + done, from_.k_major ? first_ : k,
                              layer_);
  }

 private:
  TENON_INLINE void load_box(std::uint32_t to, std::uint32_t barrier, int offset, int line) const {
    if (from_.shared) {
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
  int layer_, total_, count_, skipped_, first_;
};

/// One thread's part in copying an operand into the layout that TMA would give.
template <class Factor, int Count, class Operand>
class cp_async_loader {
  using T = typename Operand::value_type;
  static constexpr int full_depth = stage_depth<Factor>;
  using plan = chunk_plan<T, producer_threads, Count, full_depth>;
  /// Where a line is one run along K, its address is looked up once a tile, not once a stage.
  static constexpr bool can_keep_lines = has_address<typename Operand::lines_type> &&
                                         !has_runs<typename Operand::lines_type> &&
                                         plan::rounds <= 8;

 public:
  TENON_INLINE cp_async_loader(const Operand& from, index_t first, int count, bool has_stages)
      : from_(from), first_(first), count_(count) {
    if constexpr (is_dynamic<typename Operand::lines_type>) {
      keeps_lines_ = true;
      if (!has_stages) return;
      const dynamic_matrix& matrix = from.lines.matrix;
      const int line = plan::first_line(worker());
      index_t offsets[plan::rounds];
      const unsigned exists = matrix.find_rows(offsets, first + line, plan::down, count - line, 0);
      TENON_UNROLL
      for (int i = 0; i < plan::rounds; ++i)
        lines_[i] = (exists >> i & 1) != 0 ? static_cast<const T*>(matrix.first.data) + offsets[i]
                                           : nullptr;
    } else if constexpr (can_keep_lines) {
      keeps_lines_ = has_stages && from.k_major && step_of(from.lines) == 1;
      TENON_UNROLL
      for (int i = 0; i < plan::rounds; ++i) {
        const int line = plan::first_line(worker()) + i * plan::down;
        lines_[i] = keeps_lines_ && line < count ? from.lines.address(first + line, 0) : nullptr;
      }
      TENON_UNROLL
      for (int i = 0; i < plan::rounds; ++i) keeps_lines_ &= is_aligned(lines_[i], chunk_bytes);
    }
  }

  /// Its copies do not pass through registers, so `fill` does it all.
  TENON_INLINE void read(index_t /*k*/, int /*depth*/) const {}

  TENON_INLINE void fill(std::byte* to, index_t k, int depth) const {
    start_copies(to, k, depth);
    if constexpr (std::is_same_v<Factor, precision::tf32>) round_own_chunks(to);
  }

 private:
  TENON_INLINE void start_copies(std::byte* to, index_t k, int depth) const {
    constexpr int size = sizeof(T);
    if constexpr (can_keep_lines) {
      if (keeps_lines_) {
        const int offset = plan::offset(worker());
        const int bytes = plan::valid(depth - offset) * size;
        std::byte* const own = to + swizzled(plan::first_line(worker()), offset * size);
        if (plan::is_partial(bytes / size)) return fill_partial(own, k + offset, bytes / size);
        TENON_UNROLL
        for (int i = 0; i < plan::rounds; ++i) {
          hopper::copy_and_read_ahead(own + i * plan::down * line_bytes, lines_[i] + (k + offset),
                                      lines_[i] != nullptr ? bytes : 0);
        }
        return;
      }
    }
    // The library's operands come here only in the form above.
    if constexpr (!is_dynamic<typename Operand::lines_type>) fill_any(to, k, depth);
  }

  /// cp.async copies bits, and wgmma would truncate them. tf32 is always K-major.
  TENON_INLINE static void round_own_chunks(std::byte* to) {
    std::byte* const own = to + swizzled(plan::first_line(worker()), plan::offset(worker()) * 4);
    hopper::wait_for_all_copies();
    TENON_UNROLL_BY_FOUR
    for (int i = 0; i < plan::rounds; ++i) {
      auto chunk = read_aligned<aligned_array<float, 4>>(own + i * plan::down * line_bytes);
      for (float& value : chunk.values) value = round_to_tf32(value);
      write_aligned(own + i * plan::down * line_bytes, chunk);
    }
  }

  TENON_INLINE void fill_partial(std::byte* own, index_t first, int count) const {
    TENON_NO_UNROLL
    for (int e = 0; e < plan::per_chunk; ++e) {
      T values[plan::rounds];
      TENON_UNROLL
      for (int i = 0; i < plan::rounds; ++i)
        values[i] = lines_[i] != nullptr && e < count ? lines_[i][first + e] : T{};
      TENON_UNROLL
      for (int i = 0; i < plan::rounds; ++i)
        reinterpret_cast<T*>(own + i * plan::down * line_bytes)[e] = values[i];
    }
  }

  TENON_INLINE void fill_any(std::byte* to, index_t k, int depth) const {
    constexpr int size = sizeof(T);
    const slab_bounds bounds = bounds_of(from_.k_major, first_, count_, k, depth);
    if (from_.k_major) {
      stage_slab<work_item, producer_threads, Count, full_depth>(
          worker(), from_.lines, bounds,
          [&](int line, int offset) { return to + swizzled(line, offset * size); });
    } else {
      stage_slab<work_item, producer_threads, full_depth, Count>(
          worker(), from_.lines, bounds, [&](int line, int offset) {
            return to + (offset / full_depth * (full_depth * line_bytes) +
                         swizzled(line, offset * size % line_bytes));
          });
    }
  }

  TENON_INLINE static int worker() { return static_cast<int>(threadIdx.x % producer_threads); }

  Operand from_;
  index_t first_;
  int count_;
  bool keeps_lines_ = false;
  const T* lines_[can_keep_lines ? plan::rounds : 1];
};

/// Stands in for a cp_async_loader where TMA loads.
struct no_loader {
  TENON_INLINE void read(index_t /*k*/, int /*depth*/) const {}
  TENON_INLINE void fill(std::byte* /*to*/, index_t /*k*/, int /*depth*/) const {}
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
