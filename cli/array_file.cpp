#include "array_file.hpp"

#include <cstring>
#include <functional>
#include <numeric>

#include "rounding.hpp"

namespace tenon::cli {
namespace {

std::vector<std::byte> from_fortran_order(const std::vector<std::byte>& data,
                                          const std::vector<index_t>& shape, std::size_t size) {
  std::vector<std::byte> result(data.size());
  for (std::size_t from = 0; from < data.size() / size; ++from) {
    std::size_t to = 0, rest = from;
    for (const std::size_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&result[to * size], &data[from * size], size);
  }
  return result;
}

}  // namespace

array_file::array_file(const std::string& path, std::size_t least, std::size_t most,
                       const char* rule)
    : reader_(path) {
  if (shape().size() < least || shape().size() > most) {
    detail::reject(path, " holds a ", shape().size(), "-D array of shape ",
                   detail::format_shape(shape()), ", but ", rule, ". Reshape it.");
  }
}

double array_file::elements() const {
  return std::accumulate(shape().begin(), shape().end(), 1.0, std::multiplies<>());
}

std::string array_file::describe() const {
  std::string text = detail::message(name(), " is ", rows());
  for (std::size_t i = 1; i < shape().size(); ++i) text += detail::message(" x ", shape()[i]);
  return text;
}

measure::host_matrix array_file::read_as(matrix_type rounded) {
  return round_to({type(), rows(), cols(), reader_.header().fortran_order, reader_.read_data()},
                  rounded, name());
}

measure::host_matrix array_file::read_rows_as(matrix_type rounded) {
  std::vector<std::byte> data = reader_.read_data();
  if (reader_.header().fortran_order) data = from_fortran_order(data, shape(), size_of(type()));
  const index_t joined = static_cast<index_t>(data.size() / size_of(type())) / cols();
  return round_to({type(), joined, cols(), false, std::move(data)}, rounded, name());
}

}  // namespace tenon::cli
