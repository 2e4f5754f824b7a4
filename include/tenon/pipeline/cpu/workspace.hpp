// The CPU pipeline's memory: the shared slabs, and then each thread's own slabs and sums.
#pragma once

#include <cstddef>
#include <new>

#include "tenon/block/inputs.hpp"
#include "tenon/pipeline/cpu/plan.hpp"
#include "tenon/pipeline/cpu/slab_cache.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// With a cache line of padding, so that lines which are read together do not compete for one set
/// of the cache.
template <class T>
constexpr index_t padded_length(index_t length) {
  return round_up(length + 64 / index_t{sizeof(T)}, 64 / sizeof(T));
}

/// A thread's room for accumulators, as a stack. Any beyond those that were planned for come from
/// the heap.
template <class Sum, bool IsRowWise>
struct accumulator_stack {
  static constexpr tile_size largest = IsRowWise ? largest_row_wise_tile : largest_cpu_tile;
  static constexpr bool may_defer = true;

  tile_size size;
  Sum *next, *end;

  /// AMX writes 32 columns at a time.
  TENON_HOST_INLINE static index_t stride_of(tile_size size, int cols) {
    return padded_length<Sum>(cols == axis::n ? size.cols : round_up(size.extent(cols), 32));
  }

  template <int Cols>
  class block {
   public:
    TENON_HOST_INLINE explicit block(accumulator_stack& from)
        : stride_(stride_of(from.size, Cols)), data_(from.next) {
      const index_t count = (from.size.rows + 1) * stride_;
      if (count <= from.end - from.next) {
        from.next += count;
        stack_ = &from;
      } else {
        data_ = static_cast<Sum*>(::operator new(count * sizeof(Sum), alignment));
      }
    }
    block(const block&) = delete;
    block& operator=(const block&) = delete;
    TENON_HOST_INLINE ~block() {
      if (stack_ == nullptr) {
        ::operator delete(data_, alignment);
      } else if (stack_->next == data_ + (stack_->size.rows + 1) * stride_) {
        stack_->next = data_;
      }
    }

    Sum* data() const { return data_; }
    index_t stride() const { return stride_; }

   private:
    static constexpr std::align_val_t alignment{64};
    index_t stride_;
    Sum* data_;
    accumulator_stack* stack_ = nullptr;
  };
};

/// Where a job finds the slabs of one input.
struct slab_supply {
  std::byte* own;           ///< This thread's buffer, or
  const slab_cache* cache;  ///< the shared cache, if not null.
  index_t strip;
  /// In elements, between the rows of A or the panels of B.
  index_t stride;
};

template <class Microkernel, class Layout>
class cpu_workspace {
  using packed = typename Microkernel::left;
  using sum = typename Microkernel::sum;

 public:
  using stack = accumulator_stack<sum, Layout::is_row_wise>;

  /// With `as_lines`, slabs may have a line for each k, with up to two cache lines of padding.
  TENON_HOST_INLINE cpu_workspace(const cpu_plan& plan, index_t k, bool as_lines) : plan_(plan) {
    const tile_size size = plan.size();
    for_each_constant<Layout::count>([&](auto i) TENON_INLINE_LAMBDA {
      using axes = typename Layout::template at<decltype(i)::value>;
      const index_t depth = round_up(size.extent(axes::inner), Microkernel::depth_step);
      input_memory& input = inputs_[i];
      input.stride = padded_length<packed>(axes::is_a ? depth : depth * Microkernel::cols);
      const int count = size.extent(axes::outer) + (as_lines ? 32 : 0);
      const index_t pieces = axes::is_a        ? count
                             : plan.b_in_place ? 1
                                               : ceil_div(count, Microkernel::cols);
      const std::size_t bytes =
          !axes::is_a && plan.decoding_bytes != 0
              ? plan.decoding_bytes
              : static_cast<std::size_t>(pieces * input.stride) * sizeof(packed);
      input.is_kept = axes::is_a ? plan.keeps_a : plan.keeps_b;
      input.offset = input.is_kept ? shared_bytes_ : own_bytes_;
      if (input.is_kept) {
        input.cache = {plan.round_problems * (axes::is_a ? plan.round_down : plan.round_across),
                       axes::is_streamed ? ceil_div(k, plan.depth) : 1, bytes};
        shared_bytes_ += input.cache.bytes();
      } else if (!axes::is_a || !plan.a_in_place) {
        own_bytes_ += bytes;
      }
      if (!axes::is_a && axes::outer != axis::n) sums_ += stack::stride_of(size, axes::outer);
    });
    sums_ += Layout::tile_accumulators * stack::stride_of(size, axis::n);
    // An accumulator that becomes an A may have to be converted.
    if (Layout::is_row_wise && sizeof(packed) != sizeof(sum))
      sums_ += stack::stride_of(size, axis::k);
    sums_ *= plan.rows + 1;
  }

  std::size_t bytes() const { return start_of(plan_.threads); }

  /// Starts a round in `memory`, with nothing packed.
  TENON_HOST_INLINE void reset(std::byte* memory) {
    memory_ = memory;
    for (input_memory& input : inputs_) {
      if (input.is_kept) input.cache.reset(memory + input.offset);
    }
  }

  TENON_HOST_INLINE stack accumulators(int thread) const {
    sum* const first = reinterpret_cast<sum*>(memory_ + start_of(thread));
    return {plan_.size(), first, first + sums_};
  }

  TENON_HOST_INLINE slab_supply supply(int input, int thread, index_t strip) const {
    const input_memory& own = inputs_[input];
    if (own.is_kept) return {nullptr, &own.cache, strip, own.stride};
    return {memory_ + start_of(thread) + sums_ * sizeof(sum) + own.offset, nullptr, strip,
            own.stride};
  }

 private:
  struct input_memory {
    index_t stride;
    bool is_kept;
    std::size_t offset;  ///< Among the shared slabs, or a thread's own.
    slab_cache cache;
  };

  TENON_HOST_INLINE std::size_t start_of(int thread) const {
    return shared_bytes_ + (sums_ * sizeof(sum) + own_bytes_) * static_cast<std::size_t>(thread);
  }

  const cpu_plan& plan_;
  input_memory inputs_[Layout::count];
  std::size_t shared_bytes_ = 0, own_bytes_ = 0;
  index_t sums_ = 0;
  std::byte* memory_ = nullptr;
};

}  // namespace detail
TENON_END_NAMESPACE
