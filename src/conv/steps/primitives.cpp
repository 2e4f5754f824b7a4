// Scanning and sorting on a CPU.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "conv/steps/steps.hpp"
#include "tenon/backend/cpu/threads.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// An array cut into a piece for each thread that it repays.
class pieces {
 public:
  pieces(const queue& q, index_t length)
      : length_(length),
        count_(static_cast<int>(min<index_t>(q.info().compute_units, 1 + length / 16384))) {}

  int count() const { return count_; }

  /// Calls f(piece, begin, end).
  template <class F>
  void for_each(F f) const {
    share_out(count_, count_, [&](int /*thread*/, index_t piece) {
      f(piece, length_ * piece / count_, length_ * (piece + 1) / count_);
    });
  }

 private:
  index_t length_;
  int count_;
};

/// One pass of a radix sort, unless all keys have the same digit.
void sort_by_digit(const queue& q, numbers& keys, numbers& values, int shift, int bits) {
  const pieces parts(q, static_cast<index_t>(keys.size()));
  const index_t digits = index_t{1} << bits;
  const auto digit_of = [=](std::int32_t key) {
    return static_cast<std::uint32_t>(key) >> shift & (digits - 1);
  };
  std::vector<std::int32_t> places(parts.count() * digits);
  const std::int32_t* const old_keys = keys.data();
  const std::int32_t* const old_values = values.data();
  parts.for_each([&](index_t piece, index_t begin, index_t end) {
    for (index_t i = begin; i < end; ++i) ++places[piece * digits + digit_of(old_keys[i])];
  });
  std::int32_t before = 0;
  for (index_t digit = 0; digit < digits; ++digit) {
    const std::int32_t start = before;
    for (int piece = 0; piece < parts.count(); ++piece)
      before += std::exchange(places[piece * digits + digit], before);
    if (static_cast<std::size_t>(before - start) == keys.size()) return;
  }
  numbers new_keys(q, keys.size()), new_values(q, keys.size());
  parts.for_each([&, to_keys = new_keys.data(), to_values = new_values.data()](
                     index_t piece, index_t begin, index_t end) {
    for (index_t i = begin; i < end; ++i) {
      const std::int32_t place = places[piece * digits + digit_of(old_keys[i])]++;
      to_keys[place] = old_keys[i];
      to_values[place] = old_values[i];
    }
  });
  keys = std::move(new_keys);
  values = std::move(new_values);
}

}  // namespace

void exclusive_scan(const queue& q, std::int64_t* values, index_t count) {
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda) return scan_on_cuda(q, values, count);
#endif
  const pieces parts(q, count);
  std::vector<std::int64_t> before(parts.count());
  if (parts.count() > 1) {
    parts.for_each([&](index_t piece, index_t begin, index_t end) {
      before[piece] = std::reduce(values + begin, values + end);
    });
    std::int64_t total = 0;
    for (std::int64_t& sum : before) total += std::exchange(sum, total);
  }
  parts.for_each([&](index_t piece, index_t begin, index_t end) {
    std::int64_t total = before[piece];
    for (index_t i = begin; i < end; ++i) total += std::exchange(values[i], total);
  });
}

void sort_by_key(const queue& q, numbers& keys, numbers& values, int bits) {
  if (keys.size() == 0) return;
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda) return sort_on_cuda(q, keys, values, bits);
#endif
  const int per_pass = ceil_div(bits, ceil_div(bits, 11));
  for (int shift = 0; shift < bits; shift += per_pass)
    sort_by_digit(q, keys, values, shift, min(per_pass, bits - shift));
}

}  // namespace detail
TENON_END_NAMESPACE
