// Kernels outside the library, with sources and epilogues of their own, against tenon::gemm. One
// text serves the CPU and the GPU. Each epilogue undoes what its source did, so the usual check
// applies.
#include <algorithm>
#include <numeric>
#include <random>
#include <tenon/tenon.hpp>

#include "measure/trial.hpp"
#include "report.hpp"

namespace tenon::bench {
namespace {

/// The rows of a matrix in a shuffled order: a source, or with a writable T a destination.
template <class T>
struct shuffled_rows {
  using value_type = std::remove_const_t<T>;
  T* data;
  const int* order;
  index_t stride;

  TENON_DEVICE T* address(index_t row, index_t col) const {
    return data + order[row] * stride + col;
  }
};

template <class T>
struct store_unshuffled {
  shuffled_rows<T> d;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& /*tile*/) const {
    block_store(group, sum, d);
  }
};

/// Values that are computed on the way: each row times a factor.
template <class T>
struct scaled_rows {
  using value_type = T;
  const T* data;
  const float* factors;
  index_t stride;

  TENON_DEVICE T operator()(index_t row, index_t col) const {
    return data[row * stride + col] * factors[row];
  }
};

template <class T>
struct store_scaled {
  matrix_view<T> d;
  const float* factors;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& /*tile*/) const {
    block_store(group, sum, d, [by = factors](float value, index_t row, index_t /*col*/) {
      return value * by[row];
    });
  }
};

/// It is exact, so it changes no result.
struct doubled_and_halved {
  const float* halves;

  TENON_DEVICE float operator()(float value, index_t /*row*/, index_t col) const {
    return (value + value) * halves[col];
  }
};

/// Experts: each problem has its own rows of A and D.
struct expert_schedule : tile_schedule {
  const problem_shape* shapes;

  TENON_DEVICE problem_shape shape(index_t problem) const { return shapes[problem]; }
};

/// One product, cut into a group of uneven heights, against tenon::grouped_gemm on the same.
template <class T>
void compare_group(report& table, const queue& q, const std::string& suite, measure::trial& product,
                   int size) {
  std::vector<problem_shape> shapes;
  std::mt19937 bits(size);
  for (index_t left = size; left != 0; left -= shapes.back().m)
    shapes.push_back({std::min<index_t>(left, 16 + bits() % 497), size, size});
  const buffer<problem_shape> on_device(q, shapes);
  expert_schedule schedule{{512, size, size, shapes.size()}, on_device.data()};
  schedule.shapes_on_host = shapes.data();
  const auto members_of = [&](const any_view& whole) {
    std::vector<any_view> members;
    T* first = whole.as<T>().data;
    for (const problem_shape& shape : shapes) {
      members.emplace_back(matrix_view<T>{first, shape.m, size});
      first += shape.m * size;
    }
    return members;
  };
  const auto members = [&](int call) {
    const any_const_view a = product.a(call);
    return std::pair(members_of(matrix_view<T>{const_cast<T*>(a.as<const T>().data), size, size}),
                     members_of(product.d(call)));
  };
  const buffer<any_view> tables(q, 2 * shapes.size());
  const std::vector<measure::contestant> contestants{
      {"own kernel",
       [&](int call) {
         auto [all, results] = members(call);
         all.insert(all.end(), results.begin(), results.end());
         detail::device_of(q).upload(tables.data(), all.data(), all.size() * sizeof(any_view));
         const std::size_t count = shapes.size();
         for_each_tile(q, schedule,
                       gemm_inputs(grouped<const T>(tables.data(), all.data()),
                                   product.b(call).as<const T>()),
                       outputs(grouped<T>(tables.data() + count, all.data() + count)),
                       gemm_body{store_output{}});
       }},
      {"tenon::grouped_gemm", [&](int call) {
         const auto [rows, results] = members(call);
         std::vector<gemm_operands> problems(rows.size());
         for (std::size_t i = 0; i < rows.size(); ++i)
           problems[i] = {rows[i], product.b(call), results[i]};
         grouped_gemm(q, problems);
       }}};
  table.add({suite, measure::to_string(problem_shape{size, size, size}) + " as a group", q,
             contestants, product.run(contestants, {15}), 0.97});
}

template <class T>
void compare(report& table, const queue& q, int size) {
  const std::string suite =
      std::string("own source and epilogue, ") + name_of(matrix_type_of<T>) + " on " + q.info().id;
  const tile_schedule schedule{size, size, size};
  const std::string shape = measure::to_string(schedule.shape(0));
  if (!table.wants(suite, shape)) return;
  measure::trial product(q, {schedule.shape(0), matrix_type_of<T>, matrix_type_of<T>});

  std::vector<int> places(static_cast<std::size_t>(size));
  std::iota(places.begin(), places.end(), 0);
  std::shuffle(places.begin(), places.end(), std::mt19937(size));
  std::vector<float> powers(2 * places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    powers[i] = static_cast<float>(1 << places[i] % 4);
    powers[places.size() + i] = 1 / powers[i];
  }
  const buffer<int> order(q, places);
  const buffer<float> factors(q, powers), halves(q, std::vector<float>(places.size(), 0.5F));

  const auto add = [&](const std::string& kind, double target, auto run) {
    const std::vector<measure::contestant> contestants{{"own kernel",
                                                        [&](int call) {
                                                          run(product.a(call).as<const T>().data,
                                                              product.b(call).as<const T>(),
                                                              product.d(call).as<T>());
                                                        }},
                                                       {"tenon::gemm", product.tenon().run}};
    table.add({suite, shape + " " + kind, q, contestants, product.run(contestants, {15}), target});
  };
  add("epilogue", 0.97, [&](const T* a, matrix_view<const T> b, matrix_view<T> d) {
    fused_gemm(q, matrix_view<const T>{a, size, size}, b, d, doubled_and_halved{halves.data()});
  });
  add("taking turns", 0.97, [&](const T* a, matrix_view<const T> b, matrix_view<T> d) {
    for_each_tile(q, schedule, gemm_inputs(matrix_view<const T>{a, size, size}, b), outputs(d),
                  gemm_body{store_output{}}, ping_pong_pipeline{});
  });
  compare_group<T>(table, q, suite, product, size);
  add("gathered", 0.9, [&](const T* a, matrix_view<const T> b, matrix_view<T> d) {
    for_each_tile(q, schedule, shuffled_rows<const T>{a, order.data(), size}, b,
                  gemm_body{store_unshuffled<T>{{d.data, order.data(), size}}});
  });
  add("computed", 0.9, [&](const T* a, matrix_view<const T> b, matrix_view<T> d) {
    for_each_tile(q, schedule, scaled_rows<T>{a, factors.data(), size}, b,
                  gemm_body{store_scaled<T>{d, factors.data() + size}});
  });
}

void run(report& table) {
  for (const int size : {1024, 2048}) compare<float>(table, queue("cpu"), size);
  if (const auto gpu = open_gpu()) {
    for (const int size : {2048, 4096, 8192}) compare<bfloat16>(table, *gpu, size);
  }
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
