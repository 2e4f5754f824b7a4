#include "sycl/cuda_module.hpp"

#include <cuda_runtime_api.h>

#include <filesystem>
#include <stdexcept>

namespace tenon::test {
namespace {

void check(cudaError_t status, const std::string& action) {
  if (status != cudaSuccess) throw std::runtime_error(action + ": " + cudaGetErrorString(status));
}

}  // namespace

cuda_module::cuda_module(const std::string& name) {
  const auto path = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
  for (const auto& file : std::filesystem::directory_iterator(path)) {
    if (file.path().extension() != ".cubin") continue;
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadFromFile(&library, file.path().c_str(), nullptr, nullptr, 0, nullptr,
                                  nullptr, 0),
          "loading " + file.path().string());
    libraries_.push_back(library);
  }
}

void cuda_module::launch(const queue& q, const std::string& mangled_type, const shape& size,
                         std::vector<const void*> parameters) const {
  cudaKernel_t kernel = nullptr;
  const std::string name = "_ZTS" + mangled_type;
  for (void* const library : libraries_) {
    if (cudaLibraryGetKernel(&kernel, static_cast<cudaLibrary_t>(library), name.c_str()) ==
        cudaSuccess)
      break;
    static_cast<void>(cudaGetLastError());
  }
  if (kernel == nullptr) throw std::runtime_error("no cubin has the kernel " + name);
  static constexpr std::size_t zeros[4] = {};
  parameters.resize(16, zeros);
  check(cudaLaunchKernel(kernel, dim3(size.groups_x, size.groups_y), dim3(size.group_size),
                         const_cast<void**>(parameters.data()), size.local_bytes,
                         static_cast<cudaStream_t>(q.stream())),
        "launching " + name);
}

}  // namespace tenon::test
