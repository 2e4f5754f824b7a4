// Copies, slices, the two-tile apply, reductions, broadcasts, prefetch and ldg.
#pragma once

#include <cmath>

#include "matrix/conformance/runner.hpp"

namespace tenon::test::TENON_TEST_BACKEND {

template <class From, class To>
struct copy_kernel {
  copy_call call;

  TENON_DEVICE void operator()(group sg, std::byte* /*local*/) const {
    typename From::template on<group> from;
    typename To::template on<group> to;
    read_dense(sg, from, call.from);
    read_dense(sg, to, call.to);
    if (call.paired) {
      joint_matrix_apply(sg, from, to, [](typename From::element& x, typename To::element& y) {
        using namespace detail;
        const auto left = convert_element<float>(x);
        const auto right = convert_element<float>(y);
        x = convert_element<typename From::element>(left + right);
        y = convert_element<typename To::element>(left - right);
      });
    } else {
      joint_matrix_copy(sg, from, to);
    }
    write_dense(sg, from, call.from);
    write_dense(sg, to, call.to);
  }
};

template <class T0, use Use0, class T1, use Use1, int Rows = 16, int Cols = 16>
void add_copy(backend_suite& suite) {
  using From = tile_kind<T0, Use0, Rows, Cols>;
  using To = tile_kind<T1, Use1, Rows, Cols,
                       Use1 == use::accumulator ? layout::dynamic : layout::col_major>;
  suite.copies.push_back({{From::spec(), To::spec()},
                          [](const copy_call& call) { run(copy_kernel<From, To>{call}); }});
}

template <class Whole, class Part, int Row, int Col>
struct slice_kernel {
  slice_call call;

  TENON_DEVICE void operator()(group sg, std::byte* /*local*/) const {
    typename Whole::template on<group> whole;
    typename Part::template on<group> given, taken;
    read_dense(sg, whole, call.whole);
    read_dense(sg, given, call.part);
    joint_matrix_extract<Row, Col>(sg, whole, taken);
    joint_matrix_insert<Row, Col>(sg, given, whole);
    write_dense(sg, whole, call.whole);
    write_dense(sg, taken, call.part);
  }
};

template <class Whole, class Part, int Row, int Col>
void add_slice(backend_suite& suite) {
  suite.slices.push_back({Whole::spec(), Part::spec(), Row, Col, [](const slice_call& call) {
                            run(slice_kernel<Whole, Part, Row, Col>{call});
                          }});
}

/// Reduces a tile both ways, and then adds 2·offsets[row] + 1 - offsets[col] to it by broadcasts.
template <class Kind>
struct reduce_kernel {
  reduce_call call;

  TENON_DEVICE void operator()(group sg, std::byte* /*local*/) const {
    using tile_type = typename Kind::template on<group>;
    using T = typename Kind::element;
    tile_type tile;
    // Two of the vectors belong to a tile of another use, whose lanes hold other rows and columns.
    using other_type = typename tile_kind<T, Kind::is_accumulator ? use::b : use::accumulator,
                                          Kind::rows, Kind::cols>::template on<group>;
    joint_vector<tile_type, per::row> rows;
    joint_vector<other_type, per::row> ones;
    joint_vector<other_type, per::column> cols;
    read_dense(sg, tile, call.tile);
    const auto reduce = [&](auto& vector, auto operation, index_t place) {
      joint_matrix_reduce(sg, tile, vector, operation);
      joint_vector_store(sg, vector, call.results + place * most_lanes);
    };
    reduce(rows, plus{}, 0);
    reduce(ones, maximum{}, 1);
    reduce(cols, plus{}, 2);
    reduce(cols, minimum{}, 3);

    joint_vector_load(sg, rows, call.offsets);
    joint_vector_load(sg, cols, call.offsets, Kind::cols - 1);
    joint_vector_fill(sg, ones, finds_the_one_zero(sg, ones) ? 1 : 0);
    joint_vector_apply(sg, rows, [](auto& x) { x *= 2; });
    joint_vector_apply(sg, ones, rows, [](auto& one, auto& x) { x += one; });
    joint_matrix_broadcast(sg, tile, rows, [](T& x, auto value) { x = convert<T>(x + value); });
    joint_matrix_broadcast(sg, tile, cols, [](T& x, auto value) { x = convert<T>(x - value); });
    write_dense(sg, tile, call.tile);
  }

  /// Only some lanes keep the last value, and the zeros in the padding must not count.
  template <class Vector>
  TENON_INLINE static bool finds_the_one_zero(group sg, Vector& vector) {
    float ones[Vector::size];
    for (float& one : ones) one = 1;
    const auto is_zero = [](auto x) { return x == 0; };
    joint_vector_fill(sg, vector, 0);
    joint_vector_load(sg, vector, &ones[0], Vector::size - 1);
    const bool with_a_zero = joint_vector_any_of(sg, vector, is_zero);
    joint_vector_load(sg, vector, &ones[0]);
    return with_a_zero && !joint_vector_any_of(sg, vector, is_zero);
  }
};

template <class T, use Use, int Rows, int Cols>
void add_reduction(backend_suite& suite) {
  using Kind = tile_kind<T, Use, Rows, Cols>;
  suite.reductions.push_back(
      {{Kind::spec()}, [](const reduce_call& call) { run(reduce_kernel<Kind>{call}); }});
}

/// Writes 6, -6, 4, 1, 5, 5, 4, 4, 4 and so on along each row.
struct operators_kernel {
  float* out;

  TENON_DEVICE void operator()(group sg, std::byte* /*local*/) const {
    // A prefetch never faults, wherever it points.
    joint_matrix_prefetch<16, 16>(sg, out, 16, layout::row_major);
    joint_matrix_prefetch<16, 16>(sg, static_cast<const half*>(nullptr), 1 << 30, layout::col_major,
                                  cache_level::L2);
    joint_matrix_prefetch<7, 300>(sg, out + 256, 1 << 20, layout::ext_intel_packed,
                                  cache_level::L4);

    joint_matrix<group, bfloat16, use::accumulator, 16, 16> twos;
    joint_matrix_fill(sg, twos, 2);
    joint_matrix_apply(sg, twos, twos, [](bfloat16& x, bfloat16& y) { x *= y; });
    write(sg, twos, 6, 16);
    joint_matrix_fill(sg, twos, 2);
    joint_matrix_apply(sg, twos, [](bfloat16& x, std::size_t /*row*/, std::size_t col) {
      const bfloat16 eight = 8;
      const bfloat16 less = bfloat16(-3) < x ? 1 : 0;
      x = col == 0   ? bfloat16(eight - x)
          : col == 1 ? bfloat16(x - eight)
          : col == 2 ? bfloat16(eight / x)
                     : less;
    });
    write(sg, twos, 0, 4);

    joint_matrix<group, half, use::accumulator, 16, 16> threes[2];
    for (std::size_t i = 0; i < 2; ++i) {
      joint_matrix_fill(sg, threes[i], 3);
      joint_matrix_apply(sg, threes[i], [](auto& x) { x += 2; });
      write(sg, threes[i], 4 + i, 5 + i);
    }
  }

  template <class Tile>
  TENON_INLINE void write(group sg, Tile& tile, std::size_t first, std::size_t end) const {
    joint_matrix_apply(sg, tile, [&](auto& x, std::size_t row, std::size_t col) {
      if (col >= first && col < end) out[row * 16 + col] = x;
    });
  }
};

/// Gives one tile twice to apply, and one vector twice, so that x and y are one element. Writes 6
/// from the tile, plus 8 from the vector.
struct aliases_kernel {
  float* out;

  TENON_DEVICE void operator()(group sg, std::byte* /*local*/) const {
    joint_matrix<group, half, use::accumulator, 16, 16> tile, other;
    joint_vector<decltype(tile), per::row> vector;
    const auto step = [](auto& x, auto& y) {
      x += 1;
      y *= 2;
    };
    joint_matrix_fill(sg, tile, 1);
    joint_matrix_fill(sg, other, 5);
    joint_vector_fill(sg, vector, 3);
    joint_matrix_apply(sg, tile, other, step);
    joint_matrix_apply(sg, tile, tile, step);
    joint_vector_apply(sg, vector, vector, step);
    joint_matrix_broadcast(sg, tile, vector, [](half& x, float value) { x += value; });
    joint_matrix_apply(sg, tile,
                       [&](half x, std::size_t row, std::size_t col) { out[row * 16 + col] = x; });
  }
};

/// (a·ones)·ones for a 5×3 A of ones with one infinity, which makes NaN of the first sums' padding.
struct chain_kernel {
  float* out;

  TENON_DEVICE void operator()(group sg, std::byte* /*local*/) const {
    joint_matrix<group, bfloat16, use::a, 5, 3, layout::row_major> a;
    joint_matrix<group, bfloat16, use::b, 3, 3, layout::row_major> ones;
    joint_matrix<group, float, use::accumulator, 5, 3> zero, sum;
    joint_matrix_fill(sg, a, 1);
    joint_matrix_apply(sg, a, [](bfloat16& x, std::size_t row, std::size_t col) {
      if (row + col == 0) x = INFINITY;
    });
    joint_matrix_fill(sg, ones, 1);
    joint_matrix_fill(sg, zero, 0);
    joint_matrix_mad(sg, sum, a, ones, zero);
    joint_matrix_copy(sg, sum, a);
    joint_matrix_mad(sg, sum, a, ones, zero);
    joint_matrix_store(sg, sum, out, 3, layout::row_major);
  }
};

template <class T>
struct ldg_kernel {
  const T* from;
  T* to;
  TENON_DEVICE void operator()(group /*sg*/, std::byte* /*local*/) const { *to = ldg(from); }
};

template <class T>
void add_ldg(backend_suite& suite, std::size_t bytes) {
  suite.read_only_loads.push_back(
      {bytes, alignof(T), [](const void* from, void* to) {
         run(ldg_kernel<T>{static_cast<const T*>(from), static_cast<T*>(to)});
       }});
}

template <class T>
void add_ldgs(backend_suite& suite) {
  add_ldg<T>(suite, sizeof(T));
  add_ldg<vec<T, 3>>(suite, 3 * sizeof(T));
  add_ldg<vec<T, 4>>(suite, 4 * sizeof(T));
  add_ldg<marray<T, 3>>(suite, 3 * sizeof(T));
}

template <bool OneLane = has_one_lane>
void add_all_element_cases(backend_suite& suite) {
  constexpr use sums = use::accumulator;
  add_copy<float, sums, bfloat16, use::a>(suite);
  add_copy<float, sums, half, use::b>(suite);
  add_copy<float, sums, half, sums>(suite);
  add_copy<float, sums, std::uint16_t, use::a>(suite);
  add_copy<float, sums, precision::tf32, use::a>(suite);
  add_copy<float, sums, fp8_e4m3, use::a, 16, 32>(suite);
  add_copy<float, sums, std::int8_t, sums>(suite);
  add_copy<float, use::a, fp8_e5m2, use::b>(suite);
  add_copy<std::int32_t, sums, std::int8_t, use::b, 32, 8>(suite);
  add_copy<double, sums, bfloat16, sums, 8, 8>(suite);
  add_copy<half, use::a, bfloat16, use::a>(suite);
  add_copy<std::uint8_t, use::a, float, sums, 8, 32>(suite);
  add_copy<bfloat16, use::b, double, use::a, 5, 19>(suite);
  add_copy<std::uint16_t, use::b, float, sums, 19, 3>(suite);
  add_copy<fp8_e4m3, use::b, half, use::b, 21, 9>(suite);

  // On whole atoms of one lane map, then off them, then between maps.
  add_slice<tile_kind<float, sums, 32, 32>, tile_kind<float, sums, 16, 16>, 16, 0>(suite);
  add_slice<tile_kind<float, sums, 16, 48>, tile_kind<bfloat16, use::a, 16, 16>, 0, 32>(suite);
  add_slice<tile_kind<half, use::a, 21, 19>, tile_kind<half, use::a, 5, 3>, 16, 16>(suite);
  add_slice<tile_kind<float, sums, 19, 22>, tile_kind<float, sums, 9, 11>, 7, 3>(suite);
  add_slice<tile_kind<std::int8_t, use::b, 40, 9>, tile_kind<double, sums, 18, 4>, 21, 5>(suite);
  add_slice<tile_kind<precision::tf32, use::a, 9, 24>, tile_kind<std::int8_t, use::a, 8, 17>, 1, 6>(
      suite);

  add_reduction<float, sums, 16, 16>(suite);
  add_reduction<float, sums, 19, 3>(suite);
  add_reduction<double, sums, 2, 9>(suite);
  add_reduction<bfloat16, use::a, 8, 32>(suite);
  add_reduction<half, use::b, 21, 5>(suite);
  add_reduction<std::int8_t, use::a, 5, 40>(suite);
  add_reduction<std::int32_t, sums, 1, 1>(suite);
  if constexpr (OneLane) {
    // Too large for registers, so these take the loops of single_lane.hpp.
    add_copy<float, sums, bfloat16, use::a, 9, 83>(suite);
    add_reduction<float, sums, 13, 51>(suite);
    add_slice<tile_kind<float, sums, 9, 99>, tile_kind<half, use::a, 5, 83>, 3, 14>(suite);
  }

  suite.operators = [](float* out) { run(operators_kernel{out}); };
  suite.aliases = [](float* out) { run(aliases_kernel{out}); };
  suite.chain = [](float* out) { run(chain_kernel{out}); };
  add_ldgs<signed char>(suite);
  add_ldgs<bfloat16>(suite);
  add_ldgs<float>(suite);
  add_ldgs<double>(suite);
}

}  // namespace tenon::test::TENON_TEST_BACKEND
