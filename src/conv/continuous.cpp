// Continuous convolution: a few rows at a time are spread over the taps, and multiplied by a GEMM.
// Towards few channels the GEMM comes first.
#include "conv/dispatch.hpp"
#include "conv/lists.hpp"
#include "tenon/gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace {

using namespace detail;
using piece_user = function_ref<index_t, const any_const_view&>;
constexpr auto ignore_piece = [](index_t /*first*/, const any_const_view& /*spread*/) {};

filter_frame checked_frame(conv_call& call, const filter_geometry& geometry, index_t inputs,
                           index_t outputs, index_t taps) {
  const auto [depth, height, width] = geometry.size;
  if (min(depth, min(height, width)) < 1 || max(depth, max(height, width)) > taps ||
      taps % (depth * height) != 0 || taps / (depth * height) != width)
    call.refuse("the filter's size is (", depth, ", ", height, ", ", width, "), but it has ", taps,
                " taps.");
  if (geometry.mapping < coordinate_mapping::identity ||
      geometry.mapping > coordinate_mapping::ball_to_cube_volume_preserving ||
      geometry.interpolation < interpolation::linear ||
      geometry.interpolation > interpolation::nearest_neighbor)
    call.refuse("the number of the mapping or of the interpolation names none.");
  call.input("input_positions", geometry.input_positions, inputs, 3);
  call.input("output_positions", geometry.output_positions, outputs, 3);
  any_const_view extents = geometry.extents;
  call.input("extents", extents,
             extents.rows == 1     ? 1
             : geometry.transposed ? inputs
                                   : outputs,
             extents.cols == 1 ? 1 : 3);
  if (extents.rows == 1) extents.row_stride = 0;
  if (extents.cols == 1) extents.col_stride = 0;
  return {geometry.output_positions,
          geometry.input_positions,
          extents,
          call.input("offset", geometry.offset, 1, 3),
          {static_cast<int>(width), static_cast<int>(height), static_cast<int>(depth)},
          geometry.mapping,
          geometry.interpolation,
          geometry.align_corners,
          geometry.transposed};
}

/// The checked terms of one call, and the products over them.
class checked_pairs {
 public:
  checked_pairs(conv_call& call, const queue& q, const pair_terms& terms, matrix_type type,
                index_t inputs, index_t taps)
      : call_(call), queue_(q), type_(type), kernels_(conv_kernels_for(q, type)), inputs_(inputs) {
    const neighbour_list& list = terms.list;
    if (taps < 1 || taps >= highest_value<int>)
      call.refuse("the filter has ", taps, " taps, but needs from 1 to 2^31 - 2.");
    if (terms.geometry ? terms.kernel_index != nullptr
                       : terms.kernel_index == nullptr && list.pairs != 0)
      call.refuse("the terms need either a geometry or a kernel_index.");
    const any_const_view extents =
        terms.geometry ? terms.geometry->extents : any_const_view{nullptr, type, 0, 0, 0, 0};
    call.input("extents", extents, any, any);
    check_list(call, q, list, {inputs, terms.kernel_index, taps, extents});
    pairs_.list = list;
    pairs_.kernel_index = terms.kernel_index;
    pairs_.taps = static_cast<int>(taps);
    pairs_.pair_importance = call.input("pair_importance", terms.pair_importance, list.pairs, 1);
    if (terms.geometry)
      pairs_.frame = checked_frame(call, *terms.geometry, inputs, list.rows, taps);

    const factor_problem for_inputs{
        inputs, call.input("input_importance", terms.input_importance, inputs, 1),
        call.input("input_divisors", terms.input_divisors, inputs, 1), nullptr, nullptr};
    const factor_problem for_outputs{
        list.rows, call.input("output_importance", terms.output_importance, list.rows, 1),
        terms.normalize ? pairs_.pair_importance : any_const_view{},
        terms.normalize ? list.row_splits : nullptr, nullptr};
    pairs_.neighbour_factors = (input_factors_ = factors(for_inputs)).data();
    pairs_.row_factors = (output_factors_ = factors(for_outputs)).data();
  }

  /// From the outputs to the inputs: the adjoint.
  void invert() {
    inverted_ = invert_checked(queue_, pairs_.list, inputs_);
    pairs_.list = inverted_.list();
    pairs_.origin = inverted_.origin.data();
    std::swap(pairs_.row_factors, pairs_.neighbour_factors);
    std::swap(pairs_.frame.row_positions, pairs_.frame.neighbour_positions);
    pairs_.frame.centred_on_neighbour = !pairs_.frame.centred_on_neighbour;
  }

  /// Whether it is less work to multiply each of `features` by every tap first, and that fits.
  bool multiplies_first(const any_const_view& features, index_t rows, index_t cols) const {
    const index_t width = round_up(cols, collect_problem::run);
    const index_t most_bytes = queue_.kind() == device_kind::cpu ? 48 << 20 : 240 << 20;
    return width <= 16 && 2 * features.rows * width <= rows * features.cols &&
           features.rows * width <= most_bytes / (pairs_.taps * element_bytes());
  }

  /// Also calls use(first row, spread rows) if it does not multiply first.
  void convolve(const any_const_view& features, const any_const_weights& filter,
                const any_view& out, const conv_options& options,
                piece_user use = ignore_piece) const {
    if (multiplies_first(features, out.rows, out.cols))
      return collect(features, filter, out, options);
    any_const_view b = filter.first;
    b.rows *= filter.taps;
    pooled_buffer<std::byte> copy;
    if (filter.taps > 1 && filter.tap_stride != filter.first.rows * filter.first.row_stride) {
      const any_view dense = allocate(copy, b.rows, b.cols);
      kernels_.copy_weights(queue_, filter, by_tap(dense));
      b = dense;
    }
    for_each_piece(features, [&](index_t first, const any_const_view& a) {
      gemm(queue_, a, b, rows_of(out, first, a.rows),
           {.bias = options.bias, .activation = options.activation});
      use(first, a);
    });
  }

  /// Calls use(first row, spread rows), at least once. The pieces' size decides the order of sums,
  /// so it does not depend on the threads.
  void for_each_piece(const any_const_view& features, piece_user use) const {
    const index_t width = pairs_.taps * features.cols, rows = pairs_.list.rows;
    if (width >= highest_value<int>)
      call_.refuse("the taps times the channels are ", width, ", which does not fit 32 bits.");
    // A CPU's piece stays in its last cache, and a GPU's is enough to fill it.
    const index_t most_bytes = queue_.kind() == device_kind::cpu ? 8 << 20 : 160 << 20;
    const index_t most_rows =
        max<index_t>(1, most_bytes / max<index_t>(1, width * element_bytes()));
    const index_t height =
        max<index_t>(1, ceil_div(rows, max<index_t>(1, ceil_div(rows, most_rows))));
    pooled_buffer<std::byte> memory;
    any_view piece = allocate(memory, height, width);
    for (index_t first = 0; first == 0 || first < rows; first += height) {
      piece.rows = min(height, rows - first);
      if (width != 0) kernels_.spread(queue_, {pairs_, features, first, piece.rows, piece.data});
      use(first, piece);
    }
  }

  /// `spread_all` hands each piece to its argument. `result` is the sum
  /// of the pieces, transposed, times the same rows of `other`.
  void sum_products(function_ref<piece_user> spread_all, const any_const_view& other,
                    const any_weights& result) const {
    pooled_buffer<std::byte> memory;
    const any_view sums = allocate(memory, result.taps * result.first.rows, other.cols);
    spread_all([&](index_t first, const any_const_view& a) {
      gemm(queue_, a.transposed(), rows_of(other, first, a.rows), sums,
           {.beta = first == 0 ? 0.0 : 1.0, .c = sums});
    });
    kernels_.copy_weights(queue_, by_tap(sums), result);
  }

 private:
  index_t element_bytes() const { return static_cast<index_t>(size_of(type_)); }

  any_view allocate(pooled_buffer<std::byte>& memory, index_t rows, index_t cols) const {
    memory = pooled_buffer<std::byte>(queue_, checked_bytes(rows, cols * size_of(type_)));
    return {memory.data(), type_, rows, cols, cols, 1};
  }

  any_weights by_tap(any_view stacked) const {
    stacked.rows /= pairs_.taps;
    return {stacked, pairs_.taps, stacked.rows * stacked.row_stride};
  }

  template <class View>
  View rows_of(View view, index_t first, index_t count) const {
    const index_t bytes = first * view.row_stride * element_bytes();
    if (view.data != nullptr)
      view.data = const_cast<std::byte*>(static_cast<const std::byte*>(view.data)) + bytes;
    view.rows = count;
    return view;
  }

  void collect(const any_const_view& features, const any_const_weights& filter, const any_view& out,
               const conv_options& options) const {
    const index_t width = round_up(out.cols, collect_problem::run);
    pooled_buffer<std::byte> filter_memory, product_memory;
    const any_view side_by_side = allocate(filter_memory, features.cols, filter.taps * width);
    any_view first_tap = side_by_side;
    first_tap.cols = width;
    kernels_.copy_weights(queue_, filter, {first_tap, filter.taps, width});
    const any_view products = allocate(product_memory, features.rows, side_by_side.cols);
    gemm(queue_, features, side_by_side, products);
    kernels_.collect(queue_, {pairs_, products.data, width, out,
                              options.bias.value_or(any_const_view{}), options.activation});
  }

  /// Empty if all would be 1.
  pooled_buffer<std::byte> factors(factor_problem problem) const {
    if (problem.importance.data == nullptr && problem.divisors.data == nullptr &&
        problem.row_splits == nullptr)
      return {};
    pooled_buffer<std::byte> memory(queue_, problem.count * size_of(type_));
    problem.result = memory.data();
    kernels_.factors(queue_, problem);
    return memory;
  }

  const conv_call& call_;
  const queue& queue_;
  matrix_type type_;
  conv_kernels kernels_;
  index_t inputs_;
  listed_pairs pairs_{};
  pooled_buffer<std::byte> input_factors_, output_factors_;
  inverted_neighbours inverted_;
};

checked_pairs check_operands(conv_call& call, const queue& q, const pair_terms& terms,
                             const any_const_view& features, const any_const_weights& filter) {
  call.choose_type("features", features.type, {matrix_type::fp32, matrix_type::fp64});
  call.features("features", features, any, any);
  checked_pairs pairs(call, q, terms, features.type, features.rows, filter.taps);
  call.input("the filter", filter, filter.taps, features.cols, any);
  return pairs;
}

}  // namespace

void continuous_conv(const queue& q, const pair_terms& terms, const any_const_view& features,
                     const any_const_weights& filter, const any_view& out,
                     const conv_options& options) {
  conv_call call("tenon::continuous_conv", q);
  const checked_pairs pairs = check_operands(call, q, terms, features, filter);
  call.bias_of(options, filter.first.cols);
  call.result("out", out, terms.list.rows, filter.first.cols);
  pairs.convolve(features, filter, out, options);
}

void continuous_conv_gradients(const queue& q, const pair_terms& terms,
                               const any_const_view& features, const any_const_weights& filter,
                               const any_const_view& gradient, const conv_gradients& results) {
  conv_call call("tenon::continuous_conv_gradients", q);
  checked_pairs pairs = check_operands(call, q, terms, features, filter);
  call.features("the gradient", gradient, terms.list.rows, filter.first.cols);
  if (results.features) {
    call.result("the features' gradient", *results.features, features.rows, features.cols);
    call.input("the features' gradient", any_const_view(*results.features), any, any);
  }
  if (results.filter)
    call.result("the filter's gradient", *results.filter, filter.taps, features.cols,
                gradient.cols);

  // The filter's gradient needs either operand spread. It takes the one that must be spread
  // anyway, or else the much narrower one.
  const bool spreads_gradient =
      results.features ? !pairs.multiplies_first(gradient, features.rows, features.cols)
                       : 2 * gradient.cols * features.rows < features.cols * gradient.rows;
  const auto spread_features = [&](piece_user use) { pairs.for_each_piece(features, use); };
  const auto spread_gradient = [&](piece_user use) { pairs.for_each_piece(gradient, use); };
  const auto go_back = [&](piece_user use) {
    pairs.convolve(gradient, filter.transposed(), *results.features, {}, use);
  };
  if (results.filter && spreads_gradient) {
    pairs.invert();
    if (results.features)
      return pairs.sum_products(go_back, features, results.filter->transposed());
    return pairs.sum_products(spread_gradient, features, results.filter->transposed());
  }
  if (results.filter) pairs.sum_products(spread_features, gradient, *results.filter);
  if (!results.features) return;
  pairs.invert();
  go_back(ignore_piece);
}

TENON_END_NAMESPACE
