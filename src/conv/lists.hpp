// Lists of neighbours that a caller has given.
#pragma once

#include "conv/checks.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Reads all of the list, which waits for a GPU. `kernel_index` may be null.
void check_list(conv_call& call, const queue& q, const neighbour_list& list, index_t points,
                const std::int32_t* kernel_index = nullptr, index_t taps = 0);

/// For a list that has been checked, on any device.
inverted_neighbours invert_checked(const queue& q, const neighbour_list& list, index_t points);

}  // namespace detail
TENON_END_NAMESPACE
