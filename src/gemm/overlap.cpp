#include "gemm/overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

__extension__ using wide = __int128;

/// Asks whether a sum of terms step·x, each with x in a range, can equal a target.
class bounded_sum {
 public:
  explicit bounded_sum(wide target) : target_(target) {}

  void add(index_t step, index_t least, index_t most) {
    target_ -= wide{step} * (step < 0 ? most : least);
    if (step == 0 || most == least) return;
    reach_ += wide{std::abs(step)} * (most - least);
    for (int i = 0; i < count_; ++i) {
      if (terms_[i].step == std::abs(step)) {
        terms_[i].most += most - least;
        return;
      }
    }
    terms_[count_++] = {std::abs(step), most - least};
  }

  bool solvable() {
    if (target_ < 0 || target_ > reach_) return false;
    std::ranges::sort(terms_, std::ranges::greater{}, &term::step);
    return solvable(0, target_, reach_);
  }

 private:
  struct term {
    index_t step = 0;
    index_t most = 0;
  };

  // NOLINTNEXTLINE(misc-no-recursion): at most as deep as there are terms.
  bool solvable(int first, wide target, wide reach) {
    if (first == count_ || --steps_left_ < 0) return target == 0 || steps_left_ < 0;
    index_t divisor = terms_[first].step;
    for (int i = first + 1; i < count_; ++i) divisor = std::gcd(divisor, terms_[i].step);
    if (target % divisor != 0) return false;

    const auto [step, most] = terms_[first];
    const wide rest = reach - wide{step} * most;
    const wide last = min<wide>(most, target / step);
    for (wide x = target > rest ? ceil_div(target - rest, step) : 0; x <= last; ++x) {
      if (solvable(first + 1, target - x * step, rest)) return true;
    }
    return false;
  }

  std::array<term, 9> terms_{};
  int count_ = 0;
  wide target_;
  wide reach_ = 0;
  int steps_left_ = 1'000'000;
};

/// The usual case: each axis steps over all that those with smaller strides reach.
bool is_nested(const footprint& array) {
  for (const strided_axis& along : array.axes) {
    index_t reach = 0;
    for (const strided_axis& other : array.axes) {
      if (&other != &along && std::abs(other.stride) <= std::abs(along.stride))
        reach += (other.extent - 1) * std::abs(other.stride);
    }
    if (along.extent > 1 && std::abs(along.stride) <= reach) return false;
  }
  return true;
}

}  // namespace

bool overlap(const footprint& a, const footprint& b) {
  // Some byte of an element of a is some byte of an element of b.
  bounded_sum distance(wide{b.address} - a.address);
  for (const strided_axis& along : a.axes) distance.add(along.stride, 0, along.extent - 1);
  for (const strided_axis& along : b.axes) distance.add(-along.stride, 0, along.extent - 1);
  distance.add(1, 1 - b.element_bytes, a.element_bytes - 1);
  return distance.solvable();
}

bool overlaps_itself(const footprint& array) {
  if (is_nested(array)) return false;
  // Two indices differ first along one axis, by a positive amount, and in any way along the later
  // ones.
  for (std::size_t first = 0; first < array.axes.size(); ++first) {
    if (array.axes[first].extent == 1) continue;
    bounded_sum distance(0);
    distance.add(array.axes[first].stride, 1, array.axes[first].extent - 1);
    for (std::size_t later = first + 1; later < array.axes.size(); ++later) {
      const strided_axis& along = array.axes[later];
      distance.add(along.stride, 1 - along.extent, along.extent - 1);
    }
    if (distance.solvable()) return true;
  }
  return false;
}

}  // namespace detail
TENON_END_NAMESPACE
