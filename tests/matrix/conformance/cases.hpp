// What passes between the conformance suite's checks, which are compiled once, and its kernels,
// which are compiled for each back end.
#pragma once

#include <cstddef>
#include <vector>

#include "tenon/backend/device.hpp"
#include "tenon/core/layout.hpp"
#include "tenon/core/matrix_type.hpp"

namespace tenon::test {

struct tile_spec {
  matrix_type type;
  use role;
  layout order;
  int rows, cols;
};

inline constexpr int local_bytes = 32768;
inline constexpr int most_lanes = 64;

enum class transfer : int {
  load,
  store,
  fill,
  load_checked,
  store_checked,
  fill_checked,
  fill_checked_with_stride
};

/// The tile's side of a transfer is `dense`, row-major, which the coordinate form of apply reads or
/// writes.
struct transfer_call {
  transfer operation;
  std::byte* memory;
  index_t stride;
  layout order;
  index_t height, width, x, y;
  void* dense;
  /// For each lane, how many elements the plain form of apply showed it.
  int* visits;
  /// If not 0, a load reads a copy of this many bytes in local memory, `local_shift` bytes into it.
  int local_copy, local_shift;
};

inline constexpr float fill_constant = 3;
inline constexpr int mad_sub_groups = 4;

/// Each sub-group stores its own row-major D.
struct mad_call {
  const void *a, *b, *c;
  void* d;
  index_t a_stride, b_stride;
  bool in_place;
};

/// Row-major tiles. Without `paired` it is a copy; with, x, y = x + y, x - y through the two-tile
/// apply.
struct copy_call {
  void *from, *to;
  bool paired;
};

/// Row-major tiles. `part` and the block of `whole` change places.
struct slice_call {
  void *whole, *part;
};

struct slice_case {
  tile_spec whole, part;
  int row, col;
  void (*run)(const slice_call&);
};

/// Tiles are row-major. Results are double.
struct reduce_call {
  void* tile;
  const double* offsets;
  /// The rows' sums and maxima, then the columns' sums and minima, each in `most_lanes` places.
  double* results;
};

template <class Call>
struct tile_case {
  std::vector<tile_spec> tiles;
  void (*run)(const Call&);
};

/// Reads `bytes` at `from`, which is aligned to `alignment`, with one ldg.
struct ldg_case {
  std::size_t bytes, alignment;
  void (*run)(const void* from, void* to);
};

struct backend_suite {
  architecture arch = architecture::portable;
  std::vector<tile_case<transfer_call>> transfers, aligned_transfers;
  std::vector<tile_case<mad_call>> mads;
  std::vector<tile_case<copy_call>> copies;
  std::vector<tile_case<reduce_call>> reductions;
  std::vector<slice_case> slices;
  std::vector<ldg_case> read_only_loads;
  /// Each has 16×16 floats to write: see element_kernels.hpp.
  void (*operators)(float*) = nullptr;
  void (*aliases)(float*) = nullptr;
  void (*chain)(float*) = nullptr;
};

/// `make` is called only if the back end is chosen, and so only on a CPU that can run it.
bool register_backend(const char* name, backend_suite (*make)());

/// The suite of the back end that --backend names.
const backend_suite& chosen_suite();

}  // namespace tenon::test
