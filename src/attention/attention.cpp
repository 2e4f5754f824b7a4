// Brings a checked call to the form that the kernels take.
#include "tenon/attention.hpp"

#include <deque>
#include <vector>

#include "attention/checks.hpp"
#include "attention/dispatch.hpp"
#include "tenon/backend/scratch.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Gives the kernels tensors of one width, and a GPU's operands lines that start on 16 bytes. Any
/// other goes through a copy.
class attention_staging {
 public:
  attention_staging(const queue& on, const attention_call& call)
      : queue_(on),
        width_(max<index_t>(1, max(call.problem().q.sizes[3], call.problem().v.sizes[3]))),
        kernels(attention_kernels_for(on, call.problem().q.type, static_cast<int>(width_))) {
    if (call.has_unread_offsets()) kernels.check_offsets(on, call.problem().shape);
  }

  void stage_operands(attention_problem& problem) {
    for (any_const_tensor* operand : {&problem.q, &problem.k, &problem.v})
      *operand = input(*operand);
  }

  any_const_tensor input(const any_const_tensor& given) {
    if (given.sizes[3] == width_ && is_quick_to_read(given)) return given;
    const any_tensor copy = make(given, given.sizes[1]);
    kernels.sum_heads(queue_, given, copy);
    return copy;
  }

  /// What the kernels write in the place of `given`, with that many heads.
  any_tensor output(const any_tensor& given, index_t heads) {
    if (given.sizes[3] == width_ && given.sizes[1] == heads) return given;
    return outputs_.emplace_back(make(given, heads), given).first;
  }

  void finish() const {
    for (const auto& [from, to] : outputs_) kernels.sum_heads(queue_, from, to);
  }

 private:
  bool is_quick_to_read(const any_const_tensor& x) const {
    if (queue_.kind() != device_kind::cuda || x.is_empty()) return true;
    const index_t chunk = 16 / static_cast<index_t>(size_of(x.type));
    bool is_quick = is_aligned(x.data, 16) && x.strides[3] == 1;
    for (int axis = 0; axis < 3; ++axis) {
      const index_t stride = x.strides[axis];
      is_quick &= x.sizes[axis] == 1 || (stride % chunk == 0 && stride >= (axis == 2 ? 1 : 0) &&
                                         stride < index_t{1} << 38);
    }
    return is_quick;
  }

  any_tensor make(const any_const_tensor& like, index_t heads) {
    tensor_layout layout =
        tensor_layout::dense(like.sizes[0], heads, like.sizes[2], round_up(width_, 8));
    const std::size_t lines = checked_bytes(like.sizes[0] * heads, like.sizes[2]);
    void* const data = memory_.emplace_back(queue_).allocate<std::byte>(
        checked_bytes(lines, layout.sizes[3] * size_of(like.type)));
    layout.sizes[3] = width_;
    return {data, like.type, layout};
  }

  const queue& queue_;
  index_t width_;
  std::deque<scratch> memory_;
  std::vector<std::pair<any_tensor, any_tensor>> outputs_;

 public:
  const attention_kernels kernels;
};

/// With one query each, the heads that share their keys become the rows of one tile.
void stack_heads(attention_problem& problem, any_tensor& out) {
  attention_shape& shape = problem.shape;
  if (shape.queries != 1 || problem.causal || shape.query_offsets != nullptr) return;
  const int group = shape.group;
  for (tensor_layout* x : std::initializer_list<tensor_layout*>{&problem.q, &problem.mask, &out}) {
    x->sizes[1] = shape.heads / group, x->sizes[2] = group;
    x->strides[2] = x->strides[1], x->strides[1] *= group;
  }
  shape.heads /= group, shape.group = 1;
  shape.queries = shape.most_queries = group;
}

/// Few tiles would leave most of the device idle. A CPU's order of summation must not follow its
/// thread count.
void split_keys(const queue& on, attention_problem& problem) {
  attention_shape& shape = problem.shape;
  if (problem.causal || shape.query_offsets != nullptr) return;
  const index_t units = on.kind() == device_kind::cpu ? 16 : on.info().compute_units;
  const index_t tiles = shape.problems() * ceil_div(shape.queries, 128);
  const auto parts = static_cast<int>(min<index_t>(units / tiles, shape.keys / 512));
  if (parts <= 1) return;
  shape.most_keys = round_up(ceil_div(shape.keys, parts), 128);
  shape.parts = ceil_div(shape.keys, shape.most_keys);
}

}  // namespace
}  // namespace detail

void attention(const queue& on, const attention_operands& operands, const any_tensor& out,
               const attention_options& options, const std::optional<any_tensor>& statistics) {
  detail::attention_call call(on, operands, options);
  call.output("out", out, call.shape_of_result());
  if (statistics) call.statistics(*statistics, /*is_output=*/true);
  detail::attention_staging staging(on, call);
  detail::attention_problem problem = call.problem();
  if (problem.shape.problems() == 0 || problem.shape.queries == 0) return;
  any_tensor result = staging.output(out, out.sizes[1]);
  detail::stack_heads(problem, result);
  detail::split_keys(on, problem);
  staging.stage_operands(problem);
  staging.kernels.forward(on, problem, result, statistics ? statistics->data : nullptr);
  staging.finish();
}

void attention_backward(const queue& on, const attention_operands& operands,
                        const any_const_tensor& out, const any_const_tensor& statistics,
                        const any_const_tensor& gradient, const attention_gradients& results,
                        const attention_options& options) {
  detail::attention_call call(on, operands, options);
  call.input("out", out, call.shape_of_result());
  call.input("the gradient", gradient, out);
  call.statistics(statistics, /*is_output=*/false);
  call.output("q's gradient", results.q, operands.q);
  call.output("k's gradient", results.k, operands.k);
  call.output("v's gradient", results.v, operands.v);
  detail::attention_staging staging(on, call);
  const index_t heads = operands.q.sizes[1];
  detail::attention_backward_problem problem{call.problem(),
                                             staging.input(out),
                                             staging.input(gradient),
                                             statistics.data,
                                             staging.output(results.q, heads),
                                             staging.output(results.k, heads),
                                             staging.output(results.v, heads)};
  staging.stage_operands(problem);
  staging.kernels.backward(on, problem);
  staging.finish();
}

TENON_END_NAMESPACE
