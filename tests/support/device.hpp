// The device under test, which the command line chooses.
#pragma once

#include <string>

#include "tenon/backend/queue.hpp"

namespace tenon::test {

/// From --device=ID; "cpu" by default.
const queue& test_queue();

/// From --backend=NAME: an instruction set, a GPU family or a model.
const std::string& test_backend();

/// From --lanes=N,...: the size of a SYCL test's sub-groups. The tests run once for each.
int test_lanes();

/// With --share=I/N, a test whose cases are slow to compile runs every N-th.
bool in_test_share(int number);

}  // namespace tenon::test
