// Attention's backward pass. Each gradient is summed by the tile that owns its rows, from weights
// that it computes again. That costs more products than atomic sums would, and gives the same bits
// on every run.
#pragma once

#include "tenon/backend/for_each_index.hpp"
#include "tenon/backend/scratch.hpp"
#include "tenon/kernels/attention/scores.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// So many terms can be read from any query on.
inline constexpr int longest_step = 256;

/// For each query. A weight is 2^((score - shift)·factor - bias), and the gradient of its score is
/// weight·(gradient·value - mean).
template <class Sum>
struct query_terms {
  Sum *shift, *bias, *mean;
  /// Whether any shift is not zero.
  int* shifts;
};

template <class T>
struct find_query_terms {
  using sum = sum_type<T>;

  tensor_view<const T> out, gradient;
  const sum* statistics;
  index_t count;
  sum factor;
  query_terms<sum> terms;

  TENON_INLINE void operator()(index_t query) const {
    const sum top = statistics[query], total = statistics[count + query];
    const bool is_far = total != 0 && score_rule<T>::is_far(top * factor);
    if (is_far) atomic_max(terms.shifts, 1);
    terms.shift[query] = is_far ? top : 0;
    terms.bias[query] = total == 0 ? sum{INFINITY} : (is_far ? 0 : top * factor) + log2(total);
    index_t batch = query;
    const index_t row = divmod(batch, out.sizes[2]), head = divmod(batch, out.sizes[1]);
    terms.mean[query] = dot(&out(batch, head, row, 0), &gradient(batch, head, row, 0));
  }

 private:
  TENON_INLINE static sum log2(sum x) {
    return std::is_same_v<sum, float> ? ::log2f(x) : ::log2(x);
  }

  /// In eight interleaved sums, whatever the alignment, so that it cannot change the bits.
  TENON_INLINE sum dot(const T* x, const T* y) const {
    using run = aligned_array<T, 8>;
    const auto width = static_cast<int>(out.sizes[3]);
    const bool has_runs = out.strides[3] == 1 && gradient.strides[3] == 1 &&
                          is_aligned(x, alignof(run)) && is_aligned(y, alignof(run));
    sum sums[8] = {};
    for (int first = 0; first < width; first += 8) {
      run left{}, right{};
      if (has_runs && first <= width - 8) {
        left = read_aligned<run>(x + first), right = read_aligned<run>(y + first);
      } else {
        static_for<8>([&](int i) TENON_INLINE_LAMBDA {
          if (first + i >= width) return;
          left.values[i] = x[(first + i) * out.strides[3]];
          right.values[i] = y[(first + i) * gradient.strides[3]];
        });
      }
      static_for<8>([&](int i) TENON_INLINE_LAMBDA {
        sums[i] += convert<sum>(left.values[i]) * convert<sum>(right.values[i]);
      });
    }
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) +
           ((sums[1] + sums[5]) + (sums[3] + sums[7]));
  }
};

/// Which gradients a pass sums.
enum class gradient_of : int { queries, keys, values, keys_and_values };

struct ignore_slopes {
  template <class Group, class Slopes>
  TENON_INLINE void operator()(Group& /*group*/, Slopes& /*slopes*/) const {}
};

/// For the keys and values, the scores are transposed. So every pass multiplies resident rows by
/// streamed columns, and then what it made of them by streamed rows. OnSlopes sees the gradient of
/// each step's scores.
template <class T, int Width, gradient_of Which, class OnSlopes = ignore_slopes>
struct attention_gradient_body {
  using sum = sum_type<T>;
  static constexpr bool by_keys = Which != gradient_of::queries;

  attention_places shape;
  score_rule<T> rule;
  query_terms<sum> terms;
  OnSlopes on_slopes = {};

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& tile, Stages& stages) const {
    constexpr bool has_slopes = Which != gradient_of::values;
    constexpr bool has_values = by_keys && Which != gradient_of::keys;
    const auto sg = group.get_sub_group();
    const attention_place place = shape.place(tile.problem);
    const sum c = rule.factor();
    const bool shifts = *terms.shifts != 0;
    block_accumulator<Group, axis::k> weights(group);
    auto slopes = accumulator_if<has_slopes, axis::k>(group);
    auto rows = accumulator_if<has_slopes, Width>(group);
    auto values = accumulator_if<has_values, Width>(group);
    joint_vector<decltype(weights), by_keys ? per::column : per::row> bias, mean;

    const auto load = [&](auto& vector, const sum* all) TENON_INLINE_LAMBDA {
      const block_tile at = block_subtile(group, weights);
      // A step's columns are loaded with no checks. The products ignore those beyond its end.
      joint_vector_load(sg, vector,
                        all + shape.first_statistic(place) + (by_keys ? at.col : at.row),
                        by_keys ? int{decltype(bias)::size} : at.rows);
    };
    const auto load_terms = [&]() TENON_INLINE_LAMBDA {
      load(bias, terms.bias);
      if constexpr (has_slopes) load(mean, terms.mean);
    };
    static_assert(decltype(weights)::cols <= longest_step);
    if constexpr (!by_keys) load_terms();

    const auto own = stages.resident();
    for (const auto step : stages) {
      block_mul(group, weights, own.template get<0>(), step.template get<0>());
      if constexpr (has_slopes)
        block_mul(group, slopes, own.template get<1>(), step.template get<1>());
      if constexpr (by_keys) load_terms();
      const bool is_cut = rule.template is_cut<by_keys>(group, weights, tile, place);
      block_wait(group, weights);
      if constexpr (has_slopes) block_wait(group, slopes, rows);
      if constexpr (has_values) block_wait(group, values);

      rule.template finish<by_keys>(group, weights, place, is_cut);
      if (__builtin_expect(shifts, 0)) {
        decltype(bias) shift;
        load(shift, terms.shift);
        joint_matrix_broadcast(sg, weights, shift, [](sum& x, sum s) { x -= s; });
      }
      joint_matrix_broadcast(sg, weights, bias,
                             [c](sum& x, sum b) { x = softmax_exp2(x * c - b); });
      if constexpr (has_slopes) {
        joint_matrix_broadcast(sg, slopes, mean, [](sum& x, sum m) { x -= m; });
        joint_matrix_apply(sg, slopes, weights, [](sum& x, sum& weight) { x *= weight; });
        on_slopes(group, slopes);
      }
      if constexpr (has_values)
        block_mad(group, values, weights, step.template get<has_slopes ? 2 : 1>());
      if constexpr (has_slopes)
        block_mad(group, rows, slopes, step.template get<has_values ? 3 : 2>());
    }
    if constexpr (has_values) block_store(group, values, block_output<has_slopes ? 1 : 0>(group));
    if constexpr (has_slopes) {
      block_wait(group, rows);
      joint_matrix_apply(sg, rows, [scale = rule.scale()](sum& x) { x *= scale; });
      block_store(group, rows, block_output<0>(group));
    }
  }

 private:
  template <bool Exists, int Cols, class Group>
  TENON_INLINE static auto accumulator_if([[maybe_unused]] Group& group) {
    if constexpr (Exists) {
      return block_accumulator<Group, Cols>(group);
    } else {
      return std::false_type{};
    }
  }
};

/// `memory` holds them.
template <class T, class Launcher>
query_terms<sum_type<T>> find_all_query_terms(const queue& on, const attention_backward_problem& of,
                                              scratch& memory) {
  using sum = sum_type<T>;
  const index_t count = of.shape.statistic_count();
  sum* const all = memory.allocate<sum>(3 * count + longest_step);
  const query_terms<sum> terms{all, all + count, all + 2 * count,
                               reinterpret_cast<int*>(all + 3 * count)};
  device_of(on).zero(terms.shifts, sizeof(int));
  for_each_index<Launcher>(on, count,
                           find_query_terms<T>{of.out.as<const T>(), of.gradient.as<const T>(),
                                               static_cast<const sum*>(of.statistics), count,
                                               score_rule<T>(of).factor(), terms},
                           of.out.sizes[3]);
  return terms;
}

template <class T, int Width, gradient_of Which, class Pipeline, class Body>
void run_gradient_pass(const queue& on, const attention_backward_problem& of, const Body& body) {
  using rows = attention_rows;
  const auto q = windows_of<const T, rows::queries>(of.q, of.shape);
  const auto gradient = windows_of<const T, rows::queries>(of.gradient, of.shape);
  const auto k = windows_of<const T, rows::keys>(of.k, of.shape);
  const auto v = windows_of<const T, rows::keys>(of.v, of.shape);
  [[maybe_unused]] const auto of_k = windows_of<T, rows::keys_of_each_head>(of.of_k, of.shape);
  [[maybe_unused]] const auto of_v = windows_of<T, rows::keys_of_each_head>(of.of_v, of.shape);
  const auto own = [](const auto& x) { return resident<axis::m, Width>(x); };
  const auto as_columns = [](const auto& x) { return streamed<Width, axis::k>(transposed(x)); };
  const auto as_rows = [](const auto& x) { return streamed<axis::k, Width>(x); };
  const auto pass = [&](const auto& from, const auto& to) {
    for_each_tile(on, attention_schedule < Which != gradient_of::queries > (of), from, to, body,
                  Pipeline{});
  };
  if constexpr (Which == gradient_of::queries) {
    pass(inputs(own(q), own(gradient), as_columns(k), as_columns(v), as_rows(k)),
         outputs(windows_of<T, rows::queries>(of.of_q, of.shape)));
  } else if constexpr (Which == gradient_of::keys_and_values) {
    pass(inputs(own(k), own(v), as_columns(q), as_columns(gradient), as_rows(gradient), as_rows(q)),
         outputs(of_k, of_v));
  } else if constexpr (Which == gradient_of::keys) {
    pass(inputs(own(k), own(v), as_columns(q), as_columns(gradient), as_rows(q)), outputs(of_k));
  } else {
    pass(inputs(own(k), as_columns(q), as_rows(gradient)), outputs(of_v));
  }
}

template <class T, int Width, class Target, gradient_of... Passes>
void run_gradient_passes(const queue& on, const attention_backward_problem& of) {
  scratch memory(on);
  const auto terms = find_all_query_terms<T, typename Target::launcher>(on, of, memory);
  (run_gradient_pass<T, Width, Passes, typename Target::pipeline>(
       on, of, attention_gradient_body<T, Width, Passes>{of.shape, score_rule<T>(of), terms}),
   ...);
}

template <class T, int Width, class Target>
void run_attention_backward(const queue& on, const attention_backward_problem& of) {
  using which = gradient_of;
  if constexpr (width_of(Width) <= Target::widest_for_two_sums) {
    run_gradient_passes<T, Width, Target, which::queries, which::keys_and_values>(on, of);
  } else {
    run_gradient_passes<T, Width, Target, which::queries, which::keys, which::values>(on, of);
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
