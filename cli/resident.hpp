// The memory of a command's matrices, on the host and on its device.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>

#include "measure/host_matrix.hpp"

namespace tenon::cli {

/// A host matrix where a queue's kernels can reach it.
class resident {
 public:
  resident(const queue& q, measure::host_matrix& matrix) : queue_(q), matrix_(matrix) {
    if (q.kind() != device_kind::cpu) copy_.emplace(q, matrix.bytes);
  }

  any_view view() const { return matrix_.view_of(copy_ ? copy_->data() : matrix_.bytes.data()); }

  void bring_back() const {
    if (copy_) queue_.copy(matrix_.bytes.data(), copy_->data(), copy_->size());
    queue_.wait();
  }

 private:
  const queue& queue_;
  measure::host_matrix& matrix_;
  std::optional<buffer<std::byte>> copy_;
};

/// Refuses `work` that needs more bytes than the host has, before the system ends the process.
inline void check_host_memory(const std::string& work, double needed) {
  const auto present = static_cast<double>(queue("cpu").info().memory_bytes);
  if (needed <= present) return;
  detail::reject(fmt::format("{} needs {:.3g} GB of memory, but this machine has {:.3g} GB.", work,
                             needed / 1e9, present / 1e9));
}

}  // namespace tenon::cli
