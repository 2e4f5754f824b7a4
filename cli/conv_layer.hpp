// The features and weights of `tenon conv`: from files, or else its defaults.
#pragma once

#include <optional>

#include "array_file.hpp"
#include "commands.hpp"
#include "tenon/conv/sparse.hpp"

namespace tenon::cli {

class conv_layer {
 public:
  /// Reads and checks the headers only.
  explicit conv_layer(const conv_arguments& arguments);

  matrix_type type() const { return type_; }
  const conv_geometry& geometry() const { return geometry_; }
  index_t taps() const { return geometry_.kernel[0] * geometry_.kernel[1] * geometry_.kernel[2]; }
  index_t inputs() const { return inputs_; }
  index_t outputs() const { return outputs_; }

  /// For features from the cloud's fields.
  void take_channels(index_t channels);

  /// Refuses features with another number of rows, and work that no memory holds.
  void check_fits(index_t voxels, index_t points) const;

  /// Ones by default.
  measure::host_matrix read_features(index_t voxels);
  /// One tap's matrix below another's. By default each is the identity, which sums each channel.
  measure::host_matrix read_weights();

 private:
  std::optional<array_file> features_, weights_;
  matrix_type type_ = matrix_type::fp32;
  conv_geometry geometry_;
  index_t inputs_ = 1, outputs_ = 1;
};

}  // namespace tenon::cli
