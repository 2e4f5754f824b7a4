// AMX's tile registers and dot products, as Intel's manual defines them, at their full size.
#pragma once

#include <cstring>

#include "matrix/models/lanes.hpp"

namespace tenon::test {

/// Permitted is false for a process that the kernel has refused.
template <bool Permitted>
struct amx_model {
  using row = std::array<std::byte, 64>;
  static inline thread_local std::array<std::array<row, 16>, 8> registers{};

  static bool usable() { return Permitted; }

  template <int Tile>
  static void zero() {
    registers[Tile] = {};
  }

  template <int Tile>
  static void load(const void* from, index_t stride_bytes) {
    if (!Permitted) throw std::logic_error("an AMX instruction would fault");
    for (int i = 0; i < 16; ++i)
      std::memcpy(registers[Tile].at(i).data(),
                  static_cast<const std::byte*>(from) + i * stride_bytes, 64);
  }

  template <int Tile>
  static void stream(const void* from, index_t stride_bytes) {
    load<Tile>(from, stride_bytes);
  }

  template <int Tile>
  static void store(void* to, index_t stride_bytes) {
    for (int i = 0; i < 16; ++i)
      std::memcpy(static_cast<std::byte*>(to) + i * stride_bytes, registers[Tile].at(i).data(), 64);
  }

  /// Sum n of row m gains the dot product of word k of A's row m with word n of B's row k, for
  /// every k.
  template <class A, class B, int Sums, int Left, int Right>
  [[gnu::noinline]] static void mad() {
    constexpr int per_word = 4 / sizeof(A);
    for (int place = 0; place < 256; ++place) {
      const int m = place / 16;
      const int n = place % 16;
      double product = 0;
      for (int i = 0; i < 16 * per_word; ++i) {
        product +=
            element<A>(registers[Left].at(m).data(), i) *
            element<B>(registers[Right].at(i / per_word).data(), n * per_word + i % per_word);
      }
      add_to<detail::sum_type<A>>(registers[Sums].at(m).data(), n, product);
    }
  }
};

}  // namespace tenon::test
