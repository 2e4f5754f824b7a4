// Hopper's products whose steps are summed separately, and then promoted: added in f32. wgmma keeps
// only about 14 bits of an fp8 sum, and truncates any other.
#pragma once

#include <type_traits>

#include "tenon/block/block_scales.hpp"
#include "tenon/pipeline/hopper/wgmma_products.hpp"

#ifdef TENON_CUDA_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// For fp8: each step is multiplied by its block scales.
struct scaled_steps {
  static constexpr int widest = 256;
  block_scales a, b;

  /// A scale for each column takes registers that only the narrower tile has.
  int widest_for_scales() const { return b.outer_bits == 0 ? 128 : widest; }

  /// Calls f(address) for a lane's share of a step's scales, at least one in each 32 bytes.
  template <class F>
  TENON_INLINE void for_each_word(const block_tile& tile, index_t k, int lane, F f) const {
    const auto visit = [&](const block_scales& all, index_t first, int count) TENON_INLINE_LAMBDA {
      const block_scales own = all.of_problem(tile.problem);
      const bool is_dense = own.matrix.first.row_stride == 1 && !own.matrix.is_indexed();
      const int apart = own.outer_bits != 0 ? block_scales::side : is_dense ? 8 : 1;
      TENON_NO_UNROLL
      for (int i = lane * apart; i < count + apart - 1; i += 32 * apart)
        f(own.of_line(first + min(i, count - 1)) + (k >> block_scales::side_bits) * own.step());
    };
    visit(a, tile.row, tile.rows);
    visit(b, tile.col, tile.cols);
  }
};

/// For the lines of float_parts.hpp: each step is six products of bf16 parts.
struct split_steps {
  static constexpr int widest = 128;
  static int widest_for_scales() { return widest; }

  template <class F>
  TENON_INLINE static void for_each_word(const block_tile& /*tile*/, index_t /*k*/, int /*lane*/,
                                         F /*f*/) {}
};

/// A GEMM's body with one of those.
template <class Body, class Promotion>
struct promoted_body : Body {
  using hopper_promotion = Promotion;
  Promotion promotion;
};

#ifdef TENON_HOPPER_PASS

/// What a thread does for a Promotion. Sums are promoted in passes of up to 128 columns.
template <class Promotion, class Sums>
struct step_promoter {
  using pairs = matching_steps;

  template <class Group>
  TENON_INLINE explicit step_promoter(const Group& /*group*/) {}

  /// Runs beside each step's first pass.
  TENON_INLINE void prepare(const block_step& /*step*/) {}

  template <int Pass, int Count>
  TENON_INLINE void add(Sums& total, float (&fresh)[Count]) const {
    add_columns<Pass>(total, fresh, [](int /*j*/, int /*i*/) { return 1.0F; });
  }

 protected:
  /// Waits for a pass, and adds it times factor(local column, local row).
  template <int Pass, int Count, class Factor>
  TENON_INLINE static void add_columns(Sums& total, float (&fresh)[Count], const Factor& factor) {
    hopper::wgmma_wait<0>();
    hopper::pin(fresh);
    TENON_UNROLL
    for (int at = 0; at < Count; ++at) {
      const int i = at / (Count / 2), j = at % (Count / 2);
      float& sum = total.registers[Sums::slot(i, Pass * Count / 2 + j)];
      sum = fmaf(fresh[at], factor(j, i), sum);
      work_item::pin(sum);
    }
  }
};

template <class Sums>
struct step_promoter<split_steps, Sums> : step_promoter<void, Sums> {
  using step_promoter<void, Sums>::step_promoter;

  /// The least come first, so that only the last is truncated to the result's precision.
  struct pairs {
    TENON_INLINE static constexpr int count(int /*steps*/) { return 6; }
    TENON_INLINE static constexpr int of_a(int i) { return i == 0 ? 2 : i == 2 || i == 3; }
    TENON_INLINE static constexpr int of_b(int i) { return i == 1 ? 2 : i == 2 || i == 4; }
  };
};

/// The producer has brought the scales to L1.
template <class Sums>
class step_promoter<scaled_steps, Sums> : public step_promoter<void, Sums> {
  static constexpr int side = block_scales::side, passes = Sums::cols / side;

 public:
  template <class Group>
  TENON_INLINE explicit step_promoter(const Group& group)
      : step_promoter<void, Sums>(group),
        scales_(group.arguments.body.promotion),
        tile_(group.tile()),
        block_(static_cast<int>(group.job.k_begin >> block_scales::side_bits)) {
    const block_scales a = scales_.a.of_problem(tile_.problem);
    TENON_UNROLL
    for (int i = 0; i < 2; ++i) {
      const int row = group.row + Sums::row_map::position(work_item::lane(), i);
      rows_[i] = a.of_line(tile_.row + min(row, tile_.rows - 1)) + block_ * a.step();
    }
    TENON_UNROLL
    for (int pass = 0; pass < passes; ++pass) cols_[pass] = of_col(pass * side);
  }

  TENON_INLINE void prepare(const block_step& step) {
    block_ = static_cast<int>(step.k) >> block_scales::side_bits;
    TENON_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const float of_cols = is_by_columns() ? 1 : *as_global(cols_[pass]);
      TENON_UNROLL
      for (int i = 0; i < 2; ++i) factors_[pass][i] = *as_global(rows_[i]) * of_cols;
      cols_[pass] += scales_.b.step();
    }
    TENON_UNROLL
    for (const float*& row : rows_) row += scales_.a.step();
  }

  template <int Pass, int Count>
  TENON_INLINE void add(Sums& total, float (&fresh)[Count]) const {
    if (__builtin_expect(is_by_columns(), 0)) return add_by_columns(total, fresh);
    this->template add_columns<Pass>(total, fresh,
                                     [&](int /*j*/, int i) { return factors_[Pass][i]; });
  }

 private:
  TENON_INLINE bool is_by_columns() const { return passes == 1 && scales_.b.outer_bits == 0; }

  template <int Count>
  TENON_INLINE void add_by_columns(Sums& total, float (&fresh)[Count]) const {
    float own[side / 32];
    TENON_UNROLL
    for (int i = 0; i < side / 32; ++i) own[i] = __ldg(of_col(32 * i + work_item::lane()));
    this->template add_columns<0>(total, fresh, [&](int j, int i) TENON_INLINE_LAMBDA {
      return factors_[0][i] *
             work_item::shuffle(own[Sums::col_map::position(0, j) / 32],
                                Sums::col_map::position(work_item::lane(), j) % 32);
    });
  }

  TENON_INLINE const float* of_col(int col) const {
    return scales_.b.of_problem(tile_.problem).of_line(tile_.col + min(col, tile_.cols - 1)) +
           block_ * scales_.b.step();
  }

  const scaled_steps& scales_;
  const block_tile& tile_;
  int block_;
  /// The next step's, for the lane's two rows and for each pass.
  const float *rows_[2], *cols_[passes];
  float factors_[passes][2] = {};
};

/// The warpgroups take turns, so that one multiplies while the other adds. The registers hold the
/// fresh sums of only 128 columns, so a wider tile takes two passes.
template <class Config>
class promoted_product {
  static constexpr int width = min(Config::cols, 128), passes = Config::cols / width;

 public:
  using sums = typename wgmma_product<Config, Config::cols>::sums;

  template <class Group>
  TENON_INLINE explicit promoted_product(const Group& group) : promoter_(group) {}
  TENON_INLINE void begin(sums& /*total*/) { hopper::pin(fresh_); }

  /// Each product is left running, and is promoted before the next.
  template <bool Adds, class Group, class SlabA, class SlabB>
  TENON_INLINE void add(Group& group, sums& total, const SlabA& a, const SlabB& b) {
    with_real_types<typename Config::A, typename Config::B>(
        a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
          static_for<passes>([&](auto i) TENON_INLINE_LAMBDA {
            constexpr int pass = decltype(i)::value;
            promoter_.template add<(pass + passes - 1) % passes>(total, fresh_);
            if constexpr (!Adds && pass == 0) total.clear();
            SlabB part = b;
            part.offset += pass * width * line_bytes;
            group.stages.template begin_product<SlabA, SlabB>();
            with_wgmma<typename decltype(x)::type, typename decltype(y)::type, false, width,
                       typename promoter::pairs, 1>(fresh_, a, group.row / warpgroup_rows, part,
                                                    start_all{});
            group.stages.end_turn();
            if constexpr (pass == 0) promoter_.prepare(group.stages.step());
          });
        });
  }

  template <class Group>
  TENON_INLINE void settle(Group& group, sums& total) {
    group.stages.wait_for_products();
    promoter_.template add<passes - 1>(total, fresh_);
    if constexpr (passes == 1) loosen(total);
    TENON_UNROLL
    for (float& value : fresh_) value = 0;
  }

 private:
  using promoter = step_promoter<typename Config::spec::promotion, sums>;

  promoter promoter_;
  float fresh_[width / 2] = {};
};

#endif

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
