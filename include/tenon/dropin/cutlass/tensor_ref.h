#pragma once

#include "tenon/dropin/cutlass/tensor_view.h"
