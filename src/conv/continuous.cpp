// Continuous convolution: a few rows at a time are spread over the taps, and multiplied by a GEMM.
#include "conv/dispatch.hpp"
#include "conv/lists.hpp"
#include "tenon/gemm.hpp"

namespace tenon {
namespace {

using namespace detail;
constexpr index_t any = conv_call::any;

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

/// The checked terms of one call, and the memory that spreading them takes.
class spreader {
 public:
  spreader(conv_call& call, const queue& q, const pair_terms& terms, matrix_type type,
           index_t inputs, index_t taps)
      : call_(call), queue_(q), type_(type), kernels_(conv_kernels_for(q, type)), inputs_(inputs) {
    const neighbour_list& list = terms.list;
    if (taps < 1 || taps >= highest_value<int>)
      call.refuse("the filter has ", taps, " taps, but needs from 1 to 2^31 - 2.");
    if (terms.geometry ? terms.kernel_index != nullptr
                       : terms.kernel_index == nullptr && list.pairs != 0)
      call.refuse("the terms need either a geometry or a kernel_index.");
    check_list(call, q, list, inputs, terms.kernel_index, taps);
    problem_.list = list;
    problem_.kernel_index = terms.kernel_index;
    problem_.taps = static_cast<int>(taps);
    problem_.pair_importance = call.input("pair_importance", terms.pair_importance, list.pairs, 1);
    if (terms.geometry)
      problem_.frame = checked_frame(call, *terms.geometry, inputs, list.rows, taps);

    const factor_problem for_inputs{
        inputs, call.input("input_importance", terms.input_importance, inputs, 1),
        call.input("input_divisors", terms.input_divisors, inputs, 1), nullptr, nullptr};
    const factor_problem for_outputs{
        list.rows, call.input("output_importance", terms.output_importance, list.rows, 1),
        terms.normalize ? problem_.pair_importance : any_const_view{},
        terms.normalize ? list.row_splits : nullptr, nullptr};
    problem_.neighbour_factors = (input_factors_ = factors(for_inputs)).data();
    problem_.row_factors = (output_factors_ = factors(for_outputs)).data();
  }

  /// From the outputs to the inputs: the adjoint.
  void invert() {
    inverted_ = invert_checked(queue_, problem_.list, inputs_);
    problem_.list = inverted_.list();
    problem_.origin = inverted_.origin.data();
    std::swap(problem_.row_factors, problem_.neighbour_factors);
    std::swap(problem_.frame.row_positions, problem_.frame.neighbour_positions);
    problem_.frame.centred_on_neighbour = !problem_.frame.centred_on_neighbour;
  }

  /// Calls f(first row, spread rows), at least once. The pieces' size decides the order of sums, so
  /// it does not depend on the threads.
  void for_each_piece(const any_const_view& features,
                      function_ref<index_t, const any_const_view&> f) {
    const index_t width = problem_.taps * features.cols, rows = problem_.list.rows;
    if (width >= highest_value<int>)
      call_.refuse("the taps times the channels are ", width, ", which does not fit 32 bits.");
    // A CPU's piece stays in its last cache, and a GPU's is enough to fill it.
    const index_t most_bytes = queue_.kind() == device_kind::cpu ? 8 << 20 : 160 << 20;
    const index_t most_rows =
        max<index_t>(1, most_bytes / max<index_t>(1, width * static_cast<index_t>(size_of(type_))));
    const index_t height =
        max<index_t>(1, ceil_div(rows, max<index_t>(1, ceil_div(rows, most_rows))));
    const pooled_buffer<std::byte> memory(queue_, height * width * size_of(type_));
    problem_.features = features;
    problem_.result = memory.data();
    for (index_t first = 0; first == 0 || first < rows; first += height) {
      problem_.first_row = first;
      problem_.rows = min(height, rows - first);
      if (width != 0) kernels_.spread(queue_, problem_);
      f(first, {memory.data(), type_, problem_.rows, width, width, 1});
    }
  }

  void multiply(const any_const_view& features, const any_const_weights& filter,
                const any_view& out, const gemm_options& options) {
    any_const_view b = filter.first;
    b.rows *= filter.taps;
    pooled_buffer<std::byte> copy;
    if (filter.taps > 1 && filter.tap_stride != filter.first.rows * filter.first.row_stride) {
      copy = pooled_buffer<std::byte>(queue_, checked_bytes(b.rows * b.cols, size_of(type_)));
      kernels_.copy_weights(queue_, filter, copy.data(), b.cols);
      b = {copy.data(), type_, b.rows, b.cols, b.cols, 1};
    }
    for_each_piece(features, [&](index_t first, const any_const_view& a) {
      gemm(queue_, a, b, rows_of(out, first, a.rows), options);
    });
  }

  template <class View>
  static View rows_of(View view, index_t first, index_t count) {
    const index_t bytes = first * view.row_stride * static_cast<index_t>(size_of(view.type));
    if (view.data != nullptr)
      view.data = const_cast<std::byte*>(static_cast<const std::byte*>(view.data)) + bytes;
    view.rows = count;
    return view;
  }

 private:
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
  spread_problem problem_{};
  pooled_buffer<std::byte> input_factors_, output_factors_;
  inverted_neighbours inverted_;
};

void choose_wide_type(conv_call& call, const char* role, const any_const_view& view) {
  call.choose_type(role, view.type, {matrix_type::fp32, matrix_type::fp64});
}

}  // namespace

void continuous_conv(const queue& q, const pair_terms& terms, const any_const_view& features,
                     const any_const_weights& filter, const any_view& out,
                     const conv_options& options) {
  conv_call call("tenon::continuous_conv", q);
  choose_wide_type(call, "features", features);
  call.features("features", features, any, any);
  spreader rows(call, q, terms, features.type, features.rows, filter.taps);
  call.input("the filter", filter, filter.taps, features.cols, any);
  call.bias_of(options, filter.first.cols);
  call.result("out", out, terms.list.rows, filter.first.cols);
  rows.multiply(features, filter, out, {.bias = options.bias, .activation = options.activation});
}

void continuous_conv_feature_gradient(const queue& q, const pair_terms& terms,
                                      const any_const_view& gradient,
                                      const any_const_weights& filter, const any_view& result) {
  conv_call call("tenon::continuous_conv_feature_gradient", q);
  choose_wide_type(call, "the gradient", gradient);
  call.features("the gradient", gradient, terms.list.rows, any);
  spreader rows(call, q, terms, gradient.type, result.rows, filter.taps);
  call.input("the filter", filter, filter.taps, any, gradient.cols);
  call.result("the result", result, any, filter.first.rows);
  rows.invert();
  rows.multiply(gradient, filter.transposed(), result, {});
}

void continuous_conv_filter_gradient(const queue& q, const pair_terms& terms,
                                     const any_const_view& features, const any_const_view& gradient,
                                     const any_weights& result) {
  conv_call call("tenon::continuous_conv_filter_gradient", q);
  choose_wide_type(call, "features", features);
  call.features("features", features, any, any);
  call.input("the gradient", gradient, terms.list.rows, any);
  spreader rows(call, q, terms, features.type, features.rows, result.taps);
  call.result("the result", result, result.taps, features.cols, gradient.cols);
  if (features.cols == 0 || gradient.cols == 0) return;
  any_view d = result.first;
  if (d.rows == 1) d.row_stride = result.tap_stride;
  if (result.taps > 1 && result.tap_stride != d.rows * d.row_stride)
    call.refuse("the result has a tap stride of ", result.tap_stride,
                ", but its taps must follow one another.");
  d.rows *= result.taps;
  rows.for_each_piece(features, [&](index_t first, const any_const_view& a) {
    gemm(q, a.transposed(), spreader::rows_of(gradient, first, a.rows), d,
         {.beta = first == 0 ? 0.0 : 1.0, .c = d});
  });
}

}  // namespace tenon
