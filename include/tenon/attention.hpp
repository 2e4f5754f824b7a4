// Attention: softmax(q·kᵀ·scale + mask)·v. Including this header instantiates no kernel.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/backend/queue.hpp"
#include "tenon/core/tensor_view.hpp"
#include "tenon/sycl/attention.hpp"

TENON_BEGIN_NAMESPACE

/// Sequences that lie end to end along the tokens of a batch of one.
struct packed_sequences {
  index_t count = 0;
  /// count + 1 of each, on the queue's device. They start at 0, and end at the number of tokens.
  const std::int32_t *query_offsets = nullptr, *key_offsets = nullptr;
  /// At least the longest sequence's queries and keys. With both, a GPU's call need not wait to
  /// read the offsets, and bad ones end its kernel.
  std::optional<index_t> most_queries = {}, most_keys = {};
};

struct attention_options {
  /// 1/√width by default.
  std::optional<double> scale = {};
  /// Query i sees the keys up to i.
  bool causal = false;
  /// [batch, heads, queries, keys], where any size may also be 1. Of uint8, a 0 hides its key. Of
  /// the operands' type or their sums', it is added.
  std::optional<any_const_tensor> mask = {};
  std::optional<packed_sequences> sequences = {};
};

/// Each is [batch, heads, tokens, width]. k and v may have fewer heads, and v another width.
struct attention_operands {
  any_const_tensor q, k, v;
};

struct attention_gradients {
  any_tensor q, k, v;
};

/// A query that sees no key gets zeros. The backward pass needs the `statistics`, which are
/// [2, batch, heads, queries] with no gaps, of double for double and otherwise of float.
TENON_API void attention(const queue& on, const attention_operands& operands, const any_tensor& out,
                         const attention_options& options = {},
                         const std::optional<any_tensor>& statistics = {});

/// `gradient` is that of `out`, and the rest is as in the forward pass.
TENON_API void attention_backward(const queue& on, const attention_operands& operands,
                                  const any_const_tensor& out, const any_const_tensor& statistics,
                                  const any_const_tensor& gradient,
                                  const attention_gradients& results,
                                  const attention_options& options = {});

TENON_END_NAMESPACE
