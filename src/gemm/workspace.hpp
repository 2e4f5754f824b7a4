// A view of a queue whose scratch memory is one block, so that a call can be taken through the
// phases of a plan.
#pragma once

#include <cstddef>
#include <memory>

#include "tenon/backend/queue.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Each pass must make the same calls, so that it is given the same addresses.
class workspace {
 public:
  using pass = function_ref<const queue&>;

  explicit workspace(const queue& q);

  /// The bytes that `work` needs, in a block of any alignment. It does nothing on the device.
  std::size_t measure(pass work);
  /// Puts the tables of `work` in a block of that size.
  void initialise(void* memory, pass work);
  void run(pass work);

 private:
  class block_device;

  std::shared_ptr<block_device> device_;
  queue queue_;
};

}  // namespace detail
TENON_END_NAMESPACE
