#pragma once

#include "tenon/dropin/sycl/ext/oneapi/matrix/matrix.hpp"
