// Loads, stores and fills, plain and checked, for every type, use and layout.
#pragma once

#include "matrix/conformance/runner.hpp"

namespace tenon::test::TENON_TEST_BACKEND {

/// If Aligned, it only loads and stores, through assume_aligned.
template <class Kind, bool Aligned = false>
struct transfer_kernel {
  using T = typename Kind::element;
  transfer_call call;

  TENON_DEVICE void operator()(group sg, std::byte* local) const {
    if constexpr (Kind::is_accumulator) {
      perform(sg, local, call.order);
    } else {
      perform(sg, local);
    }
  }

  template <class... Layout>
  TENON_INLINE void perform(group sg, std::byte* local, Layout... order) const {
    std::byte* bytes = call.memory;
    if (call.local_copy != 0) {
      bytes = local + call.local_shift;
      const int lanes = detail::lane_count(detail::access::item(sg));
      for (int i = sg.get_local_id(); i < call.local_copy; i += lanes) bytes[i] = call.memory[i];
      group_barrier(sg);
    }
    const auto memory = pointer_to(reinterpret_cast<T*>(bytes));
    const auto [operation, start, stride, named, height, width, x, y, dense, visits, copied,
                shift] = call;

    typename Kind::template on<group> tile;
    read_dense(sg, tile, dense);
    if constexpr (Aligned) {
      if (operation == transfer::load) {
        joint_matrix_load(sg, tile, assume_aligned(memory), stride, order...);
      } else {
        joint_matrix_store(sg, tile, assume_aligned(memory), stride, order...);
      }
    } else {
      switch (operation) {
        case transfer::load:
          joint_matrix_load(sg, tile, pointer_to(reinterpret_cast<const T*>(bytes)), stride,
                            order...);
          break;
        case transfer::store: joint_matrix_store(sg, tile, memory, stride, order...); break;
        case transfer::fill: joint_matrix_fill(sg, tile, float{fill_constant}); break;
        case transfer::load_checked:
          joint_matrix_load_checked(sg, tile, memory, stride, order..., height, width, x, y);
          break;
        case transfer::store_checked:
          joint_matrix_store_checked(sg, tile, memory, stride, order..., height, width, x, y);
          break;
        case transfer::fill_checked:
          joint_matrix_fill_checked(sg, tile, float{fill_constant}, height, width, x, y);
          break;
        case transfer::fill_checked_with_stride:
          joint_matrix_fill_checked(sg, tile, float{fill_constant}, stride, height, width, x, y);
          break;
      }
    }
    write_dense(sg, tile, dense);
    int count = 0;
    joint_matrix_apply(sg, tile, [&](T& /*x*/) { ++count; });
    visits[sg.get_local_id()] = count;
  }
};

template <class Kind>
void add_transfer(backend_suite& suite) {
  suite.transfers.push_back(
      {{Kind::spec()}, [](const transfer_call& call) { run(transfer_kernel<Kind>{call}); }});
}

template <class Kind>
void add_aligned_transfer(backend_suite& suite) {
  suite.aligned_transfers.push_back(
      {{Kind::spec()}, [](const transfer_call& call) { run(transfer_kernel<Kind, true>{call}); }});
}

template <class T, int Rows, int Cols>
void add_transfers(backend_suite& suite) {
  add_transfer<tile_kind<T, use::a, Rows, Cols, layout::row_major>>(suite);
  add_transfer<tile_kind<T, use::a, Rows, Cols, layout::col_major>>(suite);
  add_transfer<tile_kind<T, use::b, Rows, Cols, layout::row_major>>(suite);
  add_transfer<tile_kind<T, use::b, Rows, Cols, layout::col_major>>(suite);
  add_transfer<tile_kind<T, use::b, Rows, Cols, layout::ext_intel_packed>>(suite);
  add_transfer<tile_kind<T, use::accumulator, Rows, Cols>>(suite);
}

template <bool OneLane = has_one_lane>
void add_all_transfers(backend_suite& suite) {
  add_transfers<double, 8, 8>(suite);
  add_transfers<float, 16, 16>(suite);
  add_transfers<precision::tf32, 16, 8>(suite);
  add_transfers<half, 16, 16>(suite);
  add_transfers<bfloat16, 16, 32>(suite);
  add_transfers<std::uint16_t, 8, 8>(suite);
  add_transfers<std::int8_t, 32, 32>(suite);
  add_transfers<std::uint8_t, 16, 16>(suite);
  add_transfers<fp8_e4m3, 16, 16>(suite);
  add_transfers<fp8_e5m2, 8, 16>(suite);
  add_transfers<bfloat16, 5, 19>(suite);
  add_transfers<std::int8_t, 7, 3>(suite);
  add_transfer<tile_kind<std::int32_t, use::accumulator, 16, 16>>(suite);
  add_transfer<tile_kind<float, use::accumulator, 3, 21>>(suite);
  if constexpr (OneLane) add_transfer<tile_kind<float, use::accumulator, 9, 83>>(suite);
  add_transfer<tile_kind<half, use::a, 8, 16, layout::ext_intel_packed>>(suite);

  add_aligned_transfer<tile_kind<half, use::a, 16, 16>>(suite);
  add_aligned_transfer<tile_kind<bfloat16, use::b, 16, 8>>(suite);
  add_aligned_transfer<tile_kind<std::int8_t, use::b, 32, 8, layout::col_major>>(suite);
  add_aligned_transfer<tile_kind<float, use::accumulator, 16, 16>>(suite);
  add_aligned_transfer<tile_kind<double, use::accumulator, 8, 8>>(suite);
  add_aligned_transfer<tile_kind<half, use::a, 5, 19>>(suite);
}

}  // namespace tenon::test::TENON_TEST_BACKEND
