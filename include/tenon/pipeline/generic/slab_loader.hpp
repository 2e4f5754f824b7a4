// One work-item's part in filling the generic pipeline's slabs of one input.
#pragma once

#include <type_traits>

#include "tenon/pipeline/common/gather_loader.hpp"
#include "tenon/pipeline/generic/element_loader.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Slab is a local_slab. The work-items that load also multiply, so for an aligned strided operand
/// all that is the same in each step is worked out once, and a chunk costs a few instructions.
template <class Item, int Workers, class Slab, class Operand>
class slab_loader {
  using T = typename Operand::value_type;
  using Lines = typename Operand::lines_type;
  using axes = typename Slab::axes;

  template <bool KMajor>
  struct walk : chunk_plan<T, Workers, KMajor ? Slab::count : Slab::depth,
                           KMajor ? Slab::depth : Slab::count> {
    static constexpr int line_axis = KMajor ? axes::outer : axes::inner;
    static constexpr int offset_axis = KMajor ? axes::inner : axes::outer;
  };

  /// A padded depth needs zeros, and a slab's padding must repeat with the rounds.
  static constexpr bool can_stream = may_be_strided<Lines> && axes::is_streamed &&
                                     walk<true>::down % Slab::spacing == 0 &&
                                     (axes::inner < 0 || width_of(axes::inner) == Slab::depth);
  static constexpr int whole_step = axes::inner == axis::k ? Slab::depth : Slab::count;

 public:
  TENON_INLINE slab_loader(const Item& item, const Operand& from, const tile_job& job)
      : from_(from), tile_(job.tile), worker_(item.sub_group_index() * Item::lanes + item.lane()) {
    if constexpr (can_stream) {
      const auto view = strided_form(from.lines);
      streams_ = is_strided(from.lines) && view.col_stride == 1 &&
                 lines_aligned(view.data, view.row_stride, chunk_bytes);
      with_orientation<Slab::known>(from.k_major, [&](auto k_major) TENON_INLINE_LAMBDA {
        using plan = walk<decltype(k_major)::value>;
        const span lines = span_of<plan::line_axis>(tile_, {0, whole_step});
        const span along = span_of<plan::offset_axis>(tile_, {0, whole_step});
        const int line = plan::first_line(worker_);
        const int offset = plan::offset(worker_);
        const index_t row = lines.first + line, col = along.first + offset;
        // &view(row, col) would bind a misaligned T& if the data is fp8, which never streams.
        start_ = view.data + (row * view.row_stride + col * view.col_stride);
        own_ = Slab::template index_of<decltype(k_major)::value>(line, offset);
        rounds_ = ceil_div(lines.count - line, plan::down);
        bytes_ = plan::valid(along.count - offset) * int{sizeof(T)};
        if (ends_with_tile(plan::offset_axis))
          streams_ &= (plan::sweeps == 1 && !plan::is_partial(bytes_ / int{sizeof(T)})) ||
                      along.count == width_of(plan::offset_axis);
        if (ends_at_n(plan::line_axis)) streams_ &= lines.count == width_of(plan::line_axis);
      });
    }
  }

  TENON_INLINE void fill(T* to, const block_step& step) const {
    const bool k_major = is_k_major<Slab::known>(from_.k_major);
    if constexpr (can_stream) {
      if (__builtin_expect(streams_ && step.depth == whole_step, 1)) {
        return with_orientation<Slab::known>(k_major, [&](auto along_k) TENON_INLINE_LAMBDA {
          stream<decltype(along_k)::value>(to, step.k);
        });
      }
    }
    // The sign of k is zero, but the compiler cannot tell. It would otherwise hoist this rare
    // path's addresses out of the main loop, into registers that the products need.
    const int worker = worker_ + (can_stream ? static_cast<int>(step.k >> 63) : 0);
    const slab_bounds bounds =
        bounds_of(k_major, span_of<axes::outer>(tile_, step), span_of<axes::inner>(tile_, step));
    if constexpr (is_dense<Lines> && Item::lanes != 1) {
      fill_compactly(to, worker, from_.lines.first, k_major, bounds);
    } else {
      with_orientation<Slab::known>(k_major, [&](auto along_k) TENON_INLINE_LAMBDA {
        using known = decltype(along_k);
        stage_slab<Item, Workers, known::value ? Slab::count : Slab::depth,
                   known::value ? Slab::depth : Slab::count>(
            worker, from_.lines, bounds, [&](int line, int offset) {
              return to + Slab::template index_of<known::value>(line, offset);
            });
      });
    }
  }

  /// Whether a steady_copier can load the whole steps of a whole tile. All work-items agree.
  TENON_INLINE bool is_steady() const {
    return can_stream && span_of<axes::outer>(tile_, {}).count == Slab::count && streams_;
  }

  /// Has no tests, and keeps only its own addresses.
  template <bool KMajor>
  struct steady_copier {
    const T* from;
    index_t stride;
    int own;

    TENON_INLINE void fill_next(T* to) {
      using plan = walk<KMajor>;
      static_assert(plan::is_even && plan::sweeps == 1);
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < plan::rounds; ++i) {
        Item::template copy_async<chunk_bytes>(
            to + (own ^ Slab::template swizzle<KMajor>(i * plan::down)) +
                Slab::template line_start<KMajor>(i * plan::down),
            from + i * plan::down * stride, chunk_bytes);
      }
      from += KMajor ? whole_step : whole_step * stride;
    }
  };

  template <bool KMajor>
  TENON_INLINE steady_copier<KMajor> copier_from(index_t k) const {
    const index_t stride = strided_form(from_.lines).row_stride;
    return {start_ + (KMajor ? k : k * stride), stride, own_};
  }

 private:
  /// A short last step, or an unaligned matrix. One rolled loop needs few registers, and is quick
  /// to compile.
  TENON_INLINE static void fill_compactly(T* to, int worker, const matrix_view<const T>& lines,
                                          bool k_major, const slab_bounds& bounds) {
    using plan = walk<true>;
    constexpr int along_k = Slab::depth / plan::per_chunk, across_k = Slab::count / plan::per_chunk;
    TENON_NO_UNROLL
    for (int chunk = worker; chunk < Slab::count * along_k; chunk += Workers) {
      const int line = k_major ? chunk / along_k : chunk / across_k;
      const int offset = (k_major ? chunk % along_k : chunk % across_k) * plan::per_chunk;
      const int count = line < bounds.lines ? plan::valid(bounds.length - offset) : 0;
      const T* const from = &lines(bounds.line + line, bounds.offset + offset);
      T* const own = to + (k_major ? Slab::template index_of<true>(line, offset)
                                   : Slab::template index_of<false>(line, offset));
      if (!plan::is_partial(count) && lines.col_stride == 1 && is_aligned(from, chunk_bytes)) {
        Item::template copy_async<chunk_bytes>(own, from, count * int{sizeof(T)});
      } else {
        TENON_NO_UNROLL
        for (int i = 0; i < plan::per_chunk; ++i)
          own[i] = i < count ? from[i * lines.col_stride] : T{};
      }
    }
  }

  TENON_INLINE static constexpr bool ends_with_tile(int along) {
    return along == axis::m || along == axis::n || ends_at_n(along);
  }

  template <bool KMajor>
  TENON_INLINE void stream(T* to, index_t k) const {
    using plan = walk<KMajor>;
    const index_t stride = strided_form(from_.lines).row_stride;
    const T* const first = start_ + (plan::line_axis == axis::k ? k * stride : k);
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < plan::rounds; ++i) {
      // Lines beyond the edge are left as they are: they reach only sums that nobody reads.
      if ((ends_with_tile(plan::line_axis) || !plan::is_even) && i >= rounds_) continue;
      TENON_UNROLL_ON_GPU
      for (int sweep = 0; sweep < plan::sweeps; ++sweep) {
        const int offset = sweep * plan::across * plan::per_chunk;
        Item::template copy_async<chunk_bytes>(
            to + (own_ ^ Slab::template swizzle<KMajor>(i * plan::down)) +
                (Slab::template line_start<KMajor>(i * plan::down) + offset),
            first + i * plan::down * stride + offset,
            ends_with_tile(plan::offset_axis) ? bytes_ : chunk_bytes);
      }
    }
  }

  Operand from_;
  const block_tile& tile_;
  int worker_;
  bool streams_ = false;
  const T* start_ = nullptr;
  int own_ = 0;
  int rounds_ = 0;
  int bytes_ = 0;
};

/// A gather_loader with the same calls.
template <class Item, int Workers, class Slab, class Operand, bool Skips>
class slab_gatherer {
 public:
  TENON_INLINE slab_gatherer(const Item& item, const Operand& from, const tile_job& job)
      : loader_(item.sub_group_index() * Item::lanes + item.lane(), from,
                span_of<Slab::axes::outer>(job.tile, {}), job) {}

  TENON_INLINE void fill(typename Operand::value_type* to, const block_step& step) {
    loader_.fill(step.k, [&](int line, int offset) TENON_INLINE_LAMBDA {
      constexpr bool k_major = Operand::known == orientation::k_major;
      return to + Slab::template index_of<k_major>(line, offset);
    });
  }

 private:
  gather_loader<Item, Workers, Slab::count, Slab::depth, Operand, Skips> loader_;
};

/// The loader that an operand's abilities allow. A lone lane gains nothing from gathering ahead.
template <class Item, int Workers, class Slab, class Operand, bool Skips>
using generic_loader = std::conditional_t<
    is_gathered<Operand> && Slab::axes::is_plain && Item::lanes != 1,
    slab_gatherer<Item, Workers, Slab, Operand, Skips>,
    std::conditional_t<Item::moves_chunks, slab_loader<Item, Workers, Slab, Operand>,
                       element_loader<Item, Workers, Slab, Operand>>>;

}  // namespace detail
TENON_END_NAMESPACE
