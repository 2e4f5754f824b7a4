// Which sites a convolution connects.
#include <numeric>

#include "conv/steps/site_finder.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

struct read_site {
  matrix_view<const std::int32_t> coords;
  site* to;

  TENON_INLINE void operator()(index_t i) const {
    const index_t x = coords.cols - 3;
    to[i] = {{x == 0 ? 0 : coords(i, 0), coords(i, x), coords(i, x + 1), coords(i, x + 2)}};
  }
};

/// The outputs that an input reaches along one axis, in the regular or the transposed form. Their
/// taps are evenly spaced, and so are they.
struct axis_rule {
  int kernel, tap_step;
  index_t scale, padding, tap_shift, divisor, output_step, limit;
  int divisor_shift;  ///< Its logarithm, or -1 if that is not whole.

  struct reach {
    int count, tap;
    index_t output;
  };

  axis_rule(const conv_geometry& geometry, int axis, index_t outputs)
      : kernel(static_cast<int>(geometry.kernel[axis])), limit(outputs) {
    const index_t stride = geometry.stride[axis], dilation = geometry.dilation[axis];
    const bool is_regular = geometry.form == conv_form::regular;
    scale = is_regular ? 1 : stride;
    divisor = is_regular ? stride : 1;
    padding = is_regular ? geometry.padding[axis] : -geometry.padding[axis];
    tap_shift = is_regular ? -dilation : dilation;
    tap_step = static_cast<int>(min<index_t>(kernel, divisor / std::gcd(divisor, dilation)));
    output_step = tap_shift / std::gcd(divisor, dilation);
    divisor_shift = (divisor & (divisor - 1)) == 0 ? lowest_bit(divisor) : -1;
  }

  TENON_INLINE reach from(index_t input) const {
    reach found{};
    for (int tap = kernel - 1; tap >= 0; --tap) {
      const index_t place = input * scale + padding + tap * tap_shift;
      const index_t output = divisor_shift >= 0 ? place >> divisor_shift : place / divisor;
      const bool lands = (output * divisor == place) & (output >= 0) & (output < limit);
      found = {found.count + lands, lands ? tap : found.tap, lands ? output : found.output};
    }
    return found;
  }
};

struct reach_rules {
  axis_rule axes[3];
  const site* inputs;

  /// Calls f(tap, output).
  template <class F>
  TENON_INLINE void for_each_pair(index_t row, F f) const {
    const site own = inputs[row];
    const axis_rule::reach x = axes[0].from(own.at[1]), y = axes[1].from(own.at[2]),
                           z = axes[2].from(own.at[3]);
    const auto tap = [&](int axis, const axis_rule::reach& r, int i) {
      return r.tap + i * axes[axis].tap_step;
    };
    const auto output = [&](int axis, const axis_rule::reach& r, int i) {
      return static_cast<std::int32_t>(r.output + i * axes[axis].output_step);
    };
    int i = 0, j = 0, k = 0;
    // One loop, since a CPU would mispredict the end of each of three.
    for (int left = x.count * y.count * z.count; left > 0; --left) {
      f((tap(0, x, i) * axes[1].kernel + tap(1, y, j)) * axes[2].kernel + tap(2, z, k),
        site{{own.at[0], output(0, x, i), output(1, y, j), output(2, z, k)}});
      j += ++k == z.count;
      k = k == z.count ? 0 : k;
      i += j == y.count;
      j = j == y.count ? 0 : j;
    }
  }
};

struct count_reached {
  reach_rules rules;
  index_t rows;
  std::int64_t* counts;

  TENON_INLINE void operator()(index_t row) const {
    int count = row < rows;
    for (int axis = 0; axis < 3 && row < rows; ++axis)
      count *= rules.axes[axis].from(rules.inputs[row].at[axis + 1]).count;
    counts[row] = count;
  }
};

struct list_reached {
  reach_rules rules;
  const std::int64_t* starts;
  site* reached;
  std::int32_t *taps, *sources;

  TENON_INLINE void operator()(index_t row) const {
    index_t pair = starts[row];
    rules.for_each_pair(row, [&](int tap, const site& output) {
      reached[pair] = output;
      taps[pair] = tap;
      sources[pair++] = static_cast<std::int32_t>(row);
    });
  }
};

struct enter_pair {
  const std::int32_t *rows, *taps, *sources;
  index_t tap_count;
  std::int32_t* table;

  TENON_INLINE void operator()(index_t i) const {
    table[rows[i] * tap_count + taps[i]] = sources[i];
  }
};

struct reverse_row {
  const std::int32_t* table;
  index_t taps;
  std::int32_t* reversed;

  TENON_INLINE void operator()(index_t row) const {
    for (index_t tap = 0; tap < taps; ++tap) {
      const std::int32_t source = table[row * taps + tap];
      if (source >= 0) reversed[source * taps + tap] = static_cast<std::int32_t>(row);
    }
  }
};

[[noreturn]] void name_duplicate(const queue& q, const sites& inputs, bool has_batch) {
  const std::vector<std::int32_t> number = number_sites(q, inputs, false).number.to_host();
  std::int32_t row = 0;
  while (number[row] == row) ++row;
  const site twice = read_back(q, inputs.data() + row);
  reject("tenon::neighbour_map: the site (", has_batch ? message(twice.at[0], ", ") : "",
         twice.at[1], ", ", twice.at[2], ", ", twice.at[3], ") is a duplicate, in rows ",
         number[row], " and ", row, ". Merge their features.");
}

numbers submanifold_table(const queue& q, const site_set& set, const site_filter& filter,
                          index_t rows, const conv_geometry& geometry, int taps) {
  const auto& kernel = geometry.kernel;
  const auto& dilation = geometry.dilation;
  const pooled_buffer<tap_offset> offsets(q, taps);
  for_each_index(q, taps,
                 find_offset{{kernel[0], kernel[1], kernel[2]},
                             {dilation[0], dilation[1], dilation[2]},
                             offsets.data()});
  const site_finder finder{set, filter, offsets.data(), taps};
  if (q.kind() != device_kind::cpu) {
    numbers table(q, rows * taps);
    for_each_index(q, rows * taps, look_at_tap{finder, table.data()});
    return table;
  }
  numbers table = filled(q, rows * taps, -1);
#ifdef TENON_CPU_PASS
  for_each_index<cpu_launcher>(q, ceil_div(rows, look_around::run),
                               look_around{finder, rows, taps % 2 == 1, table.data()},
                               index_t{look_around::run} * taps);
#endif
  return table;
}

void find_outputs(const queue& q, conv_sites& found, const conv_geometry& geometry,
                  const conv_geometry::sizes& grid, int taps) {
  const auto rows = static_cast<index_t>(found.inputs.size());
  const reach_rules rules{{{geometry, 0, grid[0]}, {geometry, 1, grid[1]}, {geometry, 2, grid[2]}},
                          found.inputs.data()};
  const offsets starts(q, rows + 1);
  for_each_index(q, rows + 1, count_reached{rules, rows, starts.data()}, 8);
  exclusive_scan(q, starts.data(), rows + 1);
  const index_t pairs = read_back(q, starts.data() + rows);
  if (pairs >= highest_value<std::int32_t>)
    reject("tenon::neighbour_map: it would have ", pairs,
           " pairs, but this form allows fewer than 2^31.");

  const sites reached(q, pairs);
  const numbers pair_taps(q, pairs), sources(q, pairs);
  for_each_index(
      q, rows, list_reached{rules, starts.data(), reached.data(), pair_taps.data(), sources.data()},
      16);
  numbered_sites outputs = number_sites(q, reached, false);
  found.outputs = std::move(outputs.distinct);
  found.table = filled(q, static_cast<index_t>(found.outputs.size()) * taps, -1);
  for_each_index(q, pairs,
                 enter_pair{outputs.number.data(), pair_taps.data(), sources.data(), taps,
                            found.table.data()});
}

}  // namespace

conv_sites connect_sites(const queue& q, const matrix_view<const std::int32_t>& coords,
                         const conv_geometry& geometry, const conv_geometry::sizes& output_grid) {
  const auto taps = static_cast<int>(geometry.kernel[0] * geometry.kernel[1] * geometry.kernel[2]);
  const bool is_submanifold = geometry.form == conv_form::submanifold;
  conv_sites found{sites(q, coords.rows), {}, {}};
  for_each_index(q, coords.rows, read_site{coords, found.inputs.data()});

  const site_set_memory memory(q, found.inputs);
  // The first word says whether there is a duplicate.
  const numbers words =
      zeros<std::int32_t>(q, 1 + (is_submanifold ? index_t{1} << (memory.bits - 1) : 0));
  const site_filter filter{
      is_submanifold ? reinterpret_cast<std::uint32_t*>(words.data() + 1) : nullptr, memory.bits};
  for_each_index(q, coords.rows, insert_input{memory.set, filter, words.data()}, 4);
  if (read_back(q, words.data()) != 0) name_duplicate(q, found.inputs, coords.cols == 4);

  if (is_submanifold) {
    found.table = submanifold_table(q, memory.set, filter, coords.rows, geometry, taps);
  } else {
    find_outputs(q, found, geometry, output_grid, taps);
  }
  return found;
}

numbers reverse_table(const queue& q, const numbers& table, int taps, index_t sources) {
  numbers reversed = filled(q, sources * taps, -1);
  for_each_index(q, static_cast<index_t>(table.size()) / taps,
                 reverse_row{table.data(), taps, reversed.data()}, taps);
  return reversed;
}

}  // namespace detail
TENON_END_NAMESPACE
