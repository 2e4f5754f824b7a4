// The steps that find the outputs of a regular or a transposed convolution. They number a pair as
// row·taps + tap, which is its place in the table.
#pragma once

#include <numeric>

#include "conv/steps/site_set.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The outputs that an input reaches along one axis. Their taps are evenly spaced, and so are they.
struct axis_rule {
  int kernel, tap_step;
  index_t scale, padding, tap_shift, divisor, output_step;
  index_t lowest = -highest_value<index_t>, limit = highest_value<index_t>;
  int divisor_shift;  ///< Its logarithm, or -1 if that is not whole.

  struct reach {
    int count, tap;
    index_t output;
  };

  axis_rule(const map_request& request, int axis)
      : kernel(static_cast<int>(request.geometry.kernel[axis])) {
    const conv_geometry& geometry = request.geometry;
    const index_t stride = geometry.stride[axis], dilation = geometry.dilation[axis];
    const bool is_regular = geometry.form == conv_form::regular;
    scale = is_regular ? 1 : stride;
    divisor = is_regular ? stride : 1;
    padding = is_regular ? geometry.padding[axis] : -geometry.padding[axis];
    tap_shift = is_regular ? -dilation : dilation;
    tap_step = static_cast<int>(min<index_t>(kernel, divisor / std::gcd(divisor, dilation)));
    output_step = tap_shift / std::gcd(divisor, dilation);
    divisor_shift = (divisor & (divisor - 1)) == 0 ? lowest_bit(divisor) : -1;
    if (request.output_grid[axis] == 0) return;
    lowest = 0;
    limit = request.output_grid[axis];
  }

  int most_outputs() const { return ceil_div(kernel, tap_step); }

  TENON_INLINE index_t place_of(index_t input, index_t tap) const {
    return input * scale + padding + tap * tap_shift;
  }
  TENON_INLINE index_t output_at(index_t place) const {
    return divisor_shift >= 0 ? place >> divisor_shift : place / divisor;
  }

  TENON_INLINE reach from(index_t input) const {
    reach found{};
    for (int tap = kernel - 1; tap >= 0; --tap) {
      const index_t place = place_of(input, tap), output = output_at(place);
      const bool lands = (output * divisor == place) & (output >= lowest) & (output < limit);
      found = {found.count + lands, lands ? tap : found.tap, lands ? output : found.output};
    }
    return found;
  }
};

struct reach_rules {
  axis_rule axes[3];
  const site* inputs;
  int taps;
  index_t lowest_batch, batch_limit;

  /// The output of a pair that exists.
  TENON_INLINE site operator[](std::int32_t pair) const {
    const site own = inputs[pair / taps];
    const auto output = [&](int axis, int own_tap) {
      return static_cast<std::int32_t>(
          axes[axis].output_at(axes[axis].place_of(own.at[axis + 1], own_tap)));
    };
    const int tap = pair % taps, line = tap / axes[2].kernel;
    return {{own.at[0], output(0, line / axes[1].kernel), output(1, line % axes[1].kernel),
             output(2, tap % axes[2].kernel)}};
  }

  /// Calls f(pair, output), in the order of the taps.
  template <class F>
  TENON_INLINE void for_each_pair(index_t row, F f) const {
    const site own = inputs[row];
    if (own.at[0] < lowest_batch || own.at[0] >= batch_limit) return;
    const axis_rule::reach x = axes[0].from(own.at[1]), y = axes[1].from(own.at[2]),
                           z = axes[2].from(own.at[3]);
    const auto tap = [&](int axis, const axis_rule::reach& r, int i) {
      return r.tap + i * axes[axis].tap_step;
    };
    const auto output = [&](int axis, const axis_rule::reach& r, int i) {
      return r.output + i * axes[axis].output_step;
    };
    int i = 0, j = 0, k = 0;
    // One loop, since a CPU would mispredict the end of each of three.
    for (int left = x.count * y.count * z.count; left > 0; --left) {
      f(static_cast<std::int32_t>(row * taps) +
            (tap(0, x, i) * axes[1].kernel + tap(1, y, j)) * axes[2].kernel + tap(2, z, k),
        wide_site{{own.at[0], output(0, x, i), output(1, y, j), output(2, z, k)}});
      j += ++k == z.count;
      k = k == z.count ? 0 : k;
      i += j == y.count;
      j = j == y.count ? 0 : j;
    }
  }
};

/// Gives each pair's entry the slot of its output. A CPU's work-item takes a run of rows, and
/// prefetches the slots of Batch pairs before it inserts them.
template <int Batch>
struct insert_outputs {
  hash_set<reach_rules> set;
  index_t rows;
  std::int32_t* table;
  first_place too_far;

  TENON_INLINE void operator()(index_t run) const {
    std::int32_t pairs[Batch];
    wide_site outputs[Batch];
    int count = 0;
    const auto insert_batch = [&] {
      bool was_there = false;
      for (int i = 0; i < count; ++i)
        table[pairs[i]] = static_cast<std::int32_t>(set.insert(pairs[i], outputs[i], was_there));
      count = 0;
    };
    for (index_t row = run * Batch; row < min(rows, (run + 1) * Batch); ++row) {
      set.members.for_each_pair(row, [&](std::int32_t pair, const wide_site& output) {
        const auto beyond = [&](int axis) { return (output.at[axis] + (index_t{1} << 31)) >> 32; };
        if ((beyond(1) | beyond(2) | beyond(3)) != 0) return too_far.report(row);
        set.expect(scramble(output.key()));
        pairs[count] = pair;
        outputs[count] = output;
        if (++count == Batch) insert_batch();
      });
    }
    insert_batch();
  }
};

/// Until it has its output's number, an entry holds this for the first pair with that output. It is
/// its own inverse, and keeps clear of -1.
TENON_INLINE std::int32_t link_to(std::int32_t pair) { return -2 - pair; }

/// Replaces the slots with links, and counts the outputs that each row is the first to reach.
struct link_pairs {
  const std::int32_t* slots;
  std::int32_t* table;
  int taps;
  std::int64_t* counts;

  TENON_INLINE void operator()(index_t row) const {
    int count = 0;
    for_each_entry(table, row, taps, [&](index_t pair) {
      const std::int32_t first = ~slots[table[pair]];
      count += first == pair;
      table[pair] = link_to(first);
    });
    counts[row] = count;
  }
};

struct number_outputs {
  reach_rules rules;
  const std::int64_t* starts;
  std::int32_t* table;
  site* outputs;

  TENON_INLINE void operator()(index_t row) const {
    auto number = static_cast<std::int32_t>(starts[row]);
    const index_t end = starts[row + 1];
    for (auto pair = static_cast<std::int32_t>(row * rules.taps); number < end; ++pair) {
      if (table[pair] != link_to(pair)) continue;
      outputs[number] = rules[pair];
      table[pair] = number++;
    }
  }
};

struct follow_links {
  std::int32_t* table;
  int taps;

  TENON_INLINE void operator()(index_t row) const {
    for_each_entry</*Links=*/true>(
        table, row, taps, [&](index_t pair) { table[pair] = table[link_to(table[pair])]; });
  }
};

}  // namespace detail
TENON_END_NAMESPACE
