// Kernels whose generated code test_generated_code.py reads. Each probe's name is in its kernel's.
#include <cstddef>
#include <cstdint>
#include <tenon/tiles.hpp>

using namespace tenon;

template <int Rows, int Cols>
using sums = joint_matrix<sub_group, float, use::accumulator, Rows, Cols>;
template <use Use, int Rows, int Cols>
using operand = joint_matrix<sub_group, bfloat16, Use, Rows, Cols, layout::row_major>;

/// Tiles and vectors of one type, which only unrolling tells apart.
struct one_type {
  TENON_DEVICE static void run(work_group group, bfloat16* in, float* out) {
    const sub_group sg = group.get_sub_group();
    operand<use::a, 32, 16> from[2], to;
    operand<use::b, 16, 8> b;
    sums<32, 8> c[2], d;
    joint_vector<sums<32, 8>, per::row> tops[2], top;
    joint_matrix_load(sg, b, in, 8);
    TENON_UNROLL
    for (int i = 0; i < 2; ++i) {
      joint_matrix_load(sg, from[i], in + i * 512, 16);
      joint_matrix_load(sg, c[i], out + i * 256, 8, layout::row_major);
      joint_vector_load(sg, tops[i], out + i * 32);
    }
    TENON_UNROLL
    for (int i = 0; i < 8; ++i) {
      joint_matrix_apply(sg, to, from[i / 4], [i](bfloat16& x, bfloat16& y) {
        x = bfloat16::from_bits(y.bits() >> i % 4 * 4 & 15);
      });
      joint_matrix_mad(sg, d, to, b, c[i / 4]);
      joint_vector_apply(sg, top, tops[i / 4], [](float& x, float& y) { x += y; });
      joint_matrix_broadcast(sg, d, top, [](auto& x, float y) { return x -= y; });
      joint_matrix_store(sg, d, out + i * 256, 8, layout::row_major);
    }
  }
};

/// The strides are known only at run time.
template <bool Promised>
struct local_load {
  TENON_DEVICE static void run(work_group group, bfloat16* out, float* /*unused*/) {
    const sub_group sg = group.get_sub_group();
    const auto stride = static_cast<index_t>(group.get_group_range(1));
    const bfloat16* const from = group.local_memory<bfloat16>() + stride;
    operand<use::a, 16, 16> a;
    if constexpr (Promised) {
      joint_matrix_load(sg, a, assume_aligned(from), stride);
    } else {
      joint_matrix_load(sg, a, from, stride);
    }
    joint_matrix_store(sg, a, assume_aligned(out), stride);
  }
};
struct with_promise : local_load<true> {};
struct without_promise : local_load<false> {};

struct slices {
  TENON_DEVICE static void run(work_group group, bfloat16* narrow, float* wide) {
    const sub_group sg = group.get_sub_group();
    sums<32, 32> whole;
    sums<16, 8> part;
    operand<use::a, 16, 16> a;
    joint_matrix_load(sg, whole, assume_aligned(wide), 32, layout::row_major);
    joint_matrix_extract<16, 8>(sg, whole, part);
    joint_matrix_insert<0, 24>(sg, part, whole);
    joint_matrix_extract<0, 16>(sg, whole, a);
    joint_matrix_store(sg, a, assume_aligned(narrow), 16);
  }
};

struct row_maxima {
  TENON_DEVICE static void run(work_group group, bfloat16* /*unused*/, float* data) {
    const sub_group sg = group.get_sub_group();
    sums<16, 32> scores;
    joint_vector<decltype(scores), per::row> tops;
    joint_matrix_load(sg, scores, assume_aligned(data), 32, layout::row_major);
    joint_matrix_reduce(sg, scores, tops, maximum{});
    joint_vector_store(sg, tops, data);
  }
};

struct atomics {
  template <class T>
  TENON_INLINE static void update(float* memory) {
    T* const at = reinterpret_cast<T*>(memory);
    atomic_compare_exchange(at, atomic_min(at + 1, atomic_add(at + 2, 1)), atomic_max(at + 3, 2));
  }

  TENON_DEVICE static void run(work_group /*group*/, bfloat16* /*unused*/, float* memory) {
    update<std::int32_t>(memory);
    update<std::uint32_t>(memory);
    update<std::int64_t>(memory);
    update<float>(memory);
    update<double>(memory);
    atomic_or(reinterpret_cast<std::uint32_t*>(memory), 4);
  }
};

template <class Probe>
struct kernel {
  bfloat16* narrow;
  float* wide;
  TENON_DEVICE void operator()(work_group group) const { Probe::run(group, narrow, wide); }
};

template <class... Probes>
void launch_each(const queue& q) {
  (detail::gpu_launcher::launch(q, grid{1}, kernel<Probes>{}, {}), ...);
}

void launch_all(const queue& q) {
  launch_each<one_type, with_promise, without_promise, slices, row_maxima, atomics>(q);
}
