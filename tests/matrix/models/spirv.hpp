// SPIR-V's cooperative matrices, with the limits of Intel's GPUs and of their compiler.
#pragma once

#include <array>
#include <stdexcept>

#include "matrix/models/xe.hpp"

namespace tenon::test {

template <int Lanes>
struct spirv_model {
  static constexpr architecture arch =
      Lanes == 16 ? architecture::intel_xmx16 : architecture::intel_xmx8;
  using blocks = xe_model<Lanes>;

  /// No program may know where an element is, so here the last lane has the first, and neighbours
  /// are in different lanes.
  template <class T, use Use, int Rows, int Cols>
  struct matrix {
    using component = detail::stored_type<T>;
    static constexpr int slots = detail::ceil_div(Rows * Cols, Lanes);
    struct handle {
      std::array<component, slots> own;
      static constexpr int rows = Rows, cols = Cols;
    };

    static handle filled(component value) {
      handle result{};
      result.own.fill(value);
      return result;
    }

    template <layout Layout>
    static handle load(const void* first, index_t stride) {
      check_plain(first, stride);
      return read<Layout>(first, stride, everything, {});
    }

    template <layout Layout>
    static void store(const handle& from, void* first, index_t stride) {
      check_plain(first, stride);
      write<Layout>(from, first, stride, everything, {});
    }

    template <layout Layout>
    static handle load_checked(const void* base, index_t stride, const detail::array_bounds& in,
                               detail::place at) {
      check_block(base, stride, in, at);
      return read<Layout>(base, stride, in, at);
    }

    static void store_checked(const handle& from, void* base, index_t stride,
                              const detail::array_bounds& in, detail::place at) {
      check_block(base, stride, in, at);
      write<layout::row_major>(from, base, stride, in, at);
    }

    static int length(const handle& /*of*/) { return slots; }
    static component& element(handle& of, int slot) { return of.own.at(slot); }

    static detail::spot spot_of(const handle& /*of*/, int slot) {
      require(Rows >= 8 && !is_tf32, "the compiler has no coordinates for this matrix");
      return {slot, number_of(slot) / Cols, number_of(slot) % Cols};
    }

   private:
    static constexpr bool is_tf32 = std::is_same_v<T, precision::tf32>;
    static constexpr int size = sizeof(component);
    static constexpr detail::array_bounds everything{1 << 20, 1 << 20, 0, 0};

    static void check_plain(const void* first, index_t stride) {
      require(detail::is_aligned(first, 4) && stride > 0 && stride * size % 8 == 0 &&
                  stride * size <= 1 << 24,
              "a load or a store is undefined for this address and stride");
    }

    static void check_block(const void* base, index_t stride, const detail::array_bounds& in,
                            detail::place at) {
      blocks::check({base, static_cast<int>(in.width * size), static_cast<int>(in.height),
                     static_cast<int>(stride * size)},
                    (in.corner().offset + at.offset) * size);
    }

    /// Calls f(slot, its offset in memory) for this lane's elements that lie in the array.
    template <layout Layout, class F>
    static void for_each(index_t stride, const detail::array_bounds& in, detail::place at, F f) {
      constexpr int packed = Layout == layout::ext_intel_packed ? 4 / size : 1;
      for (int slot = 0; slot < slots && number_of(slot) < Rows * Cols; ++slot) {
        int row = number_of(slot) / Cols, col = number_of(slot) % Cols;
        if (Layout == layout::col_major) std::swap(row, col);
        const index_t line = in.corner().line + at.line + row / packed;
        const index_t offset = in.corner().offset + at.offset + col * packed + row % packed;
        if (line >= 0 && line < in.height && offset >= 0 && offset < in.width)
          f(slot, line * stride + offset);
      }
    }

    template <layout Layout>
    static handle read(const void* base, index_t stride, const detail::array_bounds& in,
                       detail::place at) {
      require(!is_tf32 || Layout != layout::col_major, "the compiler has no such load");
      handle result{};
      for_each<Layout>(stride, in, at, [&](int slot, index_t offset) {
        result.own.at(slot) =
            detail::read_as<component>(static_cast<const component*>(base) + offset);
      });
      return result;
    }

    template <layout Layout>
    static void write(const handle& from, void* base, index_t stride,
                      const detail::array_bounds& in, detail::place at) {
      for_each<Layout>(stride, in, at, [&](int slot, index_t offset) {
        detail::write_as(static_cast<component*>(base) + offset, from.own.at(slot));
      });
    }
  };

  template <class A, class B, class Item, class Sums, class Left, class Right>
  static Sums multiply_add(const Item& item, const Left& a, const Right& b, Sums sums) {
    static_assert(Sums::rows <= 8 && Sums::cols == Lanes && Left::cols * sizeof(a.own[0]) == 32,
                  "no such instruction");
    const auto left = item.gather(a);
    const auto right = item.gather(b);
    for (int slot = 0; slot < Sums::rows; ++slot) {
      const int row = number_of(slot) / Lanes, col = number_of(slot) % Lanes;
      double product = 0;
      for (int k = 0; k < Left::cols; ++k)
        product += find<A>(left, row * Left::cols + k) * find<B>(right, k * Lanes + col);
      add_to<detail::sum_type<A>>(sums.own.data(), slot, product);
    }
    return sums;
  }

 private:
  /// Of the running lane's element, in row-major order.
  static int number_of(int slot) { return slot * Lanes + Lanes - 1 - the_model().running_lane; }

  template <class T, class Handles>
  static double find(const Handles& all, int number) {
    return test::element<T>(all.at(Lanes - 1 - number % Lanes).own.data(), number / Lanes);
  }

  static void require(bool holds, const char* otherwise) {
    if (!holds) throw std::logic_error(otherwise);
  }
};

}  // namespace tenon::test
