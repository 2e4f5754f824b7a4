#pragma once

#include "tenon/dropin/cutlass/gemm/device/gemm_universal_adapter.h"
