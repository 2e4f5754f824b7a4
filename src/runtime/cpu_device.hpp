#pragma once

#include <memory>

#include "tenon/backend/device.hpp"

namespace tenon::detail {

/// Calls on it are complete when they return.
std::shared_ptr<device> open_cpu(const queue_options& options);

}  // namespace tenon::detail
