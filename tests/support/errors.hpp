#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tenon/core/error.hpp"

namespace tenon::test {

/// Whether `call` throws a tenon::error of this kind whose message contains `words`.
template <class Call>
testing::AssertionResult fails_with(const std::string& words, const Call& call,
                                    error_kind kind = error_kind::invalid_argument) {
  try {
    call();
  } catch (const error& problem) {
    if (problem.kind() == kind && std::string(problem.what()).find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "another error: " << problem.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace tenon::test
