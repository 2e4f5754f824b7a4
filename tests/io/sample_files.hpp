// Random clouds, written in the many ways that each format allows.
#pragma once

#include <string>
#include <vector>

#include "support/dice.hpp"

namespace tenon::test {

struct sample_file {
  std::string bytes;
  /// What a reader must give.
  matrix_type type = matrix_type::fp64;
  std::vector<double> coordinates;
  std::vector<double> normals = {};  ///< The field normal_x, if there is one.
  /// Every shorter start of the file lacks a value.
  std::size_t shortest = 0;
};

sample_file random_ply(dice& random);
sample_file random_pcd(dice& random);
sample_file random_npy(dice& random);

}  // namespace tenon::test
