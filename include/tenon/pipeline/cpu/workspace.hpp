// The CPU pipeline's memory: the shared slabs, and then each thread's own sums and slabs.
#pragma once

#include <cstddef>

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

/// Where a job finds the slabs of one operand.
struct slab_supply {
  std::byte* own;           ///< This thread's buffer, or
  const slab_cache* store;  ///< the shared store, if not null.
  index_t strip;
};

template <class Microkernel>
class cpu_workspace {
  using packed = typename Microkernel::left;
  using sum = typename Microkernel::sum;

 public:
  /// In elements.
  const index_t row_stride, panel_stride, sums_stride;

  TENON_HOST_INLINE cpu_workspace(const cpu_plan& plan, index_t k)
      : row_stride(padded_length<packed>(plan.depth)),
        panel_stride(padded_length<packed>(index_t{plan.depth} * Microkernel::cols)),
        sums_stride(padded_length<sum>(plan.cols)),
        plan_(plan),
        sums_bytes_(static_cast<std::size_t>((plan.rows + 1) * sums_stride) * sizeof(sum)),
        a_bytes_(static_cast<std::size_t>(plan.rows * row_stride) * sizeof(packed)),
        b_bytes_(static_cast<std::size_t>((plan.b_in_place ? 1 : plan.cols / Microkernel::cols) *
                                          panel_stride) *
                 sizeof(packed)),
        kept_a_(plan.keeps_a ? plan.round_problems * plan.round_down : 0,
                plan.keeps_a ? ceil_div(k, plan.depth) : 0, a_bytes_),
        kept_b_(plan.keeps_b ? plan.round_problems * plan.round_across : 0,
                plan.keeps_b ? ceil_div(k, plan.depth) : 0, b_bytes_) {}

  std::size_t bytes() const { return start_of(plan_.threads); }

  /// Starts a round in `memory`, with nothing packed.
  void reset(std::byte* memory) {
    memory_ = memory;
    kept_a_.reset(memory);
    kept_b_.reset(memory + kept_a_.bytes());
  }

  sum* sums(int thread) const { return reinterpret_cast<sum*>(memory_ + start_of(thread)); }

  slab_supply for_a(int thread, index_t strip) const {
    return {memory_ + start_of(thread) + sums_bytes_, plan_.keeps_a ? &kept_a_ : nullptr, strip};
  }

  slab_supply for_b(int thread, index_t strip) const {
    return {memory_ + start_of(thread) + sums_bytes_ + own_a_bytes(),
            plan_.keeps_b ? &kept_b_ : nullptr, strip};
  }

 private:
  std::size_t own_a_bytes() const { return plan_.keeps_a || plan_.a_in_place ? 0 : a_bytes_; }

  std::size_t start_of(int thread) const {
    const std::size_t own = sums_bytes_ + own_a_bytes() + (plan_.keeps_b ? 0 : b_bytes_);
    return kept_a_.bytes() + kept_b_.bytes() + own * static_cast<std::size_t>(thread);
  }

  const cpu_plan& plan_;
  std::size_t sums_bytes_, a_bytes_, b_bytes_;
  slab_cache kept_a_, kept_b_;
  std::byte* memory_ = nullptr;
};

}  // namespace detail
TENON_END_NAMESPACE
