// One random call: its layouts, epilogue and way of calling are rolled, and its result is checked.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "support/dice.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/gemm.hpp"

namespace tenon::test {

/// `a` is tf32 for f32 operands with that precision.
struct input_types {
  matrix_type a, b;
};

enum class form : int { single, batch, group, gather, scatter, gather_and_scatter, packed };

struct scenario {
  input_types types;
  /// One shape, unless the form is a group.
  std::vector<problem_shape> shapes;
  form kind = form::single;
  pipeline_choice pipeline = pipeline_choice::automatic;
  /// Otherwise D has the type of the sums, and gets the bare product.
  bool has_epilogue = false;
  /// Whole numbers, whose sums are exact, or else reals of magnitude from 0.5 to 1.
  bool whole_numbers = true;
};

/// Without an epilogue, it also checks that the bound is too tight to hide one lost term.
testing::AssertionResult runs_right(const scenario& plot, dice& roll);

}  // namespace tenon::test
