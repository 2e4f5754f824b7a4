// Default memory operations, for hardware without asynchronous copies or a read-only cache.
#pragma once

#include <cstdint>

#include "tenon/backend/target.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A naturally aligned block of bytes, which one load or store moves.
template <int Bytes>
struct alignas(Bytes) aligned_bytes {
  using unit = std::conditional_t<Bytes == 1, std::uint8_t,
                                  std::conditional_t<Bytes == 2, std::uint16_t, std::uint32_t>>;
  unit units[Bytes / sizeof(unit)];
};

template <class T, int N>
struct alignas(min<int>(16, N * sizeof(T))) aligned_array {
  T values[N];
};

/// `value`, with f applied to each 32 bits of it. Shuffles move that much at a time.
template <class T, class F>
TENON_INLINE T by_words(T value, F f) {
  std::uint32_t words[ceil_div(sizeof(T), 4)] = {};
  write_as(words, value);
  TENON_UNROLL
  for (std::size_t i = 0; i < ceil_div(sizeof(T), 4); ++i) words[i] = f(words[i]);
  return read_as<T>(words);
}

/// Ends one of several branches that differ only in which registers they read. LLVM would merge
/// them into one with a variable index, which moves the whole array to the stack.
template <int Number>
TENON_INLINE void keep_branch_apart() {
#ifndef TENON_SPIRV_PASS
  asm volatile("" : : "n"(Number));
#endif
}

/// Prefetches into a CPU's cache. A GPU hides the latency behind its other work-items.
TENON_INLINE void fetch_word([[maybe_unused]] const void* at) {
#ifndef TENON_CUDA_PASS
  __builtin_prefetch(at);
#endif
}

struct plain_memory {
  /// Whether 16-byte loads and stores by each lane are the fastest way to copy.
  static constexpr bool moves_chunks = true;

  /// Starts to copy `valid` bytes from global to local memory, and zeros up to Bytes. Both
  /// addresses are aligned to Bytes.
  template <int Bytes>
  TENON_INLINE static void copy_async(void* to, const void* from, int valid) {
    if (valid == Bytes) {
      write_aligned(to, read_aligned<aligned_bytes<Bytes>>(from));
      return;
    }
    for (int i = 0; i < Bytes; ++i) {
      static_cast<unsigned char*>(to)[i] =
          i < valid ? static_cast<const unsigned char*>(from)[i] : 0;
    }
  }

  /// Closes a batch of this work-item's copies.
  TENON_INLINE static void commit_copies() {}

  /// Waits until at most Pending batches are unfinished.
  template <int Pending>
  TENON_INLINE static void wait_for_copies() {}

  /// Programmatic dependent launch: lets the next kernel start before this one ends.
  TENON_INLINE static void let_next_kernel_start() {}

  /// An optimisation barrier on GPUs: the value must be in a register by this point.
  template <class T>
  TENON_INLINE static void pin(T& /*value*/) {}

  /// A store to aligned global memory.
  TENON_INLINE static void global_store(void* to, const aligned_bytes<16>& chunk) {
    write_aligned(to, chunk);
  }

  /// Reads memory that nothing writes during the kernel.
  template <int Bytes>
  TENON_INLINE static aligned_bytes<Bytes> read_only_load(const void* from) {
    return read_aligned<aligned_bytes<Bytes>>(from);
  }
};

}  // namespace detail
TENON_END_NAMESPACE
