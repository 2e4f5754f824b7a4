// All of a device's attention kernels for one type and width.
#pragma once

#include "tenon/kernels/attention/backward.hpp"
#include "tenon/kernels/attention/forward.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Makes four neighbouring elements.
template <class T>
struct head_sums {
  tensor_view<const T> from;
  tensor_view<T> to;

  TENON_INLINE void operator()(index_t number) const {
    const index_t first = 4 * divmod(number, ceil_div(to.sizes[3], 4));
    const index_t row = divmod(number, to.sizes[2]), head = divmod(number, to.sizes[1]);
    const index_t group = from.sizes[1] / to.sizes[1];
    for (index_t col = first; col < min(first + 4, to.sizes[3]); ++col) {
      sum_type<T> total = 0;
      for (index_t i = 0; col < from.sizes[3] && i < group; ++i)
        total += convert<sum_type<T>>(from(number, head * group + i, row, col));
      to(number, head, row, col) = convert<T>(total);
    }
  }
};

template <class T, class Launcher>
void sum_heads(const queue& q, const any_const_tensor& from, const any_tensor& to) {
  if (to.is_empty()) return;
  for_each_index<Launcher>(q, to.sizes[0] * to.sizes[1] * to.sizes[2] * ceil_div(to.sizes[3], 4),
                           head_sums<T>{from.as<const T>(), to.as<T>()}, 16);
}

struct offset_check {
  attention_shape shape;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& group) const {
    const auto are_good = [&](const std::int32_t* offsets, int tokens, int most) {
      bool good = offsets[0] == 0 && offsets[shape.sequences] == tokens;
      for (auto i = static_cast<int>(group.get_local_id()); i < shape.sequences; i += Item::lanes) {
        const index_t length = index_t{offsets[i + 1]} - offsets[i];
        good &= length >= 0 && length <= most;
      }
      return good;
    };
    if (!are_good(shape.query_offsets, shape.queries, shape.most_queries))
      access::item(group).fail(
          "tenon::attention: query_offsets must rise from 0 to the number of queries, by at most "
          "most_queries at a time.");
    if (!are_good(shape.key_offsets, shape.keys, shape.most_keys))
      access::item(group).fail(
          "tenon::attention: key_offsets must rise from 0 to the number of keys, by at most "
          "most_keys at a time.");
  }
};

template <class Launcher>
void check_offsets(const queue& q, const attention_shape& shape) {
  Launcher::launch(q, grid{1}, offset_check{shape}, {1, 0});
}

/// Target has the `launcher`, the `pipeline`, and the `widest_for_two_sums` at which a tile has
/// room for the gradients of both keys and values.
template <class T, int Width, class Target>
attention_kernels compile_attention_kernels() {
  using launcher = typename Target::launcher;
  return {run_attention<T, axis::n_up_to<Width>, Target>,
          run_attention_backward<T, axis::n_up_to<Width>, Target>, sum_heads<T, launcher>,
          check_offsets<launcher>};
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
