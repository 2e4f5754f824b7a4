#pragma once

#include <new>
#include <stdexcept>

#include "tenon/core/error.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Calls f, and turns a container's failure to grow into the error that callers are promised.
template <class F>
void reporting_host_memory(F f) {
  try {
    f();
  } catch (const std::bad_alloc&) {
    throw error(error_kind::out_of_memory, "tenon: the host is out of memory.");
  } catch (const std::length_error&) {
    throw error(error_kind::out_of_memory, "tenon: a table would exceed any memory.");
  }
}

}  // namespace detail
TENON_END_NAMESPACE
