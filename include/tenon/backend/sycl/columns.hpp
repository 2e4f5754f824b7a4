// Tiles on a sub-group of any size, without matrix instructions: with n lanes, lane j holds the
// columns j, j + n, j + 2n and so on. Each group of n columns is a pass.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/multiply.hpp"
#include "tenon/backend/generic/transfer.hpp"
#include "tenon/backend/generic/unmapped.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

#if defined(TENON_SYCL_COMPILER) && !defined(__SYCL_DEVICE_ONLY__)
inline constexpr bool in_sycl_host_pass = true;
#else
inline constexpr bool in_sycl_host_pass = false;
#endif

/// Calls quick(size) for a whole sub-group of 8, 16 or 32, and otherwise any(size). The first gets
/// the largest size, which is a constant to the device's compiler.
template <bool Together = true, class Item, class Quick, class Any>
TENON_INLINE void with_size([[maybe_unused]] const Item& item, [[maybe_unused]] Quick quick,
                            [[maybe_unused]] Any any) {
  if constexpr (in_sycl_host_pass) {
    // The host never runs a kernel, and need not spend time on compiling one.
  } else if constexpr (Item::lanes != 0) {
    quick(Item::lanes);
  } else {
    // If all lanes make the call, a broadcast tells the compiler that the branch is uniform.
    const int size = Together ? item.broadcast(item.size(), 0) : item.size();
    const int most = item.largest_size();
    if (size == most && (most == 8 || most == 16 || most == 32)) {
      quick(most);
    } else {
      any(size);
    }
  }
}

struct as_it_is {
  template <class T>
  TENON_INLINE T operator()(T value) const {
    return value;
  }
};

/// Unrolled, since a loop would become a memcpy, which stops Intel's CPU compiler from giving a
/// private array a structure-of-arrays layout.
template <class To, class From, class F, int... I>
TENON_INLINE void copy_each([[maybe_unused]] To* to, [[maybe_unused]] const From* from,
                            [[maybe_unused]] F f, std::integer_sequence<int, I...> /*all*/) {
  [[maybe_unused]] const int in_order[] = {0, (to[I] = f(from[I]), 0)...};
}

/// A single run-time index would move the whole tile from registers to memory. So the members are
/// only copied, at constant indices, and rolled loops run on the copies, which keeps the code
/// small.
template <class T, int Rows, int Cols>
struct column_fragment {
  using value_type = T;
  using dealing = by_columns;
  using word = word_for<T>;
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;

  /// How many slots a lane needs in a sub-group of Lanes.
  template <int Lanes>
  static constexpr int slots_for = ceil_div(Cols, Lanes) * Rows;

  /// `registers` serves sub-groups of 8, 16 and 32. `spare` serves other sizes, down to one lane
  /// that holds the whole tile.
  word registers[slots_for<8>];
  struct whole_tile {
    std::conditional_t<std::is_floating_point_v<T>, T, unsigned_of_size<sizeof(T)>>
        slots[Rows * Cols];
  } spare;

  /// to[i] = f(from[i]), for the slots that a lane has at a quick size.
  template <class To, class From, class F = as_it_is>
  TENON_INLINE static void copy_slots(int size, To* to, const From* from, F f = {}) {
    constexpr int few = slots_for<32>;
    constexpr int more = slots_for<16>;
    copy_each(to, from, f, std::make_integer_sequence<int, few>{});
    if (size <= 16)
      copy_each(to + few, from + few, f, std::make_integer_sequence<int, more - few>{});
    if (size == 8)
      copy_each(to + more, from + more, f, std::make_integer_sequence<int, slots_for<8> - more>{});
  }

  template <touch Touch, class Item, class Self, class F>
  TENON_INLINE static void visit(const Item& item, Self& tile, F& f) {
    const int lane = item.lane();
    const auto visit_column = [&](auto* slots, int pass, int col) TENON_INLINE_LAMBDA {
      TENON_NO_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const int slot = pass * Rows + row;
        T value = from_word<T>(Touch == touch::write ? word{} : slots[slot]);
        f(value, spot{slot, row, col});
        if constexpr (Touch != touch::read) slots[slot] = to_word(value);
      }
    };
    const auto quick = [&](auto size) TENON_INLINE_LAMBDA {
      word slots[slots_for<8>];
      if constexpr (Touch != touch::write) copy_slots(size, slots, tile.registers);
      TENON_NO_UNROLL
      for (int pass = 0; pass * size < Cols; ++pass) {
        const int col = pass * size + lane;
        // A load's full passes get an unmasked copy of the loop, since a CPU scalarises masked
        // 16-bit loads.
        if (Touch == touch::write && (pass + 1) * size <= Cols) {
          visit_column(slots, pass, col);
        } else if (col < Cols) {
          visit_column(slots, pass, col);
        }
      }
      if constexpr (Touch != touch::read) copy_slots(size, tile.registers, slots);
    };
    with_size(item, quick, [&](auto size) TENON_INLINE_LAMBDA {
      whole_tile copy;
      if constexpr (Touch != touch::write) copy = tile.spare;
      TENON_NO_UNROLL
      for (int pass = 0; pass * size + lane < Cols; ++pass)
        visit_column(copy.slots, pass, pass * size + lane);
      if constexpr (Touch != touch::read) tile.spare = copy;
    });
  }

  template <class Item>
  TENON_INLINE static int length(const Item& item) {
    return ceil_div(Cols - item.lane(), lane_count(item)) * Rows;
  }

  template <class Item>
  TENON_INLINE static spot spot_of(const Item& item, int slot) {
    return {slot, slot % Rows, slot / Rows * lane_count(item) + item.lane()};
  }

  template <class Item>
  TENON_INLINE T get(const Item& item, int slot) const {
    word found{};
    with_size<false>(
        item, [&](int /*size*/) TENON_INLINE_LAMBDA { found = registers[slot]; },
        [&](int /*size*/) TENON_INLINE_LAMBDA { found = spare.slots[slot]; });
    return from_word<T>(found);
  }

  template <class Item>
  TENON_INLINE void set(const Item& item, int slot, T value) {
    with_size<false>(
        item, [&](int /*size*/) TENON_INLINE_LAMBDA { registers[slot] = to_word(value); },
        [&](int /*size*/) TENON_INLINE_LAMBDA { spare.slots[slot] = to_word(value); });
  }
};

struct column_tiles {
  static constexpr bool has_maps = false;

  template <class T, class Operand, use Use, int Rows, int Cols>
  using unmapped = column_fragment<T, Rows, Cols>;

  template <class A, class Sum>
  static constexpr bool sums_in = std::is_same_v<Sum, sum_type<A>>;

  template <layout Layout, class Item, class Fragment, class T>
  TENON_INLINE static void load(const Item& item, Fragment& tile, const T* first, index_t stride) {
    constexpr int together = per_word<T>;
    if constexpr (Layout == layout::ext_intel_packed && together > 1 &&
                  Fragment::rows % together == 0) {
      // Load 32-bit words, which are contiguous across the lanes. Single elements would be strided.
      detail::visit<touch::write>(item, tile, [&](T& value, spot at) TENON_INLINE_LAMBDA {
        const auto word =
            read_as<std::uint32_t>(first + at.row / together * stride + index_t{at.col} * together);
        value = from_word<T>(word >> at.row % together * (32 / together));
      });
    } else {
      load_within<Layout>(item, tile, first, 0, stride, everywhere{});
    }
  }

  template <layout Layout, class Item, class Fragment, class T>
  TENON_INLINE static void store(const Item& item, const Fragment& tile, T* first, index_t stride) {
    store_within<Layout>(item, tile, first, 0, stride, everywhere{});
  }

  template <class Item, class Fragment, class T>
  TENON_INLINE static void fill(const Item& item, Fragment& tile, T value) {
    fill_elements(item, tile, value);
  }

  TENON_INLINE static void prefetch(const void* /*address*/, int /*level*/) {}

  /// sums += a·b. A lane has its columns of B, and each element of A is broadcast.
  template <class A, class B, class Item, class Sums, class Left, class Right>
  TENON_INLINE static void mad(const Item& item, Sums& sums, const Left& a, const Right& b) {
    with_size(
        item,
        [&]([[maybe_unused]] auto size) TENON_INLINE_LAMBDA {
          if constexpr (Item::lanes != 0) {
            mad_quickly<A, B, Item::lanes>(item, sums, a, b);
          } else if (size == 8) {
            mad_quickly<A, B, 8>(item, sums, a, b);
          } else if (size == 16) {
            mad_quickly<A, B, 16>(item, sums, a, b);
          } else {
            mad_quickly<A, B, 32>(item, sums, a, b);
          }
        },
        [&](auto size) TENON_INLINE_LAMBDA { mad_at_any_size<A, B>(item, size, sums, a, b); });
  }

 private:
  /// Converts an operand's word to the accumulator's type. Integer words are unsigned, so sums
  /// wrap.
  template <class A>
  struct factor {
    template <class Word>
    TENON_INLINE word_for<sum_type<A>> operator()(Word word) const {
      if constexpr (std::is_same_v<A, precision::tf32>) {
        return bit_cast<float>(bit_cast<std::uint32_t>(word) & 0xFFFFE000U);
      } else {
        return to_word(convert<sum_type<A>>(from_word<A>(word)));
      }
    }
  };

  /// Blocks of 4×16 sums hide a multiply-add's latency, and fit AVX2's registers.
  static constexpr int largest_divisor(int count, int most) {
    while (count % most != 0) --most;
    return most;
  }

  template <class A, class B, int Lanes, class Item, class Sums, class Left, class Right>
  TENON_INLINE static void mad_quickly(const Item& item, Sums& sums, const Left& a,
                                       const Right& b) {
    using word = typename Sums::word;
    constexpr int rows = Sums::rows;
    constexpr int depth = Left::cols;
    constexpr int passes = ceil_div(Sums::cols, Lanes);
    constexpr int wide = largest_divisor(passes, Lanes == 8 ? 2 : 1);
    constexpr int high = largest_divisor(rows, Lanes * wide == 8 ? 8 : 4);
    word left[Left::template slots_for<Lanes>];
    word right[Right::template slots_for<Lanes>];
    word totals[Sums::template slots_for<Lanes>];
    Left::copy_slots(Lanes, left, a.registers, factor<A>{});
    Right::copy_slots(Lanes, right, b.registers, factor<B>{});
    Sums::copy_slots(Lanes, totals, sums.registers);
    TENON_NO_UNROLL
    for (int pass = 0; pass < passes; pass += wide) {
      TENON_NO_UNROLL
      for (int row = 0; row < rows; row += high) {
        const auto total = [&](int i) TENON_INLINE_LAMBDA -> word& {
          return totals[(pass + i % wide) * rows + row + i / wide];
        };
        word own[high * wide];
        static_for<high * wide>([&](int i) TENON_INLINE_LAMBDA { own[i] = total(i); });
        TENON_UNROLL
        for (int k = 0; k < depth; ++k) {
          static_for<high>([&](int i) TENON_INLINE_LAMBDA {
            const word offered = item.broadcast(left[k / Lanes * rows + row + i], k % Lanes);
            static_for<wide>([&](int j) TENON_INLINE_LAMBDA {
              own[i * wide + j] += offered * right[(pass + j) * depth + k];
            });
          });
        }
        static_for<high * wide>([&](int i) TENON_INLINE_LAMBDA { total(i) = own[i]; });
      }
    }
    Sums::copy_slots(Lanes, sums.registers, totals);
  }

  template <class A, class B, class Item, class Sums, class Left, class Right>
  TENON_INLINE static void mad_at_any_size(const Item& item, int lanes, Sums& sums, const Left& a,
                                           const Right& b) {
    constexpr int rows = Sums::rows;
    constexpr int depth = Left::cols;
    const auto left = a.spare;
    const auto right = b.spare;
    auto totals = sums.spare;
    TENON_NO_UNROLL
    for (int pass = 0; pass * lanes < Sums::cols; ++pass) {
      TENON_NO_UNROLL
      for (int row = 0; row < rows; ++row) {
        auto total = totals.slots[pass * rows + row];
        TENON_NO_UNROLL
        for (int k = 0, slot = row; k < depth; slot += rows) {
          const auto offered = factor<A>{}(left.slots[slot]);
          TENON_NO_UNROLL
          for (int lane = 0; lane < lanes && k < depth; ++lane, ++k)
            total += item.broadcast(offered, lane) * factor<B>{}(right.slots[pass * depth + k]);
        }
        totals.slots[pass * rows + row] = total;
      }
    }
    sums.spare = totals;
  }
};

}  // namespace detail
TENON_END_NAMESPACE
