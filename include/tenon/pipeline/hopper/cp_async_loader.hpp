// The loaders by which Hopper's threads copy what TMA cannot reach, into the layout that it gives.
#pragma once

#include <cstdint>

#include "tenon/pipeline/common/gather_loader.hpp"
#include "tenon/pipeline/hopper/arguments.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

TENON_INLINE int producer_thread() { return static_cast<int>(threadIdx.x % producer_threads); }

/// Where the chunk at an offset in a line of T lies in a GEMM's slab.
template <class T, bool KMajor>
TENON_INLINE T* chunk_in(std::byte* slab, int line, int offset) {
  constexpr int width = line_bytes / int{sizeof(T)};
  const int block = KMajor ? 0 : offset / width * (width * line_bytes);
  return reinterpret_cast<T*>(slab + (block + swizzled(line, offset % width * int{sizeof(T)})));
}

/// One thread's part in copying Count rows of A or columns of B, by their addresses or values.
template <class Factor, int Count, class Operand>
class cp_async_loader {
  using T = typename Operand::value_type;
  static constexpr int full_depth = per_line<Factor>;
  using plan = chunk_plan<T, producer_threads, Count, full_depth>;
  /// Where a line is one run along K, its address is looked up once a tile, not once a stage.
  static constexpr bool can_keep_lines = has_address<typename Operand::lines_type> &&
                                         !has_runs<typename Operand::lines_type> &&
                                         plan::rounds <= 8;

 public:
  TENON_INLINE cp_async_loader(const Operand& from, span outer, bool has_stages)
      : from_(from), outer_(outer) {
    [[maybe_unused]] const auto [first, count] = outer;
    if constexpr (is_dynamic<typename Operand::lines_type>) {
      keeps_lines_ = true;
      if (!has_stages) return;
      const dynamic_matrix& matrix = from.lines.matrix;
      const int line = plan::first_line(producer_thread());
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
        const int line = plan::first_line(producer_thread()) + i * plan::down;
        lines_[i] = keeps_lines_ && line < count ? from.lines.address(first + line, 0) : nullptr;
      }
      TENON_UNROLL
      for (int i = 0; i < plan::rounds; ++i) keeps_lines_ &= is_aligned(lines_[i], chunk_bytes);
    }
  }

  /// Its copies do not pass through registers, so `fill` does it all.
  TENON_INLINE void read(const block_step& /*step*/) const {}

  TENON_INLINE void fill(std::byte* to, const block_step& step) const {
    start_copies(to, step.k, step.depth);
    if constexpr (std::is_same_v<Factor, precision::tf32>) round_own_chunks(to);
  }

 private:
  TENON_INLINE void start_copies(std::byte* to, index_t k, int depth) const {
    constexpr int size = sizeof(T);
    if constexpr (can_keep_lines) {
      if (keeps_lines_) {
        const int offset = plan::offset(producer_thread());
        const int bytes = plan::valid(depth - offset) * size;
        std::byte* const own = to + swizzled(plan::first_line(producer_thread()), offset * size);
        if (plan::is_partial(bytes / size)) return fill_partial(own, k + offset, bytes / size);
        TENON_UNROLL
        for (int i = 0; i < plan::rounds; ++i) {
          hopper::copy_and_read_ahead(own + i * plan::down * line_bytes, lines_[i] + (k + offset),
                                      lines_[i] != nullptr ? bytes : 0);
        }
        return;
      }
    }
    // The host leaves a dynamic matrix to threads only in the form above.
    if constexpr (!is_dynamic<typename Operand::lines_type>) fill_any(to, k, depth);
  }

  /// cp.async copies bits, and wgmma would truncate them. tf32 is always K-major.
  TENON_INLINE static void round_own_chunks(std::byte* to) {
    std::byte* const own =
        to + swizzled(plan::first_line(producer_thread()), plan::offset(producer_thread()) * 4);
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
    with_orientation<Operand::known>(from_.k_major, [&](auto k_major) TENON_INLINE_LAMBDA {
      constexpr bool along_k = decltype(k_major)::value;
      stage_slab<work_item, producer_threads, along_k ? Count : full_depth,
                 along_k ? full_depth : Count>(
          producer_thread(), from_.lines, bounds_of(along_k, outer_, {k, depth}),
          [&](int line, int offset) { return chunk_in<T, along_k>(to, line, offset); });
    });
  }

  Operand from_;
  span outer_;
  bool keeps_lines_ = false;
  const T* lines_[can_keep_lines ? plan::rounds : 1];
};

/// A gather_loader with the same calls. A load that misses L1 queues behind whole slabs, so it
/// prefetches its indices.
template <class T, int Count, class Operand, bool Skips>
struct hopper_gatherer {
  static constexpr bool k_major = Operand::known == orientation::k_major;
  gather_loader<work_item, producer_threads, Count, per_line<T>, Operand, Skips> loader;
  std::uint32_t unread_word;
  bool has_started = false;

  TENON_INLINE void read(const block_step& /*step*/) {
    if (k_major && has_started) return;
    has_started = true;
    loader.for_indices_ahead(producer_thread(), [&](const void* index) TENON_INLINE_LAMBDA {
      hopper::warm(index, unread_word);
    });
  }

  TENON_INLINE void fill(std::byte* to, const block_step& step) {
    loader.fill(step.k, [&](int line, int offset) TENON_INLINE_LAMBDA {
      return chunk_in < T, Operand::known == orientation::k_major > (to, line, offset);
    });
  }
};

/// The loader that an operand's abilities allow. tf32 must be rounded, which only one of them does.
template <class Factor, int Count, bool Skips, class Operand>
TENON_INLINE auto make_cp_async_loader(const Operand& from, span outer,
                                       [[maybe_unused]] const tile_job& job,
                                       [[maybe_unused]] bool has_stages,
                                       [[maybe_unused]] std::uint32_t unread_word) {
  if constexpr (is_gathered<Operand> && !std::is_same_v<Factor, precision::tf32>) {
    return hopper_gatherer<Factor, Count, Operand, Skips>{{producer_thread(), from, outer, job},
                                                          unread_word};
  } else {
    return cp_async_loader<Factor, Count, Operand>(from, outer, has_stages);
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
