// Copying a slab of an operand into the order and type that a micro-kernel reads.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cpu/register_tile.hpp"
#include "tenon/backend/cpu/vector_copy.hpp"
#include "tenon/backend/generic/fragment.hpp"
#include "tenon/block/dynamic_matrix.hpp"
#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/cpu/microkernels.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Of an operand with a line for each k, the lines that make one step along K.
template <class Packed, class T>
struct step_lines {
  const T* lines[per_word<Packed>];

  /// Writes the words from `first` on.
  TENON_HOST_INLINE void join(Packed* to, int first, int count) const {
    if constexpr (per_word<Packed> == 1) {
      convert_run(to, lines[0] + first, count);
    } else {
      interleave_lines(to, lines, first, count);
    }
  }
};

/// Reads the lines of one slab as Packed, in words: the 32 bits of K, or the double, that an
/// instruction takes at once. Beyond the slab's bounds it reads `padding`.
template <class Packed, class Lines>
class slab_reader {
 public:
  using word = std::conditional_t<sizeof(Packed) == 8, std::uint64_t, std::uint32_t>;
  static constexpr int word_length = per_word<Packed>;
  /// Lines are read in pieces of this many words, so that the buffers fit a small thread's stack.
  static constexpr int piece_words = 192;
  using line_buffer = Packed[piece_words * word_length];

  slab_reader(const Lines& lines, const slab_bounds& bounds, Packed padding = {})
      : lines_(lines), bounds_(bounds), padding_(padding) {}

  /// Up to `length` elements of each line, from `first` on.
  TENON_HOST_INLINE slab_reader piece(int first, int length) const {
    return {lines_,
            {bounds_.line, bounds_.offset + first, bounds_.lines,
             max(0, min(length, bounds_.length - first))},
            padding_};
  }

  /// Writes `length` elements of a line.
  TENON_NO_INLINE void copy(Packed* to, int line, int length) const {
    const int valid = line < bounds_.lines ? bounds_.length : 0;
    const index_t row = bounds_.line + line;
    if constexpr (has_address<Lines>) {
      for (int done = 0, run = 0; done < valid; done += run) {
        run = run_from(lines_, bounds_.offset + done, valid - done);
        copy_run(to + done, lines_.address(row, bounds_.offset + done), run);
      }
    } else {
      vector_loop(0, valid,
                  [&, lines = lines_, first = bounds_.offset](index_t i) TENON_INLINE_LAMBDA {
                    to[i] = convert<Packed>(element_of(lines, row, first + i));
                  });
    }
    for (int i = valid; i < length; ++i) to[i] = padding_;
  }

  /// `length` elements of a line: where they are if they can be read there, or else in `buffer`.
  TENON_HOST_INLINE const Packed* view(Packed* buffer, int line, int length) const {
    if constexpr (has_address<Lines> && std::is_same_v<Packed, typename Lines::value_type>) {
      if (line < bounds_.lines && length == bounds_.length && step_of(lines_) == 1 &&
          run_from(lines_, bounds_.offset, length) == length) {
        if (const Packed* const found = lines_.address(bounds_.line + line, bounds_.offset))
          return found;
      }
    }
    copy(buffer, line, length);
    return buffer;
  }

  TENON_HOST_INLINE step_lines<Packed, Packed> view_step(line_buffer& buffer, int step,
                                                         int length) const {
    step_lines<Packed, Packed> found;
    for (int i = 0; i < word_length; ++i)
      found.lines[i] = view(buffer + i * piece_words, step * word_length + i, length);
    return found;
  }

  /// `count` words of one such step: where they are, or else in `buffer`.
  TENON_HOST_INLINE const Packed* interleaved(line_buffer& buffer, int step, int count) const {
    if constexpr (word_length == 1) {
      return view(buffer, step, count);
    } else {
      line_buffer parts;
      view_step(parts, step, count).join(buffer, 0, count);
      return buffer;
    }
  }

  /// Lines are too short and too far apart for the hardware to foresee.
  TENON_HOST_INLINE void prefetch(int first, int count) const {
    if constexpr (has_address<Lines>) {
      constexpr int per_cache_line = 64 / int{sizeof(typename Lines::value_type)};
      if (step_of(lines_) != 1) return;
      const int length = run_from(lines_, bounds_.offset, bounds_.length);
      for (int line = first; line < min(first + count, bounds_.lines); ++line) {
        const auto* const start = lines_.address(bounds_.line + line, bounds_.offset);
        for (int i = 0; start != nullptr && i < length; i += per_cache_line)
          __builtin_prefetch(start + i);
      }
    }
  }

 private:
  template <class T>
  TENON_HOST_INLINE void copy_run(Packed* to, const T* from, int count) const {
    const index_t step = step_of(lines_);
    if (from == nullptr) {
      for (int i = 0; i < count; ++i) to[i] = Packed{};
    } else if (step == 1) {
      convert_run(to, from, count);
    } else {
      scalar_loop(0, count,
                  [&](index_t i) TENON_INLINE_LAMBDA { to[i] = convert<Packed>(from[i * step]); });
    }
  }

  const Lines& lines_;
  slab_bounds bounds_;
  Packed padding_;
};

inline constexpr int lines_ahead = 4;

/// Writes `bounds` of A as rows of `steps` words, `stride` elements apart. A row has room for eight
/// more.
template <class Packed, class Operand>
TENON_NO_INLINE void pack_rows(Packed* to, index_t stride, const Operand& from,
                               const slab_bounds& bounds, int steps) {
  using reader = slab_reader<Packed, typename Operand::lines_type>;
  const reader slab(from.lines, bounds);
  if (from.k_major) {
    for (int row = 0; row < bounds.lines; ++row) {
      slab.prefetch(row + lines_ahead, 1);
      slab.copy(to + row * stride, row, steps * reader::word_length);
    }
    return;
  }
  constexpr int together = transposed_lines<typename reader::word>;
  typename reader::line_buffer buffers[together];
  for (int step = 0; step < steps; step += together) {
    slab.prefetch((step + together) * reader::word_length, together * reader::word_length);
    for (int row = 0; row < bounds.length; row += reader::piece_words) {
      const int count = min(int{reader::piece_words}, bounds.length - row);
      const reader piece = slab.piece(row, count);
      const Packed* lines[together];
      for (int i = 0; i < together; ++i) lines[i] = piece.interleaved(buffers[i], step + i, count);
      transpose_lines<typename reader::word>(to + row * stride + step * reader::word_length, stride,
                                             lines, count);
    }
  }
}

/// Calls f(step, its step_lines) for as many whole steps of an MN-major slab as can be read in
/// place, and returns how many those are. Finding a short line in the general way costs more than
/// packing it.
template <class Packed, class Lines, class F>
TENON_HOST_INLINE int for_each_plain_step([[maybe_unused]] const Lines& lines,
                                          [[maybe_unused]] const slab_bounds& bounds,
                                          [[maybe_unused]] F f) {
  using T = typename Lines::value_type;
  constexpr int word_length = per_word<Packed>;
  [[maybe_unused]] const slab_reader<Packed, Lines> slab(lines, bounds);
  [[maybe_unused]] step_lines<Packed, T> found;
  int step = 0;
  if constexpr (may_be_strided<Lines>) {
    const auto plain = strided_form(lines);
    const bool is_plain = is_strided(lines) && plain.col_stride == 1;
    for (const int end = is_plain ? bounds.lines / word_length : 0; step < end; ++step) {
      if (plain.row_stride != bounds.length)
        slab.prefetch((step + lines_ahead) * word_length, word_length);
      for (int i = 0; i < word_length; ++i)
        found.lines[i] = &plain(bounds.line + step * word_length + i, bounds.offset);
      f(step, found);
    }
  } else if constexpr (gathers_rows<Lines> && !has_runs<Lines>) {
    constexpr int rows_ahead = 16;
    const auto matrix = lines.matrix;
    const std::int32_t* const rows = lines.row_indices(0) + bounds.line;
    const int count = bounds.lines, bytes = bounds.length * int{sizeof(T)};
    const T* const first = matrix.data + bounds.offset;
    for (const int end = matrix.col_stride == 1 ? count / word_length : 0; step < end; ++step) {
      for (int i = 0; i < word_length; ++i) {
        const int line = step * word_length + i;
        if (static_cast<std::uint64_t>(rows[line]) >= static_cast<std::uint64_t>(matrix.rows))
          return step;
        found.lines[i] = first + rows[line] * matrix.row_stride;
        const auto* const later = reinterpret_cast<const char*>(
            first + rows[min(line + rows_ahead, count - 1)] * matrix.row_stride);
        __builtin_prefetch(later);
        __builtin_prefetch(later + bytes - 1);
        for (int at = 64; __builtin_expect(at < bytes - 64, 0); at += 64)
          __builtin_prefetch(later + at);
      }
      f(step, found);
    }
  }
  return step;
}

/// The elements between the lines that pack_lines writes. It is an odd number of cache lines, so
/// that a strip's lines fall on all sets of the cache.
template <class Packed>
constexpr index_t line_pitch(int words) {
  constexpr int per_cache_line = 64 / int{sizeof(Packed)};
  return (ceil_div(words * per_word<Packed>, per_cache_line) | 1) * per_cache_line;
}

template <int Count, class Packed>
TENON_HOST_INLINE void pad_columns(Packed* to) {
  for (int i = 0; i < Count * per_word<Packed>; ++i) to[i] = column_padding<Packed>;
}

/// Writes `bounds` of an MN-major operand of T as a line of words for each step, with padding up to
/// a multiple of Step words.
template <class T, int Step, class Packed, class Operand>
TENON_NO_INLINE void pack_lines(Packed* to, const Operand& from, const slab_bounds& bounds,
                                int steps) {
  using reader = slab_reader<Packed, typename Operand::lines_type>;
  const int length = bounds.length;
  const index_t pitch = line_pitch<Packed>(length);
  int step = 0;
  if constexpr (std::is_floating_point_v<Packed> &&
                std::is_same_v<Packed, typename Operand::value_type>) {
    // On a line of up to 128 bytes, a loop would cost more than the copy.
    constexpr int width = simd_width<Packed>;
    static_for<128 / simd_bytes>([&](auto whole) TENON_INLINE_LAMBDA {
      constexpr int before = decltype(whole)::value * width;
      if (has_masks ? length <= before || length > before + width : length != before + width)
        return;
      const simd_part last((length - before) * int{sizeof(Packed)});
      const simd<Packed> padding = simd_broadcast(&column_padding<Packed>);
      step = for_each_plain_step<Packed>(
          from.lines, bounds, [=](int own, const auto& found) TENON_INLINE_LAMBDA {
            Packed* const line = to + own * pitch;
            const Packed* const source = found.lines[0];
            static_for<decltype(whole)::value>([&](auto i) TENON_INLINE_LAMBDA {
              simd_store(line + i * width, simd_load(source + i * width));
            });
            simd_store(line + before, has_masks ? last.load(source + before, padding)
                                                : simd_load(source + before));
          });
    });
  }
  for (int i = step; length % Step != 0 && i < steps; ++i)
    pad_columns<Step>(to + i * pitch + length / Step * Step * reader::word_length);
  if (step == 0) {
    step = for_each_plain_step<Packed>(from.lines, bounds,
                                       [=](int own, const auto& found) TENON_INLINE_LAMBDA {
                                         found.join(to + own * pitch, 0, length);
                                       });
  }
  typename reader::line_buffer buffer;
  for (; step < steps; ++step) {
    for (int first = 0; first < length; first += reader::piece_words) {
      const int count = min(int{reader::piece_words}, length - first);
      reader(from.lines, bounds)
          .piece(first, count)
          .view_step(buffer, step, count)
          .join(to + step * pitch + first * reader::word_length, 0, count);
    }
  }
  for (step = 0; step < steps; ++step)
    adjust_packed<T>(to + step * pitch, length * reader::word_length);
}

/// Writes `bounds` of B as panels of Cols columns and `steps` lines, `stride` elements apart, with
/// padding up to a multiple of ColStep columns.
template <int Cols, int ColStep, class Packed, class Operand>
TENON_NO_INLINE void pack_panels(Packed* to, index_t stride, const Operand& from,
                                 const slab_bounds& bounds, int steps) {
  using reader = slab_reader<Packed, typename Operand::lines_type>;
  constexpr int word_length = reader::word_length;
  constexpr int line_length = Cols * word_length;
  constexpr int together = transposed_lines<typename reader::word>;
  const reader slab(from.lines, bounds, column_padding<Packed>);
  const int cols = round_up(from.k_major ? bounds.lines : bounds.length, ColStep);
  typename reader::line_buffer buffers[together];
  if (from.k_major) {
    for (int col = 0; col < cols; col += together) {
      slab.prefetch(col + together, together);
      Packed* const corner = to + col / Cols * stride + col % Cols * word_length;
      for (int step = 0; step < steps; step += reader::piece_words) {
        const int count = min(int{reader::piece_words}, steps - step);
        const reader piece = slab.piece(step * word_length, count * word_length);
        const Packed* lines[together];
        for (int i = 0; i < together; ++i)
          lines[i] = piece.view(buffers[i], col + i, count * word_length);
        transpose_lines<typename reader::word>(corner + step * line_length, line_length, lines,
                                               count);
      }
    }
    return;
  }
  const auto pack_line = [=](Packed* panel, const auto& lines, int length) TENON_INLINE_LAMBDA {
    int col = 0;
    for (; col + Cols <= length; col += Cols, panel += stride) lines.join(panel, col, Cols);
    if (length % ColStep != 0)
      pad_columns<ColStep>(panel + (length - col) / ColStep * ColStep * word_length);
    lines.join(panel, col, length - col);
  };
  int step = for_each_plain_step<Packed>(from.lines, bounds,
                                         [&](int own, const auto& lines) TENON_INLINE_LAMBDA {
                                           pack_line(to + own * line_length, lines, bounds.length);
                                         });
  for (; step < steps; ++step) {
    slab.prefetch((step + lines_ahead) * word_length, word_length);
    static_assert(reader::piece_words % Cols == 0);
    for (int col = 0; col < cols; col += reader::piece_words) {
      const int count = min(int{reader::piece_words}, cols - col);
      pack_line(to + col / Cols * stride + step * line_length,
                slab.piece(col, count).view_step(buffers[0], step, count), count);
    }
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
