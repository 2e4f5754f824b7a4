// What the examples share: random inputs, and a run on every device with a check of the result.
#pragma once

#include <cmath>
#include <cstdio>
#include <exception>
#include <random>
#include <string>
#include <tenon/tiles.hpp>
#include <vector>

#ifdef SYCL_LANGUAGE_VERSION
#include <sycl/sycl.hpp>
#endif

namespace example {

template <class T>
std::vector<T> random_values(tenon::index_t count, unsigned seed, float least = -1,
                             float most = 1) {
  std::mt19937 bits(seed);
  std::uniform_real_distribution<float> values(least, most);
  std::vector<T> result(static_cast<std::size_t>(count));
  for (T& value : result) value = tenon::convert<T>(values(bits));
  return result;
}

/// Element i of the row-major product of `a`, which has k columns, and `b`, which has n.
template <class A, class B>
double product_at(const std::vector<A>& a, const std::vector<B>& b, tenon::index_t n,
                  tenon::index_t k, tenon::index_t i) {
  double sum = 0;
  for (tenon::index_t j = 0; j < k; ++j)
    sum += static_cast<double>(a[i / n * k + j]) * static_cast<double>(b[j * n + i % n]);
  return sum;
}

/// Whether found[i] is within `tolerance` of expected(i) for every i.
template <class T, class Expected>
bool agrees(const std::vector<T>& found, double tolerance, Expected expected) {
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto value = static_cast<double>(found[i]);
    const double wanted = expected(static_cast<tenon::index_t>(i));
    if (std::isnan(value) || std::abs(value - wanted) > tolerance) {
      std::printf("element %zu is %g, but should be %g\n", i, value, wanted);
      return false;
    }
  }
  return true;
}

/// Calls run(queue) for each device that this file was compiled for. Returns the exit status.
template <class Run>
int on_every_device(Run run) {
  int status = 0;
  const auto run_on = [&](const std::string& name, auto open) {
    try {
      const bool right = run(open());
      std::printf("%s: %s\n", name.c_str(), right ? "right" : "WRONG");
      if (!right) status = 1;
    } catch (const tenon::error& problem) {
      std::printf("%s: not run: %s\n", name.c_str(), problem.what());
      if (problem.kind() != tenon::error_kind::unavailable) status = 1;
    }
  };
#ifdef SYCL_LANGUAGE_VERSION
  run_on("sycl", [] { return tenon::queue(sycl::queue()); });
#else
  for (const tenon::device_info& device : tenon::devices())
    run_on(device.id, [&] { return tenon::queue(device.id); });
#endif
  return status;
}

}  // namespace example
