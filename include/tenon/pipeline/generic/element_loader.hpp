// Filling a stage element by element, with neighbouring lanes on neighbouring elements.
#pragma once

#include "tenon/pipeline/common/operand.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A slab_loader for devices whose lanes are a vector's elements, where a chunk for each lane would
/// be a gather and a scatter. Each sub-group takes whole lines.
template <class Item, int Workers, class Slab, class Operand>
class element_loader {
  using T = typename Operand::value_type;
  using axes = typename Slab::axes;

 public:
  TENON_INLINE element_loader(const Item& item, const Operand& from, const tile_job& job)
      : item_(item), from_(from), tile_(job.tile) {}

  TENON_INLINE void fill(T* to, const block_step& step) const {
    const slab_bounds bounds = bounds_of(from_.k_major, span_of<axes::outer>(tile_, step),
                                         span_of<axes::inner>(tile_, step));
    const int length = from_.k_major ? Slab::depth : Slab::count;
    const int lines = from_.k_major ? Slab::count : Slab::depth;
    TENON_NO_UNROLL
    for (int line = item_.sub_group_index(); line < lines; line += Workers / Item::lanes) {
      T* const out = to + (from_.k_major ? Slab::template line_start<true>(line)
                                         : Slab::template line_start<false>(line));
      const int exist = line < bounds.lines ? bounds.length : 0;
      int done = 0;
      if constexpr (has_address<typename Operand::lines_type> &&
                    !has_runs<typename Operand::lines_type>) {
        const T* const in =
            exist != 0 ? from_.lines.address(bounds.line + line, bounds.offset) : nullptr;
        if (in != nullptr && step_of(from_.lines) == 1) {
          TENON_NO_UNROLL
          for (; done <= exist - Item::lanes; done += Item::lanes)
            out[done + item_.lane()] = in[done + item_.lane()];
        }
      }
      TENON_NO_UNROLL
      for (; done < length; done += Item::lanes) {
        const int offset = done + item_.lane();
        if (offset < length) {
          out[offset] = offset < exist
                            ? element_of(from_.lines, bounds.line + line, bounds.offset + offset)
                            : T{};
        }
      }
    }
  }

 private:
  const Item& item_;
  Operand from_;
  const block_tile& tile_;
};

}  // namespace detail
TENON_END_NAMESPACE
