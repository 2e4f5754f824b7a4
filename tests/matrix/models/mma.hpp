// mma.sync and ldmatrix, in the terms of the PTX manual's sections on matrix fragments. Nothing
// here uses Tenon's lane maps.
#pragma once

#include <functional>

#include "matrix/models/lanes.hpp"

namespace tenon::test {

template <int Capability>
struct mma_model {
  static constexpr int capability = Capability;
  static constexpr bool has_fp8 = capability >= 89;

  struct place {
    int row, col;
  };

  /// Where element i of a lane's A lies, for elements of `bytes`.
  static place place_in_a(int bytes, int lane, int i) {
    const int group = lane >> 2;
    const int thread = lane % 4;
    if (bytes == 1)
      return {i % 8 < 4 ? group : group + 8, thread * 4 + (i & 3) + (i >= 8 ? 16 : 0)};
    if (bytes == 2) return {i % 4 < 2 ? group : group + 8, thread * 2 + (i & 1) + (i >= 4 ? 8 : 0)};
    return {i % 2 == 0 ? group : group + 8, i < 2 ? thread : thread + 4};
  }

  static place place_in_b(int bytes, int lane, int i) {
    const int thread = lane % 4;
    if (bytes == 1) return {thread * 4 + (i & 3) + (i >= 4 ? 16 : 0), lane >> 2};
    if (bytes == 2) return {thread * 2 + (i & 1) + (i >= 2 ? 8 : 0), lane >> 2};
    return {i == 0 ? thread : thread + 4, lane >> 2};
  }

  static place place_in_c(int lane, int i) {
    return {(lane >> 2) + (i >= 2 ? 8 : 0), lane % 4 * 2 + (i & 1)};
  }

  template <class A, class B, class Warp, class C, int CountC, class Word, int CountA, int CountB>
  [[gnu::noinline]] static void mma(const Warp& warp, C (&c)[CountC], const Word (&a)[CountA],
                                    const Word (&b)[CountB]) {
    using sum = std::conditional_t<std::is_same_v<C, std::uint32_t>, half, C>;
    constexpr int bytes = sizeof(detail::stored_type<A>);
    const auto all_a = warp.gather(std::to_array(a));
    const auto all_b = warp.gather(std::to_array(b));
    std::array<std::array<double, 32>, 16> left{};
    std::array<std::array<double, 8>, 32> right{};
    for (int lane = 0; lane < 32; ++lane) {
      for (int i = 0; i < int{sizeof(a)} / bytes; ++i) {
        const auto [row, col] = place_in_a(bytes, lane, i);
        left.at(row).at(col) = element<A>(all_a.at(lane).data(), i);
      }
      for (int i = 0; i < int{sizeof(b)} / bytes; ++i) {
        const auto [row, col] = place_in_b(bytes, lane, i);
        right.at(row).at(col) = element<B>(all_b.at(lane).data(), i);
      }
    }
    for (int i = 0; i < int{sizeof(c)} / int{sizeof(sum)}; ++i) {
      const auto [row, col] = place_in_c(warp.lane(), i);
      double product = 0;
      for (int k = 0; k < 32; ++k) product += left.at(row).at(k) * right.at(k).at(col);
      add_to<sum>(c, i, product);
    }
  }

  static bool is_shared(const void* pointer) {
    const std::byte* const first = the_model().local.data();
    return !std::less{}(pointer, static_cast<const void*>(first)) &&
           std::less{}(pointer, static_cast<const void*>(first + local_bytes));
  }

  /// Lanes 8i to 8i + 7 name the rows of matrix i, and four neighbouring lanes receive one row.
  template <bool Transposed, class Warp, int Count>
  [[gnu::noinline]] static void ldmatrix(const Warp& warp, std::uint32_t (&r)[Count],
                                         const void* row_address) {
    const auto rows = warp.gather(row_address);
    for (int matrix = 0; matrix < Count; ++matrix) {
      r[matrix] = 0;
      for (int i = 0; i < 2; ++i) {
        const auto [row, col] = place_in_c(warp.lane(), i);
        const auto* const line =
            static_cast<const std::uint16_t*>(rows.at(8 * matrix + (Transposed ? col : row)));
        if (!is_shared(line) || !detail::is_aligned(line, 16))
          throw std::logic_error("ldmatrix would fault");
        r[matrix] |= std::uint32_t{detail::read_as<std::uint16_t>(line + (Transposed ? row : col))}
                     << 16 * i;
      }
    }
  }

  template <int Size, int Count>
  static auto load_words(const void* from, bool aligned) {
    if (!detail::is_aligned(from, aligned ? 4 * Count : Size))
      throw std::logic_error("a load would fault");
    return detail::read_as<detail::unsigned_of_size<4 * Count>>(from);
  }

  static void prefetch(const void* /*address*/, int /*level*/) {}
};

}  // namespace tenon::test
