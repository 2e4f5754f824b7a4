// How one compilation of the kernels runs them: on its real back end, on the model
// TENON_TEST_MODEL, or with TENON_TEST_SYCL under SYCL's names.
#pragma once

#include <tenon/tiles.hpp>

#include "matrix/conformance/cases.hpp"
#include "support/device.hpp"

#ifdef TENON_TEST_MODEL
#include "matrix/models/models.hpp"
#elif defined(TENON_TEST_SYCL)
#include "sycl/run_kernel.hpp"
#endif

namespace tenon::test::TENON_TEST_BACKEND {

#ifdef TENON_TEST_SYCL

using namespace sycl::ext::intel::experimental::matrix;
using sycl::half;
using sycl::marray;
using sycl::vec;
using sycl::ext::oneapi::bfloat16;
using sycl::ext::oneapi::experimental::cuda::ldg;
using group = sycl::sub_group;

template <class Kernel>
void run(const Kernel& kernel, int sub_groups = 1) {
  run_on_sub_groups(kernel, sub_groups, local_bytes);
}

inline int number_of(group sg) {
  return static_cast<int>(sg.get_group_linear_id() +
                          sycl::ext::oneapi::this_work_item::get_nd_item<1>().get_group(0));
}

template <class T>
auto pointer_to(T* memory) {
  return sycl::address_space_cast<sycl::access::address_space::generic_space,
                                  sycl::access::decorated::no>(memory);
}

#elif defined(TENON_TEST_MODEL)

using group = basic_sub_group<TENON_TEST_MODEL>;

template <class Kernel>
void run(const Kernel& kernel, int sub_groups = 1) {
  for (int index = 0; index < sub_groups; ++index) run_model<TENON_TEST_MODEL>(index, kernel);
}

#else

using group = sub_group;

template <class Kernel>
struct on_sub_group {
  Kernel kernel;
  TENON_DEVICE void operator()(work_group launched) const {
    kernel(launched.get_sub_group(), launched.local_memory<std::byte>());
  }
};

/// Calls kernel(group, local memory) and waits.
template <class Kernel>
void run(const Kernel& kernel, int sub_groups = 1) {
  // Not tenon::launch, under which a GPU compiler would build every kernel for the CPU too.
  const on_sub_group<Kernel> whole{kernel};
#ifdef TENON_GPU_COMPILER
  detail::gpu_launcher::launch(test_queue(), grid{1}, whole, {sub_groups, local_bytes});
#else
  launch(test_queue(), grid{1}, whole, {sub_groups, local_bytes});
#endif
  test_queue().wait();
}

#endif

#ifndef TENON_TEST_SYCL
TENON_INLINE int number_of(group sg) { return sg.get_group_id(); }

template <class T>
TENON_INLINE T* pointer_to(T* memory) {
  return memory;
}
#endif

#if defined(TENON_TEST_SYCL) || defined(TENON_GPU_COMPILER)
inline constexpr bool has_one_lane = false;
#else
inline constexpr bool has_one_lane = group::size == 1;
#endif

/// Names a tile type on the host, where a GPU's tiles do not exist.
template <class T, use Use, int Rows, int Cols,
          layout Layout = Use == use::accumulator ? layout::dynamic : layout::row_major>
struct tile_kind {
  using element = detail::stored_type<T>;
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;
  static constexpr bool is_accumulator = Use == use::accumulator;
  template <class Group>
  using on = joint_matrix<Group, T, Use, Rows, Cols, Layout>;

  static tile_spec spec() {
    return {matrix_type_of<detail::operand_type<T>>, Use, Layout, Rows, Cols};
  }
};

template <class Tile>
TENON_INLINE void read_dense(group sg, Tile& tile, const void* from) {
  using T = typename Tile::value_type;
  joint_matrix_apply(sg, tile, [&](T& x, std::size_t row, std::size_t col) {
    x = static_cast<const T*>(from)[row * Tile::cols + col];
  });
}

template <class Tile>
TENON_INLINE void write_dense(group sg, Tile& tile, void* to) {
  using T = typename Tile::value_type;
  joint_matrix_apply(sg, tile, [&](T& x, std::size_t row, std::size_t col) {
    static_cast<T*>(to)[row * Tile::cols + col] = x;
  });
}

}  // namespace tenon::test::TENON_TEST_BACKEND
