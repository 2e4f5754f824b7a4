#include "runtime/cpu_device.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <utility>

#include "runtime/cpu_features.hpp"
#include "runtime/cpu_quota.hpp"
#include "runtime/gpu_pointers.hpp"
#include "runtime/per_thread.hpp"
#include "tenon/core/message.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;

std::string processor_name() {
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

std::size_t data_cache_bytes(int level, std::size_t fallback) {
  for (int index = 0; index < 4; ++index) {
    const std::string folder = message("/sys/devices/system/cpu/cpu0/cache/index", index, "/");
    int found_level = 0;
    std::string type;
    std::size_t kibibytes = 0;
    std::ifstream(folder + "level") >> found_level;
    std::ifstream(folder + "type") >> type;
    std::ifstream(folder + "size") >> kibibytes;
    if (found_level == level && type != "Instruction" && kibibytes != 0) return kibibytes << 10;
  }
  const long known = sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE);
  return known > 0 ? static_cast<std::size_t>(known) : fallback;
}

device_info describe_cpu() {
  device_info info;
  info.id = "cpu";
  info.name = processor_name();
  info.arch = best_cpu_architecture();
  info.instruction_set = name_of(info.arch);
  info.memory_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  info.local_memory_bytes = std::size_t{16} << 20;
  info.l1_cache_bytes = data_cache_bytes(1, std::size_t{32} << 10);
  info.l2_cache_bytes = data_cache_bytes(2, std::size_t{512} << 10);
  return info;
}

void* allocate_aligned(std::size_t bytes, std::size_t alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<std::size_t>(bytes, 1)) != 0) {
    throw error(error_kind::out_of_memory,
                message("tenon: allocating ", bytes, " bytes failed on cpu: out of memory."));
  }
  return memory;
}

/// A block of scratch memory, whose first cache line holds its size.
struct free_block {
  void operator()(std::size_t* block) const { std::free(block); }
};
using scratch_block = std::unique_ptr<std::size_t, free_block>;

/// Each thread keeps its largest block, because touching fresh pages costs as much as a mid-sized
/// product.
struct spare_scratch {
  scratch_block block;
};

class cpu_device final : public device {
 public:
  cpu_device(int threads, std::shared_ptr<allocator> memory) : allocator_(std::move(memory)) {
    // Never destroyed, so that a static destructor can open a queue.
    static const device_info* const machine = new device_info(describe_cpu());
    info_ = *machine;
    info_.compute_units = threads;
  }

  const device_info& info() const override { return info_; }
  void* stream() const override { return nullptr; }
  void* allocate(std::size_t bytes) override {
    // Touching small pages for the first time takes longer than most uses of them.
    const std::size_t alignment = bytes < 2 * huge_page ? cache_line : huge_page;
    void* const memory = allocator_ ? allocator_->allocate(std::max<std::size_t>(bytes, 1), nullptr)
                                    : allocate_aligned(bytes, alignment);
    if (alignment == huge_page) {
      const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(memory) % huge_page;
      madvise(static_cast<std::byte*>(memory) + skipped, bytes - skipped, MADV_HUGEPAGE);
    }
    return memory;
  }

  void deallocate(void* memory) noexcept override {
    if (memory != nullptr) allocator_ ? allocator_->deallocate(memory) : std::free(memory);
  }

  void* allocate_scratch(std::size_t bytes) override {
    if (allocator_) return allocate(bytes);
    auto* const spare = of_this_thread<spare_scratch>();
    scratch_block block = spare != nullptr ? std::move(spare->block) : nullptr;
    if (!block || *block < bytes) {
      block.reset();
      // On huge pages, a slab is spread evenly over the sets of the L2 cache.
      const std::size_t alignment = bytes >= huge_page / 4 ? huge_page : cache_line;
      const std::size_t total = round_up(bytes + cache_line, alignment);
      block.reset(static_cast<std::size_t*>(allocate_aligned(total, alignment)));
      if (alignment == huge_page) madvise(block.get(), total, MADV_HUGEPAGE);
      *block = total - cache_line;
    }
    return reinterpret_cast<std::byte*>(block.release()) + cache_line;
  }

  void deallocate_scratch(void* memory) noexcept override {
    if (allocator_) return deallocate(memory);
    scratch_block block(
        reinterpret_cast<std::size_t*>(static_cast<std::byte*>(memory) - cache_line));
    auto* const spare = of_this_thread<spare_scratch>();
    if (spare != nullptr && (!spare->block || *spare->block < *block))
      spare->block = std::move(block);
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    std::memmove(to, from, bytes);
  }
  void zero(void* memory, std::size_t bytes) override { std::memset(memory, 0, bytes); }
  bool can_reach(const void* memory) const override { return !is_in_gpu_memory(memory); }
  void wait() override {}

  double time(function_ref<> work) override {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  device_info info_;
  std::shared_ptr<allocator> allocator_;
};

}  // namespace

std::shared_ptr<device> open_cpu(const queue_options& options) {
  if (options.stream) reject("tenon::queue: a stream was given, but the device is the CPU.");
  return std::make_shared<cpu_device>(
      options.threads != 0 ? options.threads : default_thread_count(), options.allocator);
}

}  // namespace detail
TENON_END_NAMESPACE
