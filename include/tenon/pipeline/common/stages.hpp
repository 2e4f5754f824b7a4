// What a body sees of a pipeline's stages.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include "tenon/core/tuple.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A slab of each streamed input, or of each resident one, for a structured binding.
template <class... Slabs>
struct stage {
  tuple<Slabs...> slabs;

  TENON_INLINE explicit stage(const Slabs&... each) : slabs{{each}...} {}

  template <std::size_t Index>
  TENON_INLINE auto get() const {
    return detail::get<Index>(slabs);
  }
};

/// Two also go by name.
template <class A, class B>
struct stage<A, B> {
  A a;
  B b;

  template <std::size_t Index>
  TENON_INLINE auto get() const {
    if constexpr (Index == 0) {
      return a;
    } else {
      return b;
    }
  }
};

/// Makes a range of a pipeline's Stages, which has done(), begin_step(), slab<input>() and
/// advance().
template <class Stages, class Layout>
class stage_range {
 public:
  struct sentinel {};
  struct iterator {
    Stages& stages;

    TENON_INLINE auto operator*() const {
      stages.begin_step();
      return slabs(stages, typename Layout::streamed{});
    }
    TENON_INLINE void operator++() const { stages.advance(); }
    TENON_INLINE bool operator!=(sentinel /*end*/) const { return !stages.done(); }
  };

  TENON_INLINE iterator begin() { return {static_cast<Stages&>(*this)}; }
  TENON_INLINE static sentinel end() { return {}; }

  /// The resident inputs, which last until the body returns.
  TENON_INLINE auto resident() {
    return slabs(static_cast<Stages&>(*this), typename Layout::resident{});
  }

 private:
  template <int... Inputs>
  TENON_INLINE static auto slabs([[maybe_unused]] Stages& stages,
                                 std::integer_sequence<int, Inputs...> /*inputs*/) {
    return stage<decltype(stages.template slab<Inputs>())...>{stages.template slab<Inputs>()...};
  }
};

}  // namespace detail
TENON_END_NAMESPACE

template <class... Slabs>
struct std::tuple_size<tenon::detail::stage<Slabs...>>
    : std::integral_constant<std::size_t, sizeof...(Slabs)> {};

template <std::size_t Index, class... Slabs>
struct std::tuple_element<Index, tenon::detail::stage<Slabs...>>
    : std::tuple_element<Index, std::tuple<Slabs...>> {};
