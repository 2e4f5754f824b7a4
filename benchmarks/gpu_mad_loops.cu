// A loop of mads on tiles in registers, against the same loop in inline PTX, for each native type.
#include <algorithm>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <tenon/tiles.hpp>

#include "report.hpp"

namespace tenon::bench {
namespace {

// Each warp adds the same 32×32 product, 32 bytes deep, to its sums again and again.
constexpr int size = 32;
constexpr int repeats = 4096;
constexpr int warps = 4;
// Both kernels get the same budget of registers.
constexpr int resident = 4;

template <class T, class Sum>
struct operands {
  static constexpr int depth = 32 / sizeof(T);
  const T* a;  ///< Row-major.
  const T* b;  ///< Column-major.
  Sum* d;
  int count;
};

template <class Tag, class T, class Sum>
struct tile_loop : operands<T, Sum> {
  static constexpr int max_sub_groups = warps;
  static constexpr int resident_groups = resident;

  TENON_DEVICE void operator()(work_group group) const {
    constexpr int depth = tile_loop::depth;
    const sub_group sg = group.get_sub_group();
    joint_matrix<sub_group, Tag, use::a, size, depth, layout::row_major> ta;
    joint_matrix<sub_group, Tag, use::b, depth, size, layout::col_major> tb;
    joint_matrix<sub_group, Sum, use::accumulator, size, size> sum;
    joint_matrix_load(sg, ta, this->a, depth);
    joint_matrix_load(sg, tb, this->b, depth);
    joint_matrix_fill(sg, sum, 0);
    TENON_NO_UNROLL
    for (int i = 0; i < this->count; ++i) joint_matrix_mad(sg, sum, ta, tb, sum);
    Sum* const own = this->d + (group.get_group_id(0) * warps + sg.get_group_id()) * size * size;
    joint_matrix_store(sg, sum, own, size, layout::row_major);
  }
};

/// One 16×8 instruction, written out. Both operands are K-major, so a register is a word of memory.
template <class Tag, class Sum, class Word>
__device__ void mma(Sum (&c)[4], const Word (&a)[4], const Word (&b)[2]) {
#define MMA(name, kind)                                                                 \
  asm("mma.sync.aligned." name " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : kind(c[0]), kind(c[1]), kind(c[2]), kind(c[3])                                  \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (std::is_same_v<Tag, half>) MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  if constexpr (std::is_same_v<Tag, bfloat16>) MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  if constexpr (std::is_same_v<Tag, precision::tf32>)
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  if constexpr (std::is_same_v<Tag, std::int8_t>) MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
  if constexpr (std::is_same_v<Tag, std::uint8_t>) MMA("m16n8k32.row.col.s32.u8.u8.s32", "+r");
#if __CUDA_ARCH__ >= 900
  if constexpr (std::is_same_v<Tag, fp8_e4m3>) MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
  if constexpr (std::is_same_v<Tag, fp8_e5m2>) MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
  if constexpr (std::is_same_v<Tag, double>) {
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[1]), "d"(b[0]));
  }
#endif
#undef MMA
}

template <class Tag, class T, class Sum>
__global__ void __launch_bounds__(32 * warps, resident) ptx_loop(operands<T, Sum> given) {
  using word = std::conditional_t<sizeof(T) == 8, double, std::uint32_t>;
  constexpr int per_line = 32 / sizeof(word);
  const int line = threadIdx.x % 32 / 4, quad = threadIdx.x % 4;
  const auto read = [&](const T* from, int row, int half) {
    return reinterpret_cast<const word*>(
        from)[(row + line) * per_line + (4 * half + quad) % per_line];
  };
  word a[2][4], b[4][2];
  Sum c[8][4] = {};
  TENON_UNROLL
  for (int i = 0; i < 8; ++i) {
    a[i / 4][i % 4] = read(given.a, i / 4 * 16 + i % 2 * 8, i % 4 / 2);
    b[i / 2][i % 2] = read(given.b, i / 2 * 8, i % 2);
  }
  // Both loops stay rolled: ptxas would share the work of equal fp8 products between unrolled
  // turns.
  TENON_NO_UNROLL
  for (int repeat = 0; repeat < given.count; ++repeat) {
    TENON_UNROLL
    for (int i = 0; i < 8; ++i) mma<Tag>(c[i], a[i / 4], b[i % 4]);
  }
  Sum* const own = given.d + (blockIdx.x * warps + threadIdx.x / 32) * size * size;
  TENON_UNROLL
  for (int i = 0; i < 32; ++i) {
    own[(i / 16 * 16 + i % 4 / 2 * 8 + line) * size + i / 4 % 4 * 8 + 2 * quad + i % 2] =
        c[i / 4][i % 4];
  }
}

template <class Tag, class T = Tag, class Sum = detail::sum_type<T>>
void compare(report& table, const queue& q) {
  const std::string suite = "mad loop against inline PTX";
  const std::string work = name_of(matrix_type_of<Tag>);
  if (!table.wants(suite, work)) return;
  constexpr int depth = operands<T, Sum>::depth;
  // Small whole numbers, whose sums are exact in every type.
  std::mt19937 random(1);
  std::vector<T> values(2 * size * depth);
  for (T& value : values)
    value = convert<T>(static_cast<int>(random() % 9) - (std::is_unsigned_v<T> ? 0 : 4));
  const int groups = resident * q.info().compute_units;
  const buffer<T> inputs(q, values);
  const buffer<Sum> sums(q, static_cast<std::size_t>(groups) * warps * size * size);
  const operands<T, Sum> given{inputs.data(), inputs.data() + size * depth, sums.data(), repeats};

  const std::vector<measure::contestant> contestants{
      {"Tenon", [&](int) { launch(q, grid{groups}, tile_loop<Tag, T, Sum>{given}, {warps}); }},
      {"PTX", [&](int) {
         ptx_loop<Tag><<<groups, 32 * warps, 0, static_cast<cudaStream_t>(q.stream())>>>(given);
       }}};
  std::vector<double> expected(size * size);
  for (int i = 0; i < size * size * depth; ++i) {
    const int place = i / depth, k = i % depth;
    expected[place] += repeats * convert<double>(values[place / size * depth + k]) *
                       convert<double>(values[(size + place % size) * depth + k]);
  }
  for (const measure::contestant& entry : contestants) {
    detail::device_of(q).zero(sums.data(), sums.size() * sizeof(Sum));
    entry.run(0);
    const std::vector<Sum> found = sums.to_host();
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (found[i] != expected[i % expected.size()])
        throw std::runtime_error(entry.name + " is wrong for " + work);
    }
  }
  const double operations = 2.0 * static_cast<double>(sums.size()) * depth * repeats;
  table.add({suite, work, q, contestants, measure::speeds_of(q, contestants, operations), 0.95});
}

void run(report& table) {
  const auto gpu = open_gpu();
  if (!gpu) return;
  compare<half>(table, *gpu);
  compare<bfloat16>(table, *gpu);
  compare<precision::tf32, float>(table, *gpu);
  compare<std::int8_t>(table, *gpu);
  compare<std::uint8_t>(table, *gpu);
  if (gpu->info().instruction_set != "sm_90") return;
  compare<double>(table, *gpu);
  compare<fp8_e4m3>(table, *gpu);
  compare<fp8_e5m2>(table, *gpu);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
