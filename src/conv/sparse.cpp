// The calls on a neighbour_map.
#include "conv/dispatch.hpp"
#include "conv/map_state.hpp"
#include "tenon/gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace {

using detail::any;
using detail::conv_call;

void choose_floating_type(conv_call& call, const char* role, const any_const_view& view) {
  using enum matrix_type;
  call.choose_type(role, view.type, {fp64, fp32, bf16, fp16});
}

/// Kernels take a single column's stride at its word.
template <class View>
View with_adjacent_columns(View view) {
  view.col_stride = 1;
  return view;
}

any_const_weights in_reverse_order(any_const_weights weights) {
  if (weights.first.data == nullptr) return weights;
  weights.first.data =
      static_cast<const std::byte*>(weights.first.data) +
      (weights.taps - 1) * weights.tap_stride * static_cast<index_t>(size_of(weights.first.type));
  weights.tap_stride = -weights.tap_stride;
  return weights;
}

/// Features with a row for each source of a map's table.
class source_rows {
 public:
  source_rows(const queue& q, detail::map_state& state, bool inverted,
              const any_const_view& features)
      : view_(with_adjacent_columns(features)) {
    const detail::site_groups groups = state.groups(q, inverted);
    if (groups.members == nullptr) return;
    const index_t rows = features.rows * (state.is_submanifold() ? 2 : 1), cols = features.cols;
    memory_ =
        pooled_buffer<std::byte>(q, detail::checked_bytes(rows, cols * size_of(features.type)));
    const any_view merged{memory_.data(), features.type, rows, cols, cols, 1};
    detail::merge_rows(q, groups, features, merged);
    view_ = merged;
  }

  const any_const_view& view() const { return view_; }

 private:
  pooled_buffer<std::byte> memory_;
  any_const_view view_;
};

detail::pooling_table table_of(const queue& q, detail::map_state& state, bool inverted) {
  return {state.table(q, inverted).data(), state.taps(), state.groups(q, inverted)};
}

}  // namespace

void neighbour_table(const queue& q, const neighbour_map& map, std::int32_t* table) {
  conv_call call("tenon::neighbour_table", q);
  call.needs_cpu_or_cuda();
  call.integers<std::int32_t>("the table", {table, map.outputs(), map.taps()});
  map.state().use_on(call, q, [&] {
    detail::export_table(q, map.state().table(q, map.is_inverted()), map.inputs(), table);
  });
}

void sparse_conv(const queue& q, const neighbour_map& map, const any_const_view& features,
                 const any_const_weights& weights, const any_view& out,
                 const conv_options& options) {
  conv_call call("tenon::sparse_conv", q);
  choose_floating_type(call, "features", features);
  call.features("features", features, map.inputs(), any);
  call.input("weights", weights, map.taps(), features.cols, any);
  const any_const_view bias = call.bias_of(options, weights.first.cols);
  call.result("out", out, map.outputs(), weights.first.cols);
  const detail::conv_kernels kernels = detail::conv_kernels_for(q, features.type);

  detail::map_state& state = map.state();
  const bool mirrors = map.is_inverted() && state.is_symmetric();
  const bool inverted = map.is_inverted() && !mirrors;
  detail::sparse_problem problem{{},
                                 {},
                                 features,
                                 mirrors ? in_reverse_order(weights) : weights,
                                 with_adjacent_columns(out),
                                 bias,
                                 options.activation};
  state.use_on(call, q, [&] {
    if (out.rows == 0 || out.cols == 0) return;
    if (q.kind() == device_kind::cpu) {
      problem.pairs = state.pairs(q, inverted);
    } else {
      problem.tiles = state.tiles(q, inverted);
    }
    const source_rows sources(q, state, inverted, features);
    problem.features = sources.view();
    kernels.sparse(q, problem);
  });
}

void sparse_conv_weight_gradient(const queue& q, const neighbour_map& map,
                                 const any_const_view& features, const any_const_view& gradient,
                                 const any_weights& result) {
  conv_call call("tenon::sparse_conv_weight_gradient", q);
  choose_floating_type(call, "features", features);
  call.features("features", features, map.inputs(), any);
  call.features("the gradient", gradient, map.outputs(), any);
  call.result("the result", result, map.taps(), features.cols, gradient.cols);
  const detail::conv_kernels kernels = detail::conv_kernels_for(q, features.type);
  map.state().use_on(call, q, [&] {
    if (features.cols == 0 || gradient.cols == 0) return;
    detail::tap_pairs pairs = map.state().pairs(q, false);
    const source_rows sources(q, map.state(), false, map.is_inverted() ? gradient : features);
    if (map.is_inverted()) {
      std::swap(pairs.rows, pairs.sources);
      kernels.weight_gradient(q, {pairs, with_adjacent_columns(features), sources.view(), result});
    } else {
      kernels.weight_gradient(q, {pairs, sources.view(), with_adjacent_columns(gradient), result});
    }
  });
}

void conv_bias_gradient(const queue& q, const any_const_view& gradient, const any_view& result) {
  conv_call call("tenon::conv_bias_gradient", q);
  choose_floating_type(call, "the gradient", gradient);
  call.input("the gradient", gradient, any, any);
  call.result("the result", result, 1, gradient.cols);
  detail::with_conv_type(gradient.type, [&]<class T>(detail::type_tag<T>) {
    const T one = 1;
    const pooled_buffer<T> on_device(q, 1);
    detail::device_of(q).upload(on_device.data(), &one, sizeof(T));
    gemm(q, any_const_view{on_device.data(), gradient.type, 1, gradient.rows, 0, 0}, gradient,
         result);
  });
}

void sparse_max_pool(const queue& q, const neighbour_map& map, const any_const_view& features,
                     const any_view& out) {
  conv_call call("tenon::sparse_max_pool", q);
  call.needs_cpu_or_cuda();
  choose_floating_type(call, "features", features);
  call.input("features", features, map.inputs(), any);
  call.result("out", out, map.outputs(), features.cols);
  detail::map_state& state = map.state();
  state.use_on(call, q, [&] {
    detail::find_maxima(q, table_of(q, state, map.is_inverted()), features, out);
  });
}

void sparse_max_pool_gradient(const queue& q, const neighbour_map& map,
                              const any_const_view& features, const any_const_view& out,
                              const any_const_view& gradient, const any_view& result) {
  conv_call call("tenon::sparse_max_pool_gradient", q);
  call.needs_cpu_or_cuda();
  choose_floating_type(call, "features", features);
  call.input("features", features, map.inputs(), any);
  call.input("out", out, map.outputs(), features.cols);
  call.input("the gradient", gradient, map.outputs(), features.cols);
  call.result("the result", result, map.inputs(), features.cols);
  detail::map_state& state = map.state();
  state.use_on(call, q, [&] {
    detail::route_to_maxima(q, table_of(q, state, !map.is_inverted()), features, out, gradient,
                            result);
  });
}

TENON_END_NAMESPACE
