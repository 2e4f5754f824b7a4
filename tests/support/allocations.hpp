// Counting the process's calls for heap memory.
#pragma once

#include <cstddef>

namespace tenon::test {

bool counts_allocations();

/// Of operator new and posix_memalign, through which Tenon takes all its host memory.
std::size_t allocations_so_far();

}  // namespace tenon::test
