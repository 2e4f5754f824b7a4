// The device under test, which the command line chooses.
#pragma once

#include <string>

#include "tenon/backend/queue.hpp"

namespace tenon::test {

/// From --device=ID; "cpu" by default.
const queue& test_queue();

/// From --backend=NAME: an instruction set, a GPU family or a model.
const std::string& test_backend();

}  // namespace tenon::test
