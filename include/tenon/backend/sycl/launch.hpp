// Launch on a SYCL queue.
#pragma once

#include <climits>
#include <cstddef>
#include <sycl/accessor.hpp>
#include <sycl/ext/intel/experimental/grf_size_properties.hpp>
#include <sycl/handler.hpp>
#include <sycl/nd_range.hpp>

#include "tenon/backend/grid.hpp"
#include "tenon/backend/groups.hpp"
#include "tenon/backend/sycl/device.hpp"

#ifdef TENON_SYCL_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

struct alignas(64) local_line {
  std::byte bytes[64];
};

TENON_INLINE std::byte* bytes_of(const ::sycl::local_accessor<local_line>& local) {
  return local.get_multi_ptr<::sycl::access::decorated::no>().get()->bytes;
}

template <class Kernel>
struct sycl_entry {
  Kernel kernel;
  grid groups;
  index_t first;
  ::sycl::local_accessor<local_line> local;

  [[sycl::reqd_sub_group_size(work_item::lanes)]] void operator()(::sycl::nd_item<1> item) const {
    run(item);
  }

  TENON_INLINE void run(::sycl::nd_item<1> item) const {
    run_as(item, work_item(item, bytes_of(local)));
  }

  template <class Item>
  TENON_INLINE void run_as(::sycl::nd_item<1> item, const Item& own) const {
    index_t number = first + static_cast<index_t>(item.get_group(0));
    const index_t z = divmod(number, groups.size[2]);
    const index_t y = divmod(number, groups.size[1]);
    const index_t id[3] = {number, y, z};
    [[clang::always_inline]] kernel(basic_work_group<Item>(own, id, groups.size));
  }
};

/// A kernel that calls this gets an image of its own, which no other device ever compiles. The
/// kernel property of that name does not do that.
[[sycl::device_has(::sycl::aspect::gpu, ::sycl::aspect::ext_intel_matrix)]] inline void
needs_xmx() {}

/// A pass for a named GPU must not ask for those aspects. DPC++ does not know that the GPU has
/// them, and would drop the kernel.
template <int Lanes>
TENON_INLINE void keep_to_xmx() {
  if constexpr (!native_target::names(Lanes == 8 ? architecture::intel_xmx8
                                                 : architecture::intel_xmx16))
    needs_xmx();
}

/// Whether this pass has code for XMX with that many columns.
template <int Lanes>
constexpr bool pass_serves_xmx =
    spirv_architecture == architecture::sycl_emulated ||
    spirv_architecture == (Lanes == 8 ? architecture::intel_xmx8 : architecture::intel_xmx16);

// A pass for NVIDIA or AMD objects to the size, but its copy of this kernel is never launched.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wincorrect-sub-group-size"
/// A kernel of tenon::work_group, for XMX with 16 columns.
template <class Kernel>
struct xmx_twin_entry : sycl_entry<Kernel> {
  [[sycl::reqd_sub_group_size(16)]] void operator()(
      [[maybe_unused]] ::sycl::nd_item<1> item) const {
    keep_to_xmx<16>();
#ifdef TENON_XMX_PASS
    if constexpr (pass_serves_xmx<16>)
      this->run_as(item, work_item(item, bytes_of(this->local), true));
#endif
  }
};
#pragma clang diagnostic pop

/// A pipeline's kernel. Its sums need the large register file.
template <class Kernel, int Lanes>
struct xmx_entry : sycl_entry<Kernel> {
  void operator()([[maybe_unused]] ::sycl::nd_item<1> item) const {
    keep_to_xmx<Lanes>();
#ifdef TENON_XMX_PASS
    if constexpr (pass_serves_xmx<Lanes>)
      this->run_as(item, xmx_item<Lanes>(item, bytes_of(this->local)));
#endif
  }

  auto get(::sycl::ext::oneapi::experimental::properties_tag /*tag*/) const {
    namespace oneapi = ::sycl::ext::oneapi::experimental;
    return oneapi::properties{oneapi::sub_group_size<Lanes>,
                              oneapi::work_group_size<Kernel::exact_sub_groups * Lanes>,
                              ::sycl::ext::intel::experimental::grf_size<256>};
  }
};

/// For a kernel with a constant `exact_sub_groups`. It is compiled separately from the program's
/// other kernels, with no masked variant for partial sub-groups.
template <class Kernel>
struct sized_entry : sycl_entry<Kernel> {
  [[sycl::reqd_sub_group_size(work_item::lanes),
    sycl::reqd_work_group_size(Kernel::exact_sub_groups* work_item::lanes)]] void
  operator()(::sycl::nd_item<1> item) const {
    this->run(item);
  }
};

template <class Kernel>
using exact_sub_groups_of = constant<Kernel::exact_sub_groups>;

template <class Kernel>
struct sycl_cpu_entry {
  Kernel kernel;
  index_t first;
  ::sycl::local_accessor<local_line> local;

  [[sycl::reqd_work_group_size(1)]] void operator()(
      [[maybe_unused]] ::sycl::nd_item<1> item) const {
#if !defined(TENON_PTX_PASS) && !defined(TENON_AMD_PASS)
    if constexpr (!native_target::names_xmx())
      kernel(first + static_cast<index_t>(item.get_group(0)), bytes_of(local));
#endif
  }
};

class sycl_launcher {
 public:
  template <class Kernel>
  static void launch(const queue& q, const grid& groups, const Kernel& kernel,
                     const launch_options& options) {
    submit(q, check_launch(q.info(), groups, options), options.sub_groups * q.info().sub_group_size,
           options.local_memory_bytes, [&](index_t first, const auto& local) {
             const sycl_entry<Kernel> entry{kernel, groups, first, local};
             if constexpr (is_detected<exact_sub_groups_of, Kernel>) {
               return sized_entry<Kernel>{entry};
             } else {
               return entry;
             }
           });
  }

  /// The same for a kernel that may have tiles, which uses XMX where the device has it.
  template <class Kernel>
  static void launch_with_tiles(const queue& q, const grid& groups, const Kernel& kernel,
                                const launch_options& options) {
    if constexpr ((native_target::offered & native_target::xmx16) != 0) {
      if (q.info().arch == architecture::intel_xmx16)
        return launch_as<xmx_twin_entry<Kernel>, 16>(q, groups, kernel, options);
    }
    launch(q, groups, kernel, options);
  }

  template <class Entry, int Lanes, class Kernel>
  static void launch_as(const queue& q, const grid& groups, const Kernel& kernel,
                        const launch_options& options) {
    submit(q, check_launch(q.info(), groups, options), options.sub_groups * Lanes,
           options.local_memory_bytes,
           [&](index_t first, const auto& local) { return Entry{{kernel, groups, first, local}}; });
  }

  /// Calls kernel(number, local memory) in work-groups of one work-item. For CPUs only.
  template <class Kernel>
  static void launch_alone(const queue& q, index_t count, const Kernel& kernel,
                           std::size_t local_bytes) {
    submit(q, count, 1, local_bytes, [&](index_t first, const auto& local) {
      return sycl_cpu_entry<Kernel>{kernel, first, local};
    });
  }

 private:
  template <class MakeEntry>
  static void submit(const queue& q, index_t count, std::size_t size, std::size_t local_bytes,
                     MakeEntry make_entry) {
    if (!device_of(q).runs_kernels()) return;
    const std::size_t lines = max<std::size_t>(1, ceil_div(local_bytes, sizeof(local_line)));
    // DPC++ counts work-items in an int. A larger grid takes several launches.
    const auto most = static_cast<index_t>(INT_MAX / size);
    for (index_t first = 0; first < count; first += min(most, count - first)) {
      sycl_stream_of(q).submit("a launch", [&](::sycl::handler& handler) {
        const auto part = static_cast<std::size_t>(min(most, count - first));
        handler.parallel_for(::sycl::nd_range<1>(part * size, size),
                             make_entry(first, ::sycl::local_accessor<local_line>(lines, handler)));
      });
    }
  }
};

template <int Lanes>
struct xmx_launcher {
  template <class Kernel>
  static void launch(const queue& q, const grid& groups, const Kernel& kernel,
                     const launch_options& options) {
    sycl_launcher::launch_as<xmx_entry<Kernel, Lanes>, Lanes>(q, groups, kernel, options);
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
