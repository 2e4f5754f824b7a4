#include "conv_layer.hpp"

#include "resident.hpp"

namespace tenon::cli {
namespace {

using detail::reject;
using measure::host_matrix;

void set_to_one(host_matrix& matrix, index_t position) {
  std::byte* const at = &matrix.bytes[position * size_of(matrix.type)];
  matrix.type == matrix_type::fp64 ? detail::write_as(at, 1.0) : detail::write_as(at, 1.0F);
}

}  // namespace

conv_layer::conv_layer(const conv_arguments& arguments) {
  if (arguments.features) {
    const array_file& file =
        features_.emplace(*arguments.features, 1, 2, "features are [voxels] or [voxels, channels]");
    if (file.cols() == 0) reject(file.describe(), ", but features need at least one channel.");
    if (file.type() == matrix_type::fp64) type_ = file.type();
    inputs_ = outputs_ = file.cols();
  }
  if (arguments.weights) {
    const array_file& file =
        weights_.emplace(*arguments.weights, 5, 5, "weights are [kd, kh, kw, Cin, Cout]");
    const std::vector<index_t>& shape = file.shape();
    if (file.elements() == 0) reject(file.describe(), ", but no size of the weights may be 0.");
    if (features_ && shape[3] != inputs_) {
      reject("the channels do not fit: ", features_->describe(), " and ", file.describe(),
             ", but weights are [kd, kh, kw, Cin, Cout], and Cin must be ", inputs_, ".");
    }
    if (file.type() == matrix_type::fp64) type_ = file.type();
    geometry_.kernel = {shape[0], shape[1], shape[2]};
    inputs_ = shape[3];
    outputs_ = shape[4];
  }
}

void conv_layer::take_channels(index_t channels) {
  if (weights_ && inputs_ != channels)
    reject("the channels do not fit: --fields gives ", channels, " and ", weights_->describe(),
           ", but weights are [kd, kh, kw, Cin, Cout].");
  if (!weights_) inputs_ = outputs_ = channels;
}

void conv_layer::check_fits(index_t voxels, index_t points) const {
  if (features_ && features_->rows() != voxels) {
    reject(features_->name(), " has ", features_->rows(), " rows, but the cloud's ", points,
           " points make ", voxels,
           " voxels, and features need a row for each voxel. To get the voxels in their order, "
           "run without --features and with --coords-out C.npy.");
  }
  const double rows = voxels, in = inputs_, out = outputs_, tap_count = taps();
  const double values = rows * (in + out) + tap_count * in * out;
  const double map_bytes = rows * tap_count * sizeof(std::int32_t);
  check_host_memory(detail::message("a convolution of ", voxels, " voxels with ", taps(),
                                    " taps, from ", inputs_, " channels to ", outputs_, ","),
                    values * static_cast<double>(size_of(type_)) + map_bytes);
}

host_matrix conv_layer::read_features(index_t voxels) {
  if (features_) return features_->read_rows_as(type_);
  host_matrix ones = host_matrix::zeros(type_, voxels, inputs_);
  for (index_t i = 0; i < voxels * inputs_; ++i) set_to_one(ones, i);
  return ones;
}

host_matrix conv_layer::read_weights() {
  if (weights_) return weights_->read_rows_as(type_);
  host_matrix identities = host_matrix::zeros(type_, taps() * inputs_, outputs_);
  for (index_t row = 0; row < identities.rows; ++row)
    set_to_one(identities, row * outputs_ + row % inputs_);
  return identities;
}

}  // namespace tenon::cli
