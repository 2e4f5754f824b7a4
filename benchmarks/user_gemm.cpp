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
  const buffer<float> factors(q, powers);

  const auto add = [&](const std::string& kind, auto run) {
    const std::vector<measure::contestant> contestants{{"own kernel",
                                                        [&](int call) {
                                                          run(product.a(call).as<const T>().data,
                                                              product.b(call).as<const T>(),
                                                              product.d(call).as<T>());
                                                        }},
                                                       {"tenon::gemm", product.tenon().run}};
    table.add({suite, shape + " " + kind, q, contestants, product.run(contestants, {15}), 0.9});
  };
  add("gathered", [&](const T* a, matrix_view<const T> b, matrix_view<T> d) {
    for_each_tile(q, schedule, shuffled_rows<const T>{a, order.data(), size}, b,
                  gemm_body{store_unshuffled<T>{{d.data, order.data(), size}}});
  });
  add("computed", [&](const T* a, matrix_view<const T> b, matrix_view<T> d) {
    for_each_tile(q, schedule, scaled_rows<T>{a, factors.data(), size}, b,
                  gemm_body{store_scaled<T>{d, factors.data() + size}});
  });
}

void run(report& table) {
  for (const int size : {1024, 2048}) compare<float>(table, queue("cpu"), size);
  if (const auto gpu = open_gpu()) {
    for (const int size : {4096, 8192}) compare<bfloat16>(table, *gpu, size);
  }
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
