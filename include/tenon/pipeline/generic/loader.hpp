// One work-item's part in filling the generic pipeline's stages with one operand.
#pragma once

#include "tenon/pipeline/common/chunk_copy.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Slab is a local_slab. The work-items that load also multiply, so for aligned dense operands all
/// that does not change along K is worked out once, and a chunk costs a few instructions.
template <class Item, int Workers, class Slab, class Operand>
class slab_loader {
  using T = typename Operand::value_type;
  using along_k = chunk_plan<T, Workers, Slab::count, Slab::depth>;
  using across_k = chunk_plan<T, Workers, Slab::depth, Slab::count>;
  static constexpr bool can_stream = may_be_strided<typename Operand::lines_type> &&
                                     across_k::across * across_k::per_chunk == Slab::count &&
                                     along_k::across * along_k::per_chunk == Slab::depth &&
                                     along_k::down % 4 == 0;

 public:
  /// For `count` rows of A, or columns of B, from `first`.
  TENON_INLINE slab_loader(const Item& item, const Operand& from, index_t first, int count)
      : from_(from),
        worker_(item.sub_group_index() * Item::lanes + item.lane()),
        first_(first),
        count_(count) {
    if constexpr (can_stream) {
      const int worker = worker_;
      const auto view = strided_form(from.lines);
      streams_ = is_strided(from.lines) && view.col_stride == 1 &&
                 lines_aligned(view.data, view.row_stride, chunk_bytes);
      if (from.k_major) {
        const int line = along_k::first_line(worker);
        start_ = &view(first + line, along_k::offset(worker));
        own_ = Slab::template line_start<true>(line) + along_k::offset(worker);
        rounds_ = ceil_div(count - line, along_k::down);
      } else {
        const int line = across_k::first_line(worker);
        start_ = &view(line, first + across_k::offset(worker));
        own_ = Slab::template line_start<false>(line) + across_k::offset(worker);
        const int valid = across_k::valid(count - across_k::offset(worker));
        bytes_ = valid * int{sizeof(T)};
        streams_ &= !across_k::is_partial(valid);
      }
    }
  }

  TENON_INLINE void fill(T* to, index_t k, int depth) const {
    if constexpr (can_stream) {
      if (__builtin_expect(streams_ && depth == Slab::depth, 1)) return stream(to + own_, k);
    }
    const slab_bounds bounds = bounds_of(from_.k_major, first_, count_, k, depth);
    if (from_.k_major) {
      stage_slab<Item, Workers, Slab::count, Slab::depth>(
          worker_, from_.lines, bounds, [&](int line, int offset) {
            return to + (Slab::template line_start<true>(line) + offset);
          });
    } else {
      stage_slab<Item, Workers, Slab::depth, Slab::count>(
          worker_, from_.lines, bounds, [&](int line, int offset) {
            return to + (Slab::template line_start<false>(line) + offset);
          });
    }
  }

 private:
  TENON_INLINE void stream(T* to, index_t k) const {
    const index_t stride = strided_form(from_.lines).row_stride;
    if (from_.k_major) {
      // Lines beyond the edge are left as they are: they reach only sums that nobody reads.
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < along_k::rounds; ++i) {
        if (i < rounds_) {
          Item::template copy_async<chunk_bytes>(
              to + Slab::template line_start<true>(i * along_k::down),
              start_ + k + i * along_k::down * stride, chunk_bytes);
        }
      }
    } else {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < across_k::rounds; ++i) {
        Item::template copy_async<chunk_bytes>(
            to + Slab::template line_start<false>(i * across_k::down),
            start_ + k * stride + i * across_k::down * stride, bytes_);
      }
    }
  }

  const Operand& from_;
  int worker_;
  index_t first_;
  int count_;
  bool streams_ = false;
  const T* start_ = nullptr;
  int own_ = 0;
  int rounds_ = 0;
  int bytes_ = 0;
};

}  // namespace detail
TENON_END_NAMESPACE
