#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <filesystem>

namespace tenon::test {
namespace {

TEST(plugins, each_launch_their_own_kernels_on_every_default_stream) {
  const std::filesystem::path beside =
      std::filesystem::read_symlink("/proc/self/exe").parent_path();
  for (const char* name : {"libplugin.so", "libplugin_again.so"}) {
    void* const plugin = dlopen((beside / name).c_str(), RTLD_NOW);
    ASSERT_NE(plugin, nullptr) << dlerror();
    const auto count = reinterpret_cast<int (*)(void*)>(dlsym(plugin, "count_wrong_elements"));
    for (cudaStream_t stream : {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread})
      EXPECT_EQ(count(stream), 0) << name << ", stream " << stream;
  }
}

}  // namespace
}  // namespace tenon::test
