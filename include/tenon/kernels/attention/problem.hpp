// What the library hands to attention's kernels, after its checks.
#pragma once

#include <cstdint>

#include "tenon/backend/queue.hpp"
#include "tenon/core/tensor_view.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

inline constexpr int widest_attention = 256;

/// One problem: a head of a sequence, against one part of its keys.
struct attention_place {
  int batch, head, key_head, part;
  int first_query, queries, first_key, keys;
};

/// How a call's problems are numbered. All sizes fit an int.
struct attention_shape {
  int sequences, heads;
  int group;          ///< How many heads share a head of keys.
  int queries, keys;  ///< The tensors' tokens.
  int most_queries, most_keys;
  /// Null unless the sequences lie end to end.
  const std::int32_t *query_offsets, *key_offsets;
  /// The forward pass may cut the keys into parts of `most_keys`.
  int parts = 1;

  index_t problems() const { return index_t{sequences} * heads * parts; }

  /// Where a problem's queries start in an array of [batch · parts, heads, queries].
  TENON_INLINE index_t first_statistic(const attention_place& at) const {
    return (index_t{at.batch * parts + at.part} * heads + at.head) * queries + at.first_query;
  }

  TENON_INLINE index_t statistic_count() const {
    return index_t{query_offsets != nullptr ? 1 : sequences} * parts * heads * queries;
  }
};

/// Divides numbers below 2^31 by a multiplication. A GPU's division takes some 20 instructions.
class fixed_divisor {
 public:
  explicit fixed_divisor(int by) {
    while (std::int64_t{1} << (shift_ - 31) < by) ++shift_;
    factor_ = static_cast<std::uint32_t>(ceil_div(std::int64_t{1} << shift_, max(1, by)));
  }

  TENON_INLINE int quotient(int of) const {
    return static_cast<int>(static_cast<std::uint32_t>(of) * std::uint64_t{factor_} >> shift_);
  }

 private:
  std::uint32_t factor_;
  int shift_ = 31;
};

/// A shape that can find its problems.
class attention_places : public attention_shape {
 public:
  attention_places(const attention_shape& shape)
      : attention_shape(shape), by_parts_(parts), by_heads_(heads), by_group_(group) {}

  TENON_INLINE attention_place place(index_t problem) const {
    const int whole = by_parts_.quotient(static_cast<int>(problem));
    const int part = static_cast<int>(problem) - whole * parts;
    const int sequence = by_heads_.quotient(whole), head = whole - sequence * heads;
    const int key_head = by_group_.quotient(head);
    if (query_offsets == nullptr) {
      const int first = part * most_keys;
      return {sequence, head, key_head, part, 0, queries, first, min(most_keys, keys - first)};
    }
    const int query = query_offsets[sequence], own_queries = query_offsets[sequence + 1] - query;
    const int key = key_offsets[sequence], own_keys = key_offsets[sequence + 1] - key;
    return {0, head, key_head, 0, query, own_queries, key, own_keys};
  }

 private:
  fixed_divisor by_parts_, by_heads_, by_group_;
};

/// q, k and v have one width, and are not empty but for the keys.
struct attention_problem {
  attention_shape shape;
  any_const_tensor q, k, v;
  any_const_tensor mask;  ///< Null if there is none.
  double scale;
  bool causal;
};

struct attention_backward_problem : attention_problem {
  any_const_tensor out, gradient;
  const void* statistics;
  /// Those of k and v have a head for each of q's.
  any_tensor of_q, of_k, of_v;
};

/// One device's kernels for one type and width.
struct attention_kernels {
  /// `statistics` may be null.
  void (*forward)(const queue& q, const attention_problem& problem, const any_tensor& out,
                  void* statistics);
  void (*backward)(const queue& q, const attention_backward_problem& problem);
  /// Each head of `to` gets the sum of its share of the heads of `from`, cut or padded with zeros.
  void (*sum_heads)(const queue& q, const any_const_tensor& from, const any_tensor& to);
  /// Ends the device's work, with a message, if the offsets are bad.
  void (*check_offsets)(const queue& q, const attention_shape& shape);
};

TENON_API bool register_sycl_attention(matrix_type type, int width,
                                       const attention_kernels& kernels);

}  // namespace detail
TENON_END_NAMESPACE
