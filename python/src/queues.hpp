// Where a call runs: on which stream, or with how many threads.
#pragma once

#include "array.hpp"
#include "tenon/backend/queue.hpp"
#include "tenon/core/function_ref.hpp"

namespace tenon::python {

/// 0 returns to the default.
void set_num_threads(int count);
int get_num_threads();

/// Calls work(queue) without the GIL, on the array's device and in its library's order. `terms` is
/// about how many products the work adds up. A GPU's memory comes from the library. A CPU's scratch
/// memory does not, since the libraries would take fresh pages for each call.
void run_beside(const array& model, double terms, detail::function_ref<const queue&> work);

/// The same for work that makes a lasting object, whose memory is the library's on a CPU too.
void make_beside(const array& model, detail::function_ref<const queue&> work);

}  // namespace tenon::python
