// What the two kinds of convolution share in their tests: operands, and the sums that they should
// give over a list of weighted pairs.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "support/dice.hpp"
#include "support/matrix.hpp"
#include "tenon/conv.hpp"

namespace tenon::test {

struct term {
  index_t input, tap, output;
  long double scale = 1;
};

template <class T>
class conv_operands {
 public:
  conv_operands(dice& roll, index_t inputs, index_t outputs, index_t taps)
      : taps_(taps),
        in_(roll.size(70)),
        out_(roll.size(140)),
        weight_place_(roll.one_in(2) ? placement{out_, 1} : placement{1, taps * in_}),
        features(inputs, in_, padded(roll, in_), whole_numbers(1)),
        gradient(outputs, out_, padded(roll, out_), whole_numbers(2)),
        weights(taps * in_, out_, weight_place_, whole_numbers(3)),
        bias(1, out_, whole_numbers(4)),
        out(outputs, out_, padded(roll, out_), all(NAN)),
        for_features(inputs, in_, padded(roll, in_), all(NAN)),
        for_weights(taps * in_, out_, weight_place_, all(NAN)),
        for_bias(1, out_, all(NAN)) {}

  any_weights by_tap(const matrix<T>& stacked) const {
    matrix_view<T> first = stacked.view();
    first.rows = in_;
    return {first, taps_, in_ * first.row_stride};
  }

  /// `out` should have had the bias and a ReLU.
  void check(const std::vector<term>& terms, double tolerance) {
    std::vector<long double> sums(out.view().rows * out_), to_features(features.view().rows * in_),
        to_weights(taps_ * in_ * out_), to_bias(out_);
    for (const auto& [input, tap, output, scale] : terms) {
      for (index_t i = 0; i < in_; ++i) {
        for (index_t o = 0; o < out_; ++o) {
          const long double w = scale * weights(tap * in_ + i, o), g = gradient(output, o);
          sums[output * out_ + o] += features(input, i) * w;
          to_features[input * in_ + i] += g * w;
          to_weights[(tap * in_ + i) * out_ + o] += scale * features(input, i) * g;
        }
      }
    }
    for (index_t i = 0; i < std::ssize(sums); ++i) {
      sums[i] = std::fmax(0, sums[i] + bias(0, i % out_));
      to_bias[i % out_] += gradient(i / out_, i % out_);
    }
    SCOPED_TRACE(testing::Message() << in_ << " to " << out_ << " channels, " << taps_ << " taps");
    EXPECT_TRUE(holds(out, sums, tolerance));
    EXPECT_TRUE(holds(for_features, to_features, tolerance));
    EXPECT_TRUE(holds(for_weights, to_weights, tolerance));
    EXPECT_TRUE(holds(for_bias, to_bias, tolerance));
  }

 private:
  static placement padded(dice& roll, index_t cols) {
    return roll.one_in(2) ? placement{cols, 1} : placement{cols + roll.below(4), 1, roll.below(3)};
  }

  static testing::AssertionResult holds(matrix<T>& got, const std::vector<long double>& wanted,
                                        double tolerance) {
    if (!got.fetch().gaps_untouched()) return testing::AssertionFailure() << "a gap was written";
    const index_t cols = got.view().cols;
    for (index_t i = 0; i < std::ssize(wanted); ++i) {
      const auto rounded = convert<double>(convert<T>(static_cast<double>(wanted[i])));
      if (!(std::fabs(got(i / cols, i % cols) - rounded) <= tolerance)) {
        return testing::AssertionFailure() << "(" << i / cols << ", " << i % cols << ") is "
                                           << got(i / cols, i % cols) << ", not " << rounded;
      }
    }
    return testing::AssertionSuccess();
  }

  index_t taps_, in_, out_;
  placement weight_place_;

 public:
  matrix<T> features, gradient, weights, bias;
  matrix<T> out, for_features, for_weights, for_bias;
};

}  // namespace tenon::test
