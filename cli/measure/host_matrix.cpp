#include "measure/host_matrix.hpp"

#include <random>

namespace tenon::measure {

host_matrix host_matrix::zeros(matrix_type type, index_t rows, index_t cols, bool col_major) {
  const std::size_t count =
      detail::checked_bytes(static_cast<std::size_t>(rows), static_cast<std::size_t>(cols));
  return {type, rows, cols, col_major,
          std::vector<std::byte>(detail::checked_bytes(count, size_of(type)))};
}

host_matrix host_matrix::random(matrix_type type, index_t rows, index_t cols, bool col_major,
                                std::uint64_t seed) {
  host_matrix matrix = zeros(stored_as(type), rows, cols, col_major);
  // Knuth's MMIX generator: the largest benchmarks need 10^8 numbers, quickly.
  std::linear_congruential_engine<std::uint64_t, 6364136223846793005U, 1442695040888963407U, 0>
      bits(seed);
  visit_type(type, [&]<class T>(T) {
    for (std::size_t i = 0; i < matrix.bytes.size(); i += sizeof(T)) {
      if constexpr (std::is_integral_v<T>) {
        detail::write_as(&matrix.bytes[i], static_cast<T>(bits() >> 32));
      } else {
        auto value = static_cast<detail::sum_type<T>>(
            static_cast<double>(static_cast<std::int64_t>(bits())) * 0x1p-63);
        if (type == matrix_type::tf32) value = round_to_tf32(static_cast<float>(value));
        detail::write_as(&matrix.bytes[i], convert<T>(value));
      }
    }
  });
  return matrix;
}

double host_matrix::at(index_t row, index_t col) const {
  const auto position = static_cast<std::size_t>(col_major ? col * rows + row : row * cols + col);
  return visit_type(type, [&]<class T>(T) {
    return convert<double>(detail::read_as<T>(&bytes[position * sizeof(T)]));
  });
}

}  // namespace tenon::measure
