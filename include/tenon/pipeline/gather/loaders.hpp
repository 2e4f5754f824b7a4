// Gathered operands for the generic pipeline. Each loader reads its row numbers a stage ahead, so
// that no copy waits for its address.
#pragma once

#include <cstdint>

#include "tenon/pipeline/gather/lists.hpp"
#include "tenon/pipeline/generic/pipeline.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A matrix with adjacent columns, of which whole rows are gathered.
template <class T>
struct row_source {
  static constexpr int per_chunk = chunk_bytes / int{sizeof(T)};

  const T* data;
  int stride, cols;
  int alignment;  ///< In bytes, of both ends of each row: 16, 4 or less.

  explicit row_source(const matrix_view<const T>& view)
      : data(view.data),
        stride(static_cast<int>(view.row_stride)),
        cols(static_cast<int>(view.cols)) {
    const std::uintptr_t bits =
        reinterpret_cast<std::uintptr_t>(data) | sizeof(T) * (stride | cols);
    alignment = bits % chunk_bytes == 0 ? chunk_bytes : bits % 4 == 0 ? 4 : 1;
  }

  /// Starts to copy the chunk at `col` of rows[i] to place(i), with zeros for what does not exist.
  template <class Item, int Count, class Place>
  TENON_INLINE void copy_chunks(const aligned_array<std::int32_t, Count>& rows, int col,
                                Place place) const {
    const int exist = max(0, min(int{per_chunk}, cols - col));
    const auto for_each = [&](auto copy) TENON_INLINE_LAMBDA {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < Count; ++i)
        copy(place(i), data + col + index_t{rows.values[i]} * stride,
             rows.values[i] < 0 ? 0 : exist);
    };
    if constexpr (Item::moves_chunks) {
      if (__builtin_expect(alignment == chunk_bytes, 1)) {
        return for_each([](T* to, const T* from, int count) TENON_INLINE_LAMBDA {
          Item::template copy_async<chunk_bytes>(to, from, count * int{sizeof(T)});
        });
      }
      if (alignment == 4) {
        return for_each([](T* to, const T* from, int count) TENON_INLINE_LAMBDA {
          constexpr int bytes = max<int>(4, sizeof(T));
          TENON_UNROLL_ON_GPU
          for (int i = 0; i < per_chunk; i += per_word<T>)
            Item::template copy_async<bytes>(to + i, from + i, i < count ? bytes : 0);
        });
      }
    }
    for_each([](T* to, const T* from, int count) TENON_INLINE_LAMBDA {
      TENON_NO_UNROLL
      for (int i = 0; i < per_chunk; ++i) to[i] = i < count ? from[i] : T{};
    });
  }
};

/// A tile's K is its taps, one after another, each padded to whole chunks. This is the place in it
/// of one worker's chunk of a stage.
template <int Across>
class tap_cursor {
 public:
  TENON_INLINE tap_cursor(int worker, int chunks_per_tap)
      : slot(worker % Across / chunks_per_tap),
        chunk(worker % Across % chunks_per_tap),
        chunks_(chunks_per_tap),
        slot_step_(Across / chunks_per_tap),
        chunk_step_(Across % chunks_per_tap) {}

  TENON_INLINE void advance() {
    chunk += chunk_step_;
    const bool wraps = chunk >= chunks_;
    chunk -= wraps ? chunks_ : 0;
    slot += slot_step_ + wraps;
  }

  int slot;  ///< In the tile's list of taps.
  int chunk;

 private:
  int chunks_, slot_step_, chunk_step_;
};

/// A, for one of the tap_tiles.
template <class T>
struct gathered_taps {
  static constexpr bool k_major = true, is_second = false;
  row_source<T> features;
  const std::int32_t* sources;
  int slots;
};

/// B for that tile. Its lines run along K, and are aligned and padded to whole chunks.
template <class T>
struct chosen_taps {
  static constexpr bool k_major = true, is_second = false;
  const T* data;
  index_t tap_stride;
  int col_stride, chunks_per_tap;
  const std::int32_t* taps;
  int slots;
};

/// Either operand of a product along a list of pairs: a line for each pair.
template <class T>
struct listed_rows {
  static constexpr bool k_major = false, is_second = false;
  row_source<T> matrix;
  const std::int32_t* rows;
  int count;
};

template <class Item>
TENON_INLINE int worker_of(const Item& item) {
  return item.sub_group_index() * Item::lanes + item.lane();
}

template <class Item, int Workers, class Slab, class T>
struct stage_loader<Item, Workers, Slab, gathered_taps<T>> {
  using plan = chunk_plan<T, Workers, Slab::count, Slab::depth>;
  using numbers = aligned_array<std::int32_t, plan::rounds>;

  class type {
   public:
    TENON_INLINE type(const Item& item, const gathered_taps<T>& from, index_t /*first*/,
                      int /*count*/)
        : from_(from),
          at_(worker_of(item), ceil_div(from.features.cols, plan::per_chunk)),
          line_(plan::first_line(worker_of(item)) * plan::rounds),
          offset_(plan::offset(worker_of(item))) {
      look_ahead();
    }

    TENON_INLINE void fill(T* to, index_t /*k*/, int /*depth*/) {
      from_.features.template copy_chunks<Item>(
          rows_, at_.chunk * plan::per_chunk, [&](int i) TENON_INLINE_LAMBDA {
            return to + (Slab::template line_start<true>(line_ + i) + offset_);
          });
      at_.advance();
      look_ahead();
    }

   private:
    TENON_INLINE void look_ahead() {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < plan::rounds; ++i) rows_.values[i] = -1;
      if (at_.slot < from_.slots)
        rows_ = read_aligned<numbers>(from_.sources + (at_.slot * tap_tiles::height + line_));
    }

    const gathered_taps<T>& from_;
    tap_cursor<plan::across> at_;
    int line_, offset_;
    numbers rows_;
  };
};

template <class Item, int Workers, class Slab, class T>
struct stage_loader<Item, Workers, Slab, chosen_taps<T>> {
  using plan = chunk_plan<T, Workers, tap_tiles::height, Slab::depth>;

  class type {
   public:
    TENON_INLINE type(const Item& item, const chosen_taps<T>& from, index_t first, int count)
        : from_(from),
          at_(worker_of(item), from.chunks_per_tap),
          line_(plan::first_line(worker_of(item))),
          offset_(plan::offset(worker_of(item))),
          count_(count),
          start_(from.data + (first + line_) * from.col_stride) {
      look_ahead();
    }

    TENON_INLINE void fill(T* to, index_t /*k*/, int /*depth*/) {
      const T* const own = start_ + tap_ * from_.tap_stride + at_.chunk * plan::per_chunk;
      // Lines beyond the edge are left as they are: they reach only sums that nobody reads.
      TENON_UNROLL_ON_GPU
      for (int line = 0; line < Slab::count; line += plan::down) {
        if (line_ + line >= count_) continue;
        Item::template copy_async<chunk_bytes>(
            to + (Slab::template line_start<true>(line_ + line) + offset_),
            own + index_t{line} * from_.col_stride, tap_ < 0 ? 0 : chunk_bytes);
      }
      at_.advance();
      look_ahead();
    }

   private:
    TENON_INLINE void look_ahead() { tap_ = at_.slot < from_.slots ? from_.taps[at_.slot] : -1; }

    const chosen_taps<T>& from_;
    tap_cursor<plan::across> at_;
    int line_, offset_, count_;
    const T* start_;
    int tap_;
  };
};

template <class Item, int Workers, class Slab, class T>
struct stage_loader<Item, Workers, Slab, listed_rows<T>> {
  using plan = chunk_plan<T, Workers, Slab::depth, Slab::count>;
  static_assert(plan::across * plan::per_chunk == Slab::count);

  class type {
   public:
    TENON_INLINE type(const Item& item, const listed_rows<T>& from, index_t first, int /*count*/)
        : from_(from),
          line_(plan::first_line(worker_of(item))),
          offset_(plan::offset(worker_of(item))),
          col_(static_cast<int>(first) + offset_) {
      look_at(0);
    }

    TENON_INLINE void fill(T* to, index_t k, int /*depth*/) {
      from_.matrix.template copy_chunks<Item>(rows_, col_, [&](int i) TENON_INLINE_LAMBDA {
        return to + (Slab::template line_start<false>(line_ + i * plan::down) + offset_);
      });
      look_at(static_cast<int>(k) + Slab::depth);
    }

   private:
    TENON_INLINE void look_at(int k) {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < plan::rounds; ++i) {
        const int pair = k + line_ + i * plan::down;
        rows_.values[i] = pair < from_.count ? from_.rows[pair] : -1;
      }
    }

    const listed_rows<T>& from_;
    int line_, offset_, col_;
    aligned_array<std::int32_t, plan::rounds> rows_;
  };
};

}  // namespace detail
TENON_END_NAMESPACE
