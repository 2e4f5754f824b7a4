// Bodies that are more than a GEMM, on each pipeline and in each type. All results are exact.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "block/pipelines.hpp"
#include "support/expect.hpp"

namespace tenon::test {

/// Two tiles, with work between their products, and two outputs.
struct two_tiles {
  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& /*tile*/, Stages& stages) const {
    using sum = typename block_accumulator<Group>::value_type;
    const auto sg = group.get_sub_group();
    block_accumulator<Group> x(group), y(group);
    joint_matrix_fill(sg, y, 1000);
    for (auto [a, first, second] : stages) {
      block_mad(group, x, a, first);
      // The first step replaces what y held.
      stages.step().k == 0 ? block_mul(group, y, a, second) : block_mad(group, y, a, second);
      block_wait(group, x, y);
      joint_matrix_apply(sg, x, [depth = stages.step().depth](sum& value) { value += depth; });
    }
    block_wait(group, x, y);
    joint_matrix_apply(sg, x, y, [](sum& left, sum right) { left -= right; });
    block_store(group, x, block_output<0>(group));
    block_store(group, y, block_output<1>(group),
                [](sum value, index_t row, index_t col) { return value + sum(row - col); });
  }
};

/// Small enough for every type to hold.
template <class T>
TENON_INLINE T squashed(T x) {
  return x < -3 ? T(-3) : x > 2 ? T(2) : x;
}

/// result = squashed(squashed(q·k)·v)·r. It also stores q·k as it goes, and each row's largest.
template <int Inner, int Width, class Sum>
struct chain {
  batched_view<Sum> products;
  Sum* largest;

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& tile, Stages& stages) const {
    const auto sg = group.get_sub_group();
    const auto squash = [](Sum& value) { value = squashed(value); };
    block_accumulator<Group, axis::k> scores(group);
    block_accumulator<Group, Width> hidden(group);
    joint_vector<decltype(scores), per::row> most, fresh;
    joint_vector_fill(sg, most, -9999);
    const auto [q, r] = stages.resident();
    for (auto [k, v] : stages) {
      block_mul(group, scores, q, k);
      block_store(group, scores, products);
      const int depth = stages.step().depth;
      joint_matrix_apply(sg, scores, [depth](Sum& value, int /*row*/, int col) {
        value = col < depth ? value : Sum(-9999);
      });
      joint_matrix_reduce(sg, scores, fresh, maximum{});
      joint_vector_apply(sg, most, fresh, [](Sum& x, Sum y) { x = x < y ? y : x; });
      // What lies beyond the step must not reach the next product.
      joint_matrix_apply(sg, scores, [depth](Sum& value, int /*row*/, int col) {
        value = col < depth ? squashed(value) : convert<Sum>(NAN);
      });
      block_mad(group, hidden, scores, v);
    }
    block_wait(group, hidden);
    joint_matrix_apply(sg, hidden, squash);
    block_accumulator<Group> result(group);
    block_mad(group, result, hidden, r);
    block_store(group, result, block_output<0>(group));
    const block_tile at = block_subtile(group, result);
    if (tile.col == 0)
      joint_vector_store(sg, most, largest + tile.problem * products.first.rows + at.row, at.rows);
  }
};

/// Each problem's matrix is the next `rows` rows.
template <class T>
batched_view<T> batch_of(const matrix<T>& stacked, index_t rows) {
  matrix_view<T> first = stacked.view();
  first.rows = rows;
  return {first, rows * first.row_stride};
}

template <class T, class Source>
auto multiplied_as(const Source& source) {
  if constexpr (std::is_same_v<T, precision::tf32>) {
    return as_tf32(source);
  } else {
    return source;
  }
}

/// Aligned rows, aligned columns, or rows that TMA cannot reach.
inline placement placed(int form, index_t rows, index_t cols) {
  if (form % 3 == 2) return {cols + 1, 1, 1};
  return form % 3 == 0 ? placement{detail::round_up(cols, 16), 1}
                       : placement{1, detail::round_up(rows, 16)};
}

template <class T>
auto small_numbers(std::uint64_t seed) {
  return [seed](index_t row, index_t col) {
    return whole_numbers(seed)(row, col) + (std::is_unsigned_v<T> ? 4 : 0);
  };
}

template <class Pipeline, class A, class B = A>
void check_two_tiles() {
  using sum = detail::sum_type<A>;
  constexpr index_t m = 150, n = 200;
  for (int form = 0; form < 3; ++form) {
    const index_t k = form == 1 ? 77 : 608;
    const matrix<detail::stored_type<A>> a(m, k, placed(form, m, k), small_numbers<A>(1));
    const matrix<detail::stored_type<B>> first(k, n, placed(form + 1, k, n), small_numbers<B>(2)),
        second(k, n, placed(2 * form + 1, k, n), small_numbers<B>(3));
    matrix<sum> x(m, n, placed(form, m, n), all(0));
    matrix<double> y(m, n, placed(2 * form, m, n), all(0));
    for_each_tile(test_queue(), tile_schedule{m, n, k},
                  inputs(streamed<axis::m, axis::k>(multiplied_as<A>(a.view())),
                         streamed<axis::k, axis::n>(multiplied_as<B>(first.view())),
                         streamed<axis::k, axis::n>(multiplied_as<B>(second.view()))),
                  outputs(x.view(), y.view()), two_tiles{}, Pipeline{});
    EXPECT_TRUE(holds(x,
                      [&](index_t row, index_t col) {
                        return product_of(a, first, k)(row, col) + static_cast<double>(k) -
                               product_of(a, second, k)(row, col);
                      }))
        << "form " << form;
    EXPECT_TRUE(holds(y,
                      [&](index_t row, index_t col) {
                        return product_of(a, second, k)(row, col) + static_cast<double>(row - col);
                      }))
        << "form " << form;
  }
}

template <class Pipeline, class T, int Inner, int Width>
void check_chain() {
  using sum = detail::sum_type<T>;
  using stored = detail::stored_type<T>;
  constexpr index_t m = 144, n = 72, k = 304, problems = 3;
  const std::vector<problem_shape> shapes{{m, n, k}, {7, 16, 0}, {131, 56, 261}};
  const buffer<problem_shape> on_device(test_queue(), shapes);
  for (int form = 0; form < 4; ++form) {
    const auto make = [&](index_t rows, index_t cols, int seed) {
      return matrix<stored>(problems * rows, cols, placed(form * seed, problems * rows, cols),
                            whole_numbers(seed));
    };
    const auto q = make(m, Inner, 1), keys = make(Inner, k, 2), v = make(k, Width, 4),
               r = make(Width, n, 5);
    matrix<sum> products(problems * m, k, all(-1)), result(problems * m, n, all(-1)),
        largest(problems * m, 1, all(-1));
    dynamic_schedule schedule{{m, n, k, problems}};
    if (form >= 2) schedule.shapes = on_device.data();
    if (form == 2) schedule.shapes_on_host = shapes.data();
    for_each_tile(test_queue(), schedule,
                  inputs(resident<axis::m, Inner>(multiplied_as<T>(batch_of(q, m))),
                         streamed<Inner, axis::k>(multiplied_as<T>(batch_of(keys, Inner))),
                         streamed<axis::k, Width>(multiplied_as<T>(batch_of(v, k))),
                         resident<Width, axis::n>(multiplied_as<T>(batch_of(r, Width)))),
                  outputs(batch_of(result, m)),
                  chain<Inner, Width, sum>{batch_of(products, m), largest.view().data}, Pipeline{});

    std::vector<double> scores(problems * m * k, -1), last(problems * m * n, -1),
        most(problems * m, -1);
    for (index_t row = 0; row < problems * m; ++row) {
      const index_t problem = row / m;
      const problem_shape shape = form >= 2 ? shapes[problem] : shapes[0];
      if (row % m >= shape.m) continue;
      const auto times = [&](const auto& left, const auto& right, index_t rows, index_t depth,
                             index_t col) {
        double total = 0;
        for (index_t i = 0; i < depth; ++i)
          total += left(i) * static_cast<double>(right(problem * rows + i, col));
        return total;
      };
      double* const own = &scores[row * k];
      double hidden[Width];
      most[row] = -9999;
      for (index_t col = 0; col < shape.k; ++col) {
        own[col] = times([&](index_t i) { return static_cast<double>(q(row, i)); }, keys, Inner,
                         Inner, col);
        most[row] = std::max(most[row], own[col]);
      }
      for (index_t col = 0; col < Width; ++col)
        hidden[col] =
            squashed(times([&](index_t i) { return squashed(own[i]); }, v, k, shape.k, col));
      for (index_t col = 0; col < shape.n; ++col)
        last[row * n + col] = times([&](index_t i) { return hidden[i]; }, r, Width, Width, col);
    }
    EXPECT_TRUE(holds(products, matrix_view<double>{scores.data(), 0, k})) << "form " << form;
    EXPECT_TRUE(holds(largest, matrix_view<double>{most.data(), 0, 1})) << "form " << form;
    EXPECT_TRUE(holds(result, matrix_view<double>{last.data(), 0, n})) << "form " << form;
  }
}

template <class Pipeline>
class block_bodies : public testing::Test {};
TYPED_TEST_SUITE(block_bodies, pipelines);

// Some quick builds take only one type.
TYPED_TEST(block_bodies, two_tiles_bf16) { check_two_tiles<TypeParam, bfloat16>(); }
TYPED_TEST(block_bodies, chain_bf16) { check_chain<TypeParam, bfloat16, 64, 64>(); }
#ifndef TENON_TEST_FEW_TYPES
TYPED_TEST(block_bodies, two_tiles_f16) { check_two_tiles<TypeParam, half>(); }
TYPED_TEST(block_bodies, two_tiles_tf32) { check_two_tiles<TypeParam, precision::tf32>(); }
TYPED_TEST(block_bodies, two_tiles_f32) { check_two_tiles<TypeParam, float>(); }
TYPED_TEST(block_bodies, two_tiles_f64) { check_two_tiles<TypeParam, double>(); }
TYPED_TEST(block_bodies, two_tiles_i8) { check_two_tiles<TypeParam, std::int8_t>(); }
TYPED_TEST(block_bodies, two_tiles_u8) { check_two_tiles<TypeParam, std::uint8_t, std::int8_t>(); }
TYPED_TEST(block_bodies, two_tiles_fp8) { check_two_tiles<TypeParam, fp8_e4m3, fp8_e5m2>(); }
TYPED_TEST(block_bodies, chain_f16) { check_chain<TypeParam, half, 80, 128>(); }
TYPED_TEST(block_bodies, chain_tf32) { check_chain<TypeParam, precision::tf32, 16, 32>(); }
TYPED_TEST(block_bodies, chain_f32) { check_chain<TypeParam, float, 32, 48>(); }
TYPED_TEST(block_bodies, chain_f64) { check_chain<TypeParam, double, 16, 16>(); }
TYPED_TEST(block_bodies, chain_i8) { check_chain<TypeParam, std::int8_t, 48, 48>(); }
TYPED_TEST(block_bodies, chain_fp8) { check_chain<TypeParam, fp8_e4m3, 32, 16>(); }
#endif

}  // namespace tenon::test
