// All of Tenon's C++ interface.
#pragma once

#include "tenon/block/for_each_tile.hpp"
#include "tenon/conv.hpp"
#include "tenon/gemm.hpp"
#include "tenon/gemm_plan.hpp"
#include "tenon/kernels/fused_gemm.hpp"
#include "tenon/tiles.hpp"
