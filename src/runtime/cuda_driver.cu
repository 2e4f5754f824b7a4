#include "tenon/backend/gpu/device.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

gpu_driver cuda_driver() { return make_gpu_driver(); }

}  // namespace detail
TENON_END_NAMESPACE
