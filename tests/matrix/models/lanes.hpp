// A sub-group on the host: its lanes are fibers, which meet whenever an instruction spans them.
#pragma once

#include <array>
#include <cstddef>
#include <stdexcept>
#include <tenon/tiles.hpp>

#include "matrix/conformance/cases.hpp"

namespace tenon::test {

struct model_state {
  detail::sub_group_scheduler scheduler;
  int running_lane = 0;
  /// For each lane of a work-group.
  std::array<const void*, 256> offered{};
  alignas(64) std::array<std::byte, 2 * local_bytes> local{};
};

inline model_state& the_model() {
  static model_state state;
  return state;
}

template <class Tiles, int Lanes, bool UsesXmx = true>
struct model_item {
  using tiles = Tiles;
  static constexpr int lanes = Lanes;
  int own_lane, index;

  int lane() const { return own_lane; }
  int sub_group_index() const { return index; }
  void sub_group_barrier() const {
    the_model().scheduler.barrier();
    the_model().running_lane = own_lane;
  }
  static void fail(const char* message) { throw std::logic_error(message); }

  /// Every lane's `value`.
  template <class T>
  std::array<T, Lanes> gather(const T& value) const {
    const int first = index * Lanes % 256;
    the_model().offered.at(first + own_lane) = static_cast<const void*>(&value);
    sub_group_barrier();
    std::array<T, Lanes> all{};
    for (int i = 0; i < Lanes; ++i)
      all.at(i) = *static_cast<const T*>(the_model().offered.at(first + i));
    sub_group_barrier();
    return all;
  }

  template <class T>
  [[gnu::noinline]] T shuffle(T value, int from) const {
    return gather(value).at(from);
  }

  template <class T>
  T broadcast(T value, int from) const {
    return shuffle(value, from);
  }

  static bool uses_xmx() { return UsesXmx; }
};

template <class Item, class Kernel>
void run_model(int index, const Kernel& kernel) {
  // On a thread's own stack and on fibers, as the sub-groups of a CPU launch are.
  the_model().scheduler.run(Item::lanes, [&](int lane) {
    the_model().running_lane = lane;
    kernel(basic_sub_group<Item>(Item{lane, index}), the_model().local.data());
  });
}

/// Element i of some registers. The hardware ignores the low 13 bits of a tf32.
template <class T>
double element(const void* registers, int i) {
  if constexpr (std::is_same_v<T, precision::tf32>) {
    return detail::bit_cast<float>(
        detail::read_as<std::uint32_t>(static_cast<const float*>(registers) + i) & ~0x1FFFU);
  } else {
    return convert<double>(detail::read_as<T>(static_cast<const T*>(registers) + i));
  }
}

/// Adds to element i of some registers. Integers wrap.
template <class Sum>
void add_to(void* registers, int i, double product) {
  Sum* const place = static_cast<Sum*>(registers) + i;
  const double total = element<Sum>(registers, i) + product;
  if constexpr (std::is_integral_v<Sum>) {
    detail::write_as(place, static_cast<Sum>(static_cast<std::int64_t>(total)));
  } else {
    detail::write_as(place, static_cast<Sum>(total));
  }
}

}  // namespace tenon::test
