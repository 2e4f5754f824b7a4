// What the drop-in headers add to the tiles, on every sub-group size and on NVIDIA's GPUs.
#include <gtest/gtest.h>

#include <array>

#include "support/expect.hpp"
#include "sycl/run_kernel.hpp"

// As programs write them, all at once.
using namespace sycl;
using namespace sycl::ext::oneapi::experimental::matrix;
using namespace sycl::ext::intel::experimental::matrix;
using bfloat16 = sycl::ext::oneapi::bfloat16;
using sycl::ext::oneapi::detail::get_wi_data;
namespace hints = sycl::ext::oneapi::experimental;
using tenon::index_t;
using tenon::test::run_on_sub_groups;

/// Adds 1 + its row to each element's place in `out`, and writes the lane that holds it.
template <class T, use Use, int Rows, int Cols, layout Layout>
struct list_elements {
  int *out, *holders;

  void operator()(sub_group sg, std::byte* /*local*/) const {
    joint_matrix<sub_group, T, Use, Rows, Cols, Layout> tile;
    joint_matrix_fill(sg, tile, 1);
    auto data = get_wi_data(sg, tile);
    for (std::size_t i = 0; i < data.length(); ++i) {
      const auto [row, col] = data[i].get_coord();
      data[i] += static_cast<T>(static_cast<float>(row));
      holders[row * Cols + col] = static_cast<int>(sg.get_local_linear_id());
    }
    joint_matrix_apply(sg, tile, [&](T& x, std::size_t row, std::size_t col) {
      out[row * Cols + col] += static_cast<int>(static_cast<float>(x));
    });
  }
};

template <class T, use Use, int Rows, int Cols, layout Layout = layout::dynamic>
void check_listing() {
  tenon::test::matrix<int> out(Rows, Cols, tenon::test::all(0)),
      holders(Rows, Cols, tenon::test::all(-1));
  run_on_sub_groups(
      list_elements<T, Use, Rows, Cols, Layout>{out.view().data, holders.view().data});
  EXPECT_TRUE(holds(out, [](index_t row, index_t) { return 1 + row; })) << Rows << "x" << Cols;
#ifndef TENON_TEST_PTX
  EXPECT_TRUE(holds(holders, [](index_t, index_t col) { return col % tenon::test::test_lanes(); }));
#endif
}

TEST(dropin_tiles, list_each_element_once_and_give_column_j_to_lane_j) {
  check_listing<float, use::accumulator, 8, 32>();
  check_listing<half, use::b, 16, 16, layout::ext_intel_packed>();
  check_listing<std::int8_t, use::a, 5, 19, layout::row_major>();
}

/// Column j of a tile of twos gets the result of the j-th expression.
struct element_operators {
  float* out;

  void operator()(sub_group sg, std::byte* /*local*/) const {
    joint_matrix<sub_group, bfloat16, use::accumulator, 2, 12> tile, threes;
    joint_matrix_fill(sg, tile, bfloat16(2));
    joint_matrix_fill(sg, threes, 3.0);
    const bfloat16 eight = 8;
    for (std::size_t i = 0; i < get_wi_data(sg, tile).length(); ++i) {
      // It outlives the object that it came from.
      auto x = get_wi_data(sg, tile)[i];
      const auto three = get_wi_data(sg, threes)[i];
      switch (std::get<1>(x.get_coord())) {
        case 0: x = eight - x; break;
        case 1: x = x - eight; break;
        case 2: x = eight / x; break;
        case 3: x = bfloat16(-3) < x ? 1 : 0; break;
        case 4: x = x < bfloat16(-3) ? 1 : 0; break;
        case 5: x -= eight; break;
        case 6: x /= eight; break;
        case 7: x *= three; break;
        case 8: x = three; break;
        case 9: x = three - x; break;
        case 10: x = x && x >= 2.0F && x <= 2 && x == bfloat16(2) && x != three && three > x; break;
        default: x = -x;
      }
    }
    joint_matrix_apply(
        sg, tile, [&](bfloat16& x, std::size_t row, std::size_t col) { out[row * 12 + col] = x; });
  }
};

TEST(dropin_tiles, keep_the_operands_of_an_element_in_order) {
  tenon::test::matrix<float> out(2, 12, tenon::test::all(99));
  run_on_sub_groups(element_operators{out.view().data});
  constexpr std::array<double, 12> wanted{6, -6, 4, 1, 0, -6, 0.25, 6, 3, 1, 1, -2};
  EXPECT_TRUE(holds(out, [&](index_t, index_t col) { return wanted.at(col); }));
}

/// Takes a tile from `in` to `out` through every kind of pointer.
struct pass_through_pointers {
  const float* in;
  float* out;

  void operator()(sub_group sg, std::byte* local) const {
    using space = access::address_space;
    constexpr layout rows = layout::row_major;
    auto* const shared = reinterpret_cast<float*>(local);
    joint_matrix<sub_group, float, use::accumulator, 8, 8> tile;
    const auto through = [&](auto pointer) {
      joint_matrix_store(sg, tile, pointer, 8, rows);
      group_barrier(sg);
      joint_matrix_fill(sg, tile, 0);
      joint_matrix_load(sg, tile, pointer, 8, rows);
      joint_matrix_apply(sg, tile, [](float& x) { x += 1; });
      group_barrier(sg);
    };
    joint_matrix_prefetch<8, 8>(sg, in, 8, rows);
    joint_matrix_prefetch<8, 8>(sg, in, 8, rows, hints::properties{hints::prefetch_hint_L2_nt});
    const auto first = address_space_cast<space::global_space, access::decorated::yes>(in);
    joint_matrix_prefetch<8, 8>(sg, first.get(), 8, rows, hints::properties{});
    joint_matrix_load(sg, tile, first, 8, rows);
    through(address_space_cast<space::local_space, access::decorated::yes>(shared));
    through(address_space_cast<space::generic_space, access::decorated::no>(shared));
    through(multi_ptr<float, space::global_space, access::decorated::legacy>(out));
    joint_matrix_store(sg, tile, hints::annotated_ptr{out, hints::properties{hints::alignment<4>}},
                       8, rows);
  }
};

TEST(dropin_tiles, take_every_kind_of_pointer) {
  const tenon::test::matrix<float> in(8, 8, tenon::test::whole_numbers(1));
  tenon::test::matrix<float> out(8, 8, tenon::test::all(0));
  run_on_sub_groups(pass_through_pointers{in.view().data, out.view().data}, 1, 256);
  EXPECT_TRUE(holds(out, [&](index_t row, index_t col) { return in(row, col) + 3; }));
}
