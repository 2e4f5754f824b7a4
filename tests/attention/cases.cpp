#include "attention/cases.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "conv/dispatch.hpp"

namespace tenon::test {
namespace {

/// Calls f(type_tag), also for a boolean mask.
template <class F>
void with_element(matrix_type type, F f) {
  type == matrix_type::uint8 ? f(detail::type_tag<std::uint8_t>{})
                             : detail::with_conv_type(type, f);
}

double epsilon_of(matrix_type type) {
  return type == matrix_type::bf16   ? 0x1p-8
         : type == matrix_type::fp16 ? 0x1p-11
         : type == matrix_type::fp32 ? 0x1p-24
                                     : 0x1p-53;
}

matrix_type sums_of(matrix_type type) {
  return type == matrix_type::fp64 ? type : matrix_type::fp32;
}

}  // namespace

test_tensor::test_tensor(const queue& q, dice& roll, matrix_type type, const tensor_layout& sizes)
    : queue_(q), view_(nullptr, type, sizes), memory_(q, 0) {
  std::array<int, 4> order{3, 2, 1, 0};
  if (roll.one_in(2)) std::swap(order[1], order[2]);
  if (roll.one_in(12)) std::swap(order[0], order[1]);
  const index_t gap = roll.one_in(8) ? 1 : roll.one_in(3) ? 8 : 0;
  index_t span = 1;
  for (const int axis : order) {
    view_.strides[axis] = span;
    span = span * std::max<index_t>(1, view_.sizes[axis]) + gap;
  }
  first_ = gap;
  if (roll.one_in(16) && !view_.is_empty()) {
    first_ += (view_.sizes[2] - 1) * view_.strides[2];
    view_.strides[2] = -view_.strides[2];
  }
  values_.assign(span + gap, NAN);
  memory_ = buffer<std::byte>(q, values_.size() * size_of(type));
  view_.data = memory_.data() + first_ * size_of(type);
  upload();
}

index_t test_tensor::place(index_t i, index_t j, index_t row, index_t col) const {
  const auto own = [&](int axis, index_t at) { return view_.sizes[axis] == 1 ? 0 : at; };
  return first_ + view_.offset(own(0, i), own(1, j), own(2, row), own(3, col));
}

void test_tensor::upload() {
  with_element(view_.type, [&]<class T>(detail::type_tag<T>) {
    std::vector<T> rounded(values_.size());
    for (std::size_t i = 0; i < values_.size(); ++i) {
      rounded[i] = convert<T>(values_[i]);
      values_[i] = convert<double>(rounded[i]);
    }
    queue_.copy(memory_.data(), reinterpret_cast<const std::byte*>(rounded.data()),
                rounded.size() * sizeof(T));
    queue_.wait();
  });
}

testing::AssertionResult test_tensor::holds(const std::vector<double>& wanted,
                                            const std::vector<double>& bounds) const {
  std::vector<double> found(values_.size());
  with_element(view_.type, [&]<class T>(detail::type_tag<T>) {
    const std::vector<std::byte> all = bytes();
    for (std::size_t i = 0; i < found.size(); ++i)
      found[i] = convert<double>(detail::read_as<T>(&all[i * sizeof(T)]));
  });
  testing::AssertionResult result = testing::AssertionSuccess();
  const double least = view_.type == matrix_type::fp16 ? 0x1p-24 : 0x1p-120;
  for_each([&](index_t at) {
    if (result && !(std::fabs(found[at] - wanted[at]) <= bounds[at] + least)) {
      result = testing::AssertionFailure() << "element " << at - first_ << " is " << found[at]
                                           << ", not " << wanted[at] << " ± " << bounds[at];
    }
    found[at] = NAN;
  });
  if (result && !std::ranges::all_of(found, [](double x) { return std::isnan(x); }))
    return testing::AssertionFailure() << "a gap was written";
  return result;
}

attention_case::sizes attention_case::choose_sizes(dice& roll, attention_limits limits) {
  const auto width = [&] {
    const index_t chosen = roll.one_in(8)
                               ? 1 + roll.below(256)
                               : roll.pick({8, 16, 24, 32, 64, 64, 80, 128, 128, 192, 256});
    return 1 + (chosen - 1) % limits.width;
  };
  const auto tokens = [&] { return roll.one_in(16) ? 0 : 1 + roll.below(limits.tokens); };
  sizes size{};
  size.batch = 1 + roll.below(2), size.key_heads = 1 + roll.below(2);
  size.heads = size.key_heads * (roll.one_in(2) ? 1 : 2 + roll.below(2));
  size.width = width(), size.value_width = roll.one_in(6) ? width() : size.width;
  size.queries = tokens(), size.keys = tokens();
  size.is_packed = roll.one_in(4);
  if (size.is_packed) {
    size.query_offsets = size.key_offsets = {0};
    for (index_t count = roll.below(5); count > 0; --count) {
      size.query_offsets.push_back(size.query_offsets.back() + static_cast<int>(tokens()));
      size.key_offsets.push_back(size.key_offsets.back() + static_cast<int>(tokens()));
    }
    size.batch = 1, size.queries = size.query_offsets.back(), size.keys = size.key_offsets.back();
  } else if (roll.one_in(4)) {
    // Few queries against keys that are worth splitting.
    size.queries = roll.one_in(2) ? 1 : 1 + roll.below(8), size.keys = 1024 + roll.below(1024);
  }
  return size;
}

attention_case::attention_case(const queue& q, matrix_type type, std::uint32_t seed,
                               attention_limits limits)
    : roll_(seed),
      type_(type),
      size_(choose_sizes(roll_, limits)),
      q_(q, roll_, type, {{size_.batch, size_.heads, size_.queries, size_.width}}),
      k_(q, roll_, type, {{size_.batch, size_.key_heads, size_.keys, size_.width}}),
      v_(q, roll_, type, {{size_.batch, size_.key_heads, size_.keys, size_.value_width}}),
      gradient_(q, roll_, type, {{size_.batch, size_.heads, size_.queries, size_.value_width}}),
      out_(q, roll_, type, gradient_.view()),
      of_q_(q, roll_, type, q_.view()),
      of_k_(q, roll_, type, k_.view()),
      of_v_(q, roll_, type, v_.view()),
      query_offsets_(q, size_.query_offsets),
      key_offsets_(q, size_.key_offsets),
      statistics_(q, 2 * size_.batch * size_.heads * size_.queries) {
  // Large scores are whole numbers, which every type multiplies exactly.
  const bool is_large = roll_.one_in(5);
  const auto real = [&] { return 2 * roll_.real(); };
  for (test_tensor* operand : {&q_, &k_})
    operand->fill([&] { return is_large ? 8 * std::round(real()) : real(); });
  v_.fill(real), gradient_.fill(real);
  options_.causal = roll_.one_in(3);
  if (is_large || roll_.one_in(4))
    options_.scale = (roll_.below(6) - 1) * (is_large ? 0.5 : 0.0625);
  if (size_.is_packed) {
    options_.sequences = {std::ssize(size_.query_offsets) - 1, query_offsets_.data(),
                          key_offsets_.data()};
    if (roll_.one_in(2))
      options_.sequences->most_queries = options_.sequences->most_keys = limits.tokens;
  } else if (roll_.one_in(2)) {
    choose_mask(q);
  }
  description_ =
      detail::message(name_of(type), ", seed ", seed, ": ", size_.batch, " x ", size_.heads, "/",
                      size_.key_heads, " x ", size_.queries, "/", size_.keys, " x ", size_.width,
                      "/", size_.value_width, options_.causal ? ", causal" : "",
                      size_.is_packed ? ", packed" : "", is_large ? ", large" : "",
                      mask_ ? ", masked by " : "", mask_ ? name_of(mask_->view().type) : "");
}

void attention_case::choose_mask(const queue& q) {
  const matrix_type type = roll_.pick({matrix_type::uint8, type_, sums_of(type_)});
  tensor_layout shape{{size_.batch, size_.heads, size_.queries, size_.keys}};
  for (index_t& size : shape.sizes) size = roll_.one_in(4) ? 1 : size;
  // Some queries then see no key.
  const int rarity = roll_.one_in(3) ? 100 : 2;
  mask_.emplace(q, roll_, type, shape).fill([&]() -> double {
    const bool is_seen = roll_.one_in(rarity);
    if (type == matrix_type::uint8) return is_seen ? 1 : 0;
    return is_seen ? roll_.below(64) / 8.0 - 4 : -double{INFINITY};
  });
  options_.mask = mask_->view();
}

void attention_case::run(const queue& q) const {
  const attention_operands operands{q_.view(), k_.view(), v_.view()};
  const any_tensor statistics{statistics_.data(), sums_of(type_),
                              tensor_layout::dense(2, size_.batch, size_.heads, size_.queries)};
  attention(q, operands, out_.view(), options_, statistics);
  attention_backward(q, operands, out_.view(), statistics, gradient_.view(),
                     {of_q_.view(), of_k_.view(), of_v_.view()}, options_);
}

std::vector<std::vector<std::byte>> attention_case::result_bytes() const {
  return {out_.bytes(), of_q_.bytes(), of_k_.bytes(), of_v_.bytes()};
}

/// Each result's values, and how far rounding may take them.
struct attention_case::expected {
  struct sums {
    explicit sums(const test_tensor& like) : of(like), values(like.span()), bounds(like.span()) {}

    /// Adds factor·line to a row, where `factor` may be off by `error`.
    void add(index_t batch, index_t head, index_t row, double factor, double error,
             const test_tensor& from, const double& line) {
      const index_t first = of.place(batch, head, row, 0);
      const index_t step = of.view().strides[3], from_step = from.view().strides[3];
      for (index_t col = 0; col < of.view().sizes[3]; ++col) {
        values[first + col * step] += factor * (&line)[col * from_step];
        bounds[first + col * step] += error * std::fabs((&line)[col * from_step]);
      }
    }

    const test_tensor& of;
    std::vector<double> values, bounds;
  } out, q, k, v;
};

void attention_case::add_query(expected& all, index_t sequence, index_t head, index_t query) const {
  const index_t batch = size_.is_packed ? 0 : sequence;
  const index_t row = query + (size_.is_packed ? size_.query_offsets[sequence] : 0);
  const index_t first = size_.is_packed ? size_.key_offsets[sequence] : 0;
  index_t keys = size_.is_packed ? size_.key_offsets[sequence + 1] - first : size_.keys;
  if (options_.causal) keys = std::min(keys, query + 1);
  const index_t key_head = head / (size_.heads / size_.key_heads);
  const double scale = options_.scale.value_or(1 / std::sqrt(size_.width));
  // The sum of the products, and of their magnitudes.
  const auto dot = [&](const test_tensor& left, const test_tensor& right, index_t key) {
    const double *x = &left(batch, head, row, 0), *y = &right(batch, key_head, first + key, 0);
    std::array<double, 2> sums{};
    for (index_t i = 0; i < left.view().sizes[3]; ++i) {
      const double term = x[i * left.view().strides[3]] * y[i * right.view().strides[3]];
      sums[0] += term, sums[1] += std::fabs(term);
    }
    return sums;
  };

  std::vector<double> weights(keys);
  double top = -INFINITY, total = 0, mean = 0, mean_size = 0;
  for (index_t key = 0; key < keys; ++key) {
    double term = mask_ ? (*mask_)(batch, head, row, key) : 0;
    if (mask_ && mask_->view().type == matrix_type::uint8) term = term != 0 ? 0 : -double{INFINITY};
    top = std::max(top, weights[key] = dot(q_, k_, key)[0] * scale + term);
  }
  if (std::isinf(top)) return;
  for (double& weight : weights) total += weight = std::exp(weight - top);
  std::vector<std::array<double, 2>> slopes(keys);
  for (index_t key = 0; key < keys; ++key) {
    weights[key] /= total, slopes[key] = dot(gradient_, v_, key);
    mean += weights[key] * slopes[key][0], mean_size += weights[key] * slopes[key][1];
  }
  // A few roundings in the operands' type, and more in the sums' on the way to a weight.
  const double error = 3 * epsilon_of(type_) + 600 * epsilon_of(sums_of(type_));
  const double least = type_ == matrix_type::fp16 ? 0x1p-24 : 0x1p-120;
  for (index_t key = 0; key < keys; ++key) {
    const double weight = weights[key], slope = weight * (slopes[key][0] - mean) * scale;
    const double weight_error = weight * error + least;
    const double slope_error =
        (weight_error * (std::fabs(slopes[key][0]) + mean_size) + least) * std::fabs(scale);
    const index_t at = first + key;
    all.out.add(batch, head, row, weight, weight_error, v_, v_(batch, key_head, at, 0));
    all.q.add(batch, head, row, slope, slope_error, k_, k_(batch, key_head, at, 0));
    all.k.add(batch, key_head, at, slope, slope_error, q_, q_(batch, head, row, 0));
    all.v.add(batch, key_head, at, weight, weight_error, gradient_, gradient_(batch, head, row, 0));
  }
}

void attention_case::check() const {
  using sums = expected::sums;
  expected all{sums(out_), sums(of_q_), sums(of_k_), sums(of_v_)};
  const index_t count = size_.is_packed ? std::ssize(size_.query_offsets) - 1 : size_.batch;
  for (index_t sequence = 0; sequence < count; ++sequence) {
    const auto& offsets = size_.query_offsets;
    const index_t queries =
        size_.is_packed ? offsets[sequence + 1] - offsets[sequence] : size_.queries;
    for (index_t i = 0; i < size_.heads * queries; ++i)
      add_query(all, sequence, i / queries, i % queries);
  }
  SCOPED_TRACE(description_);
  EXPECT_TRUE(out_.holds(all.out.values, all.out.bounds));
  EXPECT_TRUE(of_q_.holds(all.q.values, all.q.bounds));
  EXPECT_TRUE(of_k_.holds(all.k.values, all.k.bounds));
  EXPECT_TRUE(of_v_.holds(all.v.values, all.v.bounds));
}

}  // namespace tenon::test
