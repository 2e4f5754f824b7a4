// Little-endian f32 with no header, whose width the file can only hint at.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "io/cloud_table.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr bool is_big_endian = std::endian::native == std::endian::big;
constexpr std::size_t widest_guess = 16;

/// Values from all over the file.
class value_sample {
 public:
  explicit value_sample(std::string_view bytes) : step_(1 + bytes.size() / 4 / 4096) {
    // So that it meets every column of every width alike.
    while (std::gcd(step_, std::size_t{2} * 3 * 5 * 7 * 11 * 13) != 1) --step_;
    for (std::size_t at = 0; at < bytes.size(); at += 4 * step_) {
      const double value = read_number(&bytes[at], matrix_type::fp32, is_big_endian);
      values_.push_back(std::isnan(value) ? HUGE_VAL : value);
    }
    std::vector<double> sorted = values_;
    std::ranges::sort(sorted);
    for (const double value : values_) {
      const auto [low, high] = std::equal_range(sorted.begin(), sorted.end(), value);
      const auto twice = (low - sorted.begin()) - (sorted.end() - high);
      ranks_.push_back(static_cast<double>(twice));
    }
  }

  double size() const { return static_cast<double>(values_.size()); }

  /// The share of the ranks' variance that the columns of this width explain, as in the
  /// Kruskal-Wallis test.
  double explained_by(std::size_t width) const {
    double sums[widest_guess] = {}, counts[widest_guess] = {}, total = 0, between = 0;
    for (std::size_t i = 0; i < ranks_.size(); ++i) {
      sums[i * step_ % width] += ranks_[i];
      counts[i * step_ % width] += 1;
      total += ranks_[i] * ranks_[i];
    }
    for (std::size_t i = 0; i < width; ++i) between += sums[i] * sums[i] / std::max(1.0, counts[i]);
    return total == 0 ? 0 : between / total;
  }

  /// The low words of doubles, and swapped bytes, have exponents that no coordinate has.
  bool has_wild_coordinates() const {
    double wild = 0;
    for (std::size_t i = 0; i < values_.size(); i += 2)
      wild += std::isfinite(values_[i]) && values_[i] != 0 && std::abs(std::logb(values_[i])) > 50;
    return wild > 2 + size() / 16;
  }

 private:
  std::size_t step_;
  std::vector<double> values_, ranks_;
};

void check_kitti(std::string_view bytes, const std::string& file) {
  const value_sample sample(bytes);
  if (sample.has_wild_coordinates())
    reject(file,
           " seems not to hold little-endian float32, but perhaps float64. Save it as .npy, or if "
           "it does, give `columns` a point's names.");
  const double by_four = sample.explained_by(4);
  std::size_t best = 4;
  double best_gain = 0;
  for (std::size_t width = 3; width <= widest_guess; ++width) {
    if (bytes.size() / 4 % width != 0) continue;
    const double gain = sample.explained_by(width) - by_four;
    // A lidar's beams take turns, so a multiple of the true width explains a little more.
    if (width % 4 == 0 && gain < 0.3 * (1 - by_four)) continue;
    // Far in the tail of chi-squared. A multiple of an earlier width must beat that by as much.
    if (sample.size() * (gain - best_gain) < 20 + 2 * static_cast<double>(width)) continue;
    best = width;
    best_gain = gain;
  }
  if (best != 4)
    reject(file, " seems to have ", best,
           " values a point, where KITTI's files have 4. Give `columns` their names, with x, y and "
           "z among them.");
}

}  // namespace

point_cloud parse_bin(std::string_view bytes, const name_list& columns, const std::string& file) {
  for (const std::string_view start : {"ply\n", "ply\r", "# .PCD", "\x93NUMPY", "LASF"}) {
    if (bytes.starts_with(start))
      reject(file, " has the header of another format, but a .bin has none. Correct its suffix.");
  }
  name_list names = columns;
  if (columns.empty()) names = {"x", "y", "z", "intensity"};
  if (columns.empty() && lower_case(file).ends_with(".pcd.bin")) names.emplace_back("ring");
  if (!names_all_axes(names))
    reject(file, " has no header, so `columns` must name each value, with x, y and z among them.");
  const std::size_t stride = 4 * names.size();
  if (bytes.size() % stride != 0)
    reject(file, " is truncated, or has another width: it has ", bytes.size(),
           " bytes, but a point takes ", stride, ". Give `columns` a name for each value.");
  if (columns.empty() && names.size() == 4) check_kitti(bytes, file);

  std::vector<cloud_field> table;
  for (std::size_t i = 0; i < names.size(); ++i) {
    table.push_back({names[i], matrix_type::fp32});
    append_stored(table.back(), &bytes[4 * i], bytes.size() / stride, stride, 1, is_big_endian);
  }
  return to_cloud(std::move(table), name_list{}, file);
}

}  // namespace detail
TENON_END_NAMESPACE
