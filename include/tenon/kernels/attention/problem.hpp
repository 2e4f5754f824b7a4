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
  int batch, head, part;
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

  TENON_INLINE attention_place place(index_t problem) const {
    auto rest = static_cast<unsigned>(problem);
    const auto part = static_cast<int>(parts == 1 ? 0 : rest % parts);
    if (parts != 1) rest /= parts;
    const auto head = static_cast<int>(rest % heads), sequence = static_cast<int>(rest / heads);
    if (query_offsets == nullptr) {
      const int first = part * most_keys;
      return {sequence, head, part, 0, queries, first, min(most_keys, keys - first)};
    }
    const int query = query_offsets[sequence], key = key_offsets[sequence];
    return {0,
            head,
            0,
            query,
            query_offsets[sequence + 1] - query,
            key,
            key_offsets[sequence + 1] - key};
  }

  /// Where a problem's queries start in an array of [batch · parts, heads, queries].
  TENON_INLINE index_t first_statistic(const attention_place& at) const {
    return (index_t{at.batch * parts + at.part} * heads + at.head) * queries + at.first_query;
  }

  TENON_INLINE index_t statistic_count() const {
    return index_t{query_offsets != nullptr ? 1 : sequences} * parts * heads * queries;
  }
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
