// The host's own reading of the contract, against which the kernels are checked.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <ostream>
#include <random>

#include "matrix/conformance/cases.hpp"
#include "measure/host_matrix.hpp"
#include "support/device.hpp"
#include "support/guarded_memory.hpp"

namespace tenon::test {

inline std::ostream& operator<<(std::ostream& out, const tile_spec& tile) {
  return out << name_of(tile.type) << " " << tile.rows << "x" << tile.cols << ", use "
             << static_cast<int>(tile.role) << ", layout " << static_cast<int>(tile.order);
}

inline double get(matrix_type type, const void* array, index_t i) {
  return measure::visit_type(type, [&]<class T>(T) {
    return convert<double>(detail::read_as<T>(static_cast<const T*>(array) + i));
  });
}

inline void set(matrix_type type, void* array, index_t i, double value) {
  measure::visit_type(
      type, [&]<class T>(T) { detail::write_as(static_cast<T*>(array) + i, convert<T>(value)); });
}

inline double rounded(matrix_type type, double value) {
  double room = 0;
  set(type, &room, 0, value);
  return get(type, &room, 0);
}

/// A tile's lines in memory.
struct lines {
  tile_spec tile;
  layout order;

  index_t interleave() const {
    return order == layout::ext_intel_packed
               ? std::max<index_t>(1, 4 / static_cast<index_t>(size_of(tile.type)))
               : 1;
  }
  index_t count() const {
    return order == layout::col_major ? tile.cols : (tile.rows + interleave() - 1) / interleave();
  }
  index_t length() const {
    return order == layout::col_major ? tile.rows : tile.cols * interleave();
  }
  index_t line(index_t row, index_t col) const {
    return order == layout::col_major ? col : row / interleave();
  }
  index_t offset(index_t row, index_t col) const {
    return order == layout::col_major ? row : col * interleave() + row % interleave();
  }
  index_t index(index_t row, index_t col, index_t stride) const {
    return line(row, col) * stride + offset(row, col);
  }
};

/// The cases that this run checks, which are all of them without --share.
template <class Case>
std::vector<Case> share_of(const std::vector<Case>& cases) {
  std::vector<Case> own;
  for (int i = 0; i < std::ssize(cases); ++i) {
    // Moved on by one each round, so that every share has every layout.
    if (in_test_share(i + i / 6)) own.push_back(cases[i]);
  }
  EXPECT_FALSE(own.empty());
  return own;
}

/// Has four guarded blocks, which the device reads and writes directly.
class conformance : public testing::Test {
 protected:
  static constexpr std::size_t block_bytes = 128 << 10;

  void scramble(std::byte* first, std::size_t bytes) {
    for (std::size_t i = 0; i < bytes; ++i) first[i] = static_cast<std::byte>(random());
  }
  double between(double least, double most) {
    return std::uniform_real_distribution<double>(least, most)(random);
  }
  double whole_number(int least, int most) {
    return std::uniform_int_distribution<int>(least, most)(random);
  }

  const guarded_memory first{block_bytes}, second{block_bytes}, third{block_bytes},
      fourth{block_bytes};
  std::mt19937 random{1};
};

}  // namespace tenon::test
