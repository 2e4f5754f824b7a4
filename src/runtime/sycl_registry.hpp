// Kernels that a SYCL program has compiled for itself, and hands to the library as it starts.
#pragma once

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Entry>
class sycl_registry {
 public:
  static void add(const Entry& entry) {
    const std::scoped_lock lock(all().mutex);
    all().entries.push_back(entry);
  }

  /// The first for which `suits` is true.
  template <class Suits>
  static std::optional<Entry> find(Suits suits) {
    const std::scoped_lock lock(all().mutex);
    const auto found = std::ranges::find_if(all().entries, suits);
    return found == all().entries.end() ? std::nullopt : std::optional(*found);
  }

 private:
  struct list {
    std::mutex mutex;
    std::vector<Entry> entries;
  };

  static list& all() {
    static list one;
    return one;
  }
};

}  // namespace detail
TENON_END_NAMESPACE
