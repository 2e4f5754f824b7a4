// The cp.async loader for sources that say how they gather. It reads its indices a step ahead, so
// that no copy waits for its address.
#pragma once

#include <cstdint>

#include "tenon/pipeline/common/chunk_copy.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Whether an operand, for one problem, takes a gather_loader.
template <class Operand, class Lines = typename Operand::lines_type>
inline constexpr bool is_gathered =
    Operand::known == orientation::k_major
        ? has_runs<Lines> && (gathers_rows<Lines> || picks_layers<Lines>)
        : gathers_rows<Lines> && !has_runs<Lines>;

/// Copies 16-byte chunks of a matrix's rows, as widely as its alignment allows.
template <class Item, class T>
class row_copier {
  static constexpr int per_chunk = chunk_bytes / int{sizeof(T)};

 public:
  /// Layers may be `other_stride` elements apart.
  TENON_INLINE row_copier(const matrix_view<const T>& matrix, index_t other_stride)
      : matrix_(matrix),
        line_bytes_(static_cast<unsigned>(matrix.row_stride * sizeof(T))),
        address_bits_(
            static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(matrix.data) |
                                  sizeof(T) * (matrix.cols | other_stride)) |
            line_bytes_ |
            unsigned{matrix.col_stride != 1 || (matrix.row_stride * sizeof(T)) >> 32 != 0}) {}

  TENON_INLINE bool moves_chunks() const {
    return Item::moves_chunks && address_bits_ % chunk_bytes == 0;
  }

  /// `first`, some rows down, for a matrix that moves_chunks or words. It is one instruction.
  TENON_INLINE const T* below(const T* first, int rows) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(first) +
                                      std::uint64_t{static_cast<unsigned>(rows)} * line_bytes_);
  }

  /// Starts to copy the chunk at `col` of row(i), `offset` elements on, to place(i), for the first
  /// `count` of Count. What lies outside the matrix gives zeros.
  template <int Count, class Position, class Row, class Place>
  TENON_INLINE void copy(int count, index_t offset, Position col, Row row, Place place) const {
    const Position left = static_cast<Position>(matrix_.cols) - col;
    const unsigned rows =
        left > 0 ? static_cast<unsigned>(min<index_t>(matrix_.rows, index_t{1} << 31)) : 0;
    const auto for_each = [&](auto copy_one) TENON_INLINE_LAMBDA {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < Count; ++i) {
        const int own = row(i);
        if (i < count) copy_one(place(i), own, static_cast<unsigned>(own) < rows);
      }
    };
    if constexpr (Item::moves_chunks) {
      const T* const first = matrix_.data + offset + col;
      if (__builtin_expect(moves_chunks(), 1)) {
        return for_each([&](T* to, int own, bool exists) TENON_INLINE_LAMBDA {
          Item::template copy_async<chunk_bytes>(to, below(first, own), exists ? chunk_bytes : 0);
        });
      }
      if (address_bits_ % 4 == 0) {
        return for_each([&](T* to, int own, bool exists) TENON_INLINE_LAMBDA {
          constexpr int bytes = max<int>(4, sizeof(T));
          TENON_UNROLL_ON_GPU
          for (int i = 0; i < per_chunk; i += per_word<T>)
            Item::template copy_async<bytes>(to + i, below(first, own) + i,
                                             exists && i < left ? bytes : 0);
        });
      }
    }
    for_each([&](T* to, int own, bool exists) TENON_INLINE_LAMBDA {
      TENON_NO_UNROLL
      for (int i = 0; i < per_chunk; ++i)
        to[i] = exists && i < left ? (&matrix_(own, col + i))[offset] : T{};
    });
  }

 private:
  matrix_view<const T> matrix_;
  unsigned line_bytes_, address_bits_;
};

/// One of Workers' part in filling slabs of Count rows of A, or columns of B, by Depth of K. With
/// Skips, a step need not follow the last.
template <class Item, int Workers, int Count, int Depth, class Operand, bool Skips>
class gather_loader {
  using Lines = typename Operand::lines_type;
  using T = typename Operand::value_type;
  static constexpr bool k_major = Operand::known == orientation::k_major;
  static constexpr bool by_layers = picks_layers<Lines>;
  using plan = chunk_plan<T, Workers, k_major ? Count : Depth, k_major ? Depth : Count>;
  static constexpr int rounds = plan::rounds;
  /// A worker's lines are neighbours where one vector load can then fetch their indices.
  static constexpr bool has_neighbours = k_major && !by_layers;
  static constexpr int down = has_neighbours ? 1 : plan::down;
  using indices = aligned_array<std::int32_t, by_layers ? 1 : rounds>;
  using position = std::conditional_t<k_major, int, index_t>;
  static_assert(plan::sweeps == 1);

 public:
  /// `outer` is the slabs' rows of A or columns of B.
  TENON_INLINE gather_loader(int worker, const Operand& from, span outer, const tile_job& job)
      : lines_(from.lines),
        copier_(matrix_of(from.lines), layer_stride_of(from.lines)),
        first_(static_cast<position>(outer.first)),
        count_(outer.count),
        line_(plan::first_line(worker) * (has_neighbours ? rounds : 1)),
        offset_(plan::offset(worker)),
        end_(static_cast<position>(job.k_end)) {
    seek(static_cast<position>(job.k_begin));
  }

  /// The chunk at an offset in a line goes to place(line, offset).
  template <class Place>
  TENON_INLINE void fill([[maybe_unused]] index_t k, Place place) {
    if constexpr (Skips) {
      if (k != k_) seek(static_cast<position>(k));
    }
    const int count = plan::is_even ? rounds : ceil_div((k_major ? Count : Depth) - line_, down);
    const auto target = [&](int i) TENON_INLINE_LAMBDA { return place(line_ + i * down, offset_); };
    if constexpr (by_layers) {
      const int layer = next_.values[0];
      const matrix_view<const T> first = matrix_of(lines_);
      if (__builtin_expect(copier_.moves_chunks() && first.cols == run_length(), 1)) {
        const T* const own = first.data + layer * layer_stride_of(lines_) + col_;
        // Lines beyond the edge are left as they are: they reach only sums that nobody reads.
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < rounds; ++i) {
          if (line_ + i * down < count_)
            Item::template copy_async<chunk_bytes>(target(i),
                                                   copier_.below(own, first_ + line_ + i * down),
                                                   layer < 0 ? 0 : chunk_bytes);
        }
      } else {
        copier_.template copy<rounds>(
            count, layer * layer_stride_of(lines_), col_,
            [&](int i) TENON_INLINE_LAMBDA { return layer < 0 ? -1 : first_ + line_ + i * down; },
            target);
      }
    } else {
      copier_.template copy<rounds>(
          count, 0, k_major ? col_ : first_ + offset_,
          [&](int i) TENON_INLINE_LAMBDA { return next_.values[i]; }, target);
    }
    k_ += Depth;
    if constexpr (k_major) {
      col_ += col_step_;
      const bool wraps = col_ >= run_length();
      col_ -= wraps ? run_length() : 0;
      run_ += run_step_ + int{wraps};
    }
    read_indices();
  }

  /// Calls f(an index) on each 32 bytes of those that later steps will read, for a pipeline that
  /// prefetches them. It is for the start of a job, or for each step of an MN-major operand.
  template <class F>
  TENON_INLINE void for_indices_ahead(int worker, F f) const {
    constexpr int apart = 8;
    if constexpr (!k_major) {
      const position k = k_ + 4 * Depth + worker * apart;
      if (worker < Depth / apart && k < end_) f(lines_.row_indices(0) + k);
    } else if constexpr (!by_layers) {
      constexpr int per_run = Count / apart;
      const int row = worker % per_run * apart;
      TENON_NO_UNROLL
      for (int run = run_ + 1 + worker / per_run; row < count_ && run * run_length() < end_;
           run += Workers / per_run)
        f(lines_.row_indices(run) + (first_ + row));
    }
  }

 private:
  TENON_INLINE static matrix_view<const T> matrix_of(const Lines& lines) {
    if constexpr (by_layers) {
      return lines.layers.first;
    } else {
      return lines.matrix;
    }
  }

  TENON_INLINE static index_t layer_stride_of([[maybe_unused]] const Lines& lines) {
    if constexpr (by_layers) {
      return lines.layers.batch_stride;
    } else {
      return 0;
    }
  }

  TENON_INLINE int run_length() const { return static_cast<int>(lines_.run_length()); }

  TENON_INLINE void seek(position k) {
    k_ = k;
    if constexpr (k_major) {
      run_ = static_cast<int>(static_cast<unsigned>(k + offset_) / run_length());
      col_ = k + offset_ - run_ * run_length();
      run_step_ = static_cast<int>(unsigned{Depth} / run_length());
      col_step_ = Depth - run_step_ * run_length();
    }
    read_indices();
  }

  TENON_INLINE void read_indices() {
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < (by_layers ? 1 : rounds); ++i) next_.values[i] = -1;
    if constexpr (!k_major) {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < rounds; ++i) {
        const position k = k_ + line_ + i * down;
        if (k < end_) next_.values[i] = lines_.row_indices(0)[k];
      }
    } else if (k_ + offset_ < end_) {
      if constexpr (by_layers) {
        next_.values[0] = lines_.layer_of(run_);
      } else if (line_ < count_) {
        next_ = read_aligned<indices>(lines_.row_indices(run_) + (first_ + line_));
      }
    }
  }

  Lines lines_;
  row_copier<Item, T> copier_;
  position first_;
  int count_, line_, offset_;
  position end_, k_ = 0;
  /// The run that this worker's chunk of the next step lies in, and its column there.
  int run_ = 0, col_ = 0;
  int run_step_ = 0, col_step_ = 0;
  indices next_;
};

}  // namespace detail
TENON_END_NAMESPACE
