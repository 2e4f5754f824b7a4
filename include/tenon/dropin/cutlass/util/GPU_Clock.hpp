#pragma once

#include "tenon/dropin/cutlass/util/sycl_timer.hpp"

struct GPU_Clock : SYCLTimer {};
