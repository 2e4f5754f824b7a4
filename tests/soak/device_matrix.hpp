// Matrices that are filled and checked on their device, since the host would take far longer than
// the products under test.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>

#include "support/matrix.hpp"
#include "tenon/backend/atomics.hpp"
#include "tenon/backend/for_each_index.hpp"
#include "tenon/block/either.hpp"

namespace tenon::test {

/// Whole numbers from `least` to `least + 8`, without a pattern.
struct pattern {
  std::uint32_t seed;
  int least = -4;

  TENON_INLINE int operator()(index_t problem, index_t row, index_t col) const {
    std::uint32_t x = (static_cast<std::uint32_t>(row + 100003 * problem) * 0x9E3779B1U) ^
                      (static_cast<std::uint32_t>(col) * 0x85EBCA77U + seed);
    x = (x ^ x >> 15) * 0x2C1B3C6DU;
    return static_cast<int>((x >> 16) * 9 >> 16) + least;
  }
};

struct constant_value {
  double value;
  TENON_INLINE double operator()(index_t, index_t, index_t) const { return value; }
};

/// The elements of a batch, numbered along the rows.
struct elements {
  any_view view;
  index_t batch_stride;

  struct place {
    index_t problem, row, col;
  };

  TENON_INLINE place place_of(index_t number) const {
    const auto at = static_cast<unsigned>(number), cols = static_cast<unsigned>(view.cols),
               rows = static_cast<unsigned>(view.rows);
    return {at / cols / rows, at / cols % rows, at % cols};
  }

  template <class F>
  TENON_INLINE void visit(index_t number, F f) const {
    const place at = place_of(number);
    detail::with_type<double, float, bfloat16, half, fp8_e4m3, fp8_e5m2, std::int32_t, std::int8_t,
                      std::uint8_t>(view.type, [&](auto tag) {
      using T = typename decltype(tag)::type;
      f((&view.as<T>()(at.row, at.col))[at.problem * batch_stride]);
    });
  }
};

template <class Value>
struct fill_step {
  elements all;
  Value value;

  TENON_INLINE void operator()(index_t number) const {
    const auto [problem, row, col] = all.place_of(number);
    const auto found = static_cast<double>(value(problem, row, col));
    all.visit(number, [&](auto& x) { x = convert<std::decay_t<decltype(x)>>(found); });
  }
};

/// It leaves the filler behind, so that a later call which writes nothing is wrong.
template <class Value>
struct check_step {
  elements all;
  Value expected;
  double filler;
  std::int32_t* last_wrong;

  TENON_INLINE void operator()(index_t number) const {
    const auto [problem, row, col] = all.place_of(number);
    const auto wanted = static_cast<double>(expected(problem, row, col));
    all.visit(number, [&](auto& x) {
      using T = std::decay_t<decltype(x)>;
      if (convert<double>(x) != convert<double>(convert<T>(wanted)))
        atomic_max(last_wrong, static_cast<std::int32_t>(number) + 1);
      x = convert<T>(filler);
    });
  }
};

struct stored_values {
  matrix_view<const float> first;
  TENON_INLINE float operator()(index_t problem, index_t row, index_t col) const {
    return first(problem * first.rows + row, col);
  }
};

class device_matrix {
 public:
  static constexpr double filler = 80;

  device_matrix(const queue& q, matrix_type type, index_t count, index_t rows, index_t cols,
                placement place)
      : queue_(q),
        count_(count),
        stride_(detail::round_up(place.span(rows, cols), 64)),
        memory_(q, count * stride_ * size_of(type)),
        last_wrong_(q, std::vector<std::int32_t>{0}),
        view_(memory_.data() + place.first(rows, cols) * size_of(type), type, rows, cols,
              place.row_stride, place.col_stride) {
    detail::for_each_index(q, count * stride_, fill_step<constant_value>{whole(), {filler}});
  }

  const any_view& view() const { return view_; }
  index_t batch_stride() const { return stride_; }

  template <class Value>
  void fill(Value value, index_t cost = 1) const {
    detail::for_each_index(queue_, size(), fill_step<Value>{{view_, stride_}, value}, cost);
  }

  /// Adds to the queue a comparison with values that are stored by rows, one matrix after another.
  void check(const buffer<float>& expected) const {
    const stored_values values{{expected.data(), view_.rows, view_.cols}};
    detail::for_each_index(
        queue_, size(),
        check_step<stored_values>{{view_, stride_}, values, filler, last_wrong_.data()});
  }

  /// Waits. Whether every check has passed, and nothing between the elements was written.
  testing::AssertionResult was_always_right() const {
    if (const index_t wrong = last_wrong_.to_host()[0] - 1; wrong >= 0) {
      return testing::AssertionFailure()
             << "(" << wrong / view_.cols << ", " << wrong % view_.cols << ") was wrong";
    }
    detail::for_each_index(
        queue_, count_ * stride_,
        check_step<constant_value>{whole(), {filler}, filler, last_wrong_.data()});
    if (last_wrong_.to_host()[0] == 0) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "memory between the elements was written";
  }

 private:
  index_t size() const { return count_ * view_.rows * view_.cols; }
  elements whole() const { return {{memory_.data(), view_.type, count_, stride_, stride_, 1}, 0}; }

  queue queue_;
  index_t count_, stride_;
  buffer<std::byte> memory_;
  buffer<std::int32_t> last_wrong_;
  any_view view_;
};

/// value(problem, row, col) for `count` matrices, as `check` takes them. f32 holds every sum here.
template <class Value>
buffer<float> reference(const queue& q, index_t count, index_t rows, index_t cols, Value value,
                        index_t cost) {
  buffer<float> values(q, count * rows * cols);
  const elements all{matrix_view<float>{values.data(), rows, cols}, rows * cols};
  detail::for_each_index(q, count * rows * cols, fill_step<Value>{all, value}, cost);
  return values;
}

}  // namespace tenon::test
