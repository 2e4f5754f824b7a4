// SYCL's two queries of tile shapes, answered from Tenon's table.
#pragma once

#include <cstddef>
#include <sycl/device.hpp>
#include <vector>

#include "tenon/backend/combinations.hpp"
#include "tenon/backend/sycl/describe.hpp"
#include "tenon/backend/sycl/numbers.hpp"
#include "tenon/matrix/params.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

using sycl_architecture = ::sycl::ext::oneapi::experimental::architecture;
using sycl_combination = ::sycl::ext::oneapi::experimental::matrix::combination;

/// Tenon emulates on NVIDIA's first tensor cores, but programs may still ask for their shapes.
constexpr architecture shapes_of(sycl_architecture arch) {
  return arch >= sycl_architecture::nvidia_gpu_sm_70 && arch < sycl_architecture::nvidia_gpu_sm_80
             ? architecture::nvidia_gpu_sm_80
             : hardware_of(arch);
}

inline std::vector<sycl_combination> sycl_combinations(const ::sycl::device& device) {
  using sycl_type = decltype(sycl_combination::atype);
  const device_info info =
      describe_sycl_device(device, native_target::chosen, native_target::chosen);
  // Programs take the first entry's nsize for the size of their sub-groups, which on a CPU is that
  // of its vectors.
  const bool prefers_eight =
      info.arch == architecture::sycl_emulated && device.is_cpu() &&
      device.get_info<::sycl::info::device::native_vector_width_float>() <= 8;
  std::vector<sycl_combination> list;
  std::size_t narrow = 0;
  for (const combination& c : ::tenon::matrix_combinations(info)) {
    if (is_fp8(c.atype) || (c.atype == matrix_type::fp16 && !device.has(::sycl::aspect::fp16)))
      continue;
    sycl_combination entry{c.max_msize,
                           c.max_nsize,
                           c.max_ksize,
                           c.msize,
                           c.nsize,
                           c.ksize,
                           static_cast<sycl_type>(c.atype),
                           static_cast<sycl_type>(c.btype),
                           static_cast<sycl_type>(c.ctype),
                           static_cast<sycl_type>(c.dtype)};
    list.push_back(entry);
    if (prefers_eight && entry.nsize == 16) {
      entry.nsize = 8;
      list.insert(list.begin() + static_cast<std::ptrdiff_t>(narrow++), entry);
    }
  }
  return list;
}

}  // namespace detail
TENON_END_NAMESPACE

namespace sycl {
inline namespace _V1 {

template <>
inline std::vector<::tenon::detail::sycl_combination>
device::get_info<ext::oneapi::experimental::info::device::matrix_combinations>() const {
  return ::tenon::detail::sycl_combinations(*this);
}

namespace ext::oneapi::experimental::matrix {

template <architecture Arch, class Ta, class Tb, class Tc, class Td = Tc, std::size_t Rows = 0,
          std::size_t Cols = 0, std::size_t Depth = 0>
struct matrix_params
    : ::tenon::matrix_params<::tenon::detail::shapes_of(Arch), Ta, Tb, Tc, Td, Rows, Cols, Depth> {
  static_assert(
      ::tenon::detail::shapes_of(Arch) != ::tenon::architecture::amx ||
          ::tenon::detail::fits_pieces(
              ::tenon::detail::facts_of(::tenon::architecture::amx,
                                        ::tenon::matrix_type_of<::tenon::detail::operand_type<Ta>>),
              {Rows, Cols, Depth}),
      "tenon::matrix_params: these sizes are not native on AMX. Leave them out to get its largest "
      "shape, and stay within that or give multiples of it.");
};

}  // namespace ext::oneapi::experimental::matrix
}  // namespace _V1
}  // namespace sycl
