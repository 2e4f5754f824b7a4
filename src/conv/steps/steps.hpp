// The parallel steps that work on positions and row numbers. One compilation of them serves the CPU
// and CUDA. Their arguments have been checked.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/block/gather/lists.hpp"
#include "tenon/conv/points.hpp"
#include "tenon/conv/sparse.hpp"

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
/// `count` numbers, of which the first `counting` go up from 0, and the rest are -1.
numbers counted(const queue& q, index_t count, index_t counting);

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
/// With `skips_marked`, a site whose batch number is not 0 gets -1.
numbered_sites number_sites(const queue& q, const sites& given, bool skips_marked);

/// A table has a row for each result, which names the row that each tap reads, or -1.
struct conv_sites {
  sites inputs, outputs;  ///< Submanifold convolution has no outputs of its own.
  numbers table;
};
conv_sites connect_sites(const queue& q, const matrix_view<const std::int32_t>& coords,
                         const conv_geometry& geometry, const conv_geometry::sizes& output_grid);
numbers reverse_table(const queue& q, const numbers& table, int taps, index_t sources);

struct tile_form {
  numbers rows, used, sources;
};
struct pair_form {
  offsets starts;
  numbers rows, sources;
};
tile_form as_tiles(const queue& q, const numbers& table, int taps);
pair_form as_pairs(const queue& q, const numbers& table, int taps);

void find_maxima(const queue& q, const numbers& table, int taps, const any_const_view& features,
                 const any_view& out);
void route_to_maxima(const queue& q, const numbers& reversed, int taps,
                     const any_const_view& features, const any_const_view& out,
                     const any_const_view& gradient, const any_view& result);

voxel_grid find_voxels(const queue& q, const any_const_view& points, double size);
search_result find_neighbours(const queue& q, const any_const_view& points,
                              const any_const_view& queries, double radius,
                              const search_options& options);

/// The first place at which a list breaks each rule, if it does.
struct list_faults {
  std::optional<index_t> split, index, kernel_index;
};
/// Either array of indices may be null.
list_faults find_faults(const queue& q, const neighbour_list& list, index_t points,
                        const std::int32_t* kernel_index, index_t taps);
inverted_neighbours invert_list(const queue& q, const neighbour_list& list, index_t points);
void add_rows(const queue& q, const any_const_view& values, const std::int64_t* row_splits,
              const any_view& sums);

}  // namespace detail
TENON_END_NAMESPACE
