#pragma once

#include "tenon/dropin/cute/tensor.hpp"
