// The work-group examples round their results, so the first call is compared with a plain formula,
// and the later ones with its bits.
#include <cmath>
#include <vector>

#include "attention.hpp"
#include "gated_mlp.hpp"
#include "log_sum_exp.hpp"
#include "soak/device_matrix.hpp"
#include "soak/soak.hpp"
#include "support/dice.hpp"

namespace tenon::test {

constexpr int example_width = 128;

/// Small, so that no one term of a softmax decides it.
struct eighths {
  pattern whole;
  TENON_INLINE float operator()(index_t problem, index_t row, index_t col) const {
    return static_cast<float>(whole(problem, row, col)) / 8;
  }
};

/// Of a row of `left` and one of `right`.
TENON_INLINE double dot(eighths left, eighths right, index_t problem, index_t row, index_t other,
                        index_t depth) {
  float sum = 0;
  for (index_t i = 0; i < depth; ++i) sum += left(problem, row, i) * right(problem, other, i);
  return sum;
}

struct attended_value {
  stored_values scores;
  eighths values;
  bool causal;

  TENON_INLINE double operator()(index_t head, index_t row, index_t col) const {
    double total = 0, sum = 0;
    for (index_t key = 0; key < scores.first.cols && (!causal || key <= row); ++key) {
      total += scores(head, row, key);
      sum += scores(head, row, key) * values(head, key, col);
    }
    return sum / total;
  }
};

struct exponential_value {
  eighths left, right;
  double scale;
  TENON_INLINE double operator()(index_t problem, index_t row, index_t col) const {
    return std::exp(dot(left, right, problem, row, col, example_width) * scale);
  }
};

struct log_sum_value {
  stored_values terms;
  TENON_INLINE double operator()(index_t, index_t row, index_t) const {
    double total = 0;
    for (index_t col = 0; col < terms.first.cols; ++col) total += terms(0, row, col);
    return std::log(total);
  }
};

struct gated_value {
  eighths x, gate, up;
  index_t depth;
  TENON_INLINE double operator()(index_t, index_t row, index_t col) const {
    const double g = dot(x, gate, 0, row, col, depth);
    return g / (1 + std::exp(-g)) * dot(x, up, 0, row, col, depth);
  }
};

template <class T>
struct result_value {
  batched_view<T> results;
  TENON_INLINE float operator()(index_t problem, index_t row, index_t col) const {
    return static_cast<float>(results.of_problem(problem).first(row, col));
  }
};

namespace {

template <class T>
batched_view<T> batch_in(const device_matrix& matrices) {
  return {matrices.view().as<T>(), matrices.batch_stride()};
}

template <class T, class Call>
void repeat(const queue& q, std::uint32_t number, int repeats, const device_matrix& result,
            index_t count, const buffer<float>& formula, double tolerance, Call call) {
  call();
  const buffer<float> first = reference(q, count, result.view().rows, result.view().cols,
                                        result_value<T>{batch_in<T>(result)}, 1);
  const std::vector<float> found = first.to_host(), wanted = formula.to_host();
  for (std::size_t i = 0; i < found.size(); ++i) {
    ASSERT_NEAR(found[i], wanted[i], tolerance * (0.25 + std::abs(wanted[i])))
        << "example " << number << ", element " << i;
  }
  for (int i = 0; i < repeats; ++i) {
    result.check(first);
    call();
  }
  result.check(first);
  EXPECT_TRUE(result.was_always_right()) << "example " << number;
}

}  // namespace

int soak_example(const queue& q, std::uint32_t number, int repeats) {
  constexpr int width = example_width;
  dice roll(number);
  const bool on_cpu = q.kind() == device_kind::cpu;
  const index_t m = 1 + roll.below(on_cpu ? 200 : 2000), n = 1 + roll.below(on_cpu ? 300 : 2000);
  const eighths values[] = {{{3 * number}}, {{3 * number + 1}}, {{3 * number + 2}}};
  const auto make = [&](index_t count, index_t rows, index_t cols) {
    return device_matrix(q, matrix_type::bf16, count, rows, cols, {detail::round_up(cols, 8), 1});
  };
  const auto input = [&](int which, index_t count, index_t rows, index_t cols) {
    device_matrix made = make(count, rows, cols);
    made.fill(values[which]);
    return made;
  };
  const auto in = [](const device_matrix& matrices) { return batch_in<const bfloat16>(matrices); };
  const auto exponentials = [&](index_t count, index_t rows, double scale) {
    return reference(q, count, rows, n, exponential_value{values[0], values[1], scale}, width);
  };

  if (number % 3 == 0) {
    const index_t heads = 1 + roll.below(on_cpu ? 2 : 24);
    const bool causal = number % 2 == 0;
    const device_matrix queries = input(0, heads, m, width), keys = input(1, heads, n, width),
                        v = input(2, heads, n, width), out = make(heads, m, width);
    const buffer<float> scores = exponentials(heads, m, 1 / std::sqrt(width));
    repeat<bfloat16>(q, number, repeats, out, heads,
                     reference(q, heads, m, width,
                               attended_value{{{scores.data(), m, n}}, values[2], causal}, n),
                     1e-2, [&] {
                       example::attention<width>(q, heads, in(queries), in(keys), in(v),
                                                 batch_in<bfloat16>(out), causal);
                     });
  } else if (number % 3 == 1) {
    const index_t k = 1 + roll.below(600), rows = on_cpu ? m : 2 * m;
    const device_matrix x = input(0, 1, rows, k), gate = input(1, 1, n, k), up = input(2, 1, n, k),
                        out = make(1, rows, n);
    repeat<bfloat16>(q, number, repeats, out, 1,
                     reference(q, 1, rows, n, gated_value{values[0], values[1], values[2], k}, k),
                     1e-2, [&] {
                       example::gated_mlp(q, in(x).first, in(gate).first.transposed(),
                                          in(up).first.transposed(), out.view().as<bfloat16>());
                     });
  } else {
    const index_t rows = on_cpu ? m : 20 * m;
    const device_matrix x = input(0, 1, rows, width), w = input(1, 1, n, width),
                        out(q, matrix_type::fp32, 1, rows, 1, {1, 1});
    const buffer<float> terms = exponentials(1, rows, 1);
    repeat<float>(q, number, repeats, out, 1,
                  reference(q, 1, rows, 1, log_sum_value{{{terms.data(), rows, n}}}, n), 1e-5, [&] {
                    example::log_sum_exp<width>(q, in(x).first, in(w).first.transposed(),
                                                out.view().as<float>().data);
                  });
  }
  return repeats + 1;
}

}  // namespace tenon::test
