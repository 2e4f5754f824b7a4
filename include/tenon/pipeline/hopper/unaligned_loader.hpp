// Lines that TMA cannot reach, because they do not start on 16 bytes. Threads read
// whole words and shift them into place. That is slow, but for a small product it beats the launch
// of a repacking pass.
#pragma once

#include <cstdint>

#include "tenon/pipeline/hopper/cp_async_loader.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// One thread's part in copying 64 rows of A, or columns of B, of T. Eight neighbours share a line
/// of the stage, and each has four lines.
template <class T>
class unaligned_loader {
  static constexpr int size = sizeof(stored_type<T>);
  static constexpr int per_line = detail::per_line<T>;
  static constexpr int down = producer_threads / 8;
  static constexpr int chunks = unaligned_tile_side / down;

 public:
  template <class Operand>
  TENON_INLINE unaligned_loader(const Operand& from, index_t problem, span outer)
      : start_(from.unaligned.data + problem * from.unaligned.batch_bytes),
        span_(from.unaligned.span_bytes),
        step_(from.k_major ? size : from.unaligned.stride_bytes),
        k_major_(from.k_major) {
    const auto [first, count] = outer;
    TENON_UNROLL
    for (int i = 0; i < chunks; ++i) {
      const int line = producer_thread() / 8 + i * down;
      const int block = line / per_line * per_line;
      const unsigned row = k_major_ ? first + line : line % per_line;
      const unsigned col = k_major_ ? 0 : first + block;
      offsets_[i] = row * from.unaligned.stride_bytes + col * size + own_byte();
      room_[i] = !from.is_unaligned() ? 0
                 : k_major_           ? (line < count ? chunk_bytes : 0)
                                      : min(int{chunk_bytes}, (count - block) * size - own_byte());
    }
  }

  /// Brings a stage to L2, so that the stages which follow one another do not each wait for memory.
  TENON_INLINE void prefetch(const block_step& step) const {
    const auto [k, depth] = step;
    TENON_UNROLL
    for (int i = 0; i < chunks; ++i) {
      if (bytes_of(i, depth) > 0) hopper::prefetch_to_l2(start_ + offset_of(i, k));
    }
  }

  /// Starts the loads of the words that hold some of each chunk.
  TENON_INLINE void read(const block_step& step) {
    const auto [k, depth] = step;
    TENON_UNROLL
    for (int i = 0; i < chunks; ++i) {
      const int bytes = bytes_of(i, depth);
      const unsigned offset = offset_of(i, k);
      const int skew = skew_of(offset);
      const int end = bytes <= 0 || overhangs(offset, bytes) ? 0 : skew + bytes;
      const auto* const first = reinterpret_cast<const std::uint32_t*>(start_ + offset - skew);
      TENON_UNROLL
      for (int word = 0; word < words_per_chunk; ++word)
        words_[i][word] = hopper::load_word_if(4 * word < end, first + word);
    }
  }

  /// Writes what was read, with zeros beyond the lines' ends.
  TENON_INLINE void fill(std::byte* stage, const block_step& step) const {
    const auto [k, depth] = step;
    std::byte* const own = stage + swizzled(producer_thread() / 8, own_byte());
    TENON_UNROLL
    for (int i = 0; i < chunks; ++i) {
      const int bytes = bytes_of(i, depth);
      const unsigned offset = offset_of(i, k);
      std::byte* const to = own + i * down * line_bytes;
      write_aligned(to, shifted(words_[i], skew_of(offset), bytes));
      if (__builtin_expect(bytes > 0 && overhangs(offset, bytes), 0)) {
        TENON_NO_UNROLL
        for (int at = 0; at < bytes; at += size)
          write_aligned(to + at, read_aligned<stored_type<T>>(start_ + offset + at));
      }
    }
  }

 private:
  static constexpr int words_per_chunk = size >= 4 ? 4 : 5;

  TENON_INLINE static int own_byte() { return producer_thread() % 8 * chunk_bytes; }

  TENON_INLINE unsigned offset_of(int i, index_t k) const {
    return offsets_[i] + static_cast<unsigned>(k) * step_;
  }

  /// How much of a chunk exists. It may be negative.
  TENON_INLINE int bytes_of(int i, int depth) const {
    if (k_major_) return min(room_[i], depth * size - own_byte());
    return (producer_thread() / 8 + i * down) % per_line < depth ? room_[i] : 0;
  }

  TENON_INLINE int skew_of(unsigned offset) const {
    return size >= 4
               ? 0
               : (static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(start_)) + offset) % 4;
  }

  /// Whether a chunk's words reach beyond the two ends of the matrix.
  TENON_INLINE bool overhangs(unsigned offset, int bytes) const {
    const unsigned skew = skew_of(offset);
    return size < 4 && (offset < skew || offset - skew + ((skew + bytes + 3) & ~3U) > span_);
  }

  TENON_INLINE static aligned_bytes<chunk_bytes> shifted(
      const std::uint32_t (&words)[words_per_chunk], [[maybe_unused]] int skew,
      [[maybe_unused]] int bytes) {
    aligned_bytes<chunk_bytes> result;
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) {
      if constexpr (std::is_same_v<T, precision::tf32>) {
        result.units[i] = bit_cast<std::uint32_t>(round_to_tf32(bit_cast<float>(words[i])));
      } else if constexpr (size >= 4) {
        result.units[i] = words[i];
      } else {
        const std::uint32_t kept = __funnelshift_lc(~0U, 0, 8 * max(0, bytes - 4 * i));
        result.units[i] = __funnelshift_r(words[i], words[i + 1], 8 * skew) & kept;
      }
    }
    return result;
  }

  const std::byte* start_;
  unsigned span_, step_;
  bool k_major_;
  unsigned offsets_[chunks];
  int room_[chunks];
  std::uint32_t words_[chunks][words_per_chunk];
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
