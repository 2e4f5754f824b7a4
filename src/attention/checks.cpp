#include "attention/checks.hpp"

#include <algorithm>
#include <cmath>
#include <string>

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Kernels number tokens and problems with an int, and add a tile to them.
constexpr index_t most_tokens = 1 << 30;

template <class... Parts>
[[noreturn]] void refuse_attention(const Parts&... parts) {
  reject("tenon::attention: ", parts...);
}

std::string sizes_of(const tensor_layout& x) {
  return message("(", x.sizes[0], ", ", x.sizes[1], ", ", x.sizes[2], ", ", x.sizes[3], ")");
}

matrix_type type_of_sums(matrix_type type) {
  return type == matrix_type::fp64 ? type : matrix_type::fp32;
}

}  // namespace

attention_call::attention_call(const queue& on, const attention_operands& operands,
                               const attention_options& options)
    : queue_(on) {
  problem_.q = operands.q, problem_.k = operands.k, problem_.v = operands.v;
  check_operands();
  const index_t width = std::max<index_t>(1, operands.q.sizes[3]);
  problem_.scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(width)));
  if (!std::isfinite(problem_.scale)) refuse_attention("scale is not finite.");
  problem_.causal = options.causal;
  if (options.mask && options.sequences)
    refuse_attention("sequences that lie end to end take no mask.");
  if (options.mask) check_mask(*options.mask);
  if (options.sequences) check_sequences(*options.sequences);
  if (problem_.shape.problems() > most_tokens)
    refuse_attention("all sequences together have more than 2^30 heads.");
}

void attention_call::check_operands() {
  const any_const_tensor &q = problem_.q, &k = problem_.k, &v = problem_.v;
  if (q.type != matrix_type::bf16 && q.type != matrix_type::fp16 && q.type != matrix_type::fp32 &&
      q.type != matrix_type::fp64)
    refuse_attention("q is ", name_of(q.type), ", but must be bf16, f16, f32 or f64.");
  input("q", q, q), input("k", k, k), input("v", v, v);
  const auto require = [&](bool holds, const char* rule) {
    if (holds) return;
    refuse_attention("as (batch, heads, tokens, width), q is ", sizes_of(q), ", k is ", sizes_of(k),
                     " and v is ", sizes_of(v), ", but ", rule);
  };
  require(k.sizes[0] == q.sizes[0] && v.sizes[0] == q.sizes[0], "they must have one batch.");
  require(k.sizes[1] == v.sizes[1] && k.sizes[2] == v.sizes[2],
          "k and v must have the same heads and tokens.");
  require(k.sizes[1] == 0 ? q.sizes[1] == 0 : q.sizes[1] % k.sizes[1] == 0,
          "q's heads must be a multiple of k's.");
  require(k.sizes[3] == q.sizes[3], "q and k must have one width.");
  require(max(q.sizes[3], v.sizes[3]) <= widest_attention, "no width may be more than 256.");
  const auto size = [](index_t x) { return static_cast<int>(x); };
  problem_.shape = {
      size(q.sizes[0]), size(q.sizes[1]), size(q.sizes[1] / max<index_t>(1, k.sizes[1])),
      size(q.sizes[2]), size(k.sizes[2]), size(q.sizes[2]),
      size(k.sizes[2]), nullptr,          nullptr};
}

void attention_call::check_mask(const any_const_tensor& mask) {
  const matrix_type type = problem_.q.type;
  if (mask.type != matrix_type::uint8 && mask.type != type && mask.type != type_of_sums(type)) {
    refuse_attention("the mask is ", name_of(mask.type),
                     ", but must be boolean, or have the type of q, ", name_of(type),
                     ", or of its sums.");
  }
  tensor_layout scores = problem_.q;
  scores.sizes[3] = problem_.k.sizes[2];
  problem_.mask = mask;
  for (int axis = 0; axis < 4; ++axis) {
    if (mask.sizes[axis] != 1 && mask.sizes[axis] != scores.sizes[axis]) {
      refuse_attention("the mask is ", sizes_of(mask),
                       ", which does not broadcast to (batch, heads, queries, keys), ",
                       sizes_of(scores), ".");
    }
    if (mask.sizes[axis] == 1) problem_.mask.strides[axis] = 0;
  }
  note("the mask", mask, /*is_output=*/false);
}

void attention_call::check_sequences(const packed_sequences& sequences) {
  attention_shape& shape = problem_.shape;
  if (shape.sequences != 1) {
    refuse_attention("q is ", sizes_of(problem_.q),
                     ", but sequences that lie end to end are a batch of one.");
  }
  if (sequences.count < 0 || sequences.count >= most_tokens)
    refuse_attention("there are ", sequences.count, " sequences.");
  shape.sequences = static_cast<int>(sequences.count);
  shape.query_offsets = sequences.query_offsets, shape.key_offsets = sequences.key_offsets;
  has_unread_offsets_ =
      queue_.kind() == device_kind::cuda && sequences.most_queries && sequences.most_keys;
  if (!has_unread_offsets_ && device_of(queue_).is_capturing()) {
    refuse_attention(
        "a graph cannot wait to read the offsets. Give the most queries and keys that a sequence "
        "has.");
  }
  shape.most_queries =
      check_offsets("query_offsets", shape.query_offsets, shape.queries, sequences.most_queries);
  shape.most_keys =
      check_offsets("key_offsets", shape.key_offsets, shape.keys, sequences.most_keys);
}

int attention_call::check_offsets(const char* role, const std::int32_t* offsets, index_t tokens,
                                  std::optional<index_t> most) {
  const index_t count = problem_.shape.sequences + 1;
  note(role, {offsets, matrix_type::sint32, tensor_layout::dense(1, 1, 1, count)}, false);
  if (most && *most < 0)
    refuse_attention("the longest sequence of ", role, " is given as ", *most, ".");
  if (has_unread_offsets_) return static_cast<int>(min(most.value_or(0), tokens));

  std::vector<std::int32_t> read(count);
  device_of(queue_).download(read.data(), offsets, read.size() * sizeof read[0]);
  queue_.wait();
  if (read.front() != 0)
    refuse_attention(role, " start at ", read.front(), ", but must start at 0.");
  int longest = 0;
  for (index_t i = 1; i < count; ++i) {
    if (read[i] < read[i - 1])
      refuse_attention(role, " fall from ", read[i - 1], " to ", read[i], " at entry ", i, ".");
    longest = max(longest, read[i] - read[i - 1]);
  }
  if (read.back() != tokens)
    refuse_attention(role, " end at ", read.back(), ", but there are ", tokens, " tokens.");
  if (most && longest > *most)
    refuse_attention(role, " have a sequence of ", longest, ", but the longest is given as ", *most,
                     ".");
  return longest;
}

tensor_layout attention_call::shape_of_result() const {
  tensor_layout result = problem_.q;
  result.sizes[3] = problem_.v.sizes[3];
  return result;
}

void attention_call::input(const char* role, const any_const_tensor& tensor,
                           const tensor_layout& like) {
  check_form(role, tensor, problem_.q.type, like);
  note(role, tensor, /*is_output=*/false);
}

void attention_call::output(const char* role, const any_const_tensor& tensor,
                            const tensor_layout& like) {
  check_form(role, tensor, problem_.q.type, like);
  note(role, tensor, /*is_output=*/true);
}

void attention_call::statistics(const any_const_tensor& tensor, bool is_output) {
  const index_t* const sizes = problem_.q.sizes;
  const tensor_layout dense = tensor_layout::dense(2, sizes[0], sizes[1], sizes[2]);
  check_form("statistics", tensor, type_of_sums(problem_.q.type), dense);
  for (int axis = 0; axis < 4 && !dense.is_empty(); ++axis) {
    if (dense.sizes[axis] > 1 && tensor.strides[axis] != dense.strides[axis])
      refuse_attention("statistics must be row-major, with no gaps.");
  }
  note("statistics", tensor, is_output);
}

void attention_call::check_form(const char* role, const any_const_tensor& tensor, matrix_type type,
                                const tensor_layout& like) const {
  if (tensor.type != type)
    refuse_attention(role, " is ", name_of(tensor.type), ", but must be ", name_of(type), ".");
  if (!std::ranges::equal(tensor.sizes, like.sizes))
    refuse_attention(role, " is ", sizes_of(tensor), ", but must be ", sizes_of(like), ".");
}

void attention_call::note(const char* role, const any_const_tensor& tensor, bool is_output) {
  if (std::ranges::min(tensor.sizes) < 0 || std::ranges::max(tensor.sizes) >= most_tokens)
    refuse_attention(role, " is ", sizes_of(tensor), ", but each size must be from 0 to 2^30 - 1.");
  if (tensor.is_empty()) return;
  const auto size = static_cast<index_t>(size_of(tensor.type));
  if (tensor.data == nullptr || !is_aligned(tensor.data, size))
    refuse_attention(role, " is null, or not aligned to its elements.");
  if (!device_of(queue_).can_reach(tensor.data))
    refuse_attention(role, " is in memory that ", queue_.info().id, " cannot reach.");
  footprint memory{reinterpret_cast<std::intptr_t>(tensor.data), size, {}};
  for (int axis = 0; axis < 4; ++axis) {
    const index_t extent = tensor.sizes[axis], stride = extent == 1 ? 0 : tensor.strides[axis];
    if (std::abs(static_cast<double>(stride)) * static_cast<double>(extent) > 0x1p56)
      refuse_attention(role, " has a stride of ", stride, ", which reaches beyond any memory.");
    memory.axes.at(axis) = {extent, stride * size};
  }
  if (is_output && overlaps_itself(memory)) refuse_attention(role, " overlaps itself.");
  for (const auto& [other, its_memory] : arrays_) {
    if (is_output && !are_apart(range_of(memory), range_of(its_memory)) &&
        overlap(memory, its_memory))
      refuse_attention(role, " overlaps ", other, ".");
  }
  arrays_.emplace_back(role, memory);
}

}  // namespace detail
TENON_END_NAMESPACE
