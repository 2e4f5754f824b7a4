// How the time and the memory of sparse convolution grow with the voxels, and how much memory a
// forward pass of either kind borrows.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "report.hpp"
#include "tenon/conv.hpp"

namespace tenon::bench {
namespace {

/// Another queue's device, with a count of the bytes that are taken from it.
class counting_device final : public detail::device {
 public:
  explicit counting_device(const queue& q) : owner_(q), inner_(detail::device_of(q)) {}

  /// The most MiB that `work` holds at once.
  double peak_of(detail::function_ref<> work) {
    const std::size_t before = peak_ = held_;
    work();
    return static_cast<double>(peak_ - before) / (1 << 20);
  }

  void* allocate(std::size_t bytes) override { return note(inner_.allocate(bytes), bytes); }
  void deallocate(void* memory) noexcept override { inner_.deallocate(forget(memory)); }
  void* allocate_scratch(std::size_t bytes) override {
    return note(inner_.allocate_scratch(bytes), bytes);
  }
  void deallocate_scratch(void* memory) noexcept override {
    inner_.deallocate_scratch(forget(memory));
  }

  const device_info& info() const override { return inner_.info(); }
  void* stream() const override { return inner_.stream(); }
  void copy(void* to, const void* from, std::size_t bytes) override {
    inner_.copy(to, from, bytes);
  }
  void zero(void* memory, std::size_t bytes) override { inner_.zero(memory, bytes); }
  bool can_reach(const void* memory) const override { return inner_.can_reach(memory); }
  void wait() override { inner_.wait(); }
  double time(detail::function_ref<> work) override { return inner_.time(work); }

 private:
  void* note(void* memory, std::size_t bytes) {
    peak_ = std::max(peak_, held_ += sizes_[memory] = bytes);
    return memory;
  }
  void* forget(void* memory) {
    if (const auto entry = sizes_.extract(memory)) held_ -= entry.mapped();
    return memory;
  }

  queue owner_;
  detail::device& inner_;
  std::map<void*, std::size_t> sizes_;
  std::size_t held_ = 0, peak_ = 0;
};

constexpr index_t channels = 32;

/// Rolling ground with holes in it, as a scan has. Each voxel is in a column of its own.
template <class T>
std::vector<T> ground(index_t voxels) {
  std::mt19937 bits(0);
  const auto side = static_cast<int>(std::sqrt(voxels));
  std::vector<T> cells;
  for (int i = 0; std::ssize(cells) < 3 * voxels; ++i) {
    const int x = i / side, y = i % side;
    const auto z = static_cast<int>(20 * std::sin(x / 31.0) * std::cos(y / 43.0));
    if (bits() % 5 != 0) cells.insert(cells.end(), {T(x), T(y), T(z)});
  }
  return cells;
}

template <class T>
std::vector<T> noise(index_t count) {
  std::mt19937 bits(1);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<float>(bits() % 9) - 4;
  return values;
}

template <class T>
struct layer {
  layer(const queue& on, index_t count)
      : q(on),
        voxels(count),
        cells(q, ground<std::int32_t>(count)),
        features(q, noise<T>(count * channels)),
        weights(q, noise<T>(27 * channels * channels)),
        out(q, count * channels),
        changes(q, weights.size()),
        map(build_map()) {}

  neighbour_map build_map() const { return {q, {cells.data(), voxels, 3}}; }
  matrix_view<T> rows(const buffer<T>& all) const { return {all.data(), voxels, channels}; }
  static any_weights taps(const buffer<T>& all) { return {all.data(), 27, channels, channels}; }

  void forward(const neighbour_map& pairs) const {
    sparse_conv(q, pairs, rows(features), taps(weights), rows(out));
  }
  void backward(const neighbour_map& pairs) const {
    sparse_conv_feature_gradient(q, pairs, rows(features), taps(weights), rows(out));
    sparse_conv_weight_gradient(q, pairs, rows(features), rows(out), taps(changes));
  }

  /// The last row's first channel. Its neighbours are among the last rows.
  void check() const {
    forward(map);
    const auto all = cells.to_host();
    const auto x = features.to_host(), w = weights.to_host();
    float sum = 0;
    for (index_t row = voxels - 5000; row < voxels; ++row) {
      index_t tap = 0;
      for (index_t axis = 0; axis < 3; ++axis) {
        const int apart = all[3 * row + axis] - all[3 * (voxels - 1) + axis];
        tap = tap < 0 || std::abs(apart) > 1 ? -1 : 3 * tap + apart + 1;
      }
      for (index_t c = 0; tap >= 0 && c < channels; ++c)
        sum += x[row * channels + c] * w[(tap * channels + c) * channels];
    }
    if (out.to_host()[(voxels - 1) * channels] != sum) throw std::runtime_error("a wrong result");
  }

  queue q;
  index_t voxels;
  buffer<std::int32_t> cells;
  buffer<T> features, weights, out, changes;
  neighbour_map map;
};

double borrowed_by_continuous(const queue& q, counting_device& counter, index_t count) {
  const layer<float> arrays(q, count);
  const buffer<float> points(q, ground<float>(count)), extent(q, std::vector<float>{3});
  const matrix_view<float> at{points.data(), count, 3};
  const search_result found = radius_search(q, at, at, 1.5);
  const filter_geometry geometry{{3, 3, 3}, at, at, matrix_view<float>{extent.data(), 1, 1}};
  return counter.peak_of([&] {
    continuous_conv(q, {.list = found.list(), .geometry = geometry, .normalize = true},
                    arrays.rows(arrays.features), arrays.taps(arrays.weights),
                    arrays.rows(arrays.out));
  });
}

template <class T>
void compare_sizes(report& table, const queue& real) {
  const std::string suite = "Ten times the voxels, " + real.info().id;
  if (!table.wants(suite, "")) return;
  const auto counter = std::make_shared<counting_device>(real);
  const queue q(counter);
  const layer<T> large(q, 2'000'000), small(q, 200'000);
  const auto add = [&](const char* work, auto step) {
    const std::vector<measure::contestant> sizes{{"2,000,000", [&](int) { step(large); }},
                                                 {"200,000", [&](int) { step(small); }}};
    const std::vector<double> seconds = measure::race(q, sizes);
    table.add({suite, work, q, sizes, {2e6 / seconds[0], 2e5 / seconds[1]}, 10.0 / 12, "voxel"});
  };
  large.check();
  add("map", [](const layer<T>& one) { one.build_map(); });
  add("forward", [](const layer<T>& one) { one.forward(one.map); });
  add("backward", [](const layer<T>& one) { one.backward(one.map); });
  const auto all = [](const layer<T>& one) {
    const neighbour_map pairs = one.build_map();
    one.forward(pairs);
    one.backward(pairs);
  };
  add("all three", all);
  for (const layer<T>* one : {&small, &large}) {
    fmt::print(
        "{} voxels: all three take {:.1f} MiB; a forward pass borrows {:.2f}, or {:.1f} if it is "
        "continuous\n",
        one->voxels, counter->peak_of([&] { all(*one); }),
        counter->peak_of([&] { one->forward(one->map); }),
        borrowed_by_continuous(q, *counter, one->voxels));
  }
}

void run(report& table) {
  compare_sizes<float>(table, queue("cpu"));
  if (const std::optional<queue> gpu = open_gpu()) compare_sizes<half>(table, *gpu);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
