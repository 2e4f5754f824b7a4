// The OpenMP threads of the program that Tenon runs in.
#pragma once

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The size of the OpenMP team that a call on this thread may join, if it wants `threads`. With 1,
/// it must open no parallel region.
int host_team_size(int threads);

}  // namespace detail
TENON_END_NAMESPACE
