// How the Hopper pipeline cuts up a problem.
#pragma once

#include "tenon/backend/device.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/core/matrix_type.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Without wgmma, 128 by 256 sums would leave too few registers, so the widest tile is a thin one.
inline constexpr int hopper_thin_rows = 32;

/// Threads read unaligned operands only for this tile, for which they have the registers.
inline constexpr int unaligned_tile_side = 64;

/// The ping-pong kernel and the widest take tiles down to half their width, in steps of an eighth,
/// so that a plan can fill its last wave.
inline constexpr int width_steps = 8;

struct hopper_input {
  /// Whether a cluster of two can share it by multicast.
  bool can_multicast;
  bool k_major;
  /// Whether its lines start in the middle of L2's sectors of 32 bytes.
  bool straddles = false;
  /// Whether only its alignment keeps TMA from it.
  bool is_unaligned = false;
  /// Whether threads must copy it, or it is a group's.
  bool is_irregular = false;
};

struct hopper_body {
  /// Whether it has the ping-pong kernel and the narrowed tiles.
  bool is_plain = false;
  /// How long its epilogue is, beyond the store, in passes like the adding of a bias.
  int epilogue_passes = 0;
};

/// A work-group's tile, and the operand that a cluster of two multicasts, if any.
struct hopper_plan {
  int rows, cols;
  bool multicasts_a, multicasts_b;
  int splits;
  /// Whether threads read unaligned operands, which are otherwise repacked first.
  bool loads_unaligned = false;
  /// Whether each warpgroup takes every other tile, which hides the epilogue.
  bool ping_pongs = false;

  int cluster_size() const { return multicasts_a || multicasts_b ? 2 : 1; }
  int cluster_rows() const { return multicasts_b ? 2 * rows : rows; }
  int cluster_cols() const { return multicasts_a ? 2 * cols : cols; }
};

/// Whether the device is a Hopper, and the sizes fit TMA's coordinates.
TENON_API bool suits_hopper(const device_info& device, const tile_schedule& schedule);

/// The tile, multicast and split that a cost model expects to finish first.
TENON_API hopper_plan plan_for_hopper(const tile_schedule& schedule, matrix_type type,
                                      hopper_input a, hopper_input b, const device_info& device,
                                      hopper_body body = {});

}  // namespace detail
TENON_END_NAMESPACE
