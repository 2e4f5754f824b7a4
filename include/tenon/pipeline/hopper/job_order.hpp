// The order of tiling::job, for problems of one size, in a few dozen instructions. A small product
// waits for every one of them, and for each that misses the instruction cache.
#pragma once

#include "tenon/core/divider.hpp"
#include "tenon/pipeline/common/tiling.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

inline constexpr index_t most_ordered_jobs = 1 << 30;

/// All sizes fit an int.
class job_order {
 public:
  job_order() = default;

  template <class Schedule>
  job_order(const tiling<Schedule>& tiles, int band)
      : count_(static_cast<int>(tiles.job_count())),
        m_(static_cast<int>(tiles.schedule.m)),
        n_(static_cast<int>(tiles.schedule.n)),
        k_(static_cast<int>(tiles.schedule.k)),
        rows_(tiles.tile_rows),
        cols_(tiles.tile_cols),
        depth_(tiles.depth),
        steps_(ceil_div(k_, depth_) / tiles.splits),
        longer_parts_(ceil_div(k_, depth_) % tiles.splits),
        last_band_(static_cast<int>((tiles.down - 1) / band)),
        splits_(tiles.splits),
        problem_(tiles.down * tiles.across),
        band_(min<index_t>(band, tiles.down) * tiles.across),
        height_(band),
        last_height_(tiles.down - index_t{last_band_} * band) {}

  /// 0 if there is no such order.
  TENON_INLINE int count() const { return count_; }

  TENON_INLINE tile_job job(int number) const {
    const int part = splits_.divmod(number);
    int problem = number;
    int band = problem_.divmod(problem);
    int j = band_.divmod(band);
    const divider height = band == last_band_ ? last_height_ : height_;
    const int row = (band * height_.divisor() + height.divmod(j)) * rows_;
    const int col = j * cols_;
    const auto start_of = [&](int one) TENON_INLINE_LAMBDA {
      return (one * steps_ + min(one, longer_parts_)) * depth_;
    };
    return {{problem, row, col, min(rows_, m_ - row), min(cols_, n_ - col)},
            number,
            part,
            start_of(part),
            min(k_, start_of(part + 1))};
  }

 private:
  int count_ = 0;
  int m_ = 0, n_ = 0, k_ = 0;
  int rows_ = 0, cols_ = 0, depth_ = 0;
  int steps_ = 0, longer_parts_ = 0, last_band_ = 0;
  divider splits_, problem_, band_, height_, last_height_;
};

}  // namespace detail
TENON_END_NAMESPACE
