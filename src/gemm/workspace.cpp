#include "gemm/workspace.hpp"

#include <cstdint>
#include <utility>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::uintptr_t alignment = 256;

}  // namespace

class workspace::block_device final : public device {
 public:
  explicit block_device(queue q) : queue_(std::move(q)), inner_(device_of(queue_)) {}

  /// Starts a pass from the beginning of the block.
  void begin(plan_phase phase) {
    phase_ = phase;
    used_ = 0;
  }
  void use(void* memory) { base_ = round_up(reinterpret_cast<std::uintptr_t>(memory), alignment); }
  std::size_t used() const { return used_; }

  void* allocate_scratch(std::size_t bytes) override {
    const std::size_t end = checked_bytes(used_ + round_up(bytes, alignment), 1);
    return reinterpret_cast<void*>(base_ + std::exchange(used_, end));
  }
  void deallocate_scratch(void* /*memory*/) noexcept override {}

  void upload(void* to, const void* from, std::size_t bytes) override {
    inner_.upload(to, from, bytes);
  }
  void zero(void* memory, std::size_t bytes) override {
    if (runs_kernels()) inner_.zero(memory, bytes);
  }

  const device_info& info() const override { return inner_.info(); }
  void* stream() const override { return inner_.stream(); }
  void* allocate(std::size_t bytes) override { return inner_.allocate(bytes); }
  void deallocate(void* memory) noexcept override { inner_.deallocate(memory); }
  void copy(void* to, const void* from, std::size_t bytes) override {
    inner_.copy(to, from, bytes);
  }
  bool can_reach(const void* memory) const override { return inner_.can_reach(memory); }
  void wait() override { inner_.wait(); }
  double time(function_ref<> work) override { return inner_.time(work); }

  stream_identity identity() const override { return inner_.identity(); }
  std::unique_ptr<stream_event> record_event() override { return inner_.record_event(); }
  bool is_capturing() const override { return inner_.is_capturing(); }
  void keep_for_graph(const std::shared_ptr<const void>& owner) override {
    inner_.keep_for_graph(owner);
  }

 private:
  queue queue_;
  device& inner_;
  /// Never null, which would mean that there is no table.
  std::uintptr_t base_ = alignment;
  std::size_t used_ = 0;
};

workspace::workspace(const queue& q)
    : device_(std::make_shared<block_device>(q)), queue_(device_) {}

std::size_t workspace::measure(pass work) {
  device_->begin(plan_phase::sizing);
  work(queue_);
  return device_->used() == 0 ? 0 : device_->used() + alignment;
}

void workspace::initialise(void* memory, pass work) {
  if (memory != nullptr) device_->use(memory);
  device_->begin(plan_phase::initialising);
  work(queue_);
}

void workspace::run(pass work) {
  device_->begin(plan_phase::running);
  work(queue_);
}

}  // namespace detail
TENON_END_NAMESPACE
