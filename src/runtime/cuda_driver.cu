#include "tenon/backend/gpu/device.hpp"

namespace tenon::detail {

gpu_driver cuda_driver() { return make_gpu_driver(); }

}  // namespace tenon::detail
