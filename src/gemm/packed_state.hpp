#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/stream_users.hpp"
#include "tenon/block/dynamic_matrix.hpp"
#include "tenon/gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct packed_state : std::enable_shared_from_this<packed_state> {
  explicit packed_state(const queue& q)
      : users(q, device_of(q).has_allocator() ? stream_users::ordered_after::own_stream
                                              : stream_users::ordered_after::whole_device) {}

  std::string device;
  /// Of the original, without its data.
  any_const_view shape;
  float_precision precision = float_precision::full;
  dynamic_matrix matrix;
  std::optional<buffer<std::byte>> memory;
  mutable stream_users users;
};

}  // namespace detail
TENON_END_NAMESPACE
