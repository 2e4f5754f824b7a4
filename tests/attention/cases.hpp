// A random call of attention, and what it should give by the plain formulas in double.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/dice.hpp"
#include "tenon/attention.hpp"

namespace tenon::test {

/// On the device, in a random layout. All that lies between the elements is NaN.
class test_tensor {
 public:
  test_tensor(const queue& q, dice& roll, matrix_type type, const tensor_layout& sizes);

  /// Stores value(), rounded, in each element.
  template <class Value>
  void fill(Value value) {
    for_each([&](index_t at) { values_[at] = value(); });
    upload();
  }

  const any_tensor& view() const { return view_; }

  /// An axis of one element is broadcast.
  index_t place(index_t i, index_t j, index_t row, index_t col) const;
  const double& operator()(index_t i, index_t j, index_t row, index_t col) const {
    return values_[place(i, j, row, col)];
  }
  std::size_t span() const { return values_.size(); }

  std::vector<std::byte> bytes() const { return memory_.to_host(); }

  /// `wanted` and `bounds` are in this tensor's layout.
  testing::AssertionResult holds(const std::vector<double>& wanted,
                                 const std::vector<double>& bounds) const;

 private:
  template <class F>
  void for_each(F f) const {
    for (index_t i = 0; i < view_.sizes[0] * view_.sizes[1]; ++i) {
      for (index_t row = 0; row < view_.sizes[2]; ++row) {
        for (index_t col = 0; col < view_.sizes[3]; ++col)
          f(place(i / view_.sizes[1], i % view_.sizes[1], row, col));
      }
    }
  }
  void upload();

  const queue& queue_;
  any_tensor view_;
  index_t first_ = 0;
  std::vector<double> values_;
  buffer<std::byte> memory_;
};

struct attention_limits {
  int tokens = 200;
  int width = 256;
};

class attention_case {
 public:
  attention_case(const queue& q, matrix_type type, std::uint32_t seed, attention_limits limits);

  /// Both passes.
  void run(const queue& q) const;
  void check() const;
  std::vector<std::vector<std::byte>> result_bytes() const;

 private:
  struct sizes {
    index_t batch, key_heads, heads, queries, keys, width, value_width;
    std::vector<std::int32_t> query_offsets, key_offsets;
    bool is_packed;
  };
  struct expected;

  static sizes choose_sizes(dice& roll, attention_limits limits);
  void choose_mask(const queue& q);
  void add_query(expected& all, index_t sequence, index_t head, index_t query) const;

  dice roll_;
  matrix_type type_;
  sizes size_;
  test_tensor q_, k_, v_, gradient_, out_, of_q_, of_k_, of_v_;
  std::optional<test_tensor> mask_;
  buffer<std::int32_t> query_offsets_, key_offsets_;
  buffer<double> statistics_;
  attention_options options_;
  std::string description_;
};

}  // namespace tenon::test
