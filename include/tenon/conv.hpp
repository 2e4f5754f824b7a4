// Convolutions on point clouds. Including this header instantiates no kernel.
#pragma once

#include "tenon/conv/cloud.hpp"
#include "tenon/conv/continuous.hpp"
#include "tenon/conv/points.hpp"
#include "tenon/conv/sparse.hpp"
#include "tenon/sycl/conv.hpp"
