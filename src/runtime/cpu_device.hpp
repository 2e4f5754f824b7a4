#pragma once

#include <memory>

#include "tenon/backend/device.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Calls on it are complete when they return.
std::shared_ptr<device> open_cpu(const queue_options& options);

}  // namespace detail
TENON_END_NAMESPACE
