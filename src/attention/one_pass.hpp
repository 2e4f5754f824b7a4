// Attention's backward pass in five products, where the separate passes take seven. One thread
// takes a head's tiles of keys in order, so each can add to the queries' gradient without a race.
#pragma once

#include <algorithm>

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

/// A tensor of one head, as a matrix of tokens by width.
template <class T, class Tensor>
matrix_view<T> matrix_of(const Tensor& x) {
  return {x.template as<T>().data, x.sizes[2], x.sizes[3], x.strides[2], x.strides[3]};
}

template <class T>
matrix_view<T> slice_rows(const matrix_view<T>& x, index_t first, index_t count) {
  return {&x(first, 0), count, x.cols, x.row_stride, x.col_stride};
}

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

/// Split-K for the queries' gradient: each part of the keys has its own sums, so threads need no
/// atomics. Tiles go to the parts round-robin, which balances a causal head.
template <class T>
struct partial_sums {
  int count;
  matrix_view<T> result;  ///< Part 0 sums here.
  T* others;

  matrix_view<T> operator[](int part) const {
    if (part == 0) return result;
    return {others + (part - 1) * result.rows * result.cols, result.rows, result.cols, result.cols,
            1};
  }

  void clear(int part) const {
    const matrix_view<T> sums = (*this)[part];
    for (index_t row = 0; row < sums.rows; ++row) {
      for (index_t col = 0; col < sums.cols; ++col) sums(row, col) = 0;
    }
  }

  void reduce_row(index_t row) const {
    for (int part = 1; part < count; ++part) {
      const T* const from = &(*this)[part](row, 0);
      for (index_t col = 0; col < result.cols; ++col) result(row, col) += from[col];
    }
  }
};

/// The count decides the order of summation, so it must not depend on the threads.
inline int count_parts(const attention_shape& shape) {
  return static_cast<int>(std::clamp<index_t>(ceil_div(16, max<index_t>(1, shape.problems())), 1,
                                              max(1, shape.most_keys / 256)));
}

template <class T>
struct add_to_queries {
  const queue& one_thread;
  matrix_view<const T> keys;
  matrix_view<T> sums;
  T scale;

  template <class Group, class Slopes>
  void operator()(Group& group, Slopes& slopes) const {
    const block_tile at = block_subtile(group, slopes);
    const matrix_view<const T> by_queries{slopes.sums().data, at.cols, at.rows, 1,
                                          slopes.sums().stride};
    const matrix_view<T> to = slice_rows(sums, at.col, at.cols);
    for_each_tile(one_thread, tile_schedule{to.rows, to.cols, at.rows}, by_queries,
                  slice_rows(keys, at.row, at.rows), gemm_body{add_scaled<T>{to, scale}},
                  cpu_route{});
  }
};

/// Runs the body on this worker's tiles of a head, and skips the others.
template <class T, int Width>
struct worker_body {
  attention_gradient_body<T, Width, gradient_of::keys_and_values, add_to_queries<T>> body;
  partial_sums<T> sums;
  int worker, workers;
  int& visited;

  template <class Group, class Stages>
  void operator()(Group& group, const block_tile& tile, Stages& stages) const {
    const int part = visited++ % sums.count;
    if (part % workers != worker) return;
    auto own = body;
    own.on_slopes.sums = sums[part];
    own(group, tile, stages);
  }
};

template <class T, int Width>
void run_head_worker(const queue& one_thread, const attention_backward_problem& head,
                     const query_terms<T>& terms, const partial_sums<T>& sums, int worker,
                     int workers) {
  for (int part = worker; part < sums.count; part += workers) sums.clear(part);
  const add_to_queries<T> add{
      one_thread, matrix_of<const T>(head.k), {}, static_cast<T>(head.scale)};
  int visited = 0;
  run_gradient_pass<T, Width, gradient_of::keys_and_values, cpu_route>(
      one_thread, head,
      worker_body<T, Width>{
          {head.shape, score_rule<T>(head), terms, add}, sums, worker, workers, visited});
}

template <class T, int Width>
void run_backward_in_one_pass(const queue& on, const attention_backward_problem& of) {
  scratch for_terms(on), for_parts(on);
  const query_terms<T> terms = find_all_query_terms<T, cpu_launcher>(on, of, for_terms);
  const attention_places places = of.shape;
  const int parts = count_parts(places);
  // A single thread packs a head once for all parts, and reuses their sums for the next head.
  const bool is_serial = on.info().compute_units == 1;
  const int workers = is_serial ? 1 : parts;
  const index_t round = is_serial ? 1 : places.problems();
  const index_t per_head = index_t{parts - 1} * places.most_queries * of.of_q.sizes[3];
  T* const others = parts == 1 ? nullptr : for_parts.allocate<T>(round * per_head);
  const queue one_thread("cpu", {.threads = 1});

  for (index_t first = 0; first < places.problems(); first += round) {
    const auto sums_of = [&](index_t number) {
      const attention_place at = places.place(first + number);
      any_tensor own = of.of_q;
      cut(own, {at.batch, at.head, at.first_query, at.queries});
      return partial_sums<T>{parts, matrix_of<T>(own), others + number * per_head};
    };
    const auto run_worker = [&](index_t number) {
      const auto worker = static_cast<int>(divmod(number, workers));
      const attention_place at = places.place(first + number);
      const index_t query = places.first_statistic(at);
      run_head_worker<T, Width>(
          one_thread, alone(of, at),
          {terms.shift + query, terms.bias + query, terms.mean + query, terms.shifts},
          sums_of(number), worker, workers);
    };
    for_each_index<cpu_launcher>(on, round * workers, run_worker,
                                 index_t{places.most_queries} * places.most_keys / workers);
    if (parts == 1) continue;
    const auto reduce_row = [&](index_t number) {
      const index_t row = divmod(number, places.most_queries);
      const partial_sums<T> sums = sums_of(number);
      if (row < sums.result.rows) sums.reduce_row(row);
    };
    for_each_index<cpu_launcher>(on, round * places.most_queries, reduce_row,
                                 parts * of.of_q.sizes[3]);
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
