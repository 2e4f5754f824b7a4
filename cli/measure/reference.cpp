#include "measure/reference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

namespace tenon::measure {
namespace {

struct precision_of {
  double epsilon, least, largest;
};

precision_of describe(matrix_type type) {
  return visit_type(type, []<class T>(T) {
    using limits = std::numeric_limits<T>;
    return precision_of{convert<double>(limits::epsilon()),
                        is_integer(matrix_type_of<T>) ? 0 : convert<double>(limits::min()),
                        convert<double>(limits::max())};
  });
}

class checker {
 public:
  checker(const product_claim& claim, const check_options& options)
      : claim_(claim),
        options_(options),
        sums_(describe(summed_in(claim.a.type))),
        result_(describe(claim.d.type)) {
    const auto k = static_cast<double>(claim.a.cols);
    growth_ = claim.random_signs ? 16 * std::max(1.0, std::sqrt(k) / 32) : 2 * (k + 2);
    if (detail::is_fp8(claim.a.type) && claim.device == device_kind::cuda) {
      // Hopper sums 128 terms at a time with 13 bits after the point.
      growth_ += (claim.random_signs ? 4 : std::min(k, 128.0)) * 0x1p-13 / sums_.epsilon;
    }
  }

  void check(index_t row, index_t col) {
    ++verdict_.checked;
    const index_t from = options_.rows_of_a == nullptr ? row : options_.rows_of_a[row];
    if (is_integer(claim_.d.type)) {
      check_exactly(from, row, col);
    } else {
      check_within_bound(from, row, col);
    }
  }

  const verdict& result() const { return verdict_; }

 private:
  /// Of the B that a row of D takes.
  double b_at(index_t row, index_t k, index_t col) const {
    return claim_.b.at(row / (claim_.d.rows / claim_.batch) * claim_.a.cols + k, col);
  }

  /// In unsigned numbers, which wrap as the sums do.
  void check_exactly(index_t from, index_t row, index_t col) {
    const auto word = [](double x) {
      return static_cast<std::uint32_t>(static_cast<std::int64_t>(x));
    };
    std::uint32_t sum = 0;
    for (index_t k = 0; k < claim_.a.cols; ++k)
      sum += word(claim_.a.at(from, k) * b_at(row, k, col));
    sum *= word(claim_.alpha);
    if (claim_.beta != 0) sum += word(claim_.beta) * word(claim_.c->at(row, col));
    if (sum != word(claim_.d.at(row, col))) blame(row, col, static_cast<std::int32_t>(sum));
  }

  void check_within_bound(index_t from, index_t row, index_t col) {
    long double expected = 0;
    long double magnitude = 0;
    for (index_t k = 0; k < claim_.a.cols && claim_.alpha != 0; ++k) {
      const long double term = static_cast<long double>(claim_.a.at(from, k)) * b_at(row, k, col);
      expected += claim_.alpha * term;
      magnitude += std::abs(term);
    }
    const bool may_overflow = magnitude > sums_.largest;
    magnitude *= std::abs(claim_.alpha);
    if (claim_.beta != 0) {
      const long double term = static_cast<long double>(claim_.beta) * claim_.c->at(row, col);
      expected += term;
      magnitude += std::abs(term);
    }

    if (options_.finish) expected = options_.finish(expected, col);

    const double found = claim_.d.at(row, col);
    if (!std::isfinite(found) && (may_overflow || !(magnitude <= result_.largest))) return;
    const long double allowed = growth_ * (sums_.epsilon * magnitude + sums_.least) +
                                result_.epsilon * (std::abs(expected) + result_.least) +
                                options_.slack;
    const auto share = static_cast<double>(std::abs(found - expected) / allowed);
    verdict_.worst = std::max(verdict_.worst, share);
    if (!(share <= 1)) blame(row, col, static_cast<double>(expected));
  }

  void blame(index_t row, index_t col, double expected) {
    if (!verdict_.fault.empty()) return;
    verdict_.fault =
        fmt::format("D[{}][{}] is {}, but should be {}", row, col, claim_.d.at(row, col), expected);
  }

  const product_claim& claim_;
  const check_options& options_;
  precision_of sums_, result_;
  double growth_;
  verdict verdict_;
};

}  // namespace

verdict check_product(const product_claim& claim, const check_options& options) {
  const index_t rows = claim.d.rows;
  const index_t cols = claim.d.cols;
  if (rows == 0 || cols == 0) return {};
  checker elements(claim, options);
  const auto affordable =
      static_cast<index_t>(options.budget / static_cast<double>(claim.a.cols + 1));
  if (rows * cols <= affordable) {
    for (index_t i = 0; i < rows * cols; ++i) elements.check(i / cols, i % cols);
    return elements.result();
  }
  for (int corner = 0; corner < 4; ++corner)
    elements.check(corner / 2 * (rows - 1), corner % 2 * (cols - 1));
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same sample on every run.
  for (index_t i = 0; i < affordable; ++i) {
    const auto position = static_cast<index_t>(random() % static_cast<std::uint64_t>(rows * cols));
    elements.check(position / cols, position % cols);
  }
  return elements.result();
}

}  // namespace tenon::measure
