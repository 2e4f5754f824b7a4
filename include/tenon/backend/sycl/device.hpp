// A sycl::queue as a Tenon device.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <sycl/usm.hpp>
#include <sycl/usm/usm_pointer_info.hpp>
#include <vector>

#include "tenon/backend/sycl/describe.hpp"
#include "tenon/backend/sycl/stream.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

class sycl_device final : public device {
 public:
  sycl_device(const ::sycl::queue& q, int chosen, int offered)
      : stream_(q), info_(describe_sycl_device(q.get_device(), chosen, offered)) {}

  ~sycl_device() override {
    for (const block& own : scratch_) deallocate(own.memory);
  }

  const device_info& info() const override { return info_; }
  void* stream() const override { return &stream_; }

  void* allocate(std::size_t bytes) override {
    if (bytes == 0) return nullptr;
    void* const memory = reporting_sycl(
        "an allocation", [&] { return ::sycl::aligned_alloc_device(64, bytes, stream_.native()); });
    if (memory == nullptr) {
      throw error(error_kind::out_of_memory,
                  message("tenon: ", info_.name, " has no room for ", bytes, " bytes."));
    }
    return memory;
  }

  void deallocate(void* memory) noexcept override {
    try {
      stream_.last_event().wait();
      ::sycl::free(memory, stream_.native());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next wait() reports it.
    }
  }

  // SYCL has no stream-ordered free. Calls run in order, though, so the next one may reuse a block.
  void* allocate_scratch(std::size_t bytes) override {
    const std::scoped_lock lock(scratch_mutex_);
    block* best = nullptr;
    for (block& own : scratch_) {
      if (!own.taken && own.bytes >= bytes && (best == nullptr || own.bytes < best->bytes))
        best = &own;
    }
    if (best == nullptr) {
      const auto idle = std::partition(scratch_.begin(), scratch_.end(),
                                       [](const block& own) { return own.taken; });
      std::for_each(idle, scratch_.end(), [&](const block& own) { deallocate(own.memory); });
      scratch_.erase(idle, scratch_.end());
      scratch_.reserve(scratch_.size() + 1);
      best = &scratch_.emplace_back(block{allocate(std::max<std::size_t>(bytes, 1)), bytes, false});
    }
    best->taken = true;
    return best->memory;
  }

  void deallocate_scratch(void* memory) noexcept override {
    const std::scoped_lock lock(scratch_mutex_);
    for (block& own : scratch_) {
      if (own.memory == memory) own.taken = false;
    }
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    stream_.submit("a copy", [&](::sycl::handler& handler) { handler.memcpy(to, from, bytes); });
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    copy(to, from, bytes);
    wait();
  }
  void download(void* to, const void* from, std::size_t bytes) override { upload(to, from, bytes); }

  void zero(void* memory, std::size_t bytes) override {
    stream_.submit("clearing memory",
                   [&](::sycl::handler& handler) { handler.memset(memory, 0, bytes); });
  }

  bool can_reach(const void* memory) const override {
    const ::sycl::queue& q = stream_.native();
    return q.get_device().has(::sycl::aspect::usm_system_allocations) ||
           ::sycl::get_pointer_type(memory, q.get_context()) != ::sycl::usm::alloc::unknown;
  }

  void wait() override {
    reporting_sycl("earlier work on this queue", [&] { stream_.last_event().wait_and_throw(); });
  }

  double time(function_ref<> work) override {
    wait();
    const auto start = std::chrono::steady_clock::now();
    work();
    wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  struct block {
    void* memory;
    std::size_t bytes;
    bool taken;
  };

  mutable sycl_stream stream_;
  device_info info_;
  std::mutex scratch_mutex_;
  std::vector<block> scratch_;
};

template <>
struct native_queue<::sycl::queue> {
  static std::shared_ptr<device> open(const ::sycl::queue& q) {
    return reporting_sycl("opening a queue", [&] {
      return std::make_shared<sycl_device>(q, native_target::chosen, native_target::offered);
    });
  }
};

}  // namespace detail
TENON_END_NAMESPACE
