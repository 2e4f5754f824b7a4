#include "coloured_voxels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace tenon::cli {
namespace {

using colour = std::array<std::uint8_t, 3>;

std::vector<double> shown_values(const measure::host_matrix& result) {
  std::vector<double> values(result.rows);
  for (index_t row = 0; row < result.rows; ++row) {
    values[row] = result.at(row, 0);
    for (index_t col = 1; col < result.cols; ++col)
      values[row] = std::hypot(values[row], result.at(row, col));
  }
  return values;
}

/// From violet for the least finite value to yellow for the most.
class colour_scale {
 public:
  explicit colour_scale(const std::vector<double>& values) {
    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      least_ = std::min(least_, value);
      most_ = std::max(most_, value);
    }
  }

  std::string legend() const {
    if (least_ > most_) return "no value is finite";
    return fmt::format("values go from {} (violet) to {} (yellow)", least_, most_);
  }

  colour operator()(double value) const {
    // Lightness rises throughout, so the order survives colour blindness and printing in grey.
    constexpr std::array<colour, 5> stops{
        {{70, 10, 90}, {60, 80, 140}, {30, 145, 140}, {95, 200, 100}, {250, 230, 40}}};
    constexpr colour not_finite{255, 0, 0};
    if (!std::isfinite(value)) return not_finite;
    // Halves, since the whole range may overflow.
    const double range = most_ / 2 - least_ / 2;
    const double place = (range > 0 ? (value / 2 - least_ / 2) / range : 0.5) * (stops.size() - 1);
    const std::size_t below = std::min(static_cast<std::size_t>(place), stops.size() - 2);
    colour blend{};
    for (std::size_t i = 0; i < blend.size(); ++i)
      blend[i] = std::lround(std::lerp(stops[below][i], stops[below + 1][i], place - below));
    return blend;
  }

 private:
  double least_ = std::numeric_limits<double>::infinity(), most_ = -least_;
};

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

std::string coloured_voxels(std::span<const std::int32_t> cells, double voxel_size,
                            const measure::host_matrix& result) {
  const auto centre = [&](std::int32_t cell) { return (cell + 0.5) * voxel_size; };
  // Every viewer reads floats, but they would move a survey's voxels onto one another.
  const bool floats_suffice = std::ranges::all_of(cells, [&](std::int32_t cell) {
    return std::abs(static_cast<float>(centre(cell)) - centre(cell)) <= voxel_size / 1000;
  });
  const std::vector<double> values = shown_values(result);
  const colour_scale scale(values);
  std::string bytes = fmt::format(
      "ply\nformat binary_{0}_endian 1.0\ncomment voxels of size {1}; {2}\nelement vertex {3}\n"
      "property {4} x\nproperty {4} y\nproperty {4} z\n"
      "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n",
      std::endian::native == std::endian::little ? "little" : "big", voxel_size, scale.legend(),
      values.size(), floats_suffice ? "float" : "double");
  for (std::size_t row = 0; row < values.size(); ++row) {
    for (const std::int32_t cell : cells.subspan(3 * row, 3))
      floats_suffice ? append(bytes, static_cast<float>(centre(cell)))
                     : append(bytes, centre(cell));
    append(bytes, scale(values[row]));
  }
  return bytes;
}

}  // namespace tenon::cli
