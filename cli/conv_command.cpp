#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>

#include "coloured_voxels.hpp"
#include "commands.hpp"
#include "conv_layer.hpp"
#include "field_features.hpp"
#include "io/atomic_file.hpp"
#include "io/text_lines.hpp"
#include "resident.hpp"
#include "rounding.hpp"
#include "tenon/conv/cloud.hpp"
#include "tenon/conv/points.hpp"

namespace tenon::cli {
namespace {

using detail::reject;
using measure::host_matrix;

/// The wall time of one step after another.
class step_times {
 public:
  explicit step_times(const queue& q) : queue_(q) {}

  void begin() { start_ = clock::now(); }

  /// Waits for the device, and begins the next step.
  void end(const char* step) {
    queue_.wait();
    const std::chrono::duration<double, std::milli> taken = clock::now() - start_;
    lines_ += fmt::format("{:<12}{:.3f} ms\n", step, taken.count());
    begin();
  }

  const std::string& lines() const { return lines_; }

 private:
  using clock = std::chrono::steady_clock;

  const queue& queue_;
  clock::time_point start_ = clock::now();
  std::string lines_;
};

std::string suffix_of(const std::string& path) {
  return detail::lower_case(std::filesystem::path(path).extension().string());
}

void check_output(const char* flag, const std::string& path, const conv_arguments& arguments) {
  detail::check_writable(path);
  for (const auto& input : {{arguments.cloud}, arguments.features, arguments.weights}) {
    if (input && detail::is_same_file(path, *input))
      reject(flag, " ", path, " would overwrite the input ", *input, ". Choose another name.");
  }
  for (const char* suffix : {".pcd", ".las", ".laz", ".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc",
                             ".csv", ".tsv", ".txt"}) {
    if (suffix_of(path) == suffix)
      reject(flag, " is ", path, ", but ", suffix, " cannot be written. End the name in .npy.");
  }
}

void check_arguments(const conv_arguments& arguments) {
  if (!std::isfinite(arguments.voxel) || arguments.voxel <= 0)
    reject("--voxel is ", arguments.voxel, ", but must be a finite size above 0.");
  check_output("-o", arguments.output, arguments);
  if (!arguments.coords_output) return;
  const std::string& coords = *arguments.coords_output;
  check_output("--coords-out", coords, arguments);
  if (detail::is_same_file(coords, arguments.output))
    reject("-o and --coords-out both name ", coords, ". Give each a file of its own.");
  if (suffix_of(coords) == ".ply")
    reject("--coords-out is ", coords, ", but only -o can be a .ply. End the name in .npy.");
}

/// As f32 or f64, which voxelize takes.
host_matrix take_points(point_cloud cloud, const std::string& path) {
  const index_t count = cloud.size();
  return round_to({cloud.type, count, 3, false, std::move(cloud.bytes)},
                  cloud.type == matrix_type::fp32 ? cloud.type : matrix_type::fp64, path);
}

host_matrix convolve(const queue& q, const neighbour_map& map, host_matrix& features,
                     host_matrix& weights) {
  host_matrix result = host_matrix::zeros(features.type, map.outputs(), weights.cols);
  const resident in(q, features), all_taps(q, weights), out(q, result);
  any_const_view first_tap = all_taps.view();
  first_tap.rows = features.cols;
  sparse_conv(q, map, in.view(), {first_tap, map.taps(), first_tap.rows * first_tap.cols},
              out.view());
  out.bring_back();
  return result;
}

void write_outputs(const conv_arguments& arguments, const std::vector<std::int32_t>& cells,
                   const host_matrix& result) {
  const bool is_ply = suffix_of(arguments.output) == ".ply";
  const std::string head = is_ply ? coloured_voxels(cells, arguments.voxel, result)
                                  : detail::npy_head(result.type, {result.rows, result.cols});
  const std::string coords_head = detail::npy_head(matrix_type::sint32, {result.rows, 3});
  std::vector<detail::file_contents> files{{arguments.output, {std::as_bytes(std::span(head))}}};
  if (!is_ply) files[0].parts.emplace_back(result.bytes);
  if (arguments.coords_output) {
    files.push_back({*arguments.coords_output,
                     {std::as_bytes(std::span(coords_head)), std::as_bytes(std::span(cells))}});
  }
  detail::replace_files(files);
}

/// The report must not end up inside an output.
std::FILE* report_stream(const conv_arguments& arguments) {
  const bool is_taken =
      detail::is_same_file(arguments.output, "/dev/stdout") ||
      (arguments.coords_output && detail::is_same_file(*arguments.coords_output, "/dev/stdout"));
  return is_taken ? stderr : stdout;
}

}  // namespace

void run_conv(const conv_arguments& arguments) {
  check_arguments(arguments);
  std::FILE* const report = report_stream(arguments);
  conv_layer layer(arguments);
  const queue q(arguments.device, {.threads = arguments.threads});

  step_times times(q);
  point_cloud cloud = read_cloud(arguments.cloud, arguments.columns);
  const bool has_fields = !arguments.fields.empty();
  host_matrix fields = select_fields(cloud, arguments.fields, arguments.cloud);
  if (has_fields) layer.take_channels(fields.cols);
  host_matrix points = take_points(std::move(cloud), arguments.cloud);
  times.end("read");
  const voxel_grid grid = voxelize(q, resident(q, points).view(), arguments.voxel);
  times.end("voxelize");

  const index_t voxels = grid.coords().rows;
  layer.check_fits(voxels, points.rows);
  host_matrix features =
      has_fields ? round_to(mean_by_voxel(q, grid, fields), layer.type(), arguments.cloud)
                 : layer.read_features(voxels);
  host_matrix weights = layer.read_weights();

  times.begin();
  const neighbour_map map(q, grid.coords(), layer.geometry());
  times.end("neighbours");
  const host_matrix result = convolve(q, map, features, weights);
  times.end("convolve");

  // Whatever else can fail comes before the files change.
  const index_t pairs = map.pairs();
  const auto not_finite = std::ranges::count(grid.cell_of_point.to_host(), -1);
  times.begin();
  write_outputs(arguments, grid.cells.to_host(), result);
  times.end("write");

  fmt::print(report, "points      {} ({} not finite)\nvoxels      {}\npairs       {}\n{}",
             points.rows, not_finite, voxels, pairs, times.lines());
}

}  // namespace tenon::cli
