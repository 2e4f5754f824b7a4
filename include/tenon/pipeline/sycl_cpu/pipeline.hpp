// The pipeline for SYCL's CPU devices. Their compiler keeps a sub-group's sums in memory, so here a
// work-group is one work-item, which runs the CPU's own accumulator on explicit vectors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/backend/sycl/launch.hpp"
#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/common/plan.hpp"
#include "tenon/pipeline/common/stages.hpp"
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
  static constexpr int depth_step = 1;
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

/// The tile, and the slabs in local memory, of which Intel's runtime has 256 KiB. Accumulators are
/// private arrays, so that a body can have any number.
template <class Sum, class Layout>
struct sycl_cpu_memory {
  static constexpr int panel_cols = sycl_cpu_microkernel<Sum>::cols;
  static constexpr tile_size largest =
      Layout::is_row_wise
          ? tile_size{48, 64, 64}
          : tile_size{576 / sizeof(Sum), Layout::count == 2 ? 192 : 96, 384 / sizeof(Sum)};
  static constexpr tile_size size = largest;
  static constexpr bool may_defer = false;

  struct area {
    constexpr int operator()(int outer, int inner) const { return outer * inner; }
  };
  static constexpr int streamed_size = Layout::total(area{}, size, true);
  static constexpr std::size_t local_bytes =
      (streamed_size + Layout::total(area{}, size, false)) * sizeof(Sum);
  template <int Input, bool Streamed = Layout::template at<Input>::is_streamed>
  static constexpr int start_of =
      (Streamed ? 0 : streamed_size) + Layout::total(area{}, size, Streamed, Input);

  template <int Cols>
  class block {
   public:
    TENON_INLINE explicit block(const sycl_cpu_memory& /*memory*/) {}
    TENON_INLINE Sum* data() { return sums_; }
    TENON_INLINE static constexpr index_t stride() { return size.extent(Cols) + panel_cols; }

   private:
    alignas(64) Sum sums_[(size.rows + 1) * (size.extent(Cols) + panel_cols)];
  };
};

template <class Spec, class Schedule, class Operands>
class sycl_cpu_stages
    : public stage_range<sycl_cpu_stages<Spec, Schedule, Operands>, typename Spec::layout> {
  using sum = typename Spec::sum;
  using microkernel = sycl_cpu_microkernel<sum>;
  using memory = sycl_cpu_memory<sum, typename Spec::layout>;

 public:
  TENON_INLINE sycl_cpu_stages(const Schedule& schedule, const tile_job& job,
                               const Operands& operands, sum* local)
      : cursor_(schedule, job, memory::size.depth),
        tile_(job.tile),
        operands_(operands),
        local_(local) {}

  TENON_INLINE const step_cursor<Schedule>& cursor() const { return cursor_; }
  TENON_INLINE block_step step() const { return cursor_.step(); }
  TENON_INLINE bool done() const { return cursor_.done(); }
  TENON_INLINE static void begin_step() {}
  TENON_INLINE void advance() { cursor_.advance(); }

  template <int Input>
  TENON_INLINE auto slab() const {
    using axes = typename Spec::layout::template at<Input>;
    using T = factor_of<Spec, Input>;
    constexpr int depth = memory::size.extent(axes::inner);
    constexpr int width = microkernel::cols;
    constexpr int start = memory::template start_of<Input>;
    sum* const to = local_ + start;
    const auto from = get<Input>(operands_).of_problem(tile_.problem);
    const span inner = span_of<axes::inner>(tile_, step());
    const slab_bounds bounds = bounds_of(from.k_major, span_of<axes::outer>(tile_, step()), inner);
    if constexpr (axes::is_a) {
      copy<T>(from, bounds, [to](int row, int k) { return to + (row * depth + k); });
      return row_slab<axes>{{to, depth, inner.count}};
    } else {
      copy<T>(from, bounds, [to](unsigned col, int k) {
        return to + (col / width * (depth * width) + k * width + col % width);
      });
      return panel_slab<microkernel, axes>{{to, width, depth * width}};
    }
  }

 private:
  /// Writes a slab to place(row of A or column of B, k). What lies beyond
  /// the edge is left as it is: it reaches only sums that nobody reads.
  template <class T, class Operand, class Place>
  TENON_INLINE static void copy(const Operand& from, const slab_bounds& bounds, Place place) {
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
    if (is_k_major<Operand::known>(from.k_major)) {
      copy_lines(place);
    } else {
      copy_lines([&](int k, int i) TENON_INLINE_LAMBDA { return place(i, k); });
    }
  }

  step_cursor<Schedule> cursor_;
  block_tile tile_;
  const Operands& operands_;
  sum* local_;
};

template <class Call, class Operands>
struct sycl_cpu_kernel {
  using spec = typename Call::spec;
  using sum = typename spec::sum;

  tiling<typename Call::schedule_type> tiles;
  split_k<sum> splits;
  Operands operands;
  std::decay_t<decltype(Call::outputs)> outputs;
  typename Call::body_type body;

  TENON_INLINE void operator()(index_t number, std::byte* local) const {
    const tile_job job = tiles.job(number, /*band=*/4);
    if (job.empty()) return;
    sycl_cpu_stages<spec, typename Call::schedule_type, Operands> stages(
        tiles.schedule, job, operands, reinterpret_cast<sum*>(local));
    cpu_group_for<Call, sycl_cpu_item, sycl_cpu_memory<sum, typename spec::layout>> group{
        job, splits, stages.cursor(), outputs, {}};
    body(group, job.tile, stages);
  }
};

/// Returns false if the device is not one for this pipeline.
template <class Call>
bool run_sycl_cpu_pipeline(const queue& q, const Call& call) {
  using spec = typename Call::spec;
  using layout = typename spec::layout;
  using sum = typename spec::sum;
  using memory_layout = sycl_cpu_memory<sum, layout>;
  constexpr tile_size size = memory_layout::size;
  const auto& schedule = call.schedule;
  const device_info& device = q.info();
  const bool on_amx = device.arch == architecture::amx && !layout::is_row_wise &&
                      is_one_of<typename spec::A, bfloat16, std::int8_t, std::uint8_t>;
  if (on_amx || device.local_memory_bytes < memory_layout::local_bytes ||
      !sycl_stream_of(q).native().get_device().is_cpu())
    return false;

  // As on any CPU, the order of summation must not follow the number of threads. The tiles may.
  const tile_costs costs{size.rows, size.cols, size.depth, sizeof(sum), 1, 1, 1};
  const int parts = spec::may_split ? best_split(schedule, costs, 1).splits : 1;
  int shrink = 1;
  while (shrink < 4 && tiles_in(schedule, size.rows / shrink, size.cols / shrink) * parts <
                           2 * device.compute_units)
    shrink *= 2;
  tiling tiles(schedule, size.rows / shrink, cols_of_tile<layout>(schedule, size.cols / shrink),
               size.depth, parts);
  scratch_table<index_t> first_tiles(q);
  tiles.leave_out_empty_tiles(first_tiles);
  report_pipeline("cpu", q, matrix_type_of<typename spec::A>, tiles);
  scratch memory(q);
  const split_k<sum> splits(q, memory, tiles, 1, tiles.tile_rows * (size.cols / shrink));
  sycl_launcher::launch_alone(q, tiles.job_count(),
                              sycl_cpu_kernel<Call, decltype(operands_of(call))>{
                                  tiles, splits, operands_of(call), call.outputs, call.body},
                              memory_layout::local_bytes);
  return true;
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
