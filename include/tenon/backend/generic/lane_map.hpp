// Which lane of a sub-group holds which element of a tile.
#pragma once

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A block-cyclic distribution of a tile's rows, or columns: blocks of Run go in turn to Lanes
/// lanes, whose ids are LaneStep apart. A local index numbers one lane's positions from 0.
template <int Run, int Lanes = 1, int LaneStep = 1>
struct axis_map {
  static constexpr int run = Run;
  static constexpr int lanes = Lanes;
  static constexpr int lane_step = LaneStep;
  static constexpr int span = Run * Lanes;

  TENON_INLINE static constexpr int position(int lane, int local) {
    return lane / LaneStep % Lanes * Run + (local / Run * span + local % Run);
  }
  TENON_INLINE static constexpr int local_index(int position) {
    return position / span * Run + position % Run;
  }
  /// This axis's term in the id of the lane that holds `position`. The id is the sum of both axes'
  /// terms.
  TENON_INLINE static constexpr int owner(int position) {
    return position / Run % Lanes * LaneStep;
  }
  /// How many local indices cover `extent` positions, padding included.
  TENON_INLINE static constexpr int local_count(int extent) { return ceil_div(extent, span) * Run; }
};

/// One span of rows by one span of columns is an atom. A tile is a row-major grid of atoms, and a
/// lane's part of an atom fills consecutive slots, column by column.
template <class RowMap, class ColMap>
struct lane_map {
  using row_map = RowMap;
  using col_map = ColMap;
  static constexpr int lanes = RowMap::lanes * ColMap::lanes;
  static constexpr int atom_slots = RowMap::run * ColMap::run;
};

}  // namespace detail
TENON_END_NAMESPACE
