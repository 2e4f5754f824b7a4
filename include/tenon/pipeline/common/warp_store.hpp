// A sub-group's results on their way to a matrix whose type is known only at run time.
#pragma once

#include <cstddef>

#include "tenon/block/dynamic_matrix.hpp"
#include "tenon/block/either.hpp"
#include "tenon/pipeline/common/epilogue_staging.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Fragment, class Item>
struct warp_store {
  using Value = typename Fragment::value_type;
  using piece = staging_for<Fragment>;

  const Item& item;
  int lane;
  const block_tile& place;
  const piece& staged;
  const Fragment& values;
  const dynamic_matrix& to;

  /// The quickest way: converted in registers, and copied out of local memory 16 bytes at a time.
  /// It serves Value itself, and floats as two 16-bit numbers to a word.
  TENON_INLINE bool suits_chunks() const {
    return (to.element_bytes == sizeof(Value) || (can_pair && to.element_bytes == 2)) &&
           to.has_aligned_rows(16) &&
           min(place.cols, int{Fragment::cols}) * to.element_bytes % 16 == 0;
  }

  TENON_INLINE void write_chunks() const {
    TENON_UNROLL_ON_GPU
    for (int row = 0; row < Fragment::rows; row += piece::rows) {
      const band lines(lane, to, place, row);
      if constexpr (can_pair) {
        if (to.element_bytes == 2) {
          write_pairs(lines, row);
          continue;
        }
      }
      TENON_UNROLL_ON_GPU
      for (int col = 0; col < Fragment::cols; col += piece::cols) {
        item.sub_group_barrier();
        staged.fill(lane, cut_piece(values, row, col));
        item.sub_group_barrier();
        lines.write(staged, col, place.cols - col);
      }
    }
  }

  /// Stores encode(type_tag<T>, value), for the T among Types that the matrix has.
  template <class... Types, class Encode>
  TENON_INLINE void write_elements(const Encode& encode) const {
    constexpr int batch = 8;
    for_each_staged(item, place, values, staged, [&](const block_tile& part) TENON_INLINE_LAMBDA {
      const int height = min(part.rows, int{piece::rows});
      const int width = min(part.cols, int{piece::cols});
      if constexpr (Item::lanes == 32) {
        if (!to.is_indexed()) return write_strided<Types...>(part, height, width, encode);
      }
      TENON_NO_UNROLL
      for (int first = 0; first < height; first += batch) {
        TENON_NO_UNROLL
        for (int col = lane; col < width; col += Item::lanes) {
          index_t offsets[batch];
          const unsigned exists = to.find_rows(offsets, part.row + first, 1, part.rows - first,
                                               (part.col + col) * to.first.col_stride);
          with_type<Types...>(to.first.type, [&](auto tag) TENON_INLINE_LAMBDA {
            using T = typename decltype(tag)::type;
            TENON_UNROLL_ON_GPU
            for (int i = 0; i < batch; ++i) {
              const T result = encode(tag, staged.at(first, col)[piece::start_of(i)]);
              if ((exists >> i & 1) != 0) static_cast<T*>(to.first.data)[offsets[i]] = result;
            }
          });
        }
      }
    });
  }

 private:
  static constexpr bool can_pair = std::is_same_v<Value, float> && run_of<Fragment> == 2;

  /// Neighbouring lanes take neighbouring elements, whichever way the matrix lies.
  template <class... Types, class Encode>
  TENON_INLINE void write_strided(const block_tile& part, int height, int width,
                                  const Encode& encode) const {
    const any_view& view = to.first;
    const bool by_columns = view.row_stride == 1 && view.col_stride != 1;
    const int row = by_columns ? lane % piece::rows : 0;
    const int col = by_columns ? lane / piece::rows : lane;
    // A lane has two elements in each of 16 rounds, which go down one row or across four columns.
    const int apart = by_columns ? 2 : 32;
    const index_t step = by_columns ? 4 * view.col_stride : view.row_stride;
    const auto rounds_from = [&](int first) TENON_INLINE_LAMBDA {
      return row >= height || first >= width ? 0 : by_columns ? ceil_div(width - first, 4) : height;
    };
    const int rounds[] = {rounds_from(col), rounds_from(col + apart)};
    constexpr int batch = 8;
    TENON_NO_UNROLL
    for (int first = 0; first < piece::rows; first += batch) {
      // All loads before any store, since the compiler must assume that the two overlap.
      Value values_of[batch][2];
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < batch; ++i) {
        const Value* const own = by_columns ? staged.at(row, col + 4 * first) + 4 * i
                                            : staged.at(first, col) + piece::start_of(i);
        values_of[i][0] = own[0];
        values_of[i][1] = own[apart];
      }
      with_type<Types...>(view.type, [&](auto tag) TENON_INLINE_LAMBDA {
        using T = typename decltype(tag)::type;
        T* left = &view.as<T>()(part.row + row, part.col + col) + first * step;
        T* right = left + apart * view.col_stride;
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < batch; ++i, left += step, right += step) {
          const T results[] = {encode(tag, values_of[i][0]), encode(tag, values_of[i][1])};
          if (first + i < rounds[0]) *left = results[0];
          if (first + i < rounds[1]) *right = results[1];
        }
      });
    }
  }

  /// Where a work-item's chunks of one piece's rows go.
  class band {
    static constexpr int per_chunk = 16 / int{sizeof(Value)};
    static constexpr int across = min(piece::cols / per_chunk, int{Item::lanes});
    static constexpr int down = Item::lanes / across;
    static constexpr int count = piece::rows / down;

   public:
    TENON_INLINE band(int lane, const dynamic_matrix& to, const block_tile& place, int first)
        : row_(lane / across), word_(lane % across * per_chunk) {
      index_t offsets[count];
      exists_ = to.find_rows(offsets, place.row + first + row_, down, place.rows - first - row_,
                             place.col);
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < count; ++i)
        lines_[i] = static_cast<std::byte*>(to.first.data) + word_ * sizeof(Value) +
                    offsets[i] * to.element_bytes;
    }

    /// Writes the piece at word `first` of each row. The rows have `words` words from there on.
    TENON_INLINE void write(const piece& from, int first, int words) const {
      for (int sweep = 0; sweep < piece::cols; sweep += across * per_chunk) {
        if (sweep + word_ >= words) return;
        aligned_bytes<16> chunks[count];
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < count; ++i)
          chunks[i] = read_aligned<aligned_bytes<16>>(from.at(row_, sweep + word_) +
                                                      piece::start_of(i * down));
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < count; ++i) {
          if ((exists_ >> i & 1) != 0)
            Item::global_store(lines_[i] + (first + sweep) * sizeof(Value), chunks[i]);
        }
      }
    }

   private:
    int row_, word_;
    unsigned exists_;
    std::byte* lines_[count];
  };

  TENON_INLINE void write_pairs(const band& lines, int row) const {
    constexpr int width = min(2 * piece::cols, int{Fragment::cols});
    TENON_UNROLL_ON_GPU
    for (int col = 0; col < Fragment::cols; col += width) {
      item.sub_group_barrier();
      with_type<bfloat16, half>(to.first.type, [&](auto tag) TENON_INLINE_LAMBDA {
        using T = typename decltype(tag)::type;
        staged.template fill_pairs<T>(lane, cut<piece::rows, width>(values, row, col));
        keep_branch_apart<std::is_same_v<T, half>>();
      });
      item.sub_group_barrier();
      lines.write(staged, col / 2, min(place.cols - col, int{width}) / 2);
    }
  }
};

}  // namespace detail
TENON_END_NAMESPACE
