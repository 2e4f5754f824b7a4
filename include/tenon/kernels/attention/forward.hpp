// Attention's forward pass, with the online softmax of FlashAttention.
#pragma once

#include <limits>

#include "tenon/backend/for_each_index.hpp"
#include "tenon/backend/scratch.hpp"
#include "tenon/kernels/attention/scores.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class T, int Width>
struct attention_body {
  using sum = sum_type<T>;
  static constexpr sum lowest = std::numeric_limits<sum>::lowest();

  attention_places shape;
  score_rule<T> rule;
  /// Null, or each query's top, and then each one's total weight.
  sum* statistics;

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& tile, Stages& stages) const {
    const auto sg = group.get_sub_group();
    const attention_place place = shape.place(tile.problem);
    const sum c = rule.factor();
    block_accumulator<Group, axis::k> scores(group);
    block_accumulator<Group, Width> out(group);
    row_state<joint_vector<decltype(scores), per::row>> rows;
    auto& top = rows.top;
    auto& total = rows.total;
    joint_vector_fill(sg, top, sum{lowest});
    joint_vector_fill(sg, rows.watched, sum{-INFINITY});

    const auto [q] = stages.resident();
    for (auto [k, v] : stages) {
      block_mul(group, scores, q, k);
      const bool is_cut = rule.template is_cut</*ByKeys=*/false>(group, scores, tile, place);
      block_wait(group, scores, out);
      rule.template finish</*ByKeys=*/false>(group, scores, place, is_cut);
      joint_vector<decltype(scores), per::row> fresh;
      joint_matrix_reduce(sg, scores, fresh, maximum{});
      auto rise = fresh;
      joint_vector_apply(sg, rise, rows.watched, [c](sum& f, sum t) { f = (f - t) * c; });
      if (__builtin_expect(joint_vector_any_of(sg, rise, [](sum r) { return r > most_lag; }), 0))
        raise_tops(sg, rows, fresh, scores, out);
      joint_matrix_broadcast(sg, scores, rows.bias,
                             [c](sum& x, sum b) { x = softmax_exp2(x * c - b); });
      joint_matrix_reduce(sg, scores, fresh, plus{});
      joint_vector_apply(sg, total, fresh, [](sum& t, sum f) { t += f; });
      block_mad(group, out, scores, v);
    }
    block_wait(group, out);
    if (statistics != nullptr) {
      const block_tile at = block_subtile(group, out);
      sum* const own = statistics + shape.first_statistic(place) + at.row;
      joint_vector_store(sg, top, own, at.rows);
      joint_vector_store(sg, total, own + shape.statistic_count(), at.rows);
    }
    joint_vector_apply(sg, total, [](sum& t) { t = t == 0 ? 0 : 1 / t; });
    joint_matrix_broadcast(sg, out, total, [](sum& x, sum t) { x *= t; });
    block_store(group, out, block_output<0>(group));
  }

 private:
  /// A top may lag by a factor of 256, so that most steps need not rescale `out`.
  static constexpr sum most_lag = 8;

  template <class Vector>
  struct row_state {
    Vector top, total;
    /// top·factor, and top again. A top that is far from zero needs raise_tops at every step, so
    /// it has 0 and -infinity here.
    Vector bias, watched;
  };

  /// Also subtracts the far tops from the scores. It leaves the other rows as they were, so that
  /// none depends on its neighbours.
  template <class SubGroup, class Vector, class Scores, class Out>
  TENON_INLINE void raise_tops(SubGroup sg, row_state<Vector>& rows, Vector& fresh, Scores& scores,
                               Out& out) const {
    const sum c = rule.factor();
    const auto is_far = [c](sum t) { return score_rule<T>::is_far(t * c); };
    Vector shrink = rows.top;
    joint_vector_apply(sg, rows.top, fresh,
                       [c](sum& t, sum f) { t = (f - t) * c > most_lag ? f : t; });
    joint_vector_apply(sg, shrink, rows.top, [c](sum& s, sum t) { s = softmax_exp2((s - t) * c); });
    joint_vector_apply(sg, rows.total, shrink, [](sum& t, sum s) { t *= s; });
    joint_matrix_broadcast(sg, out, shrink, [](sum& x, sum s) { x *= s; });
    joint_vector_apply(sg, rows.bias, rows.top, [=](sum& b, sum t) { b = is_far(t) ? 0 : t * c; });
    joint_vector_apply(sg, rows.watched, rows.top,
                       [=](sum& w, sum t) { w = is_far(t) ? sum{-INFINITY} : t; });
    if (joint_vector_any_of(sg, rows.top, is_far))
      joint_matrix_broadcast(sg, scores, rows.top, [=](sum& x, sum t) { x -= is_far(t) ? t : 0; });
  }
};

/// Makes one element of the result from those of the parts of the keys, in their order.
template <class T>
struct merge_key_parts {
  using sum = sum_type<T>;

  attention_shape shape;
  sum factor;
  tensor_view<const T> parts;
  const sum* of_parts;
  tensor_view<T> out;
  sum* statistics;

  TENON_INLINE void operator()(index_t number) const {
    const index_t col = divmod(number, out.sizes[3]), query = number;
    const index_t row = divmod(number, out.sizes[2]), head = divmod(number, out.sizes[1]);
    const index_t apart = out.sizes[1] * out.sizes[2];
    const sum* const tops = of_parts + query + number * (shape.parts - 1) * apart;
    const sum* const totals = tops + shape.statistic_count();
    sum top = tops[0], total = 0, value = 0;
    for (int part = 1; part < shape.parts; ++part) top = max(top, tops[part * apart]);
    for (int part = 0; part < shape.parts; ++part) {
      const sum weight = totals[part * apart] * softmax_exp2((tops[part * apart] - top) * factor);
      total += weight;
      value += weight * convert<sum>(parts(number * shape.parts + part, head, row, col));
    }
    out(number, head, row, col) = convert<T>(total == 0 ? 0 : value / total);
    if (statistics != nullptr && col == 0) {
      statistics[query] = top;
      statistics[query + out.sizes[0] * apart] = total;
    }
  }
};

template <class T, int Width, class Target>
void run_attention_tiles(const queue& on, const attention_problem& of, const any_tensor& out,
                         sum_type<T>* statistics) {
  using rows = attention_rows;
  for_each_tile(
      on, attention_schedule<false>(of),
      inputs(resident<axis::m, Width>(windows_of<const T, rows::queries>(of.q, of.shape)),
             streamed<Width, axis::k>(transposed(windows_of<const T, rows::keys>(of.k, of.shape))),
             streamed<axis::k, Width>(windows_of<const T, rows::keys>(of.v, of.shape))),
      outputs(windows_of<T, rows::queries_of_each_part>(out, of.shape)),
      attention_body<T, Width>{of.shape, score_rule<T>(of), statistics},
      typename Target::pipeline{});
}

template <class T, int Width, class Target>
void run_attention(const queue& on, const attention_problem& of, const any_tensor& out,
                   void* statistics) {
  using sum = sum_type<T>;
  const attention_shape& shape = of.shape;
  if (shape.parts == 1)
    return run_attention_tiles<T, Width, Target>(on, of, out, static_cast<sum*>(statistics));
  scratch for_parts(on), for_statistics(on);
  const index_t width = out.sizes[3];
  const tensor_view<T> parts{
      for_parts.allocate<T>(shape.statistic_count() * width),
      tensor_layout::dense(out.sizes[0] * shape.parts, shape.heads, shape.queries, width)};
  sum* const of_parts = for_statistics.allocate<sum>(2 * shape.statistic_count());
  run_attention_tiles<T, Width, Target>(on, of, parts, of_parts);
  for_each_index<typename Target::launcher>(on, shape.statistic_count() / shape.parts * width,
                                            merge_key_parts<T>{shape,
                                                               score_rule<T>(of).factor(),
                                                               {parts.data, parts},
                                                               of_parts,
                                                               out.as<T>(),
                                                               static_cast<sum*>(statistics)},
                                            8 * shape.parts);
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
