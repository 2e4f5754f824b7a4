// The parallel steps that work on positions and row numbers. One compilation of them serves the CPU
// and CUDA. Their arguments have been checked.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "conv/steps/late_flag.hpp"
#include "tenon/conv/points.hpp"
#include "tenon/conv/sparse.hpp"
#include "tenon/conv/tap_lists.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

using numbers = pooled_buffer<std::int32_t>;
using offsets = pooled_buffer<std::int64_t>;

/// One value from the device, after its earlier work.
template <class T>
T read_back(const queue& q, const T* at) {
  T value{};
  device_of(q).download(&value, at, sizeof(T));
  return value;
}

/// Replaces each value with the sum of those before it.
void exclusive_scan(const queue& q, std::int64_t* values, index_t count);

/// Sorts both by the low `bits` of the keys, and keeps the order of equal ones.
void sort_by_key(const queue& q, numbers& keys, numbers& values, int bits);

void scan_on_cuda(const queue& q, std::int64_t* values, index_t count);
void sort_on_cuda(const queue& q, numbers& keys, numbers& values, int bits);

numbers filled(const queue& q, index_t count, std::int32_t value);
/// From 0 to count - 1.
numbers counted(const queue& q, index_t count);
/// from[place] for each of `places`.
numbers picked(const queue& q, const numbers& from, const numbers& places);

struct key_groups {
  numbers order;   ///< The places of the keys, by key and then by place.
  offsets starts;  ///< In `order`, for each key below the limit, and then the end.
};
key_groups group_by_key(const queue& q, numbers keys, index_t limit);

/// A cell of a grid, after its batch number.
struct alignas(16) site {
  std::int32_t at[4];
};
using sites = pooled_buffer<site>;

struct numbered_sites {
  sites distinct;  ///< As first met.
  numbers number;  ///< Of each given site.
};
/// A site whose batch number is negative gets -1.
numbered_sites number_sites(const queue& q, const sites& given);

enum class duplicate_rule : int { absent, refused, allowed };

struct map_request {
  conv_geometry geometry;
  duplicate_rule duplicates;
  bool checks_grid;
  conv_geometry::sizes output_grid;  ///< Zeros if there is none.
  std::optional<index_t> batches;    ///< Outputs of any other are dropped.

  int taps() const {
    return static_cast<int>(geometry.kernel[0] * geometry.kernel[1] * geometry.kernel[2]);
  }
  bool is_submanifold() const { return geometry.form == conv_form::submanifold; }
  /// The submanifold form's tap that joins a site to itself.
  int centre() const {
    const conv_geometry::sizes& k = geometry.kernel;
    return static_cast<int>((k[0] / 2 * k[1] + k[1] / 2) * k[2] + k[2] / 2);
  }
};

/// A table has a row for each result, which names the source that each tap reads, or -1.
///
/// Among n inputs with duplicates, a source is the first row of a site, and stands for the sum of
/// all its rows. A centre tap needs that row alone, which is source n + row.
struct conv_sites {
  sites inputs, outputs;  ///< Submanifold convolution has no outputs of its own.
  /// It has a row for each input. So it is a submanifold map's own, and any other's inverse's.
  numbers table;
  late_flag has_duplicates;
  numbers firsts;  ///< The first row of each input's site. Empty if they are known to be distinct.
};
conv_sites connect_sites(const queue& q, const matrix_view<const std::int32_t>& coords,
                         const map_request& request);
/// The table of the other direction, which has `rows` rows.
numbers reverse_table(const queue& q, const conv_sites& found, const map_request& request,
                      index_t rows);
/// With rows in the place of sources.
void export_table(const queue& q, const numbers& table, index_t sources, std::int32_t* to);

struct tile_form {
  numbers rows, used, sources;
};
struct pair_form {
  int run;
  offsets starts;
  numbers rows, sources;
};
tile_form as_tiles(const queue& q, const numbers& table, int taps);
pair_form as_pairs(const queue& q, const numbers& table, int taps);
/// as_pairs(reverse_table(...)) for a map with outputs of its own. That table would be mostly -1,
/// and for a large kernel many times the size of the pairs.
pair_form as_reversed_pairs(const queue& q, const conv_sites& found, int taps);

/// The rows that each source stands for. Without duplicates its pointers are null.
struct site_groups {
  const std::int32_t* members = nullptr;
  const std::int64_t* starts = nullptr;
  index_t rows = 0;

  template <class F>
  TENON_INLINE void for_each_row(index_t source, F f) const {
    if (members == nullptr) return f(source);
    if (source >= rows) return f(source - rows);
    if (starts[source + 1] - starts[source] < 2) return f(source);
    for (index_t i = starts[source]; i < starts[source + 1]; ++i) f(members[i]);
  }
};
/// Gives each source a row of `merged`, which has as many as `features` or twice that.
void merge_rows(const queue& q, const site_groups& groups, const any_const_view& features,
                const any_view& merged);

/// A table with the groups of its sources.
struct pooling_table {
  const std::int32_t* entries;
  int taps;
  site_groups groups;
};
void find_maxima(const queue& q, const pooling_table& table, const any_const_view& features,
                 const any_view& out);
void route_to_maxima(const queue& q, const pooling_table& reversed, const any_const_view& features,
                     const any_const_view& out, const any_const_view& gradient,
                     const any_view& result);

voxel_grid find_voxels(const queue& q, const any_const_view& points, const voxel_size& size,
                       const std::vector<index_t>& point_splits);
void average_rows(const queue& q, const std::int64_t* cell_of_point, const any_const_view& features,
                  const any_view& means);
void fill_bins(const queue& q, const any_const_view& points, const bin_layout& layout,
               const bin_output& output);

/// The points within a radius, or else the k nearest.
struct search_request {
  const char* call;
  any_const_view points, queries;
  double radius;
  std::optional<index_t> k;
};
void find_neighbours(const queue& q, const search_request& request, const search_options& options,
                     const search_output& output);

/// The first place at which a list breaks each rule, if it does.
struct list_faults {
  std::optional<index_t> split, index, kernel_index, extent;
};
/// What a list's pairs refer to. Any of its arrays may be null.
struct list_targets {
  index_t points = 0;
  const std::int32_t* kernel_index = nullptr;
  index_t taps = 0;
  any_const_view extents = {};
};
list_faults find_faults(const queue& q, const neighbour_list& list, const list_targets& targets);
inverted_neighbours invert_list(const queue& q, const neighbour_list& list, index_t points);
void add_rows(const queue& q, const any_const_view& values, const std::int64_t* row_splits,
              const any_view& sums);

}  // namespace detail
TENON_END_NAMESPACE
