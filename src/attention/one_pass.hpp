// Attention's backward pass in five products, where the separate passes take seven. One thread
// takes a head's tiles of keys in order, so each can add to the queries' gradient without a race.
#pragma once

#include <algorithm>
#include <memory>

#include "tenon/kernels/attention/kernels.hpp"
#include "tenon/kernels/gemm.hpp"
#include "tenon/pipeline/cpu/pipeline.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Cuts a tensor down to some tokens of one head.
template <class Void>
void cut(untyped_tensor<Void>& x, const tensor_window& to) {
  using byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  const auto size = static_cast<index_t>(size_of(x.type));
  if (x.data != nullptr)
    x.data = static_cast<byte*>(x.data) + x.offset(to.i, to.j, to.first, 0) * size;
  x.sizes[0] = x.sizes[1] = 1, x.sizes[2] = to.rows;
}

/// One head of one sequence, as a call of its own.
inline attention_backward_problem alone(attention_backward_problem of, const attention_place& at) {
  for (any_const_tensor* x : {&of.q, &of.gradient})
    cut(*x, {at.batch, at.head, at.first_query, at.queries});
  for (any_const_tensor* x : {&of.k, &of.v})
    cut(*x, {at.batch, at.key_head, at.first_key, at.keys});
  for (any_tensor* x : {&of.of_k, &of.of_v}) cut(*x, {at.batch, at.head, at.first_key, at.keys});
  cut(of.mask, {at.batch, at.head, 0, at.queries});
  of.shape = {1, 1, 1, at.queries, at.keys, at.queries, at.keys, nullptr, nullptr};
  return of;
}

/// Of a tensor with one head.
template <class T>
matrix_view<T> tokens_of(const tensor_view<T>& x, index_t first, index_t count) {
  return {&x(0, 0, first, 0), count, x.sizes[3], x.strides[2], x.strides[3]};
}

/// Padded, so that the lines fall in different sets of the cache.
template <class T>
struct alignas(64) step_line {
  T values[longest_step + 16];
};

/// Holds one step's slopes, by their place in the problem.
template <class T>
struct step_buffer {
  using value_type = T;

  step_line<T>* lines;
  block_tile at;

  T* address(index_t row, index_t col) const { return &lines[row - at.row].values[col - at.col]; }
};

template <class T>
struct add_scaled {
  matrix_view<T> to;
  T scale;

  template <class Group>
  void operator()(Group& group, block_accumulator<Group>& sum, const block_tile& /*tile*/) const {
    block_store(group, sum, to,
                [*this](T x, index_t row, index_t col) { return to(row, col) + scale * x; });
  }
};

template <class T>
struct add_to_queries {
  const queue& one_thread;
  tensor_view<const T> keys;
  tensor_view<T> sums;
  step_line<T>* buffer;
  T scale;

  template <class Group, class Slopes>
  void operator()(Group& group, Slopes& slopes) const {
    const block_tile at = block_subtile(group, slopes);
    block_store(group, slopes, step_buffer<T>{buffer, at});
    const matrix_view<const T> by_queries{buffer->values, at.cols, at.rows, 1,
                                          sizeof *buffer / sizeof(T)};
    const matrix_view<T> to = tokens_of(sums, at.col, at.cols);
    for_each_tile(one_thread, tile_schedule{to.rows, to.cols, at.rows}, by_queries,
                  tokens_of(keys, at.row, at.rows), gemm_body{add_scaled<T>{to, scale}},
                  cpu_route{});
  }
};

/// Runs the body on every `parts`th tile, which also shares a causal head's work evenly.
template <class Body>
struct part_of_tiles {
  Body body;
  int part, parts;
  int& visited;

  template <class Group, class Stages>
  void operator()(Group& group, const block_tile& tile, Stages& stages) const {
    if (visited++ % parts == part) body(group, tile, stages);
  }
};

/// With few heads, threads share a head's keys, and each part has sums of its own. The parts must
/// not follow the thread count, since they decide the order of summation.
inline int parts_of_keys(const attention_shape& shape) {
  return static_cast<int>(std::clamp<index_t>(ceil_div(16, max<index_t>(1, shape.problems())), 1,
                                              max(1, shape.most_keys / 256)));
}

/// `sums` gets this part's share of the queries' gradient.
template <class T, int Width>
void run_part_of_keys(const queue& one_thread, const attention_backward_problem& one,
                      const query_terms<T>& terms, int part, int parts,
                      const tensor_view<T>& sums) {
  for (index_t row = 0; row < sums.sizes[2]; ++row) {
    for (index_t col = 0; col < sums.sizes[3]; ++col) sums(0, 0, row, col) = 0;
  }
  // Not scratch, which would take the block that a thread keeps for its pipeline.
  const auto buffer = std::make_unique_for_overwrite<step_line<T>[]>(largest_row_wise_tile.rows);
  const add_to_queries<T> add{one_thread, one.k.as<const T>(), sums, buffer.get(),
                              static_cast<T>(one.scale)};
  constexpr gradient_of which = gradient_of::keys_and_values;
  using body = attention_gradient_body<T, Width, which, add_to_queries<T>>;
  int visited = 0;
  run_gradient_pass<T, Width, which, cpu_route>(
      one_thread, one,
      part_of_tiles<body>{{one.shape, score_rule<T>(one), terms, add}, part, parts, visited});
}

template <class T, int Width>
void run_backward_in_one_pass(const queue& on, const attention_backward_problem& of) {
  scratch for_terms(on), for_parts(on);
  const query_terms<T> terms = find_all_query_terms<T, cpu_launcher>(on, of, for_terms);
  const int parts = parts_of_keys(of.shape);
  any_tensor sums = of.of_q;
  if (parts != 1) {
    const index_t* const sizes = of.of_q.sizes;
    sums = tensor_view<T>{for_parts.allocate<T>(of.shape.statistic_count() * parts * sizes[3]),
                          tensor_layout::dense(sizes[0], sizes[1] * parts, sizes[2], sizes[3])};
  }
  const queue one_thread("cpu", {.threads = 1});
  const attention_places places = of.shape;
  const auto run_part = [&](index_t number) {
    const auto part = static_cast<int>(divmod(number, parts));
    const attention_place at = places.place(number);
    const index_t first = of.shape.first_statistic(at);
    any_tensor own = sums;
    cut(own, {at.batch, at.head * parts + part, at.first_query, at.queries});
    run_part_of_keys<T, Width>(
        one_thread, alone(of, at),
        {terms.shift + first, terms.bias + first, terms.mean + first, terms.shifts}, part, parts,
        own.as<T>());
  };
  for_each_index<cpu_launcher>(on, of.shape.problems() * parts, run_part,
                               index_t{of.shape.most_queries} * of.shape.most_keys / parts);
  if (parts != 1) sum_heads<T, cpu_launcher>(on, sums, of.of_q);
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
