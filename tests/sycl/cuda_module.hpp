// SYCL kernels that were assembled for NVIDIA's GPUs, launched through CUDA's own runtime.
#pragma once

#include <cstddef>
#include <string>
#include <typeinfo>
#include <vector>

#include "tenon/backend/queue.hpp"

namespace tenon::test {

class cuda_module {
 public:
  /// `name` is that of a folder of cubins, beside the running program.
  explicit cuda_module(const std::string& name);

  struct shape {
    std::size_t groups_x, groups_y, group_size, local_bytes;
  };

  /// Parameters beyond those given are 0. DPC++ names a kernel after its type.
  void launch(const queue& q, const std::string& mangled_type, const shape& size,
              std::vector<const void*> parameters) const;
  void launch(const queue& q, const std::type_info& kernel, const shape& size,
              const std::vector<const void*>& parameters) const {
    launch(q, kernel.name(), size, parameters);
  }

 private:
  std::vector<void*> libraries_;
};

}  // namespace tenon::test
