// The pipeline for SYCL's CPU devices. Their compiler keeps a sub-group's sums in memory, so here a
// work-group is one work-item, which runs the CPU's own accumulator on explicit vectors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/backend/sycl/launch.hpp"
#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/common/plan.hpp"
#include "tenon/pipeline/cpu/accumulator.hpp"

#ifdef TENON_SYCL_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Six rows by 64 bytes of sums: twelve of AVX2's registers. Operands are widened when staged.
template <class Sum>
struct sycl_cpu_microkernel {
  using left = Sum;
  using right = Sum;
  using product = panel_product<Sum, Sum>;
  static constexpr int rows = 6;
  static constexpr int cols = 64 / sizeof(Sum);
  static constexpr int row_step = rows;
  static constexpr int col_step = cols;
  static constexpr bool reads_along_k = false;

  /// The stage and the sums are padded, so it always does whole blocks.
  TENON_INLINE static void multiply(const product& p, int /*row_count*/, int col_count) {
    for (int panel = 0; panel * cols < col_count; ++panel) multiply_panel(p, panel);
  }

 private:
  TENON_INLINE static void multiply_panel(const product& p, int panel) {
    const Sum* const b = p.b + panel * p.panel_stride;
    const int col = panel * cols;
    using word = word_for<Sum>;
    using vector = word __attribute__((ext_vector_type(cols), may_alias));
    const auto at = [](auto* first) TENON_INLINE_LAMBDA {
      return reinterpret_cast<vector*>(const_cast<Sum*>(first));
    };
    vector sums[rows];
    static_for<rows>([&](auto i) TENON_INLINE_LAMBDA {
      sums[i] = p.earlier == nullptr ? vector{} : *at(p.earlier + i * p.earlier_stride + col);
    });
    TENON_UNROLL_BY_FOUR
    for (index_t k = 0; k < p.steps; ++k) {
      static_for<rows>([&](auto i) TENON_INLINE_LAMBDA {
        sums[i] += static_cast<word>(p.a[i * p.a_stride + k]) * *at(b + k * cols);
      });
    }
    static_for<rows>([&](auto i)
                         TENON_INLINE_LAMBDA { *at(p.sums + i * p.sums_stride + col) = sums[i]; });
  }
};

/// The largest tile and stage, which fill the 256 KiB of local memory that Intel's runtime has.
template <class Sum>
struct sycl_cpu_sizes {
  static constexpr int rows = 576 / sizeof(Sum);
  static constexpr int cols = 192;
  static constexpr int depth = 384 / sizeof(Sum);
  static constexpr int sums_stride = cols + sycl_cpu_microkernel<Sum>::cols;
  static constexpr int a_start = rows * sums_stride;
  static constexpr int b_start = a_start + rows * depth;
  static constexpr std::size_t local_bytes = (b_start + depth * cols) * sizeof(Sum);
};

/// A and B name the operands' types.
template <class A, class B, class Schedule, class OperandA, class OperandB>
class sycl_cpu_stages : public stage_range<sycl_cpu_stages<A, B, Schedule, OperandA, OperandB>> {
  using sum = sum_type<A>;
  using engine = sycl_cpu_microkernel<sum>;
  using sizes = sycl_cpu_sizes<sum>;

 public:
  TENON_INLINE sycl_cpu_stages(const Schedule& schedule, const tile_job& job, const OperandA& a,
                               const OperandB& b, sum* memory)
      : cursor_(schedule, job, sizes::depth), tile_(job.tile), a_(a), b_(b), memory_(memory) {}

  TENON_INLINE bool done() const { return cursor_.done(); }
  TENON_INLINE void advance() { cursor_.advance(); }

  TENON_INLINE stage<row_slab<engine>, panel_slab<engine>> current() const {
    constexpr int width = engine::cols;
    constexpr int panel = sizes::depth * width;
    sum* const a = memory_ + sizes::a_start;
    sum* const b = memory_ + sizes::b_start;
    copy<A>(a_, tile_.row, tile_.rows,
            [a](int row, int k) { return a + (row * sizes::depth + k); });
    copy<B>(b_, tile_.col, tile_.cols, [b](unsigned col, int k) {
      return b + (col / width * panel + k * width + col % width);
    });
    return {{{a, sizes::depth, cursor_.depth()}}, {{b, width, panel}}};
  }

 private:
  /// Writes the stage's part of an operand to place(row of A or column of B, k). What lies beyond
  /// the edge is left as it is: it reaches only sums that nobody reads.
  template <class T, class Operand, class Place>
  TENON_INLINE void copy(const Operand& from, index_t first, int count, Place place) const {
    const slab_bounds bounds = bounds_of(from.k_major, first, count, cursor_.k(), cursor_.depth());
    const auto copy_lines = [&](auto place_in_line) TENON_INLINE_LAMBDA {
      // Eight at a time, with all loads first, so that the compiler can use vectors.
      constexpr int run = 8;
      for (int line = 0; line < bounds.lines; ++line) {
        const line_reader<typename Operand::lines_type> read(from.lines, bounds.line + line);
        const auto value = [&](int i) TENON_INLINE_LAMBDA {
          return as_factor<T>(read(bounds.offset + i));
        };
        int done = 0;
        if (step_of(from.lines) == 1) {
          // Not `done + run <= length`, which Intel's compiler miscompiles: see vector_loop.
          for (; done <= bounds.length - run; done += run) {
            sum values[run];
            static_for<run>([&](auto i) TENON_INLINE_LAMBDA { values[i] = value(done + i); });
            sum* const to = place_in_line(line, done);
            const index_t step = place_in_line(0, 1) - place_in_line(0, 0);
            static_for<run>([&](auto i) TENON_INLINE_LAMBDA { to[i * step] = values[i]; });
          }
        }
        TENON_NO_UNROLL
        for (; done < bounds.length; ++done) *place_in_line(line, done) = value(done);
      }
    };
    if (from.k_major) {
      copy_lines(place);
    } else {
      copy_lines([&](int k, int i) TENON_INLINE_LAMBDA { return place(i, k); });
    }
  }

  stage_cursor<Schedule> cursor_;
  block_tile tile_;
  const OperandA& a_;
  const OperandB& b_;
  sum* memory_;
};

template <class A, class B, class Schedule, class OperandA, class OperandB, class Body>
struct sycl_cpu_kernel {
  using sum = sum_type<A>;

  tiling<Schedule> tiles;
  split_k<sum> splits;
  OperandA a;
  OperandB b;
  Body body;

  TENON_INLINE void operator()(index_t number, std::byte* local) const {
    const tile_job job = tiles.job(number, /*band=*/4);
    if (job.empty()) return;
    const auto own_a = a.of_problem(job.tile.problem);
    const auto own_b = b.of_problem(job.tile.problem);
    auto* const memory = reinterpret_cast<sum*>(local);
    cpu_group<sum, sycl_cpu_item> group(job, splits, memory, sycl_cpu_sizes<sum>::sums_stride);
    sycl_cpu_stages<A, B, Schedule, std::remove_const_t<decltype(own_a)>,
                    std::remove_const_t<decltype(own_b)>>
        stages(tiles.schedule, job, own_a, own_b, memory);
    body(group, job.tile, stages);
  }
};

/// Returns false if the device is not one for this pipeline.
template <class A, class B, class Schedule, class OperandA, class OperandB, class Body>
bool run_sycl_cpu_pipeline(const queue& q, const Schedule& schedule, const OperandA& a,
                           const OperandB& b, const Body& body) {
  using sum = sum_type<A>;
  using sizes = sycl_cpu_sizes<sum>;
  const device_info& device = q.info();
  const bool on_amx =
      device.arch == architecture::amx && is_one_of<A, bfloat16, std::int8_t, std::uint8_t>;
  if (on_amx || device.local_memory_bytes < sizes::local_bytes ||
      !sycl_stream_of(q).native().get_device().is_cpu())
    return false;

  // As on any CPU, the order of summation must not follow the number of threads. The tiles may.
  const tile_costs costs{sizes::rows, sizes::cols, sizes::depth, sizeof(sum), 1, 1, 1};
  const int parts = best_split(schedule, costs, 1).splits;
  int shrink = 1;
  while (shrink < 4 && tiles_in(schedule, sizes::rows / shrink, sizes::cols / shrink) * parts <
                           2 * device.compute_units)
    shrink *= 2;
  tiling<Schedule> tiles(schedule, sizes::rows / shrink, sizes::cols / shrink, sizes::depth, parts);
  scratch_table<index_t> first_tiles(q);
  tiles.leave_out_empty_tiles(first_tiles);
  report_pipeline("cpu", q, matrix_type_of<A>, tiles);
  scratch memory(q);
  const split_k<sum> splits(q, memory, tiles, 1, tiles.tile_rows * tiles.tile_cols);
  sycl_launcher::launch_alone(
      q, tiles.job_count(),
      sycl_cpu_kernel<A, B, Schedule, OperandA, OperandB, Body>{tiles, splits, a, b, body},
      sizes::local_bytes);
  return true;
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
