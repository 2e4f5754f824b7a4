#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/stream_users.hpp"
#include "tenon/block/dynamic_matrix.hpp"
#include "tenon/block/quantized_view.hpp"
#include "tenon/gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct packed_state : std::enable_shared_from_this<packed_state> {
  explicit packed_state(const queue& q)
      : users(q, device_of(q).has_allocator() ? stream_users::ordered_after::own_stream
                                              : stream_users::ordered_after::whole_device) {}

  bool is_quantized() const { return codes.table != nullptr; }

  std::string device;
  /// Of the original, without its data.
  any_const_view shape;
  float_precision precision = float_precision::full;
  dynamic_matrix matrix;
  /// Of a quantized_matrix, whose `matrix` is only a shape.
  code_matrix codes;
  std::optional<buffer<std::byte>> memory;
  /// In the place of `memory`, the state whose codes this one shares.
  std::shared_ptr<const packed_state> owner;
  mutable stream_users users;
};

}  // namespace detail
TENON_END_NAMESPACE
