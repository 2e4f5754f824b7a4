// Packed slabs that several tiles and threads share.
#pragma once

#include <cstddef>
#include <cstring>

#include "tenon/backend/cpu/threads.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Slabs by strip (a tile's rows of A, or columns of B) and step along K. Whoever needs one first
/// packs it, so no thread waits at a barrier.
class slab_cache {
 public:
  slab_cache() = default;
  TENON_HOST_INLINE slab_cache(index_t strips, index_t steps, std::size_t slab_bytes)
      : count_(static_cast<std::size_t>(strips * steps)),
        steps_(steps),
        slab_bytes_(slab_bytes),
        states_(nullptr),
        slabs_(nullptr) {}

  TENON_HOST_INLINE std::size_t bytes() const {
    return round_up(count_, 64) + count_ * slab_bytes_;
  }

  /// Starts afresh in `memory`.
  TENON_HOST_INLINE void reset(std::byte* memory) {
    states_ = reinterpret_cast<unsigned char*>(memory);
    slabs_ = memory + round_up(count_, 64);
    if (count_ != 0) std::memset(states_, untouched, count_);
  }

  /// pack(memory, step) fills a slab. While another thread packs the one wanted, this one packs
  /// later steps, before `end`, which both are about to need.
  template <class Pack>
  const std::byte* get(index_t strip, index_t step, index_t end, const Pack& pack) const {
    const index_t first = strip * steps_;
    for (index_t ahead = step; __atomic_load_n(states_ + first + step, __ATOMIC_ACQUIRE) != ready;
         ++ahead) {
      unsigned char expected = untouched;
      if (ahead >= end) {
        yield_thread();
      } else if (__atomic_compare_exchange_n(states_ + first + ahead, &expected, claimed, false,
                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        const publisher on_exit{states_ + first + ahead};
        pack(slab(first + ahead), ahead);
      }
    }
    return slab(first + step);
  }

 private:
  static constexpr unsigned char untouched = 0;
  static constexpr unsigned char claimed = 1;
  static constexpr unsigned char ready = 2;

  /// A destructor, so that a source which throws leaves no thread waiting for ever.
  struct publisher {
    unsigned char* state;
    ~publisher() { __atomic_store_n(state, ready, __ATOMIC_RELEASE); }
  };

  TENON_HOST_INLINE std::byte* slab(index_t number) const {
    return slabs_ + static_cast<std::size_t>(number) * slab_bytes_;
  }

  std::size_t count_;
  index_t steps_;
  std::size_t slab_bytes_;
  unsigned char* states_;
  std::byte* slabs_;
};

}  // namespace detail
TENON_END_NAMESPACE
