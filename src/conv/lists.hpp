// Lists of neighbours that a caller has given.
#pragma once

#include "conv/checks.hpp"
#include "conv/steps/steps.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Reads all of the list, which waits for a GPU. The extents have been given to `call`.
void check_list(conv_call& call, const queue& q, const neighbour_list& list,
                const list_targets& targets);

/// For a list that has been checked, on any device.
inverted_neighbours invert_checked(const queue& q, const neighbour_list& list, index_t points);

}  // namespace detail
TENON_END_NAMESPACE
