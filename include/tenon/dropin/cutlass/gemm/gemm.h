#pragma once

#include "tenon/dropin/cutlass/gemm/kernel/gemm_universal.hpp"
