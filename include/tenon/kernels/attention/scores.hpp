// What attention's passes share: their tiles, their windows, and the way from a product to scores.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "tenon/block/for_each_tile.hpp"
#include "tenon/kernels/attention/problem.hpp"
#include "tenon/tiles.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// A tile's rows are queries and its steps keys, or with ByKeys the reverse.
template <bool ByKeys>
struct attention_schedule : tile_schedule {
  attention_places all;
  bool causal;

  explicit attention_schedule(const attention_problem& of)
      : tile_schedule(ByKeys ? of.shape.most_keys : of.shape.most_queries, of.q.sizes[3],
                      ByKeys ? of.shape.most_queries : of.shape.most_keys, of.shape.problems()),
        all(of.shape),
        causal(of.causal) {}

  TENON_INLINE problem_shape shape(index_t problem) const {
    const attention_place at = all.place(problem);
    return {ByKeys ? at.keys : at.queries, n, ByKeys ? at.queries : at.keys};
  }

  TENON_INLINE bool needs(const block_tile& tile, index_t first, index_t end) const {
    return !causal || (ByKeys ? end > tile.row : first < tile.row + tile.rows);
  }
};

enum class attention_rows : int {
  queries,
  keys,
  keys_of_each_head,
  queries_of_each_part,
};

template <attention_rows Rows>
struct attention_window {
  attention_places shape;

  TENON_INLINE tensor_window operator()(index_t problem) const {
    const attention_place at = shape.place(problem);
    switch (Rows) {
      case attention_rows::queries: return {at.batch, at.head, at.first_query, at.queries};
      case attention_rows::keys: return {at.batch, at.key_head, at.first_key, at.keys};
      case attention_rows::keys_of_each_head: return {at.batch, at.head, at.first_key, at.keys};
      default: return {at.batch * shape.parts + at.part, at.head, at.first_query, at.queries};
    }
  }
};

template <class T, attention_rows Rows, class Tensor>
tensor_windows<T, attention_window<Rows>> windows_of(const Tensor& tensor,
                                                     const attention_shape& shape) {
  return {tensor.template as<T>(), {shape}};
}

TENON_INLINE float softmax_exp2(float x) { return fast_exp2(x); }
TENON_INLINE double softmax_exp2(double x) { return ::exp2(x); }

/// A key's weight is 2^((score - top)·factor), where `top` is about the query's largest score.
template <class T>
class score_rule {
 public:
  using sum = sum_type<T>;

  explicit score_rule(const attention_problem& of)
      : mask_(of.mask.data),
        mask_layout_(of.mask),
        mask_bytes_(mask_ == nullptr ? 0 : static_cast<int>(size_of(of.mask.type))),
        scale_(static_cast<sum>(of.scale)),
        // Otherwise the scale goes into the factor, which saves a pass over the scores.
        // NOLINTNEXTLINE(readability-simplify-boolean-expr): it reads as a range.
        scales_first_(mask_ != nullptr || !(of.scale > 1e-20 && of.scale < 1e20)),
        causal_(of.causal),
        factor_(static_cast<sum>((scales_first_ ? 1 : of.scale) * 1.4426950408889634)) {}

  TENON_INLINE sum scale() const { return scale_; }
  TENON_INLINE sum factor() const { return factor_; }

  /// An exponent is usually one multiply-add: score·factor - top·factor. Far from zero, the
  /// rounding of the second product would show, so there `top` is subtracted first.
  TENON_INLINE static bool is_far(sum exponent) { return exponent > 256 || exponent < -256; }

  /// Whether a step has hidden keys. A short last step has keys that do not exist. Queries that do
  /// not are left to the products.
  template <bool ByKeys, class Group, class Scores>
  TENON_INLINE bool is_cut(Group& group, Scores& scores, const block_tile& tile,
                           const attention_place& place) const {
    const block_tile at = block_subtile(group, scores);
    const auto first = static_cast<int>(at.col), end = first + at.cols;
    const auto top = static_cast<int>(tile.row);
    // No branches, so that a GPU decides this while it multiplies.
    return ByKeys ? causal_ & (first < top + tile.rows - 1)
                  : ((end == place.keys) & (at.cols < int{Scores::cols})) |
                        (causal_ & (end > top + 1));
  }

  /// Turns a step's products into scores. Hidden keys get -infinity.
  template <bool ByKeys, class Group, class Scores>
  TENON_INLINE void finish(Group& group, Scores& scores, const attention_place& place,
                           bool is_cut) const {
    if (__builtin_expect(!(is_cut | scales_first_), 1)) return;
    if (scales_first_) add_mask<ByKeys>(group, scores, place);
    if (!is_cut) return;
    const block_tile at = block_subtile(group, scores);
    const auto first = static_cast<int>(at.col);
    const int last = at.cols - 1, diagonal = causal_ ? static_cast<int>(at.row) - first : last;
    joint_matrix_apply(group.get_sub_group(), scores, [=](sum& x, int row, int col) {
      const bool is_hidden = ByKeys ? col < diagonal + row : col > min(last, diagonal + row);
      x = is_hidden ? sum{-INFINITY} : x;
    });
  }

 private:
  template <bool ByKeys, class Group, class Scores>
  TENON_INLINE void add_mask(Group& group, Scores& scores, const attention_place& place) const {
    if (mask_bytes_ == 0) {
      joint_matrix_apply(group.get_sub_group(), scores, [scale = scale_](sum& x) { x *= scale; });
    } else if (mask_bytes_ == 1) {
      add_terms<std::uint8_t, ByKeys>(group, scores, place);
    } else if (mask_bytes_ == sizeof(sum)) {
      add_terms<sum, ByKeys>(group, scores, place);
    } else if constexpr (sizeof(T) != sizeof(sum)) {
      add_terms<T, ByKeys>(group, scores, place);
    }
  }

  /// Places beyond the edge repeat its terms, so that the loads need no branches.
  template <class Term, bool ByKeys, class Group, class Scores>
  TENON_INLINE void add_terms(Group& group, Scores& scores, const attention_place& place) const {
    const block_tile at = block_subtile(group, scores);
    if (at.rows <= 0) return;
    const index_t down = mask_layout_.strides[ByKeys ? 3 : 2];
    const index_t across = mask_layout_.strides[ByKeys ? 2 : 3];
    const Term* const corner = static_cast<const Term*>(mask_) + at.row * down + at.col * across +
                               mask_layout_.offset(place.batch, place.head, 0, place.first_key);
    joint_matrix_apply(
        group.get_sub_group(), scores, [=, scale = scale_](sum& x, int row, int col) {
          x = x * scale +
              value_of(corner[min(row, at.rows - 1) * down + min(col, at.cols - 1) * across]);
        });
  }

  template <class Term>
  TENON_INLINE static sum value_of(Term term) {
    if constexpr (std::is_same_v<Term, std::uint8_t>) {
      return term != 0 ? 0 : sum{-INFINITY};
    } else {
      return convert<sum>(term);
    }
  }

  const void* mask_;
  tensor_layout mask_layout_;
  int mask_bytes_;
  sum scale_;
  bool scales_first_, causal_;
  sum factor_;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
